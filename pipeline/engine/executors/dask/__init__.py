"""Runs tasks on a Dask cluster. The driver plans, and each worker hands its tasks to a pool of children."""

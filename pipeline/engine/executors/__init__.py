"""What runs tasks: a pool of child processes, Beam on this machine, Flink or Dataflow, and Dask."""

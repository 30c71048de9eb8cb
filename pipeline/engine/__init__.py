"""Stages, tasks, and the parts and records that they leave. It knows no stage or runner by name."""

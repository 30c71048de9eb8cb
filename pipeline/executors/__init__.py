"""What runs tasks: a pool of child processes, and Beam on this machine, Flink or Dataflow."""

"""What only a job on Flink or Dataflow needs: its options, its claim to the folder, and its reports."""

"""A build as one Beam job: its graph, its options, its claim to the folder, and its reports."""

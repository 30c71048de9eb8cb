"""The score stage: each score is a column, computed by a model and kept beside the documents."""

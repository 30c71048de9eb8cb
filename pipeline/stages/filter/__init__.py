"""The filter stage, and the steps that it applies to each document."""

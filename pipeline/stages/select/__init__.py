"""The select stage: which documents are wanted, how many tokens of each source, and how often."""

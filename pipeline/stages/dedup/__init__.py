"""The dedup stage: exact copies and verified MinHash."""

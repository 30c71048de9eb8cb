"""A folder for each stage. pipeline/chain.py says which follows which."""

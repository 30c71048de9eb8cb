"""Stores, and the readers of every input format."""

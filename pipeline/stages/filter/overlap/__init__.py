"""Overlap between the corpus and benchmarks: measuring it, and keeping it out."""

"""Cuts passages that several documents share from all but the best-ranked one."""

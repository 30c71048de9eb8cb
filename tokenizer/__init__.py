"""Byte-level BPE, as in GPT-2."""

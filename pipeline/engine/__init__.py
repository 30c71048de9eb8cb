"""Runs stages as Beam transforms over pieces of work."""

"""Trains a small GPT-2 on a build, to tell whether one recipe beats another. Needs the [train] extra."""

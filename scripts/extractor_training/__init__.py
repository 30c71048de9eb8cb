"""The parts of train_extractor.py."""

"""The labels of the built-in model, and what it is asked to learn from them."""

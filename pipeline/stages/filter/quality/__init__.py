"""The measures behind the quality rules, and their limits."""

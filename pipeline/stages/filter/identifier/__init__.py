"""Names the language of a text."""

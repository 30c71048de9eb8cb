"""Finding the main text of one HTML page."""

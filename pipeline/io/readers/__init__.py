"""Reading the files that users bring: compressed or not, whole or in pieces."""

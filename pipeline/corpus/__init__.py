"""A finished build: opening, querying, verifying and removing."""

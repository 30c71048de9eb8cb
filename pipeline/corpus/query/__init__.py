"""Queries on a finished build, for `webtext browse`, `search` and `diff`."""

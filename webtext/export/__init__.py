"""Writes a build in the formats that trainers read."""

"""Object stores, through their makers' clients.

Beam's FileSystems builds a new client for every call, dates files to the second, can't write an empty file
on S3, and has no conditional write to build a lock on.
"""

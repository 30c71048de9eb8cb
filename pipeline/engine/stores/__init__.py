"""Object stores, through their makers' clients.

Beam's FileSystems builds a new client for every call, dates S3's files only to the second, and has no
conditional write to build a lock on.
"""

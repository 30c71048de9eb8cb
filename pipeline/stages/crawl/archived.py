"""Moved to the readers."""

from webtext.pipeline.io.readers.archived import read_payload as read_payload

"""One build at a time in a folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from webtext.pipeline.engine import storage
from webtext.pipeline.engine.build import Build
from webtext.schemas.errors import WebtextError


@contextmanager
def locked(build: Build) -> Iterator[None]:
    """The system drops the lock when its holder dies, so a killed build never blocks its own resume."""
    if storage.is_remote(build.output):
        yield
        return
    folder = os.open(build.output, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WebtextError(f"another build is running in {build.output}") from None
        yield
    finally:
        os.close(folder)

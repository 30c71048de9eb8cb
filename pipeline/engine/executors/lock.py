"""One build at a time in a folder. A killed build never blocks its own resume."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors import jobs
from webtext.pipeline.engine.executors.beam import relay
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.io import storage
from webtext.pipeline.io.storage.lease import leased
from webtext.schemas.errors import WebtextError


@contextmanager
def locked(build: Build, progress: Progress | None = None) -> Iterator[None]:
    """Refuses a folder in which another driver works, or a job that has outlived its driver."""
    output, note = build.output, (progress or Progress()).note
    if job := jobs.read_job(output):
        jobs.refuse_if_running(job, output, note)
    with leased(output, build.run_id, note) if storage.is_remote(output) else _flocked(output):
        if latest := jobs.read_job(output):
            if latest != job:
                jobs.refuse_if_running(latest, output, note)
            storage.remove([jobs.job_path(output)])
            relay.clear(output)
        yield


@contextmanager
def _flocked(output: str) -> Iterator[None]:
    folder = os.open(output, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WebtextError(f"another build is running in {output}") from None
        yield
    finally:
        os.close(folder)

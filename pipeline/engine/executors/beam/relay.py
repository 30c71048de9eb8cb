"""Carries progress and errors from a cluster's workers to the driver, as small files in the output folder.

Beam's own channels differ by runner: metrics may come only at the end, and an error comes wrapped in a
Java stack trace, if at all.
"""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors import jobs
from webtext.pipeline.engine.executors.pool import MOST_TASKS, Pool
from webtext.pipeline.engine.progress import Progress, Relay, deliver
from webtext.pipeline.engine.records import Record
from webtext.pipeline.engine.stage import Stage
from webtext.pipeline.io import storage
from webtext.pipeline.io.storage.base import without_passwords
from webtext.schemas.errors import InputError, UsageError, WebtextError

SECONDS_BETWEEN_REPORTS = 60  # of one task
_ERRORS = {kind.__name__: kind for kind in (InputError, UsageError)}


def folder_of(output: str) -> str:
    return f"{output}/private/reports"


def clear(output: str) -> None:
    storage.remove(storage.walk(folder_of(output)))
    storage.remove_empty_folders(folder_of(output))


class Sender(Relay):
    """A worker's end."""

    def __init__(self, build: Build) -> None:
        super().__init__(self._write, SECONDS_BETWEEN_REPORTS)
        self._build = build

    def phase_started(self, stage: Stage, phase: int, tasks: int) -> None:
        self._write("phase", stage.label, phase, tasks)

    def stage_finished(self, record: Record) -> None:
        self._write("stage", record)

    def failed(self, error: Exception) -> None:
        self._write("error", type(error).__name__, without_passwords(str(error)))

    def _write(self, *report: object) -> None:
        if report[0] == "advance" and report[-1] != 1:  # a long task must not go on beside another build
            with suppress(OSError):
                jobs.check_registered(self._build)
        name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.json"
        with suppress(OSError):  # a lost report must not fail a task
            data = msgspec.json.encode([self._build.run_id, *report])
            storage.write_bytes(f"{folder_of(self._build.output)}/{name}", data)


_pools: dict[str, Pool] = {}


@contextmanager
def on_worker(build: Build) -> Iterator[Pool]:
    """This worker's pool, if the job is still registered. Sends the block's error to the driver."""
    sender = Sender(build)
    storage.configure(build.storage_options, sender.note)
    jobs.check_registered(build)
    try:
        yield _pools.get(build.run_id) or _pools.setdefault(build.run_id, Pool(MOST_TASKS, sender))
    except (WebtextError, OSError) as error:
        sender.failed(error)
        raise


class Receiver:
    """The driver's end."""

    def __init__(self, build: Build, stages: Sequence[Stage], progress: Progress) -> None:
        self._build, self._progress = build, progress
        self._stages = {stage.label: stage for stage in stages}
        self.error: WebtextError | None = None  # the first since a phase last started

    def collect(self) -> None:
        with suppress(OSError):  # it may be offline
            paths = sorted(
                path for path in storage.walk(folder_of(self._build.output)) if path.endswith(".json")
            )
            reports = list(storage.read_each(paths))
            storage.remove(paths)
            for run_id, *report in map(msgspec.json.decode, reports):
                if run_id == self._build.run_id:
                    self._deliver(*report)

    def _deliver(self, kind: str, *details: Any) -> None:
        if kind == "phase":
            self.error = None
            self._progress.phase_started(self._stages[details[0]], *details[1:])
        elif kind == "stage":
            self._progress.stage_finished(msgspec.convert(details[0], Record))
        elif kind == "error":
            self.error = self.error or _ERRORS.get(details[0], WebtextError)(details[1])
        else:
            deliver(self._progress, kind, *details)

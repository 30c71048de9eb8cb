"""What the engine tells whoever is watching, and how that gets from one process to another."""

import threading
import time
from collections.abc import Callable

from webtext.pipeline.engine.records import Record
from webtext.pipeline.engine.stage import Stage


class Progress:
    """Ignores it all. Calls come from several threads."""

    def phase_started(self, stage: Stage, phase: int, tasks: int) -> None: ...

    def advance(self, task: int, count: int, fraction: float | None) -> None:
        """A task did `count` more of the stage's unit, and `fraction` of its piece in all."""

    def compiling(self, change: int) -> None:
        """A worker has started (1) or ended (-1) the compilation of a kernel."""

    def note(self, text: str) -> None: ...

    def stage_finished(self, record: Record) -> None: ...


class Relay(Progress):
    """Sends a worker's reports on as a method's name and its arguments, for `deliver` at the other end.

    A task's advances are added up, and sent when `seconds` have passed or it ends. With None, `flush` sends.
    """

    def __init__(self, send: Callable[..., None], seconds: float | None) -> None:
        self._send, self._seconds, self._lock = send, seconds, threading.Lock()
        self._unsent: dict[int, tuple[int, float | None]] = {}
        self._due: dict[int, float] = {}

    def advance(self, task: int, count: int, fraction: float | None) -> None:
        with self._lock:
            earlier_count, earlier_fraction = self._unsent.get(task, (0, None))
            self._unsent[task] = earlier_count + int(count), float(fraction or 0) or earlier_fraction
            due = self._due.setdefault(task, time.monotonic() + (self._seconds or 0))
        if self._seconds is not None and (fraction == 1 or time.monotonic() >= due):
            self._send("advance", task, *self.take(task))

    def note(self, text: str) -> None:
        self._send("note", text)

    def take(self, task: int) -> tuple[int, float | None]:
        """What has not been sent of a task's advances, and now will not be."""
        with self._lock:
            self._due.pop(task, None)
            return self._unsent.pop(task, (0, None))

    def flush(self) -> None:
        for task in list(self._unsent):
            self._send("advance", task, *self.take(task))


def deliver(progress: Progress, method: str, *arguments: object) -> None:
    if method in ("advance", "compiling", "note"):
        getattr(progress, method)(*arguments)

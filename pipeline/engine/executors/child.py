"""The child process in which tasks run, so that a crash or a hang costs no more than a retry."""

import gc
import importlib
import os
import signal
import struct
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection

import pyarrow as pa

from webtext.kernels import watching
from webtext.pipeline.engine.machine import naming_shortages
from webtext.pipeline.engine.progress import Relay
from webtext.pipeline.engine.task import Supervisor, run_task
from webtext.schemas.errors import WebtextError

GUARDED_ITEM = struct.Struct("q")  # kept in a file, where the parent can read it after a crash
NO_ITEM = -1
DEADLINE_SIGNAL = signal.SIGPROF  # unhandled, it ends a process even inside C code
START_AGAIN = 75  # the exit status of a child that asks for a retry, which does not count as a crash
KEPT_BYTES = 512 << 20  # up to here the next task reuses Arrow's memory, since fresh pages are slow to get
SECONDS_BETWEEN_REPORTS = 0.1


class TaskError(RuntimeError):
    """A fault in a task's code. Its message holds the child's traceback."""


class _Parent(Supervisor):
    def __init__(self, connection: Connection, item_file: int) -> None:
        self._connection, self._item_file = connection, item_file
        self._lock = threading.Lock()
        self._relay = Relay(self.tell, SECONDS_BETWEEN_REPORTS)
        self.task = 0  # the index of the one that is running

    def tell(self, *report: object) -> None:
        with self._lock, suppress(ConnectionError):  # the parent is dead, and we are about to be
            self._connection.send(report)

    def advance(self, count: int, fraction: float | None) -> None:
        self._relay.advance(self.task, count, fraction)

    def note(self, text: str) -> None:
        self._relay.flush()
        self._relay.note(text)

    def start_again(self) -> None:
        os._exit(START_AGAIN)

    @contextmanager
    def guard(self, item: int, seconds: float) -> Iterator[None]:
        os.pwrite(self._item_file, GUARDED_ITEM.pack(item), 0)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # CPU time, so a busy machine loses no page
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            os.pwrite(self._item_file, GUARDED_ITEM.pack(NO_ITEM), 0)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # the parent holds the other end, and never writes
    os._exit(1)


def _import_all(modules: Sequence[str]) -> WebtextError | None:
    """Returns a lack of memory, which is then the answer to every order."""
    try:
        with naming_shortages("in a new worker"):
            for module in modules:
                importlib.import_module(module)
    except WebtextError as error:
        return error
    return None


def serve(socket: int, item_file: int, preload: Sequence[str]) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    shortage = _import_all(preload)
    gc.freeze()
    gc.enable()
    connection = Connection(socket)
    parent = _Parent(connection, item_file)
    parent.tell("started", None)
    watching.watchers.append(partial(parent.tell, "compiling"))
    while True:
        try:
            order = connection.recv()
            if shortage:
                raise shortage
            parent.task = order.index
            with suppress(OSError):  # a cluster's worker may not have it
                os.chdir(order.build.current_folder)
            with naming_shortages(f"in the {order.stage} stage"):
                outcome = run_task(order, parent)
            parent.advance(0, 1)
            parent.tell("done", outcome)
            if pa.default_memory_pool().max_memory() > KEPT_BYTES:
                pa.default_memory_pool().release_unused()
        except (WebtextError, OSError) as error:
            parent.tell("failed", error)
        except Exception:
            parent.tell("failed", TaskError(f"a task failed:\n{traceback.format_exc()}"))

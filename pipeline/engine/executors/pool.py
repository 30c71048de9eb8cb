"""A pool of child processes, kept warm across stages. It opens no port."""

import dataclasses
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing.connection import Connection
from typing import Self

from webtext.pipeline.engine import machine
from webtext.pipeline.engine.executors.child import DEADLINE_SIGNAL, GUARDED_ITEM, NO_ITEM, START_AGAIN
from webtext.pipeline.engine.progress import Progress, deliver
from webtext.pipeline.engine.records import Outcome
from webtext.pipeline.engine.task import Order
from webtext.schemas.errors import WebtextError

MOST_TASKS = 256  # on a cluster's worker, where the runner sets the real limit
ATTEMPTS = 3  # for a task whose process dies outside `task.guard`
PATIENCE_SECONDS = 0.5  # about what it costs to start a child
MANY_TASKS = 8  # a phase with so many is not that of a small build

# Not multiprocessing, which would run the user's script again in every child.
_BOOTSTRAP = """
import gc, os, sys
gc.disable()  # imports make no garbage, and looking for some takes a fifth of their time
socket, item_file, path, *preload = sys.argv[1:]
sys.path[:] = path.split(os.pathsep)
from webtext.pipeline.engine.executors.child import serve
serve(int(socket), int(item_file), preload)
"""
# By default, Arrow and the C library reserve address space by the gigabyte, and `ulimit` counts that.
_SMALL_ADDRESS_SPACE = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "1"}
# By default, the allocators soon return freed memory to the system, and then ask for it again.
_KEEP_FREED_MEMORY = {
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MIMALLOC_PURGE_DELAY": "10000",  # Arrow's, in milliseconds
}


class _Child:
    def __init__(self, preload: Sequence[str]) -> None:
        self._preload = preload
        self._start()

    def _start(self) -> None:
        self._item_file = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the child)
        ours, theirs = socket.socketpair()
        handles = theirs.fileno(), self._item_file.fileno()
        arguments = [*map(str, handles), os.pathsep.join(map(str, sys.path)), *self._preload]
        # Ctrl-C reaches the whole process group. It is the driver's to act on.
        unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with theirs:
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _BOOTSTRAP, *arguments],
                    stdin=subprocess.PIPE,
                    pass_fds=handles,
                    env={
                        **os.environ,
                        **machine.ONE_THREAD,
                        **(_SMALL_ADDRESS_SPACE if machine.has_low_ulimit() else _KEEP_FREED_MEMORY),
                    },
                )
            self._connection = Connection(ours.detach())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)

    def wait_for_start(self) -> None:
        with suppress(EOFError, OSError):
            self._connection.recv()

    def run(self, order: Order, progress: Progress) -> Outcome | Exception | None:
        """The task's outcome or error, or None if the process died."""
        try:
            self._connection.send(order)
            while True:
                kind, *details = self._connection.recv()
                if kind in ("done", "failed"):
                    return details[0]
                deliver(progress, kind, *details)
        except (EOFError, ConnectionError):
            return None

    def guarded_item(self) -> int:
        data = os.pread(self._item_file.fileno(), GUARDED_ITEM.size, 0)
        return GUARDED_ITEM.unpack(data)[0] if data else NO_ITEM

    def restart(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        with self.process, self._connection, self._item_file:
            self.process.kill()


class Pool:
    """Runs up to `size` tasks at once. It starts a child when all are busy, and a task takes whichever
    is free first. A small build has only one, unless that stays busy for `PATIENCE_SECONDS`."""

    def __init__(self, size: int, progress: Progress | None = None, memory_bytes: int | None = None) -> None:
        self.progress = progress or Progress()
        self._memory_gb, self._reserved_gb = (memory_bytes or machine.shared_memory_bytes()) >> 30, 0
        self._threads = ThreadPoolExecutor(size, "webtext-task")
        self._changed = threading.Condition()
        self._alone = threading.Lock()
        self._children: set[_Child] = set()
        self._idle: list[_Child] = []
        self._demand = 0  # tasks that hold a child or wait for one
        self._busy_since = 0.0  # when there was last no demand, or the first child was ready
        self._has_started = False
        self._preload: Sequence[str] = ()
        self._closed = False

    def warm_up(self, modules: Sequence[str]) -> None:
        """Has every child import `modules`, and starts one now, while the driver plans."""
        self._preload = modules
        self._start_child()

    def submit(self, order: Order) -> Future[Outcome]:
        return self._threads.submit(self._run, order)

    def _run(self, order: Order) -> Outcome:
        deaths: Counter[int] = Counter()
        # Idle children are a stack, so tasks that run one at a time get the same process.
        exclusive = self._alone if order.alone else nullcontext()
        with exclusive, self._reserve(order.memory_gb or 0), self._borrow(order) as child:
            while (result := child.run(order, self.progress)) is None:
                status, item = child.process.wait(), child.guarded_item()
                # The retry gets a new process: whatever killed this one may have killed the idle ones too.
                with self._changed:
                    self._check_open()
                    child.restart()
                child.wait_for_start()
                deaths[item] += status != START_AGAIN
                order = _next_attempt(order, item, status, deaths[item])
        if isinstance(result, Exception):
            raise result
        return result

    @contextmanager
    def _reserve(self, gb: int) -> Iterator[None]:
        """Waits until the memory that a task declares is free, or no other task has reserved any."""
        with self._changed:
            self._changed.wait_for(lambda: not self._reserved_gb or self._reserved_gb + gb <= self._memory_gb)
            self._reserved_gb += gb
        try:
            yield
        finally:
            with self._changed:
                self._reserved_gb -= gb
                self._changed.notify_all()

    @contextmanager
    def _borrow(self, order: Order) -> Iterator[_Child]:
        with self._changed:
            if not self._demand:
                self._busy_since = time.monotonic()
            self._demand += 1
            child = self._wait_for_child(is_urgent=order.side_by_side or order.count >= MANY_TASKS)
        try:
            yield child
        finally:
            with self._changed:
                self._demand -= 1
                self._idle.append(child)
                self._changed.notify_all()

    def _wait_for_child(self, *, is_urgent: bool) -> _Child:
        while True:
            self._check_open()
            if self._idle:
                return self._idle.pop()
            delay = 0 if is_urgent else self._seconds_until_next_child()
            if not delay and len(self._children) < self._demand:
                self._start_child()
            self._changed.wait(delay or None)

    def _seconds_until_next_child(self) -> float:
        if len(self._children) != 1:
            return 0
        busy_seconds = time.monotonic() - self._busy_since if self._has_started else 0
        return max(0, PATIENCE_SECONDS - busy_seconds)

    def _check_open(self) -> None:
        if self._closed:
            raise WebtextError("the build was stopped")

    def _start_child(self) -> None:
        def add_when_started() -> None:
            child.wait_for_start()
            with self._changed:
                self._has_started, self._busy_since = True, time.monotonic()
                self._idle.insert(0, child)  # used last, as the others have loaded their kernels
                self._changed.notify_all()

        self._children.add(child := _Child(self._preload))
        threading.Thread(target=add_when_started, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            for child in self._children:
                child.process.kill()
            self._changed.notify_all()
        self._threads.shutdown(cancel_futures=True)
        with self._changed:
            self._changed.wait_for(lambda: len(self._idle) == len(self._children), timeout=5)
        for child in self._children:
            child.close()


def _next_attempt(order: Order, item: int, status: int, deaths: int) -> Order:
    """The order to try now that its process has died at `item`, for the `deaths`-th time."""
    is_shortage = status == -signal.SIGKILL or machine.has_low_ulimit()
    if item != NO_ITEM and status == -DEADLINE_SIGNAL:
        return dataclasses.replace(order, failed_items={**order.failed_items, item: "timeout"})
    if item != NO_ITEM and not is_shortage and deaths == 2:  # a single crash may have another cause
        return dataclasses.replace(order, failed_items={**order.failed_items, item: "crash"})
    if deaths < ATTEMPTS:
        return order
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    if is_shortage:
        raise machine.out_of_memory(
            f"in the {order.stage} stage, it seems: a worker died {ATTEMPTS} times ({cause})"
        )
    raise WebtextError(f"a worker died {ATTEMPTS} times in {order.stage}: {cause}")

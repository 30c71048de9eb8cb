"""A pool of child processes, kept warm across stages. It opens no port."""

import dataclasses
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Self

from webtext.pipeline.engine.child import DEADLINE_SIGNAL, GUARDED_ITEM, NO_ITEM
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import Outcome
from webtext.pipeline.engine.task import Order
from webtext.schemas.errors import WebtextError

ATTEMPTS = 3  # for a task whose process dies while no item is guarded

# Not multiprocessing, which would run the user's script again in every child.
_BOOTSTRAP = """
import importlib, os, sys
socket, item_file, path, *preload = sys.argv[1:]
sys.path[:] = path.split(os.pathsep)
for module in preload:
    importlib.import_module(module)
from webtext.pipeline.engine.child import serve
serve(int(socket), int(item_file))
"""
_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}


class _Child:
    def __init__(self, preload: Sequence[str] = ()) -> None:
        self._item_file = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the child)
        ours, theirs = socket.socketpair()
        handles = theirs.fileno(), self._item_file.fileno()
        arguments = [*map(str, handles), os.pathsep.join(map(str, sys.path)), *preload]
        # Ctrl-C reaches the whole process group. It is the driver's to act on.
        unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with theirs:
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _BOOTSTRAP, *arguments],
                    stdin=subprocess.PIPE,
                    pass_fds=handles,
                    env=os.environ | _ONE_THREAD,
                )
            self._connection = Connection(ours.detach())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)

    def run(self, order: Order, progress: Progress) -> Outcome | Exception | None:
        """The task's outcome or error, or None if the process died."""
        try:
            self._connection.send(order)
            while True:
                kind, content = self._connection.recv()
                if kind == "advance":
                    progress.advance(order.index, *content)
                elif kind == "note":
                    progress.note(content)
                else:
                    return content
        except (EOFError, ConnectionError):
            return None

    def guarded_item(self) -> int:
        data = os.pread(self._item_file.fileno(), GUARDED_ITEM.size, 0)
        return GUARDED_ITEM.unpack(data)[0] if data else NO_ITEM

    def close(self) -> None:
        with self.process, self._connection, self._item_file:
            self.process.kill()


class Pool:
    """Runs up to `size` tasks at once, and starts a child only when all are busy."""

    def __init__(self, size: int, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()
        self._threads = ThreadPoolExecutor(size, "webtext-task")
        self._lock = threading.Lock()
        self._children: set[_Child] = set()
        self._idle: list[_Child] = []
        self._closed = False

    def warm_up(self, modules: Sequence[str]) -> None:
        """Starts one child, which imports `modules` while the driver imports Beam."""
        self._idle.append(child := _Child(modules))
        self._children.add(child)

    def submit(self, order: Order) -> Future[Outcome]:
        return self._threads.submit(self._run, order)

    def _run(self, order: Order) -> Outcome:
        deaths: Counter[int] = Counter()
        while True:
            child = self._take_child()
            result = child.run(order, self.progress)
            if result is not None:
                with self._lock:
                    self._idle.append(child)
                if isinstance(result, Exception):
                    raise result
                return result
            status, item = child.process.wait(), child.guarded_item()
            with self._lock:
                self._bury(child)
            deaths[item] += 1
            if item == NO_ITEM:
                if deaths[item] == ATTEMPTS:
                    raise WebtextError(f"a worker died {ATTEMPTS} times in {order.stage}: {_cause(status)}")
            elif status == -DEADLINE_SIGNAL or deaths[item] == 2:  # one death may be no fault of the item's
                fate = "timeout" if status == -DEADLINE_SIGNAL else "crash"
                order = dataclasses.replace(order, casualties={**order.casualties, item: fate})

    def _take_child(self) -> _Child:
        with self._lock:
            if self._closed:
                raise WebtextError("the build was stopped")
            while self._idle and self._idle[-1].process.poll() is not None:  # died with no task to blame
                self._bury(self._idle.pop())
            child = self._idle.pop() if self._idle else _Child()
            self._children.add(child)
            return child

    def _bury(self, child: _Child) -> None:
        self._children.remove(child)
        child.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            for child in self._children:
                child.process.kill()
        self._threads.shutdown(cancel_futures=True)
        for child in self._children:
            child.close()


def _cause(status: int) -> str:
    if status == -signal.SIGKILL:
        return "it was killed, perhaps for lack of memory; try fewer --workers"
    return str(signal.strsignal(-status)) if status < 0 else f"exit status {status}"

"""A lock on an object store, which can't tell when a holder dies.

So the holder keeps renewing its lease, and a rival watches for that. No clocks are compared. A rival on the
same machine need not wait: the holder also locks a local file, which the system frees when it dies.
"""

import fcntl
import os
import signal
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import msgspec

from webtext.pipeline.io import storage
from webtext.pipeline.io.storage import retries
from webtext.pipeline.io.storage.retries import Note
from webtext.schemas.errors import WebtextError

SECONDS_BETWEEN_RENEWALS = 10.0
RENEWALS_MISSED_BY_THE_DEAD = 4


@contextmanager
def leased(output: str, run_id: str, note: Note) -> Iterator[None]:
    """A driver's claim to a folder. It is interrupted if a rival took over while its machine slept."""
    caller = threading.current_thread()

    def interrupt() -> None:
        if caller is threading.main_thread() and caller.ident:
            signal.pthread_kill(caller.ident, signal.SIGINT)

    with _lease(f"{output}/private/lock.json", run_id) as lease:
        if rival := lease.acquire(note):
            raise WebtextError(
                f"another build is running in {output} (process {rival.process} on {rival.host})"
            )
        try:
            with lease.kept(on_loss=interrupt):
                yield
        except KeyboardInterrupt:
            if not lease.lost:
                raise
    if lease.lost:
        raise WebtextError(f"another build took over {output} while this one was out of touch")


@contextmanager
def alone(path: str, stop: Callable[[], None]) -> Iterator[None]:
    """Waits until no other process, on any machine, is in a block with this path.

    `stop` must end the block's work at once. It is called before a rival could take this process for dead.
    """
    if not storage.is_remote(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    with _lease(path, uuid.uuid4().hex) as lease:
        while lease.acquire(lambda _: None):
            time.sleep(SECONDS_BETWEEN_RENEWALS / 10)
        threading.Thread(target=lease.watch, args=[stop], daemon=True).start()
        with lease.kept(on_loss=stop):
            yield


class _Holder(msgspec.Struct):
    run_id: Annotated[str, msgspec.Meta(pattern=r"^\w+\Z")]
    host: str
    process: int
    renewals: int = 0  # makes each version differ

    @property
    def local_file(self) -> str:
        return f"{tempfile.gettempdir()}/webtext-{self.run_id}.lock"


@contextmanager
def _lease(path: str, run_id: str) -> Iterator["_Lease"]:
    holder = _Holder(run_id, socket.gethostname(), os.getpid())
    with open(holder.local_file, "x") as local:
        try:
            fcntl.flock(local, fcntl.LOCK_EX)
            yield _Lease(path, holder)
        finally:
            storage.remove([local.name])


class _Lease:
    def __init__(self, path: str, holder: _Holder) -> None:
        self._path, self._holder = path, holder
        self._released, self.lost = threading.Event(), False
        self._renewed_at = 0.0

    def acquire(self, note: Note) -> _Holder | None:
        """Takes the lease, or else returns its live holder."""
        while True:
            rival, stamp = self._read()
            if rival and rival.run_id != self._holder.run_id and self._is_alive(rival, stamp, note):
                return rival
            # Reading again tells who came first. We did, if the store kept our write but reported a fault.
            with suppress(FileExistsError, FileNotFoundError):
                self._write(stamp)
                return None

    @contextmanager
    def kept(self, on_loss: Callable[[], None]) -> Iterator[None]:
        renewer = threading.Thread(target=self._renew, args=[on_loss], daemon=True)
        renewer.start()
        try:
            yield
        except KeyboardInterrupt:
            retries.give_up()
            raise
        finally:
            self._released.set()
            renewer.join()
            with suppress(OSError):
                if self._stamp_if_ours():
                    storage.remove([self._path])

    def watch(self, on_lapse: Callable[[], None]) -> None:
        """Calls `on_lapse` before a rival could take the lease. A renewal may hang, so this runs apart."""
        while not self._released.wait(SECONDS_BETWEEN_RENEWALS / 10):
            missed = (time.monotonic() - self._renewed_at) / SECONDS_BETWEEN_RENEWALS
            if missed > RENEWALS_MISSED_BY_THE_DEAD - 1:
                on_lapse()
                return

    def _renew(self, on_loss: Callable[[], None]) -> None:
        while not self.lost and not self._released.wait(SECONDS_BETWEEN_RENEWALS):
            with suppress(OSError):
                if stamp := self._stamp_if_ours():
                    self._write(stamp)
                else:
                    self.lost = True
        if self.lost and not self._released.is_set():
            on_loss()

    def _is_alive(self, rival: _Holder, stamp: str | None, note: Note) -> bool:
        with suppress(FileNotFoundError, PermissionError), open(rival.local_file) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            os.remove(file.name)
            return False
        patience = SECONDS_BETWEEN_RENEWALS * RENEWALS_MISSED_BY_THE_DEAD
        note(f"waiting up to {patience:.0f} s to see whether the build on {rival.host} still runs")
        for _ in range(10 * RENEWALS_MISSED_BY_THE_DEAD):
            time.sleep(SECONDS_BETWEEN_RENEWALS / 10)
            if (latest := self._read()[1]) != stamp:
                return latest is not None
        return False

    def _stamp_if_ours(self) -> str | None:
        holder, stamp = self._read()
        return stamp if holder and holder.run_id == self._holder.run_id else None

    def _read(self) -> tuple[_Holder | None, str | None]:
        try:
            stamp = storage.describe(self._path).stamp
            return msgspec.json.decode(storage.read_bytes(self._path), type=_Holder), stamp
        except msgspec.DecodeError:
            return None, stamp
        except FileNotFoundError:
            return None, None

    def _write(self, stamp: str | None) -> None:
        self._holder.renewals += 1
        began = time.monotonic()
        storage.store_of(self._path).replace(self._path, msgspec.json.encode(self._holder), stamp)
        self._renewed_at = began

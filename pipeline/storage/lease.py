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
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import msgspec

from webtext.pipeline import storage
from webtext.schemas.errors import WebtextError

SECONDS_BETWEEN_RENEWALS = 10.0
RENEWALS_MISSED_BY_THE_DEAD = 4


class _Holder(msgspec.Struct):
    run_id: Annotated[str, msgspec.Meta(pattern=r"^\w+\Z")]
    host: str
    process: int
    renewals: int = 0  # makes each version differ

    @property
    def local_file(self) -> str:
        return f"{tempfile.gettempdir()}/webtext-{self.run_id}.lock"


@contextmanager
def leased(output: str, run_id: str, note: Callable[[str], None]) -> Iterator[None]:
    lease = _Lease(output, _Holder(run_id, socket.gethostname(), os.getpid()))
    with open(lease.holder.local_file, "x") as local:
        try:
            fcntl.flock(local, fcntl.LOCK_EX)
            lease.acquire(note)
            with lease.kept():
                yield
        finally:
            storage.remove([local.name])


class _Lease:
    def __init__(self, output: str, holder: _Holder) -> None:
        self.holder, self._output = holder, output
        self._path = f"{output}/private/lock.json"
        self._released, self._lost = threading.Event(), False

    def acquire(self, note: Callable[[str], None]) -> None:
        rival, stamp = self._read()
        if rival and self._is_alive(rival, stamp, note):
            raise WebtextError(
                f"another build is running in {self._output} (process {rival.process} on {rival.host})"
            )
        try:
            self._write(stamp if storage.exists(self._path) else None)  # the rival may have just left
        except FileExistsError:
            raise WebtextError(f"another build is running in {self._output}") from None

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Renews the lease, and interrupts the caller if a rival took it while this machine slept."""
        renewer = threading.Thread(target=self._renew, args=[threading.current_thread()], daemon=True)
        renewer.start()
        try:
            yield
        except KeyboardInterrupt:
            if not self._lost:
                raise
        finally:
            self._released.set()
            renewer.join()
            with suppress(OSError):
                if self._stamp_if_ours():
                    storage.remove([self._path])
        if self._lost:
            raise WebtextError(f"another build took over {self._output} while this one was out of touch")

    def _renew(self, owner: threading.Thread) -> None:
        while not self._lost and not self._released.wait(SECONDS_BETWEEN_RENEWALS):
            with suppress(OSError):
                if stamp := self._stamp_if_ours():
                    self._write(stamp)
                else:
                    self._lost = True
        if self._lost and not self._released.is_set() and owner is threading.main_thread() and owner.ident:
            signal.pthread_kill(owner.ident, signal.SIGINT)

    def _is_alive(self, rival: _Holder, stamp: str | None, note: Callable[[str], None]) -> bool:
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
        return stamp if holder and holder.run_id == self.holder.run_id else None

    def _read(self) -> tuple[_Holder | None, str | None]:
        stamp = None
        with suppress(FileNotFoundError, msgspec.DecodeError):
            stamp = storage.describe(self._path).stamp
            return msgspec.json.decode(storage.read_bytes(self._path), type=_Holder), stamp
        return None, stamp

    def _write(self, stamp: str | None) -> None:
        self.holder.renewals += 1
        storage.store_of(self._path).replace(self._path, msgspec.json.encode(self.holder), stamp)

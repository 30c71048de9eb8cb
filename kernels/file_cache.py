"""Files that are slow to make and the same for every run, kept wherever this install can write."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

MOST_SECONDS_WAITED = 30  # for a lock, whose holder may have been suspended


class FileCache:
    """A file's name must stand for all that decides its content."""

    def __init__(self, module_file: str) -> None:
        self._beside_module = Path(module_file).parent / "__pycache__"
        self._lock: BinaryIO | None = None

    def read(self, name: str) -> Iterator[bytes]:
        """Each copy that there is."""
        for folder in self._folders():
            with suppress(OSError):
                yield (folder / name).read_bytes()

    def write(self, name: str, data: bytes) -> None:
        """To the first folder that allows it, if any does."""
        for folder in self._folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                unfinished = folder / f"{os.urandom(8).hex()}.tmp"
                unfinished.write_bytes(data)
                unfinished.replace(folder / name)
                return

    def lock(self, name: str) -> None:
        """Waits while another process makes this file. Others then wait for `unlock`, to save their work."""
        self.unlock()
        for folder in self._folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                self._lock = (folder / f"{name}.lock").open("ab")
                deadline = time.monotonic() + MOST_SECONDS_WAITED
                while not _try_lock(self._lock) and time.monotonic() < deadline:
                    time.sleep(0.02)
                return

    def unlock(self) -> None:
        if self._lock:
            with self._lock, suppress(OSError):
                os.unlink(self._lock.name)
            self._lock = None

    def _folders(self) -> Iterator[Path]:
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            yield Path(chosen)
            return
        yield self._beside_module
        user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        if user_cache.is_absolute():
            yield user_cache / "webtext" / "kernels"
        with suppress(OSError):  # a container's user may have no home
            last_resort = Path(tempfile.gettempdir()) / f"webtext-kernels-{os.getuid()}"
            last_resort.mkdir(mode=0o700, exist_ok=True)
            status = last_resort.lstat()
            if status.st_uid == os.getuid() and not status.st_mode & 0o077:  # never run another user's code
                yield last_resort


def _try_lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

"""Files that are slow to make and the same for every run, kept wherever this install can write."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


class FileCache:
    """A file's name must stand for all that decides its content."""

    def __init__(self, module_file: str) -> None:
        self._beside_module = Path(module_file).parent / "__pycache__"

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

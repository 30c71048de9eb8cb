"""What every object store offers, and files on top of that."""

import errno
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

from webtext.pipeline.storage.redaction import without_passwords

LEAST_READ = 64 << 10
MOST_READ_AHEAD = 16 << 20

_ERRORS_BY_STATUS = {
    401: errno.EACCES,
    403: errno.EACCES,
    404: errno.ENOENT,
    409: errno.EEXIST,
    412: errno.EEXIST,
}


class File(NamedTuple):
    path: str
    size: int
    stamp: str  # differs whenever the content may
    subfolder: str = ""  # of an input that lies deeper in the folder that the user named, such as "a/b/"
    found_in: str = ""  # the folder, pattern or listing that gave this input, unless it was named itself

    @property
    def name(self) -> str:
        return os.path.basename(self.path)


class Store(ABC):
    """An object appears whole or not at all. Every fault is an OSError that names the path."""

    faults: tuple[type[Exception], ...]  # what the client raises

    @abstractmethod
    def describe(self, path: str) -> File: ...

    @abstractmethod
    def starting_with(self, prefix: str) -> list[File]: ...

    @abstractmethod
    def read(self, path: str, start: int, stop: int) -> bytes: ...

    @abstractmethod
    def upload(self, path: str, file: BinaryIO) -> None: ...

    @abstractmethod
    def replace(self, path: str, data: bytes, stamp: str | None) -> str:
        """Writes only over the object with this stamp, or for None only where there is no object.

        Returns the new stamp. Raises FileExistsError if another writer came first.
        """

    @abstractmethod
    def copy(self, source: str, target: str) -> None: ...

    @abstractmethod
    def delete(self, path: str) -> None: ...

    @abstractmethod
    def http_status(self, fault: Any) -> int | None: ...

    @contextmanager
    def locating(self, path: str) -> Iterator[tuple[str, str]]:
        """Gives the bucket and the key, and turns the client's faults into the file system's."""
        bucket, _, key = path.partition("://")[2].partition("/")
        try:
            yield bucket, key
        except self.faults as fault:
            code = _ERRORS_BY_STATUS.get(self.http_status(fault) or 0, errno.EIO)
            raise OSError(code, without_passwords(" ".join(str(fault).split())), path) from None


class Reader(io.RawIOBase):
    """An object as a file. Requests grow while it is read in order, and start small again after a jump."""

    def __init__(self, store: Store, path: str) -> None:
        self.name = path
        self._store, self._size = store, store.describe(path).size
        self._position = 0
        self._held, self._held_from = memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def readall(self) -> bytes:
        start, self._position = self._position, max(self._position, self._size)
        return self._store.read(self.name, start, self._size) if start < self._size else b""

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        skip = self._position - self._held_from
        if not 0 <= skip < len(self._held):
            ahead = min(4 * len(self._held), MOST_READ_AHEAD) if skip == len(self._held) else 0
            stop = min(self._position + max(len(buffer), ahead, LEAST_READ), self._size)
            self._held = memoryview(self._store.read(self.name, self._position, stop))
            self._held_from, skip = self._position, 0
        data = self._held[skip : skip + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

"""What every object store offers, and files on top of that."""

import errno
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple

from webtext.pipeline.storage.redaction import without_passwords
from webtext.pipeline.storage.retries import Unavailable, Unreachable
from webtext.schemas.errors import InputError

LEAST_READ = 64 << 10
MOST_READ_AHEAD = 16 << 20
SMALL_OBJECT = 1 << 20  # is fetched whole by its first read
CONNECTIONS = 32
SECONDS_TO_CONNECT, SECONDS_TO_STALL = 10, 30

_ERRORS_BY_STATUS = {
    401: errno.EACCES,
    403: errno.EACCES,
    404: errno.ENOENT,
    409: errno.EEXIST,
    412: errno.EEXIST,
}
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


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
    network_faults: tuple[type[Exception], ...] = ()  # and what it raises when no whole answer came

    @abstractmethod
    def describe(self, path: str) -> File: ...

    @abstractmethod
    def page(self, prefix: str, token: str | None) -> tuple[list[File], str | None]:
        """Some of the objects whose paths start with `prefix`, and the token that gives the next ones."""

    @abstractmethod
    def read(self, path: str, span: range | None, stamp: str | None) -> bytes:
        """Some bytes of an object, or all. Raises FileExistsError if a stamp is given and it has another."""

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

    def starting_with(self, prefix: str) -> Iterator[File]:
        files, token = self.page(prefix, None)
        yield from files
        while token:
            files, token = self.page(prefix, token)
            yield from files

    @contextmanager
    def locating(self, path: str) -> Iterator[tuple[str, str]]:
        """Gives the bucket and the key, and turns the client's faults into the file system's."""
        bucket, _, key = path.partition("://")[2].partition("/")
        try:
            yield bucket, key
        except (*self.faults, *self.network_faults) as fault:
            status, text = self.http_status(fault), without_passwords(" ".join(str(fault).split()))
            if isinstance(fault, self.network_faults):
                raise Unreachable(errno.EIO, text, path) from None
            kind = Unavailable if status in _PASSING_STATUSES else OSError
            raise kind(_ERRORS_BY_STATUS.get(status or 0, errno.EIO), text, path) from None


class Reader(io.RawIOBase):
    """An object as a file. Requests grow while it is read in order, and start small again after a jump.

    If `file` has a stamp, all bytes are of that version.
    """

    def __init__(self, store: Store, file: File) -> None:
        self.name = file.path
        self._store, self._size, self._stamp = store, file.size, file.stamp or None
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
        return self._fetch(start, self._size) if start < self._size else b""

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        skip = self._position - self._held_from
        if not 0 <= skip < len(self._held):
            ahead = min(4 * len(self._held), MOST_READ_AHEAD) if skip == len(self._held) else 0
            stop = min(self._position + max(len(buffer), ahead, LEAST_READ), self._size)
            # Formats with a footer step back from the end, so the last request holds no mere few bytes.
            start = 0 if self._size <= SMALL_OBJECT else min(self._position, self._size - LEAST_READ)
            self._held = memoryview(self._fetch(start, self._size if self._size <= SMALL_OBJECT else stop))
            self._held_from, skip = start, self._position - start
        data = self._held[skip : skip + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, start: int, stop: int) -> bytes:
        with suppress(FileExistsError):
            if len(data := self._store.read(self.name, range(start, stop), self._stamp)) == stop - start:
                return data
        raise InputError(f"{self.name} was replaced while it was being read: run the command again")

"""What every object store offers, and files on top of that."""

import errno
import io
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import unquote

from webtext.pipeline.io.storage.retries import Unavailable, Unreachable
from webtext.schemas.errors import InputError

WEB = ("http://", "https://")
LEAST_READ = 64 << 10
MOST_READ_AHEAD = 16 << 20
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
    found_in: str = ""  # the folder or pattern that gave this input, unless it was named itself
    listing: str = ""  # the name of the listing that gave it. `--sample` takes such files whole
    in_one_piece: bool = False  # whether only its start can be asked for. With no stamp, `size` is a guess

    @property
    def name(self) -> str:
        if self.path.startswith(WEB):
            return unquote(os.path.basename(re.split("[?#]", self.path)[0].rstrip("/")))
        return os.path.basename(self.path)


def fault_of_status(status: int | None, text: str, path: str) -> OSError:
    kind = Unavailable if status in _PASSING_STATUSES else OSError
    return kind(_ERRORS_BY_STATUS.get(status or 0, errno.EIO), text, path)


class Store(ABC):
    """An object appears whole or not at all. Every fault is an OSError that names the path."""

    faults: tuple[type[Exception], ...]  # what the client raises
    network_faults: tuple[type[Exception], ...] = ()  # and what it raises when no whole answer came
    small_object = 1 << 20  # is fetched whole by its first read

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

    def fetcher(self, file: File) -> Callable[[range], bytes]:
        """What reads the bytes of one open file."""
        return lambda span: self.read(file.path, span, file.stamp or None)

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
            raise fault_of_status(status, text, path) from None


class ObjectFile(io.RawIOBase):
    """An object as a file. Requests grow while it is read in order, and start small again after a jump.

    If `file` has a stamp, all bytes are of that version. Nothing is read ahead past `until`.
    """

    def __init__(self, store: Store, file: File, until: int | None = None) -> None:
        self.name = file.path
        self._fetcher, self._size = store.fetcher(file), file.size
        self._is_small = file.size <= store.small_object
        self._position, self._until = 0, file.size if until is None else until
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
            ahead = min(ahead, self._until - self._position)
            stop = min(self._position + max(len(buffer), ahead, LEAST_READ), self._size)
            # Formats with a footer step back from the end, so the last request holds no mere few bytes.
            start = 0 if self._is_small else max(0, min(self._position, self._size - LEAST_READ))
            self._held = memoryview(self._fetch(start, self._size if self._is_small else stop))
            self._held_from, skip = start, self._position - start
        data = self._held[skip : skip + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, start: int, stop: int) -> bytes:
        with suppress(FileExistsError):
            if len(data := self._fetcher(range(start, stop))) == stop - start:
                return data
        raise InputError(f"{self.name} was replaced while it was being read: run the command again")


class ExactObjectFile(ObjectFile):
    """Each read is one request, for just those bytes."""

    def read(self, size: int = -1) -> bytes:
        start, stop = self._position, self._size if size < 0 else min(self._position + size, self._size)
        self._position = max(start, stop)
        return self._fetch(start, stop) if start < stop else b""


def without_passwords(text: str) -> str:
    """`text`, such as another library's message, with no user name or password in any URL.

    >>> without_passwords("can't reach http://me:secret@proxy:3128/")
    "can't reach http://proxy:3128/"
    """
    return re.sub(r"(?<=://)[^/\s]*@", "", text)

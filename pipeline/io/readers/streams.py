"""A file's content as a stream, however it is compressed. Damage is always an error."""

import bz2
import io
import lzma
import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar, cast

from isal import igzip, igzip_lib

from webtext.pipeline.io import storage
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Result = TypeVar("Result")
GzipError = cast(type[Exception], igzip_lib.IsalError)  # its stubs declare an instance

FILE_OVERHEAD = 8192  # opening a file takes as long as reading this many bytes
LEAST_WEB_SPAN = 16 << 20  # each cut has some 500 kB downloaded twice
TYPICAL_RATIO = 4  # of content to stored bytes in a compressed file

# Reddit's dumps need a window of 2 GiB.
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_DICTIONARY_FRAME, _ZSTD_FRAME = b"\x5d\x2a\x4d\x18", b"\x28\xb5\x2f\xfd"
_MAX_DICTIONARY_BYTES = 64 << 20
_SIGNATURE = re.compile(
    rb"(?P<gzip>\x1f\x8b)"
    rb"|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))"
    rb"|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)
_SIGNATURE_BYTES = 10
_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst|zstd)$", re.IGNORECASE)


class Span(NamedTuple):
    """A range of a file's stored bytes."""

    file: File
    start: int
    stop: int

    @classmethod
    def whole(cls, file: File) -> "Span":
        return cls(file, 0, file.size)

    @property
    def nbytes(self) -> int:
        return self.stop - self.start


def even_spans(file: File, limit: int) -> list[Span]:
    limit = max(limit, LEAST_WEB_SPAN) if storage.is_web(file.path) else limit
    count = 1 if file.in_one_piece else max(1, math.ceil(file.size / limit))
    return [Span(file, *bounds) for bounds in pairwise(file.size * cut // count for cut in range(count + 1))]


class _Window(io.RawIOBase):
    def __init__(self, stored: Any, span: Span) -> None:
        self._stored, self.left = stored, span.nbytes
        self.step = sys.maxsize  # the most that one read gives. It grows with each
        stored.seek(span.start)

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data = self._stored.read(self.left if size < 0 else min(size, self.left, self.step))
        self.left -= len(data)
        self.step += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class Stream(io.RawIOBase):
    """The content of a span. In a compressed file, the span must hold whole members."""

    def __init__(self, stored: Any, span: Span) -> None:
        self._span = span
        start = stored.read(_SIGNATURE_BYTES)
        self.codec = _codec(start)
        dictionary = None
        if start.startswith(_DICTIONARY_FRAME):
            with self._reporting_damage():
                dictionary = _dictionary(stored, start)
        self._content = self._window = _Window(stored, span)
        if self.codec:
            self._window.step = 16 << 10  # or a decoder would download much for a look at a file's start
            self._content = _decoder(self.codec, self._window, dictionary)
        self._position = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        """Fewer than `size` bytes only at the end."""
        with self._reporting_damage():
            data = self._content.read(size)
        self._position += len(data)
        return data

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        path = self._span.file.path
        try:
            yield
        except EOFError:
            raise InputError(f"{path} is truncated: its {self.codec} data stop short") from None
        except (OSError, GzipError, lzma.LZMAError, zstd.ZstdError) as error:
            if not self.codec or getattr(error, "errno", None):
                raise  # the disk's fault, not the file's
            raise InputError(f"{path} holds damaged {self.codec} data: {error}") from None

    def tell(self) -> int:
        return self._position

    @property
    def fraction(self) -> float:
        """How much of the span has been read."""
        return 1 - self._window.left / max(self._span.nbytes, 1)


@contextmanager
def open_span(span: Span) -> Iterator[Stream]:
    with storage.open_file(span.file, until=span.stop) as stored:
        yield Stream(stored, span)


def head(file: File, size: int) -> bytes:
    """The first `size` bytes of the content, or all of it."""
    with open_span(Span.whole(file)) as stream:
        return stream.read(size)


def codec_of(file: File) -> str | None:
    with storage.open_exact(file) as stored:
        return _codec(stored.read(_SIGNATURE_BYTES))


def for_each_file(function: Callable[[File], Result], files: Sequence[File]) -> Iterator[Result]:
    """Like `map`. If any file is remote, the calls overlap."""
    return storage.each(function, files, near=next((f.path for f in files if storage.is_remote(f.path)), ""))


def expected_size(file: File) -> int:
    """A guess at the size of the content, from the name alone."""
    if file.name.endswith(".parquet"):
        return 2 * file.size
    return file.size * (TYPICAL_RATIO if _SUFFIX.search(file.name) else 1)


def plain_name(name: str) -> str:
    """A file's name as it would be if uncompressed, and as valid Unicode."""
    return _SUFFIX.sub("", name).encode(errors="replace").decode()


def _codec(start: bytes) -> str | None:
    return signature.lastgroup if (signature := _SIGNATURE.match(start)) else None


def _decoder(codec: str, stored: Any, dictionary: Any) -> Any:
    if codec == "zstd":
        return zstd.open(stored, options=_LONG_WINDOW, zstd_dict=dictionary)
    return {"gzip": igzip, "bzip2": bz2, "xz": lzma}[codec].open(stored)


def _dictionary(stored: Any, start: bytes) -> Any:
    """A .warc.zst may open with the dictionary of its records, which may be compressed itself."""
    stored.seek(8)
    content = stored.read(min(int.from_bytes(start[4:8], "little"), _MAX_DICTIONARY_BYTES))
    if content.startswith(_ZSTD_FRAME):
        content = zstd.ZstdDecompressor().decompress(content, _MAX_DICTIONARY_BYTES)
    return zstd.ZstdDict(content) if content.startswith(b"\x37\xa4\x30\xec") else None

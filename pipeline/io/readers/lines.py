"""Text files, read in blocks of whole lines. A large plain file is cut into spans that tasks read apart."""

import codecs
import io
from collections.abc import Iterator
from functools import partial
from itertools import chain

from w3lib.encoding import read_bom

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import streams
from webtext.pipeline.io.readers.streams import Span, Stream
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError

BLOCK_BYTES = 1 << 20
RECORD_OVERHEAD = 100  # what a record adds to a block, beside its text
MAX_RECORD_BYTES = 256 << 20


class NotText(InputError):
    def __init__(self, file: File, detail: str) -> None:
        super().__init__(file, detail)
        self.file, self.detail = file, detail

    def __str__(self) -> str:
        return f"{self.file.path} is not UTF-8 text ({self.detail}): save it as UTF-8"


def split(file: File, limit: int) -> list[Span]:
    """Spans of about `limit` bytes. A line belongs to the span in which it starts."""
    if file.size <= limit or streams.codec_of(file) or _encoding(streams.head(file, 4))[0] != "utf-8":
        return [Span.whole(file)]
    return streams.even_spans(file, limit)


def blocks(span: Span, size: int = BLOCK_BYTES) -> Iterator[tuple[bytes, float]]:
    """Runs of whole lines in UTF-8 with no byte order mark, each with the share of the span read so far."""
    span = _aligned(span)
    with streams.open_span(span) as stream:
        pending: list[bytes | memoryview] = []
        for chunk in _chunks(stream, span, size):
            end = chunk.rfind(b"\n") + 1
            if sum(map(len, pending)) + (chunk.find(b"\n") if end else len(chunk)) > MAX_RECORD_BYTES:
                raise too_large(span.file, "has a line")
            if end:
                pending = [b"".join([*pending, memoryview(chunk)[:end]])]
                yield bytes(pending.pop()), stream.fraction
            pending.append(chunk[end:])
        if rest := b"".join(pending):
            yield rest, 1.0


def chunks(file: File) -> Iterator[tuple[bytes, float]]:
    """The same, cut anywhere. Only the last is empty."""
    with streams.open_span(span := Span.whole(file)) as stream:
        yield from ((chunk, stream.fraction) for chunk in _chunks(stream, span, BLOCK_BYTES) if chunk)
    yield b"", 1.0


def of_block(block: bytes) -> list[bytes]:
    """The lines, with their ends. Three times as fast as `splitlines`."""
    return io.BytesIO(block if b"\n" in block else block.replace(b"\r", b"\n")).readlines()


def text_lines(span: Span) -> Iterator[str]:
    """Lines with any kind of end. Bytes that are not UTF-8 come as lone surrogates."""
    texts = (io.TextIOWrapper(io.BytesIO(block), "utf-8", "surrogateescape") for block, _ in blocks(span))
    return chain.from_iterable(texts)


def read_text(file: File) -> str:
    """A whole file, with plain line feeds."""
    pieces, size = [], 0
    with streams.open_span(span := Span.whole(file)) as stream:
        for piece in _chunks(stream, span, BLOCK_BYTES):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_RECORD_BYTES:
                raise too_large(file, "is one document")
    content = b"".join(pieces)
    del pieces
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise NotText(file, f"line {line}") from None


def too_large(file: File, what: str) -> InputError:
    return InputError(f"{file.path} {what} of more than {MAX_RECORD_BYTES >> 20} MiB, which is the limit")


def _encoding(start: bytes) -> tuple[str, int]:
    name, mark = read_bom(start)
    return name or "utf-8", len(mark or b"")


def _chunks(stream: Stream, span: Span, size: int) -> Iterator[bytes]:
    first = stream.read(size)
    encoding, mark_length = _encoding(first) if span.start == 0 else ("utf-8", 0)

    def stored() -> Iterator[bytes]:
        yield first[mark_length:]
        if len(first) == size:
            yield from iter(partial(stream.read, size), b"")

    try:
        yield from stored() if encoding == "utf-8" else map(str.encode, codecs.iterdecode(stored(), encoding))
    except UnicodeDecodeError as error:
        raise InputError(f"{span.file.path} is not valid {encoding.upper()}: {error.reason}") from None


def _aligned(span: Span) -> Span:
    start = _line_start(span.file, span.start, span.stop)
    stop = start if start == span.stop else _line_start(span.file, span.stop, span.file.size)
    return Span(span.file, start, stop)


def _line_start(file: File, position: int, limit: int) -> int:
    """Where the first line starts at or after `position`, or else `limit`."""
    if position in (0, limit):
        return position
    with storage.open_file(file) as stored:
        stored.seek(position - 1)
        while position < limit and (chunk := stored.read(1 << 16)):
            if (found := chunk.find(b"\n")) >= 0:
                return min(position + found, limit)
            position += len(chunk)
    return limit

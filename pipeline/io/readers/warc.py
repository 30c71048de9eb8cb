"""WARC and WET files, which are split between records."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, BinaryIO

from isal import isal_zlib

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import streams
from webtext.pipeline.io.readers.formats import START_BYTES, Format, format_by_start
from webtext.pipeline.io.readers.malformed import wrong_format
from webtext.pipeline.io.readers.streams import Span
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError

MAGIC = b"WARC/"

_GZIP_START = b"\x1f\x8b\x08"
_SCAN_BYTES = 1 << 16
# An archive inside a record can show through the outer compression, but for at most one stored block.
_PROOF_BYTES = 1 << 17


def check(file: File) -> None:
    if (form := format_by_start(start := streams.head(file, START_BYTES))) is not Format.WARC:
        why = f"it is {form.value}" if start else "it is empty"
        raise wrong_format(file.path, "a WARC or WET file", why)


def split(file: File, limit: int) -> list[Span]:
    if file.size <= limit or file.in_one_piece:
        return [Span.whole(file)]
    if (codec := streams.codec_of(file)) == "gzip":
        return streams.even_spans(file, limit)  # each task finds its own first record
    if codec or storage.is_web(file.path):  # to find the cuts would be to download it twice
        return [Span.whole(file)]
    cuts = [0]
    for record, _, _ in records(Span.whole(file), 0):
        if record.stream_pos - cuts[-1] >= limit:
            cuts.append(record.stream_pos)
    return [Span(file, *bounds) for bounds in pairwise([*cuts, file.size])]


def records(span: Span, limit: int) -> Iterator[tuple[Any, bytes, float]]:
    """Each record that starts in the span, its first `limit` bytes, and the share of the span read so far."""
    from fastwarc.warc import ArchiveIterator

    path = span.file.path
    if not span.file.stamp:
        span = Span.whole(storage.describe(path))
    if not (span := _aligned(span)).nbytes:
        return
    with streams.open_span(span) as stream:
        try:
            for record in ArchiveIterator(stream, parse_http=False, stream_detect=False):  # type: ignore[arg-type]
                length = record.content_length
                block = record.reader.read(min(length, limit))
                if len(block) + record.consume() < length or not record.headers.get("Content-Length"):
                    raise InputError(f"{path} is truncated: it ends inside a record")
                yield record, block, stream.fraction
        except OSError as error:
            if error.errno:
                raise
            raise InputError(f"{path} is truncated or damaged: {error}") from None


def _aligned(span: Span) -> Span:
    file = span.file
    if span.nbytes == file.size or streams.codec_of(file) != "gzip":
        return span
    with storage.open_file(file, until=0) as stored:
        start = span.start and _next_record(stored, span.start, span.stop)
        return Span(file, start, start if start == span.stop else _next_record(stored, span.stop, file.size))


def _next_record(stored: BinaryIO, start: int, stop: int) -> int:
    """Where the first gzip member in this range starts that opens a record, or else `stop`."""
    for position in range(start, stop, _SCAN_BYTES):
        stored.seek(position)
        data = stored.read(min(_SCAN_BYTES, stop - position) + len(_GZIP_START) - 1)
        found = -1
        while (found := data.find(_GZIP_START, found + 1)) >= 0:
            stored.seek(position + found)
            if _is_run_of_records(stored.read(_PROOF_BYTES)):
                return position + found
    return stop


def _is_run_of_records(data: bytes) -> bool:
    """Whether `data` is gzip members that each open a record. It may end inside one."""
    any_record = False
    try:
        while data:
            member = isal_zlib.decompressobj(31)
            start = member.decompress(data, len(MAGIC))
            if not MAGIC.startswith(start):
                return False
            any_record |= start == MAGIC
            while not member.eof and member.decompress(member.unconsumed_tail, 1 << 20):
                pass
            data = member.unused_data if member.eof else b""
    except streams.GzipError:
        return False
    return any_record

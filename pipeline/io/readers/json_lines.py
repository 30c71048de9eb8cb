"""JSON Lines, decoded straight into typed records."""

import json
import math
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeVar

import msgspec

from webtext.pipeline.io.readers import lines
from webtext.pipeline.io.readers.formats import START_BYTES, Format, format_by_start, format_of, refuse_bundle
from webtext.pipeline.io.readers.malformed import Log, wrong_format
from webtext.pipeline.io.readers.streams import Span, head
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError

Record = TypeVar("Record")
Decode = Callable[[Any], Record]  # of one line. Raises ValidationError for valid JSON that is no record

LINES_TO_CHECK = 1000

_REFUSALS = (ValueError, msgspec.MsgspecError, RecursionError)
_SURROGATE = re.compile("[\ud800-\udfff]")
_PADDING = re.compile(rb"(?:[\0\s\x1a]|\xef\xbb\xbf)*+")  # some dumps have NULs; joined files have marks


class _Malformed(Exception):
    pass


def read(span: Span, decode: Decode[Record], log: Log) -> Iterator[tuple[list[Record], float]]:
    """Batches of records, each with the share of the span read so far."""
    for block, fraction in lines.blocks(span):
        records = decode_all(lines.of_block(block), decode, log, span.file)
        del block  # one line may be very large
        yield records, fraction
    log.close(is_whole_file=span.nbytes == span.file.size)


def first_records(file: File, decode: Decode[Record], expected: str) -> Iterator[Record]:
    """The valid records among a file's first lines. If there are none, the file is refused."""
    refuse_bundle(file, expected)
    if format_of(file) is Format.JSON_VALUES:  # its last element alone would pass for a record
        raise wrong_format(file.path, expected, "write one object on each line, and not a JSON array")
    blocks = lines.blocks(Span.whole(file), 1 << 16)
    first_lines = islice((line for block, _ in blocks for line in lines.of_block(block)), LINES_TO_CHECK)
    any_valid, why = False, None
    for number, line in enumerate(first_lines, 1):
        try:
            for record in _decode_leniently(line, decode):
                any_valid = True
                yield record
        except _Malformed as problem:
            why = why or f"line {number}: {problem}"
    if not any_valid:
        form = format_by_start(head(file, START_BYTES))
        why = why if form in (Format.JSON, Format.SOURCE) else f"it is {form.value}"
        raise wrong_format(file.path, expected, why or "it is empty")


def decode_all(texts: list[bytes], decode: Decode[Record], log: Log, file: File) -> list[Record]:
    """The valid records among these lines or values. The others are logged."""
    try:
        records = list(map(decode, texts))
    except _REFUSALS:
        records = list(_decode_each(texts, decode, log, file))
    log.lines += len(texts)
    log.any_valid |= bool(records)
    return records


def _decode_each(block_lines: list[bytes], decode: Decode[Record], log: Log, file: File) -> Iterator[Record]:
    for number, line in enumerate(block_lines, log.lines + 1):
        try:
            yield decode(line)
        except _REFUSALS as error:
            try:
                yield from _decode_leniently(line, decode)
            except _Malformed as problem:
                if not line.endswith(b"\n") and line.startswith(b"{") and "truncated" in str(error):
                    raise InputError(f"{file.path} is truncated: it ends inside a record") from None
                log.skip(number, str(problem), line.strip())


def _decode_leniently(line: bytes, decode: Decode[Record]) -> list[Record]:
    """Also reads what Python's `json` writes and strict parsers refuse: NaN, and halves of emoji."""
    line = _PADDING.sub(b"", line, count=1)
    if not line:
        return []
    try:
        try:
            return [decode(line)]
        except _REFUSALS:
            value: Any = json.loads(line.decode(), strict=False, parse_constant=_finite, parse_float=_finite)
            return [decode(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))]
    except msgspec.ValidationError as error:
        raise _Malformed(str(error)) from None
    except UnicodeDecodeError:
        raise _Malformed("not UTF-8") from None
    except RecursionError:
        raise _Malformed("nested too deeply") from None
    except _REFUSALS:
        raise _Malformed("not valid JSON") from None


def _finite(number: str) -> float | None:
    return value if math.isfinite(value := float(number)) else None

"""JSON that is not one record a line: an array of records, or records that are laid out over many lines."""

import codecs
import json
import re
from collections.abc import Iterator

from webtext.pipeline.io.readers import lines
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError

_BETWEEN_VALUES = re.compile(r"[\s,\0\x1a\ufeff]*+")
_find_end = json.JSONDecoder(strict=False, parse_int=len, parse_float=len).raw_decode


def runs(file: File) -> Iterator[tuple[list[bytes], float]]:
    """The text of each value, a run at a time, with the share of the file read so far.

    The members of an outermost array count as values. Only a run is ever held, however large the array.
    """
    decode = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
    pieces: list[str] = []
    held = wanted = lines_before = 0
    in_array = False
    for chunk, fraction in lines.chunks(file):
        pieces.append(decode(chunk, not chunk))
        held += len(pieces[-1])
        if chunk and held < min(wanted, lines.MAX_RECORD_BYTES):
            continue
        text = "".join(pieces)
        values, position, in_array, fault = _split(text, in_array)
        yield values, fraction
        if fault and (not chunk or len(text) - position > lines.MAX_RECORD_BYTES):
            if chunk and fault.pos == len(text):
                raise lines.too_large(file, "has a record")
            place = f"line {lines_before + fault.lineno}: {fault.msg.removesuffix(' at').lower()}"
            raise InputError(f"{file.path} is truncated, or is not valid JSON ({place})")
        lines_before += text.count("\n", 0, position)
        pieces, held = [text[position:]], len(text) - position
        wanted = 2 * held  # so that a long record is not parsed again for each chunk
    if in_array:
        raise InputError(f"{file.path} is truncated: it ends inside an array")


def _split(text: str, in_array: bool) -> tuple[list[bytes], int, bool, json.JSONDecodeError | None]:
    """The whole values at the start, where they end, whether an array is open there, and any fault."""
    values: list[bytes] = []
    position = 0
    while (position := _BETWEEN_VALUES.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        if text[position] == ("]" if in_array else "["):
            in_array, position = not in_array, position + 1
            continue
        try:
            _, end = _find_end(text, position)
        except json.JSONDecodeError as fault:
            return values, position, in_array, fault
        except RecursionError:
            return values, position, in_array, json.JSONDecodeError("Nested too deeply", text, position)
        values.append(text[position:end].encode(errors="surrogateescape"))
        position = end
    return values, position, in_array, None

"""Rows as JSON Lines, with no Python string for a text and no dictionary for a row."""

import json
from collections.abc import Iterator
from itertools import islice, pairwise

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.kernels.compiling import lean_kernel
from webtext.kernels.intrinsics import store_word, trailing_zeros
from webtext.kernels.strings import Strings, as_strings
from webtext.kernels.vectors import LANES, bytes_between, window, word_at

BATCH_ROWS = 128  # so that their text stays in the processor's cache
QUOTE, BACKSLASH, LAST_CONTROL = b'"\\\x1f'
_SPELLINGS = [json.dumps(chr(byte))[1:-1].encode() for byte in range(BACKSLASH + 1)]
_ESCAPES = np.array([int.from_bytes(spelling, "little") for spelling in _SPELLINGS], np.uint64)
_ESCAPE_LENGTHS = np.array([len(spelling) for spelling in _SPELLINGS])


def encode(table: pa.Table) -> Iterator[bytes]:
    """A few whole lines at a time."""
    texts = (text for batch in table.to_batches(BATCH_ROWS) for text in quoted(batch["text"]))
    columns = [texts if name == "text" else _values(table[name]) for name in table.column_names]
    rows = map(msgspec.defstruct("Row", table.column_names, gc=False), *columns)
    while lines := msgspec.json.Encoder().encode_lines(islice(rows, BATCH_ROWS)):
        yield lines


def _values(column: pa.ChunkedArray) -> list[object]:
    """Arrow spells times, as in 2017-12-31T23:59:59.000Z. A `datetime` would cost more than a page's text."""
    if pa.types.is_timestamp(column.type):
        spelt = column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
        column = pc.binary_join_element_wise(pc.replace_substring(spelt, " ", "T"), "Z", "")
    return column.to_pylist()


def quoted(texts: pa.Array) -> list[msgspec.Raw]:
    r"""Each text as a JSON string, which msgspec then copies as it is.

    >>> print(msgspec.json.encode(quoted(pa.array(['a "b"\n', "é"]))).decode())
    ["a \"b\"\n","é"]
    """
    strings = as_strings(texts)
    output = np.empty(_ESCAPE_LENGTHS.max() * len(strings.data) + 2 * len(texts) + LANES, np.uint8)
    offsets = np.zeros(len(texts) + 1, np.int64)
    _quote(strings, output, offsets)
    view = output.data
    return [msgspec.Raw(view[start:stop]) for start, stop in pairwise(offsets.tolist())]


@lean_kernel
def _quote(strings: Strings, output: np.ndarray, offsets: np.ndarray) -> None:
    """Copies 64 bytes at a time, and then writes over them from the first that needs an escape."""
    end = 0
    for row in range(len(offsets) - 1):
        output[end] = QUOTE
        end += 1
        position, stop = strings.offsets[row], strings.offsets[row + 1]
        while position < stop:
            ahead = window(strings.data, position)
            for place in range(0, LANES, 8):
                store_word(output, end + place, word_at(ahead, place))
            special = (
                bytes_between(ahead, 0, LAST_CONTROL)
                | bytes_between(ahead, QUOTE, QUOTE)
                | bytes_between(ahead, BACKSLASH, BACKSLASH)
            )
            plain = min(trailing_zeros(special), stop - position)
            position, end = position + plain, end + plain
            if plain < LANES and position < stop:
                store_word(output, end, _ESCAPES[ahead[plain]])
                position, end = position + 1, end + _ESCAPE_LENGTHS[ahead[plain]]
        output[end] = QUOTE
        end += 1
        offsets[row + 1] = end

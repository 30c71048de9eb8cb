"""A column of strings as JSON, without the GIL and without a Python string for each."""

import json
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from webtext.tokenizer.kernels.compiling import inlined, lean_kernel
from webtext.tokenizer.kernels.intrinsics import trailing_zeros
from webtext.tokenizer.kernels.strings import Strings, as_strings
from webtext.tokenizer.kernels.vectors import LANES, bytes_between, unchecked, window

QUOTE, BACKSLASH, SPACE = b'"\\ '
LONGEST_ESCAPE = len(r"\u0000")
# A row for each byte up to the backslash, padded with zeros.
_ESCAPES = np.array(
    [
        list(json.dumps(chr(byte))[1:-1].encode().ljust(LONGEST_ESCAPE, b"\0"))
        for byte in range(BACKSLASH + 1)
    ],
    np.uint8,
)


def quoted(texts: pa.Array) -> list[msgspec.Raw]:
    r"""Each text as a JSON string, which msgspec then copies as it is.

    >>> print(msgspec.json.encode(quoted(pa.array(['a "b"\n', "é"]))).decode())
    ["a \"b\"\n","é"]
    """
    strings = as_strings(texts)
    output = np.empty(LONGEST_ESCAPE * len(strings.data) + 2 * len(texts) + LANES, np.uint8)
    offsets = np.zeros(len(texts) + 1, np.int64)
    _quote(strings, output, offsets)
    return [msgspec.Raw(output.data[start:stop]) for start, stop in pairwise(offsets.tolist())]


@lean_kernel
def _quote(strings: Strings, output: np.ndarray, offsets: np.ndarray) -> None:
    end = 0
    for row in range(len(offsets) - 1):
        output[end] = QUOTE
        end += 1
        position, stop = strings.offsets[row], strings.offsets[row + 1]
        while position < stop:
            block, target = window(strings.data, position), unchecked(output[end:])
            for lane in range(LANES):  # a whole block is quickest, and the excess is overwritten
                target[lane] = block[lane]
            plain = min(trailing_zeros(_to_escape(block)), stop - position)
            position, end = position + plain, end + plain
            if plain < LANES and position < stop:
                for place in range(LONGEST_ESCAPE):
                    output[end] = _ESCAPES[block[plain], place]
                    end += _ESCAPES[block[plain], place] != 0
                position += 1
        output[end] = QUOTE
        end += 1
        offsets[row + 1] = end


@inlined
def _to_escape(block: Any) -> np.uint64:
    control = bytes_between(block, 0, SPACE - 1)
    return control | bytes_between(block, QUOTE, QUOTE) | bytes_between(block, BACKSLASH, BACKSLASH)

"""A column of strings as JSON, without the GIL and without a Python string for each."""

import json
from itertools import pairwise

import msgspec
import numpy as np
import pyarrow as pa

from webtext.tokenizer.kernels.compiling import lean_kernel
from webtext.tokenizer.kernels.strings import Strings, as_strings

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
    output = np.empty(LONGEST_ESCAPE * len(strings.data) + 2 * len(texts), np.uint8)
    offsets = np.zeros(len(texts) + 1, np.int64)
    _quote(strings, output, offsets)
    return [msgspec.Raw(output.data[start:stop]) for start, stop in pairwise(offsets.tolist())]


@lean_kernel
def _quote(strings: Strings, output: np.ndarray, offsets: np.ndarray) -> None:
    end = 0
    for row in range(len(offsets) - 1):
        output[end] = QUOTE
        end += 1
        for byte in strings.data[strings.offsets[row] : strings.offsets[row + 1]]:
            if byte >= SPACE and byte != QUOTE and byte != BACKSLASH:
                output[end] = byte
                end += 1
            else:
                for place in range(LONGEST_ESCAPE):
                    output[end] = _ESCAPES[byte, place]
                    end += _ESCAPES[byte, place] != 0
        output[end] = QUOTE
        end += 1
        offsets[row + 1] = end

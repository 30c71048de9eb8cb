"""A first pass, ten times as quick as RE2, that finds the few lines in which there may be something to mask.

Every kind in private_data.py must leave one of the signs below on the line where its hint matches.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.intrinsics import LANES, bytes_between, trailing_zeros, window
from webtext.kernels.strings import Strings, as_strings
from webtext.pipeline.stages.filter.excerpts import Excerpts, copy_line, line_start

LONG_RUN = 16  # ASCII characters without a space. Every key is at least so long
AT, EQUALS, BACKSLASH, PERCENT, FOUR, DOT, COLON, HYPHEN, K, Y, L = map(ord, "@=\\%4.:-KYL")
_STRIDE = LANES - LONG_RUN  # so that a sign that starts within it is seen whole


def suspect_lines(texts: pa.Array) -> pa.Array:
    r"""For each text, its lines that have a sign of private data.

    >>> suspect_lines(pa.array(["Hello.\nAsk jo@firm.com\nor me.", "Hello."])).to_pylist()
    ['Ask jo@firm.com\n', '']
    """
    strings = as_strings(texts)
    excerpts = Excerpts.of(strings, len(texts))
    _copy_suspect_lines(strings, excerpts)
    return excerpts.to_arrow()


@lean_kernel
def _copy_suspect_lines(texts: Strings, excerpts: Excerpts) -> None:
    for row in range(len(texts.offsets) - 1):
        position = start = texts.offsets[row]
        end, excerpts.offsets[row + 1] = texts.offsets[row + 1], excerpts.offsets[row]
        while position < end:
            first_sign = trailing_zeros(_signs(texts.data, position))
            position += min(first_sign, _STRIDE)
            if first_sign < _STRIDE and position < end:
                position = copy_line(texts.data, line_start(texts.data, position, start), end, excerpts, row)


@inlined
def _signs(data: np.ndarray, position: int) -> np.uint64:
    """A bit for each of 64 bytes, set where a sign starts."""
    block = window(data, position)
    digits, dots, colons = bytes_between(block, 48, 57), _at(block, DOT, 0), _at(block, COLON, 0)
    signs = _at(block, AT, 0) | _at(block, EQUALS, 0) | _at(block, BACKSLASH, 0)
    signs |= _at(block, PERCENT, 0) & _at(block, FOUR, 1)
    signs |= _at(block, 0xEF, 0) & _at(block, 0xA0, 2)  # "＠" in UTF-8
    signs |= _at(block, K, 0) & _at(block, Y, 2)  # "PRIVATE KEY"
    signs |= _at(block, HYPHEN, 0) & _at(block, L, 1)  # "Private-Lines"
    signs |= dots & _before(digits, 1) & _within_four(dots & _before(digits, 1))  # IPv4
    signs |= colons & _before(_within_four(colons), 1)  # IPv6
    run = bytes_between(block, 33, 126)
    for length in 1, 2, 4, LONG_RUN // 2:
        run &= _before(run, length)
    return signs | run


@inlined
def _at(block: Any, byte: int, distance: int) -> np.uint64:
    """The places from which this byte is `distance` further on."""
    return _before(bytes_between(block, byte, byte), distance)


@inlined
def _within_four(bits: np.uint64) -> np.uint64:
    return _before(bits, 1) | _before(bits, 2) | _before(bits, 3) | _before(bits, 4)


@inlined
def _before(bits: np.uint64, distance: int) -> np.uint64:
    return bits >> np.uint64(distance)

"""The few lines of each text that a quick first pass picks out, so that slow patterns need read no others."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.kernels.compiling import inlined
from webtext.kernels.strings import Strings, as_arrow, strings_from

NEWLINE = ord("\n")


class Excerpts(NamedTuple):
    """Strings that a kernel fills, a row at a time."""

    data: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, texts: Strings, rows: int) -> "Excerpts":
        return cls(np.empty_like(texts.data), np.zeros(rows + 1, np.int64))

    def to_arrow(self) -> pa.Array:
        return as_arrow(strings_from(self.data[: self.offsets[-1]], self.offsets), pa.large_string())


@inlined
def line_start(data: np.ndarray, position: int, earliest: int) -> int:
    while position > earliest and data[np.uint64(position - 1)] != NEWLINE:
        position -= 1
    return position


@inlined
def copy_line(data: np.ndarray, start: int, end: int, excerpts: Excerpts, row: int) -> int:
    """Adds the line from `start` to the excerpt `row`, which is the last so far. Returns where it ends."""
    written, byte = excerpts.offsets[row + 1], 0
    while start < end and byte != NEWLINE:
        byte = excerpts.data[np.uint64(written)] = data[np.uint64(start)]
        start, written = start + 1, written + 1
    excerpts.offsets[row + 1] = written
    return start

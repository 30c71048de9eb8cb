"""A column of strings in the form that kernels read."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

Texts: TypeAlias = Sequence[str] | pa.Array | pa.ChunkedArray


class Strings(NamedTuple):
    """String `row` is `data[offsets[row]:offsets[row + 1]]`. The offsets start at 0 and end at `len(data)`.

    Both arrays are read-only, whatever the source, so that a kernel compiles once.

    >>> as_strings(["ab", None, "é"])
    Strings(data=array([ 97,  98, 195, 169], dtype=uint8), offsets=array([0, 2, 2, 4]))
    """

    data: np.ndarray  # uint8
    offsets: np.ndarray  # int64, one more than there are strings


def as_strings(texts: Texts) -> Strings:
    """A null counts as empty. The bytes of one Arrow array or chunk without nulls are not copied."""
    if not isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = pa.array(texts, pa.large_string())
    if texts.type not in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        texts = texts.cast(pa.large_string())
    if texts.null_count:
        texts = texts.fill_null("")
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.chunk(0) if texts.num_chunks == 1 else texts.cast(pa.large_binary()).combine_chunks()
    if not len(texts):
        return strings_from(np.empty(0, np.uint8), np.zeros(1, np.int64))
    _, offset_buffer, data = texts.buffers()
    width = np.dtype(np.int32 if texts.type in (pa.string(), pa.binary()) else np.int64)
    offsets = np.frombuffer(offset_buffer, width, len(texts) + 1, texts.offset * width.itemsize)
    return strings_from(np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0])


def strings_from(data: np.ndarray, offsets: np.ndarray) -> Strings:
    """Wraps arrays that a kernel has filled."""
    return Strings(read_only(data), read_only(offsets.astype(np.int64, copy=False)))


def as_arrow(strings: Strings, arrow_type: pa.DataType) -> pa.Array:
    """The same memory as a `large_string` or `large_binary` array."""
    buffers = [None, pa.py_buffer(strings.offsets), pa.py_buffer(strings.data)]
    return pa.Array.from_buffers(arrow_type, len(strings.offsets) - 1, buffers)


def read_only(array: np.ndarray) -> np.ndarray:
    """A contiguous read-only view, which has one numba type whether `array` came from numpy or from Arrow."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view

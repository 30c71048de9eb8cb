"""Ids to bytes."""

import operator
from array import array
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from webtext.kernels.compiling import as_int, lean_kernel
from webtext.kernels.intrinsics import load_word, store_word, unchecked
from webtext.kernels.strings import read_only
from webtext.schemas.errors import InputError

Ids: TypeAlias = Iterable[int] | np.ndarray | pa.Array | pa.ChunkedArray | pa.ListScalar

_SPARE = 16  # bytes are copied this many at a time


def checked_id(id: Any, vocab_size: int) -> int:
    try:
        number = operator.index(id)
    except TypeError:
        raise InputError(f"an id must be a whole number, not {id!r:.40}") from None
    if not 0 <= number < vocab_size:
        raise InputError(f"id {number} is out of range: this vocabulary has ids 0 to {vocab_size - 1}")
    return number


def checked_ids(ids: Ids, vocab_size: int) -> array:
    """The ids as uint32, all in range."""
    ids = ids.values if isinstance(ids, pa.ListScalar) else ids
    if hasattr(ids, "__array__"):
        numbers = np.asarray(ids)
        is_plain = numbers.ndim == 1 and numbers.dtype.kind in "iu" and len(numbers)
        if is_plain and numbers.min() >= 0 and numbers.max() < vocab_size:
            return array("I", numbers.astype(np.uint32).tobytes())
        ids = numbers.tolist()
    return array("I", [checked_id(id, vocab_size) for id in ids])


def token_table(tokens: list[bytes]) -> np.ndarray:
    """Where each token starts and the last ends, in bytes from the table's start; then the tokens.

    One array, since each argument adds to the cost of calling a kernel.
    """
    offsets = np.cumsum([4 * (len(tokens) + 1), *map(len, tokens)], dtype=np.uint32)
    return read_only(np.frombuffer(offsets.tobytes() + b"".join(tokens) + bytes(_SPARE), np.uint8))


def join_tokens(table: np.ndarray, vocab_size: int, ids: Ids) -> bytearray:
    numbers = array("I")
    try:
        numbers.fromlist(ids)  # type: ignore[arg-type]
    except (OverflowError, TypeError):  # not a list, or one with a wrong id, which this names
        numbers = checked_ids(ids, vocab_size)
    output = bytearray(6 * len(numbers) + 2 * _SPARE)
    size = _join(table, vocab_size, numbers, output)
    if size < 0:
        checked_ids(numbers, vocab_size)
    if size + _SPARE > len(output):
        output = bytearray(size + _SPARE)
        _join(table, vocab_size, numbers, output)
    del output[size:]
    return output


@lean_kernel
def _join(table: np.ndarray, vocab_size: int, id_array: Any, output: Any) -> int:
    """Returns the size of the text, even if it outgrew `output`, or -1 if an id is out of range."""
    ids, size = unchecked(id_array), 0
    for index in range(len(id_array)):
        if ids[index] >= vocab_size:
            return -1
        both_ends = as_int(load_word(table, 4 * ids[index]))
        start, length = both_ends & 0xFFFFFFFF, (both_ends >> 32) - (both_ends & 0xFFFFFFFF)
        copied = 0
        while copied < length and size + length + _SPARE <= len(output):
            store_word(output, size + copied, load_word(table, start + copied))
            store_word(output, size + copied + 8, load_word(table, start + copied + 8))
            copied += _SPARE
        size += length
    return size

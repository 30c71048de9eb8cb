"""A short pre-token as two machine words, so that a table can compare it without following a pointer.

A key's first 15 bytes are the text, padded with zeros, and the last is its length. No key is all zeros.
"""

import numpy as np

from webtext.kernels.compiling import as_int, inlined
from webtext.kernels.hashing import hash_two_words
from webtext.kernels.intrinsics import prefetch
from webtext.kernels.vectors import unchecked, window, word_at
from webtext.tokenizer.splitting import BATCH_ROOM

LONGEST_KEY = 15  # a longer pre-token's key has the length 16, and is never stored
KEY = 3  # words for each pre-token in a batch of keys: low, high, and where its table entry starts

_MASKS = np.tril(np.full((17, 16), 0xFF, np.uint8), -1).view(np.uint64)  # row n keeps the first n bytes
_LOW_MASKS, _HIGH_MASKS = _MASKS[:, 0].copy(), _MASKS[:, 1] & np.uint64(2**56 - 1)


def room_for_keys() -> np.ndarray:
    return np.empty(BATCH_ROOM * KEY, np.uint64)


@inlined
def make_keys(
    data: np.ndarray, bounds: np.ndarray, count: int, table: np.ndarray, entry_size: int, keys: np.ndarray
) -> None:
    """Fills `keys` for a batch of pre-tokens, and starts to fetch their entries of `table` from memory."""
    starts, output, slots = unchecked(bounds), unchecked(keys), len(table) // entry_size
    for index in range(count):
        length = np.uint64(min(starts[index + 1] - starts[index], LONGEST_KEY + 1))
        text = window(data, starts[index])
        low = word_at(text, 0) & _LOW_MASKS[length]
        high = word_at(text, 8) & _HIGH_MASKS[length] | length << 56
        entry = slot_of(low, high, slots) * entry_size
        prefetch(table, entry)
        if entry_size & 1:  # it may lie across two lines of the processor's cache
            prefetch(table, entry + entry_size - 1)
        output[index * KEY], output[index * KEY + 1], output[index * KEY + 2] = low, high, entry


@inlined
def slot_of(low: np.uint64, high: np.uint64, slots: int) -> int:
    """Where a key belongs among a power of two of slots."""
    return as_int(hash_two_words(low, high)) & (slots - 1)


@inlined
def length_of(high: np.uint64) -> int:
    return as_int(high >> 56)

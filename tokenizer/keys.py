"""A short pre-token as two machine words, so that a table can compare it without following a pointer.

A key's first 15 bytes are the text, padded with zeros, and the last is its length. No key is all zeros.
"""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import as_int, inlined
from webtext.kernels.hashing import hash_two_words
from webtext.kernels.intrinsics import copy_masked, prefetch, unchecked, window
from webtext.tokenizer.splitting import BATCH_ROOM

LONGEST_KEY = 15  # a longer pre-token's key has the length 16, and is never stored

_MASKS = np.zeros((17, 2, 16), np.uint8)  # for each length, the bits to keep and the bits to set
_MASKS[:, 0, :15], _MASKS[:, 1, 15] = np.tri(17, 15, -1) * 0xFF, range(17)


class Keys(NamedTuple):
    """Those of a batch of pre-tokens."""

    words: np.ndarray  # two for each
    entries: np.ndarray  # where the entry of each starts in the table


def room_for_keys() -> Keys:
    return Keys(np.empty(2 * BATCH_ROOM, np.uint64), np.empty(BATCH_ROOM, np.int64))


@inlined
def make_keys(
    data: np.ndarray, bounds: np.ndarray, count: int, table: np.ndarray, entry_size: int, keys: Keys
) -> None:
    """Fills `keys`, and starts to fetch their entries of `table`. Apart, each loop runs on vectors."""
    starts, words, entries = unchecked(bounds), unchecked(keys.words), unchecked(keys.entries)
    start, slots = starts[0], len(table) // entry_size
    for index in range(count):
        end = starts[index + 1]
        masks = min(end - start, LONGEST_KEY + 1) * 32
        copy_masked(window(data, start), unchecked(_MASKS), masks, words, 2 * index)
        start = end
    for index in range(count):
        entries[index] = slot_of(words[2 * index], words[2 * index + 1], slots) * entry_size
    for index in range(count):
        prefetch(table, entries[index])
        if entry_size & 1:  # it may lie across two lines of the processor's cache
            prefetch(table, entries[index] + entry_size - 1)


@inlined
def slot_of(low: np.uint64, high: np.uint64, slots: int) -> int:
    """Where a key belongs among a power of two of slots."""
    return as_int(hash_two_words(low, high)) & (slots - 1)


@inlined
def length_of(high: np.uint64) -> int:
    return as_int(high >> 56)

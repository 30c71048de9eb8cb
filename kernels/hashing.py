"""64-bit hashes, and a hash table. The hashes are the same in every process, and are not cryptographic.

A table is an array of uint64 keys. Values go in arrays of the same length, beside it:

    keys = empty_table(most_keys)
    counts = np.zeros(len(keys), np.int64)
    ...
    slot = find_slot(keys, key)  # in a kernel
    keys[slot] = key             # it held either `key` or EMPTY
    counts[slot] += 1
"""

import numpy as np

from webtext.kernels.compiling import as_int, inlined
from webtext.kernels.intrinsics import folded_product, load_word

EMPTY = np.uint64(2**64 - 1)  # marks a free slot, so it can't be a key

# The fractional bits of the golden ratio, pi and e.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_PI = np.uint64(0x243F6A8885A308D3)
_E = np.uint64(0xB7E151628AED2A6B)


@inlined
def mix(value: np.uint64) -> np.uint64:
    """Scrambles an integer, so that every bit of the result depends on every bit of `value`."""
    return folded_product(folded_product(np.uint64(value) ^ _PI, _GOLDEN), _E)


@inlined
def combine(state: np.uint64, value: np.uint64) -> np.uint64:
    """Folds one more integer (a code point, a word's hash) into a running hash. Order matters."""
    return folded_product((np.uint64(state) + _PI) ^ np.uint64(value), _GOLDEN)


@inlined
def hash_two_words(first: np.uint64, second: np.uint64) -> np.uint64:
    """A quick 32-bit hash of 16 bytes, good enough to choose a slot. A loop of these runs on vectors."""
    mixed = first * _GOLDEN + second * _PI
    return (mixed ^ mixed >> np.uint64(32)) * _E >> np.uint64(32)


@inlined
def load_bytes(data: np.ndarray, start: int, count: int) -> np.uint64:
    """`data[start:start + count]` as a little-endian integer, for a count of 1 to 8. Stays inside `data`."""
    if start + 8 <= len(data):
        return load_word(data, start) & (EMPTY >> np.uint64(64 - 8 * count))
    word = np.uint64(0)
    while count:
        count -= 1
        word = word << np.uint64(8) | np.uint64(data[start + count])
    return word


@inlined
def hash_bytes(data: np.ndarray, start: int, end: int) -> np.uint64:
    """The hash of `data[start:end]`."""
    state = np.uint64(end - start) * _E
    while end - start > 8:
        state = combine(state, load_word(data, start))
        start += 8
    if end > start:
        state = combine(state, load_bytes(data, start, end - start))
    return folded_product(state ^ _PI, _E)


@inlined
def table_size(most_keys: int) -> int:
    """The least power of two that leaves half of the slots free. Python can call it too."""
    size = 2
    while size < 2 * most_keys:
        size *= 2
    return size


def empty_table(most_keys: int) -> np.ndarray:
    """A table with room for `most_keys`. It does not grow."""
    return np.full(table_size(most_keys), EMPTY)


@inlined
def home_slot(keys: np.ndarray, key: np.uint64) -> int:
    """Where the search for `key` starts: the slot to prefetch."""
    return as_int(folded_product(key, _GOLDEN)) & (len(keys) - 1)


@inlined
def find_slot(keys: np.ndarray, key: np.uint64) -> int:
    """The slot that holds `key`, or else the free slot where it belongs.

    `len(keys)` is a power of two, and at least one slot is free. A slice of a table is a smaller table.
    """
    slot = home_slot(keys, key)
    while keys[np.uint64(slot)] != key and keys[np.uint64(slot)] != EMPTY:
        slot = (slot + 1) & (len(keys) - 1)
    return slot

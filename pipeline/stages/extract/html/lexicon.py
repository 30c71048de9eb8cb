"""Words as 64-bit keys, and tables that give a key a value.

The model file holds such keys, so changing `extend_key` means training again.
"""

from collections import defaultdict
from functools import reduce
from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.hashing import empty_table, find_slot, home_slot

NO_KEY = np.uint64(0)
_FNV_PRIME = np.uint64(0x100000001B3)


class Lexicon(NamedTuple):
    """A hash table. The value of a key that it lacks is 0."""

    keys: np.ndarray
    values: np.ndarray


@inlined
def extend_key(key: np.uint64, code_point: int) -> np.uint64:
    """The key of a word that is one character longer."""
    return (key + np.uint64(code_point)) * _FNV_PRIME


def key_of(word: str) -> np.uint64:
    with np.errstate(over="ignore"):
        return reduce(extend_key, map(ord, word), NO_KEY)


@inlined
def look_up(lexicon: Lexicon, key: np.uint64) -> int:
    return lexicon.values[np.uint64(find_slot(lexicon.keys, key))]


def make_lexicon(keys: np.ndarray, values: np.ndarray) -> Lexicon:
    table, slots = empty_table(2 * len(keys)), np.empty(len(keys), np.int64)  # sparse, for quick misses
    _insert(np.array(keys), table, slots)
    lexicon = Lexicon(table, np.zeros(len(table), values.dtype))
    lexicon.values[slots] = values
    return lexicon


def lexicon_of(names_by_bit: dict[int, str]) -> Lexicon:
    """Gives each of the names, which blanks part, all the bits that it is listed under."""
    bits: dict[str, int] = defaultdict(int)
    for bit, names in names_by_bit.items():
        for name in names.split():
            bits[name] |= bit
    return make_lexicon(np.array([key_of(name) for name in bits]), np.array(list(bits.values())))


def first_equals(keys: np.ndarray) -> np.ndarray:
    """For each key, the place of the first that is equal to it."""
    firsts, table = np.empty(len(keys), np.int64), np.zeros(2 << len(keys).bit_length(), np.int32)
    _find_firsts(keys, table, firsts)
    return firsts


@lean_kernel
def _find_firsts(keys: np.ndarray, table: np.ndarray, firsts: np.ndarray) -> None:
    """`table` holds places, counted from 1."""
    for index in range(len(keys)):
        slot = home_slot(table, keys[index])
        while table[slot] and keys[table[slot] - 1] != keys[index]:
            slot = (slot + 1) & (len(table) - 1)
        table[slot] = table[slot] or index + 1
        firsts[index] = table[slot] - 1


@lean_kernel
def _insert(keys: np.ndarray, table: np.ndarray, slots: np.ndarray) -> None:
    for index in range(len(keys)):
        slots[index] = find_slot(table, keys[index])
        table[slots[index]] = keys[index]

"""Words as 64-bit keys, and tables that give a key a value.

The model file holds such keys, so changing `extend_key` means training again.
"""

from collections import defaultdict
from functools import reduce
from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.hashing import empty_table, find_slot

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
    table, slots = _place(keys)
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


def group_numbers(keys: np.ndarray) -> np.ndarray:
    """A small number for each key, equal where the keys are equal."""
    return _place(keys)[1]


def _place(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    table, slots = empty_table(len(keys)), np.empty(len(keys), np.int64)
    _insert(np.array(keys), table, slots)
    return table, slots


@lean_kernel
def _insert(keys: np.ndarray, table: np.ndarray, slots: np.ndarray) -> None:
    for index in range(len(keys)):
        slots[index] = find_slot(table, keys[index])
        table[slots[index]] = keys[index]

"""Joining and grouping on numpy arrays of keys."""

import numpy as np

from webtext.kernels.compiling import lean_kernel
from webtext.kernels.hashing import empty_table, find_slot


def join(keys: np.ndarray, sorted_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of a place in `keys` and a place in `sorted_keys` that hold the same key, in order.

    >>> join(np.array([7, 1, 5]), np.array([5, 7, 7]))
    (array([0, 0, 2]), array([1, 2, 0]))
    """
    sorted_keys = np.ascontiguousarray(sorted_keys)
    starts = np.searchsorted(sorted_keys, keys)
    counts = np.searchsorted(sorted_keys, keys, side="right") - starts
    left = np.repeat(np.arange(len(keys)), counts)
    return left, np.arange(len(left)) + (starts + counts - np.cumsum(counts))[left]


def places(keys: np.ndarray) -> np.ndarray:
    """How many equal keys come before each. In records sorted by merit, `places < 3` picks each key's best.

    >>> places(np.array([7, 5, 7, 7, 5]))
    array([0, 0, 1, 2, 1])
    """
    table = empty_table(len(keys))
    found = np.empty(len(keys), np.int64)
    _count_along(keys.astype(np.uint64), table, np.zeros(len(table), np.int64), found)
    return found


@lean_kernel
def _count_along(keys: np.ndarray, table: np.ndarray, counts: np.ndarray, found: np.ndarray) -> None:
    for index in range(len(keys)):
        slot = find_slot(table, keys[index])
        table[slot] = keys[index]
        found[index] = counts[slot]
        counts[slot] += 1


def is_among(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`np.isin` for hashes, without its sort."""
    table, found = empty_table(len(wanted)), np.empty(len(keys), bool)
    _look_up(keys.astype(np.uint64), wanted.astype(np.uint64), table, found)
    return found


@lean_kernel
def _look_up(keys: np.ndarray, wanted: np.ndarray, table: np.ndarray, found: np.ndarray) -> None:
    for index in range(len(wanted)):
        table[find_slot(table, wanted[index])] = wanted[index]
    for index in range(len(keys)):
        found[index] = table[find_slot(table, keys[index])] == keys[index]


def least_in_group(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each key, the least value that comes with an equal key.

    >>> least_in_group(np.array([7, 5, 7]), np.array([4, 9, 2]))
    array([2, 9, 2])
    """
    table, found = empty_table(len(keys)), values.astype(np.int64)
    _keep_least(keys.astype(np.uint64), table, np.empty(len(table), np.int64), found)
    return found


@lean_kernel
def _keep_least(keys: np.ndarray, table: np.ndarray, least: np.ndarray, values: np.ndarray) -> None:
    for index in range(len(keys)):
        slot = find_slot(table, keys[index])
        if table[slot] != keys[index] or values[index] < least[slot]:
            table[slot], least[slot] = keys[index], values[index]
    for index in range(len(keys)):
        values[index] = least[find_slot(table, keys[index])]


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))


def first_of_group(keys: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For each key, the index of the equal key that comes first in `order`.

    >>> first_of_group(np.array([7, 5, 7]), order=np.array([2, 1, 0]))
    array([2, 1, 2])
    """
    _, firsts, groups = np.unique(keys[order], return_index=True, return_inverse=True)
    found = np.empty(len(keys), np.int64)
    found[order] = order[firsts][groups]
    return found

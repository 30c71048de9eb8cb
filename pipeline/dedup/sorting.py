"""Small tools for records that are grouped by a key."""

import numpy as np

from webtext.tokenizer.kernels.compiling import lean_kernel
from webtext.tokenizer.kernels.hashing import empty_table, find_slot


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


def first_of_group(keys: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For each key, the index of the equal key that comes first in `order`.

    >>> first_of_group(np.array([7, 5, 7]), order=np.array([2, 1, 0]))
    array([2, 1, 2])
    """
    _, firsts, groups = np.unique(keys[order], return_index=True, return_inverse=True)
    found = np.empty(len(keys), np.int64)
    found[order] = order[firsts][groups]
    return found

"""The rank of each pair that has a merge, in a table that is read without a branch.

Half of all lookups find nothing, so a search that stops at a free slot would keep the processor guessing.
Here a pair is in one of two slots (cuckoo hashing), and both are read. A slot holds the pair, then its rank.
"""

import numpy as np

from webtext.kernels.compiling import as_int, inlined, lean_kernel
from webtext.kernels.hashing import table_size
from webtext.kernels.intrinsics import folded_product, unchecked
from webtext.tokenizer.vocabulary import ID_BITS

NO_RANK = (1 << ID_BITS) - 1

_FREE = (1 << 3 * ID_BITS) - 1
_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
_MOST_MOVES = 500


def rank_table(pairs: np.ndarray) -> np.ndarray:
    """`pairs` are distinct and in order of rank, each `left << ID_BITS | right`."""
    table = np.full(table_size(len(pairs)), _FREE)
    while not _fill(table, pairs):
        table = np.full(2 * len(table), _FREE)
    return table


@inlined
def rank_of(table: np.ndarray, pair: int) -> int:
    slots, (first, second) = unchecked(table), _slots(table, pair)
    return _rank_if_match(slots[first], pair) & _rank_if_match(slots[second], pair)


@inlined
def _rank_if_match(entry: int, pair: int) -> int:
    """Or else NO_RANK, which is all ones. Written with `if` or `min`, this would compile to a branch."""
    return (entry | -(entry >> ID_BITS ^ pair) >> 2 * ID_BITS) & NO_RANK


@inlined
def _slots(table: np.ndarray, pair: int) -> tuple[int, int]:
    mixed = as_int(folded_product(np.uint64(pair), _MULTIPLIER))
    return mixed & len(table) - 1, mixed >> 32 & len(table) - 1


@lean_kernel
def _fill(table: np.ndarray, pairs: np.ndarray) -> bool:
    """Each pair takes a slot, and sends any pair that it finds there to that pair's other one."""
    for rank in range(len(pairs)):
        entry, slot, moves = pairs[rank] << ID_BITS | rank, -1, 0
        while entry != _FREE:
            first, second = _slots(table, entry >> ID_BITS)
            slot = second if slot == first else first
            entry, table[slot] = table[slot], entry
            moves += 1
            if moves > _MOST_MOVES:
                return False
    return True

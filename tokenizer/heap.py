"""A binary heap of pairs: the greatest count first, then the smallest ids, as in Hugging Face's trainer."""

import numpy as np

from webtext.kernels.compiling import inlined

HEAP_ENTRY = np.dtype([("count", np.int64), ("ids", np.int64), ("pair", np.int64)])


@inlined
def _outranks(count: int, ids: int, other: np.record) -> bool:
    return count + (ids < other.ids) > other.count  # a tie-break without a branch


@inlined
def push(heap: np.ndarray, size: int, count: int, ids: int, pair: int) -> None:
    """Adds an entry to a heap of `size`."""
    node = size
    while node and _outranks(count, ids, heap[(node - 1) >> 1]):
        heap[node] = heap[(node - 1) >> 1]
        node = (node - 1) >> 1
    heap[node].count, heap[node].ids, heap[node].pair = count, ids, pair


@inlined
def replace_first(heap: np.ndarray, size: int, count: int, ids: int, pair: int) -> None:
    """Takes out `heap[0]`, and adds another entry."""
    node, child = 0, 1
    while child < size:
        sibling = heap[min(child + 1, size - 1)]
        child += _outranks(sibling.count, sibling.ids, heap[child])
        if _outranks(count, ids, heap[child]):
            break
        heap[node] = heap[child]
        node, child = child, 2 * child + 1
    heap[node].count, heap[node].ids, heap[node].pair = count, ids, pair

"""The exact Jaccard similarity of two texts' sets of 64-bit shingle hashes."""

from collections.abc import Iterable

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.strings import Texts
from webtext.pipeline.common.matching.minhash import shingles_of
from webtext.pipeline.common.matching.words import Hashes, batches, hash_words


def shingle_sets(runs: Iterable[Texts]) -> Hashes:
    """Each text's distinct shingles, in ascending order."""
    values, sizes = [np.empty(0, np.uint64)], [np.zeros(1, np.int64)]
    for texts in runs:
        for _, batch in batches(texts):
            shingles = shingles_of(hash_words(batch))
            for row in shingles.rows():
                row.sort()
            _drop_repeats(shingles)
            values.append(shingles.values[: shingles.offsets[-1]])
            sizes.append(np.diff(shingles.offsets))
    return Hashes(np.concatenate(values), np.concatenate(sizes).cumsum())


def similarities(left: Hashes, left_rows: np.ndarray, right: Hashes, right_rows: np.ndarray) -> np.ndarray:
    """Of each pair of rows of two `shingle_sets`."""
    found = np.empty(len(left_rows))
    _compare(left, left_rows, right, right_rows, found)
    return found


@lean_kernel
def _drop_repeats(shingles: Hashes) -> None:
    count = start = 0
    for row in range(1, len(shingles.offsets)):
        for place in range(start, shingles.offsets[row]):
            if place == start or shingles.values[place] != shingles.values[count - 1]:
                shingles.values[count] = shingles.values[place]
                count += 1
        start = shingles.offsets[row]
        shingles.offsets[row] = count


@lean_kernel
def _compare(
    left: Hashes, left_rows: np.ndarray, right: Hashes, right_rows: np.ndarray, found: np.ndarray
) -> None:
    for pair in range(len(found)):
        found[pair] = similarity(left, left_rows[pair], right, right_rows[pair])


@inlined
def similarity(left: Hashes, left_row: int, right: Hashes, right_row: int) -> float:
    """Walks up both sets at once, always stepping past the smaller value."""
    here, left_end = left.offsets[left_row], left.offsets[left_row + 1]
    there, right_end = right.offsets[right_row], right.offsets[right_row + 1]
    total, shared = left_end - here + right_end - there, 0
    while here < left_end and there < right_end:
        ours, theirs = left.values[np.uint64(here)], right.values[np.uint64(there)]
        shared += ours == theirs
        here += ours <= theirs
        there += theirs <= ours
    return shared / (total - shared)

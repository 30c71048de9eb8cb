"""How much of a sequence of words, lines or paragraphs repeats."""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import as_int, inlined
from webtext.kernels.hashing import EMPTY, combine, find_slot, hash_two_words, mix, table_size
from webtext.kernels.intrinsics import unchecked
from webtext.pipeline.stages.filter.quality.segmenting import Items

# For runs of one length: how many repeat an earlier one, the share of the width that those cover, and
# the share that the commonest run covers, if it repeats.
REPEATS = np.dtype([("count", np.float64), ("share", np.float64), ("top_share", np.float64)])
SPARSITY = 8


class Workspace(NamedTuple):
    starts: np.ndarray  # of the runs that may still repeat
    hashes: np.ndarray  # of those runs
    slots: np.ndarray  # of those runs, in the table
    keys: np.ndarray  # a hash table of runs
    tallies: np.ndarray  # beside it
    seen: np.ndarray  # a larger table without keys: 0, 1, or 3 if several runs have that slot

    @classmethod
    def holding(cls, items: int) -> "Workspace":
        starts, slots, tallies = (np.empty(size, np.int32) for size in (items, items, table_size(items)))
        hashes, keys = np.empty(items, np.uint64), np.empty(len(tallies), np.uint64)
        return cls(starts, hashes, slots, keys, tallies, np.empty(SPARSITY * len(tallies), np.uint8))


@inlined
def find_repeats(
    items: Items, count: int, first_weight: float, space: Workspace, repeats: np.ndarray
) -> None:
    """Fills `repeats[n - 1]` for the runs of n items. Overlapping runs count their items once.

    A run can only repeat if the two shorter runs within it do, so each length looks at just those starts.
    In "a b c a b", with equal widths, the pairs have count 1, share 0.4 and top_share 0.8.
    In the count and the share, a run's first repeat weighs `first_weight`, and each later one 1.
    Where longer runs are asked for, single items are skipped: most words repeat, so that rules out little.
    """
    count = min(count, len(items.hashes))
    total = max(1, items.edges[count])
    shortest = 1 if len(repeats) == 1 else 2
    candidates = _likely_repeats(items, count, shortest, space) if len(repeats) else 0
    hashes, edges, starts = unchecked(items.hashes), unchecked(items.edges), unchecked(space.starts)
    runs, slots, tallies = unchecked(space.hashes), unchecked(space.slots), unchecked(space.tallies)
    for length in range(shortest, len(repeats) + 1):
        if not candidates:
            break
        keys = space.keys[: min(table_size(2 * candidates), len(space.keys))]
        for slot in range(len(keys)):
            keys[slot], tallies[slot] = EMPTY, 0
        first_repeats = later_repeats = first_covered = later_covered = reached = top_tally = top_slot = 0
        for index in range(candidates):
            start = as_int(starts[index])
            key = runs[index] = combine(runs[index], hashes[start + length - 1])
            slot = slots[index] = find_slot(keys, key)
            keys[np.uint64(slot)] = key
            tally = tallies[slot] = tallies[slot] + 1
            # Multiplying by a condition is quicker than a branch that can't be predicted.
            covered = edges[start + length] - edges[max(start, reached)]
            first_repeats, first_covered = (
                first_repeats + (tally == 2),
                first_covered + (tally == 2) * covered,
            )
            later_repeats, later_covered = later_repeats + (tally > 2), later_covered + (tally > 2) * covered
            reached = max(reached, (tally > 1) * (start + length))
            if tally > top_tally:
                top_tally, top_slot = tally, slot
        kept = top_covered = reached = 0
        for index in range(candidates):
            start, slot, following = as_int(starts[index]), slots[index], min(index + 1, candidates - 1)
            if slot == top_slot and top_tally > 1:
                top_covered += edges[start + length] - edges[max(start, reached)]
                reached = start + length
            goes_on = (starts[following] == start + 1) & (tallies[slots[following]] > 1)
            starts[kept], runs[kept] = start, runs[index]
            kept += (tallies[slot] > 1) & goes_on
        candidates = kept
        found = repeats[length - 1]
        found["count"] = first_weight * first_repeats + later_repeats
        found["share"] = (first_weight * first_covered + later_covered) / total
        found["top_share"] = top_covered / total


@inlined
def _likely_repeats(items: Items, count: int, length: int, space: Workspace) -> int:
    """Lists the starts of the runs of one or two items that share a slot, and returns how many there are.

    Each start gets the hash of its run without the last item.
    """
    run_count, size = max(0, count + 1 - length), SPARSITY * table_size(count)
    hashes, slots, seen = unchecked(items.hashes), unchecked(space.slots), unchecked(space.seen)
    starts, runs = unchecked(space.starts), unchecked(space.hashes)
    for slot in range(size):
        seen[slot] = 0
    for start in range(run_count):
        slots[start] = as_int(hash_two_words(hashes[start], hashes[start + length - 1])) & size - 1
    for start in range(run_count):
        seen[slots[start]] = seen[slots[start]] << 1 & 2 | 1
    kept = 0
    for start in range(run_count):
        starts[kept] = start
        kept += seen[slots[start]] >> 1
    for index in range(kept):
        runs[index] = mix(hashes[starts[index]]) if length == 2 else np.uint64(0)
    return kept

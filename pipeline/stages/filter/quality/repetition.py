"""How much of a sequence of words, lines or paragraphs repeats."""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined
from webtext.kernels.hashing import EMPTY, combine, find_slot, mix, table_size
from webtext.pipeline.stages.filter.quality.segmenting import Items

# For runs of one length: how many repeat an earlier one, the share of the width that those cover, and
# the share that the commonest run covers, if it repeats.
REPEATS = np.dtype([("count", np.float64), ("share", np.float64), ("top_share", np.float64)])


class Workspace(NamedTuple):
    starts: np.ndarray  # of the runs that may still repeat
    hashes: np.ndarray  # of those runs
    slots: np.ndarray  # of those runs, in the table
    keys: np.ndarray  # a hash table of runs
    tallies: np.ndarray  # beside it

    @classmethod
    def holding(cls, items: int) -> "Workspace":
        starts, slots, tallies = (np.empty(size, np.int32) for size in (items, items, table_size(items)))
        return cls(starts, np.empty(items, np.uint64), slots, np.empty(len(tallies), np.uint64), tallies)


@inlined
def find_repeats(items: Items, count: int, second: float, space: Workspace, repeats: np.ndarray) -> None:
    """Fills `repeats[n - 1]` for the runs of n items. Overlapping runs count their items once.

    A run can only repeat if its start does, so each length looks at just the survivors of the length before.
    In "a b c a b", with equal widths, the pairs have count 1, share 0.4 and top_share 0.8.
    In the count and the share, the second occurrence of a run weighs `second`, and each later one 1.
    Where longer runs are asked for, single items are skipped: most words repeat, so that rules out little.
    """
    count = min(count, len(items.hashes))
    total = max(1, items.edges[count])
    shortest = 1 if len(repeats) == 1 else 2
    candidates = max(0, count + 1 - shortest)
    for start in range(candidates):
        space.starts[start] = start
        space.hashes[start] = mix(items.hashes[start]) if shortest == 2 else np.uint64(0)
    for length in range(shortest, len(repeats) + 1):
        keys = space.keys[: table_size(candidates)]
        for slot in range(len(keys)):
            keys[slot], space.tallies[slot] = EMPTY, 0
        repeated = covered = 0.0
        reached = top_tally = top_slot = 0
        for index in range(candidates):
            start = space.starts[index]
            key = space.hashes[index] = combine(space.hashes[index], items.hashes[start + length - 1])
            slot = space.slots[index] = find_slot(keys, key)
            keys[slot] = key
            tally = space.tallies[slot] = space.tallies[slot] + 1
            if tally > 1:
                weight = second if tally == 2 else 1.0
                repeated += weight
                covered += weight * (items.edges[start + length] - items.edges[max(start, reached)])
                reached = start + length
                if tally > top_tally:
                    top_tally, top_slot = tally, slot
        survivors = top_covered = reached = 0
        for index in range(candidates):
            start, slot = space.starts[index], space.slots[index]
            if slot == top_slot and top_tally:
                top_covered += items.edges[start + length] - items.edges[max(start, reached)]
                reached = start + length
            space.starts[survivors], space.hashes[survivors] = start, space.hashes[index]
            survivors += (space.tallies[slot] > 1) & (start + length < count)
        candidates = survivors
        found = repeats[length - 1]
        found["count"], found["share"], found["top_share"] = repeated, covered / total, top_covered / total

"""Learns the merges from counted pre-tokens: again and again, join the pair that occurs most.

A pair can only arise in the merge that makes its newer token, and from then on its count only falls. So one
that starts below a floor is not tracked, which saves most of the memory. That changes no result: if the best
count ever sinks below the floor, training starts again with a lower one.
"""

import os
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.kernels.compiling import lean_kernel
from webtext.kernels.strings import as_strings, read_only
from webtext.schemas.errors import WebtextError
from webtext.tokenizer.heap import HEAP_ENTRY, replace_first
from webtext.tokenizer.occurrences import (
    BLOCK,
    CANDIDATE,
    PAIR,
    TOTALS,
    Trainer,
    merge_everywhere,
    track_pairs_of_bytes,
)
from webtext.tokenizer.patterns import BYTES_PER_MARK, GPT2, Pattern
from webtext.tokenizer.vocabulary import BYTE_IDS, ID_BITS, Vocabulary, from_merges, merges_wanted, unspell

BYTES_PER_CELL = 24  # at the peak, with the input
MOST_CELLS = 2**32 // 3  # places are numbered in 32 bits


class TooLargeToMerge(WebtextError, MemoryError):
    """Raised before the merge starts."""


def cells_that_fit(memory: int, most_merges: int) -> int:
    """A job that is safe even where the limit is on addresses, which count reserved pages too."""
    per_cell, per_pair = 32, PAIR.itemsize + HEAP_ENTRY.itemsize  # see `_new_trainer`
    return max(memory // (per_cell + 3 * per_pair), (memory - 3 * 256 * most_merges * per_pair) // per_cell)


def cells_needed(counts: pa.Table) -> int:
    """The size of the job: a cell for each byte of each distinct pre-token, and one for its edge."""
    return (pc.sum(pc.binary_length(counts["pre_token"])).as_py() or 0) + len(counts)


def has_many_marks(counts: pa.Table) -> bool:
    """Whether the counted text is rich in combining marks, as Hindi is."""
    pre_tokens, weights = counts["pre_token"].cast(pa.large_string(), safe=False), counts["count"].to_numpy()
    marks = pc.count_substring_regex(pre_tokens, r"\pM").to_numpy()
    return bool(marks @ weights * BYTES_PER_MARK > pc.binary_length(pre_tokens).to_numpy() @ weights)


def learn_vocabulary(counts: pa.Table, size: int, special: Sequence[str], pattern: Pattern) -> Vocabulary:
    if pattern.family != GPT2:  # it may leave a special token's name in one piece, which must not be learnt
        names = ("".join(f"\\x{byte:02x}" for byte in unspell(name) or name.encode()) for name in special)
        holds_name = pc.match_substring_regex(counts["pre_token"], "|".join(names))
        counts = counts.filter(pc.invert(holds_name)) if pc.any(holds_name).as_py() else counts
    return from_merges(learn_merges(counts, merges_wanted(size, special)), special, pattern)


def learn_merges(counts: pa.Table, most_merges: int) -> np.ndarray:
    """The left and right ids of each merge, in order. There are fewer if no pair is left to join."""
    sizes, weights = pc.binary_length(counts["pre_token"]).to_numpy(), counts["count"].to_numpy()
    corpus_bytes, most_merges = int(sizes @ weights), min(most_merges, int(sizes.sum()))
    starts, block_weights = _arrange(sizes, weights)
    del sizes, weights
    _refuse_if_too_large(len(block_weights) * BLOCK)
    pa.default_memory_pool().release_unused()  # what counting left behind
    floor = corpus_bytes // (256 * most_merges + 1) + 1  # real text ends several times higher
    merges = np.empty(most_merges, np.int64)
    while True:
        trainer = _new_trainer(block_weights, most_merges, floor, corpus_bytes)
        row = 0
        for chunk in counts["pre_token"].chunks:
            _lay_out(*as_strings(chunk), starts[row:], trainer.cells)
            row += len(chunk)
        made = _train(trainer, merges)
        if made == most_merges or floor == 1:
            return np.stack([merges[:made] >> ID_BITS, merges[:made] & (1 << ID_BITS) - 1], axis=1)
        floor = floor // 16 + 1
        del trainer


def _arrange(sizes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pre-token's first cell, and each block's weight. Only those of the same count share a block."""
    order = np.argsort(weights)
    distinct, firsts, members = np.unique(weights[order], return_index=True, return_counts=True)
    before = np.concatenate([[0], np.cumsum(sizes[order] + 1)])
    blocks = (before[firsts + members] - before[firsts]) // BLOCK + 1
    starts = np.empty(len(order), np.uint32)
    starts[order] = before[:-1] + np.repeat(
        (np.cumsum(blocks) - blocks) * BLOCK - before[firsts] + 1, members
    )
    return starts, read_only(np.repeat(distinct, blocks))


def _refuse_if_too_large(cells: int) -> None:
    needed, memory = cells * BYTES_PER_CELL, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > (limit := min(memory, MOST_CELLS * BYTES_PER_CELL)):
        raise TooLargeToMerge(
            f"merging this text may take {needed / 1e9:.1f} GB, and the limit here is {limit / 1e9:.1f} GB: "
            "train on a sample of it, which `webtext build` does to stay within vocab.memory_gb"
        )


def _new_trainer(weights: np.ndarray, most_merges: int, floor: int, corpus_bytes: int) -> Trainer:
    """The arrays have room for the worst case, but only the pages in use take memory."""
    cells, tokens = len(weights) * BLOCK, 256 + most_merges + 1  # the last "token" is the edge
    most_pairs = min(3 * cells, 3 * corpus_bytes // floor)  # a byte makes one pair, and its merge two
    pairs = np.zeros(tokens + most_pairs + 1, PAIR)
    pairs["left"][:tokens] = np.arange(tokens)
    most_candidates = max(256 * 256, 2 * tokens)
    return Trainer(
        totals=np.array([(floor, tokens, 0, 0, 0)], TOTALS),
        cells=np.full(cells, tokens - 1, np.uint32),
        weights=weights,
        lengths=np.ones(tokens, np.int32),
        pairs=pairs,
        places=np.empty(3 * cells, np.uint32),
        heap=np.empty(most_pairs, HEAP_ENTRY),
        candidates=np.zeros(most_candidates, CANDIDATE),
        seen=np.empty(most_candidates + 1, np.int32),
        sightings=np.empty(cells, np.int64),
    )


@lean_kernel
def _lay_out(data: np.ndarray, offsets: np.ndarray, starts: np.ndarray, cells: np.ndarray) -> None:
    for row in range(len(offsets) - 1):
        shift = starts[row] - offsets[row]
        for position in range(offsets[row], offsets[row + 1]):
            cells[position + shift] = BYTE_IDS[data[position]]


@lean_kernel
def _train(trainer: Trainer, merges: np.ndarray) -> int:
    track_pairs_of_bytes(trainer)
    totals, heap = trainer.totals[0], trainer.heap
    made = 0
    while made < len(merges) and totals.heap:
        best_pair, best_ids = heap[0].pair, heap[0].ids
        count, ids, pair = trainer.pairs[best_pair].count, best_ids, best_pair
        is_up_to_date = count == heap[0].count
        if is_up_to_date or count < totals.floor:  # it leaves, or else it sinks to where its count belongs
            totals.heap -= 1
            count, ids, pair = heap[totals.heap].count, heap[totals.heap].ids, heap[totals.heap].pair
        replace_first(heap, totals.heap, count, ids, pair)
        if is_up_to_date:
            merges[made] = best_ids
            merge_everywhere(trainer, best_pair, best_ids & (1 << ID_BITS) - 1, 256 + made)
            made += 1
    return made

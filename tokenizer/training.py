"""Learns the merges from counted pre-tokens: again and again, join the pair that occurs most.

Every distinct pre-token is laid out once, a cell for each byte, with an edge between each two. A token's id
stands in its first cell and in its last. The first also names the pair that it forms with the next token.
Each pair lists the places where it arose, so a merge visits only those, and skips any that has since changed.

A pair can only arise in the merge that makes its newer token, and from then on its count only falls. So one
that starts below a floor is not tracked, which saves most of the memory. That changes no result: if the best
count ever sinks below the floor, training starts again with a lower one.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.schemas.errors import WebtextError
from webtext.tokenizer.heap import HEAP_ENTRY, push, replace_first
from webtext.tokenizer.kernels.compiling import inlined, lean_kernel
from webtext.tokenizer.kernels.intrinsics import prefetch
from webtext.tokenizer.kernels.strings import Strings, as_strings, read_only
from webtext.tokenizer.vocabulary import BYTE_IDS, ID_BITS

MOST_CELLS = 2**31 - 1
BYTES_PER_CELL = 36  # at the peak, with the input

# `weight` is the pre-token's count. If that needs more than 31 bits, it is the complement of its row.
_CELL = np.dtype([("token", np.int32), ("pair", np.int32), ("weight", np.int32)])
_PAIR = np.dtype([("count", np.int64), ("first", np.int64)])  # its places end where the next pair's begin
# A pair that the current merge is making. `pair` and `next` are set once all its places are known.
_CANDIDATE = np.dtype([("count", np.int64), ("next", np.int64), ("places", np.int32), ("pair", np.int32)])
_TOTALS = np.dtype([(name, np.int64) for name in ("floor", "pairs", "heap", "sightings", "candidates")])
_UNTRACKED, _EDGE = 0, -1
_LOOK_AHEAD = 16


class _Trainer(NamedTuple):
    totals: np.ndarray
    counts: np.ndarray  # of the pre-tokens
    cells: np.ndarray
    lengths: np.ndarray  # of the tokens
    pairs: np.ndarray
    places: np.ndarray
    heap: np.ndarray  # a count here may be out of date, but never too low
    candidates: np.ndarray  # at 2x, token x then the new token; at 2x + 1, the new token then x
    seen: np.ndarray  # the candidates in use
    sightings: np.ndarray  # each a candidate and a place, in one integer


def cells_needed(counts: pa.Table) -> int:
    """The size of the job: a cell for each byte of each distinct pre-token, and one for its edge."""
    return sum(len(as_strings(chunk).data) for chunk in counts["pre_token"].chunks) + len(counts)


def learn_merges(counts: pa.Table, most_merges: int) -> np.ndarray:
    """The left and right ids of each merge, in order. There are fewer if no pair is left to join."""
    pre_tokens, weights = as_strings(counts["pre_token"]), read_only(counts["count"].to_numpy())
    cells = len(pre_tokens.data) + len(weights) + 1
    if cells > MOST_CELLS:
        raise WebtextError("the distinct pre-tokens of this text exceed 2 GB: train on a sample of it")
    corpus_bytes = int(np.diff(pre_tokens.offsets) @ weights)
    most_merges = min(most_merges, cells)
    floor = corpus_bytes // (256 * most_merges + 1) + 1  # real text ends several times higher
    merges = np.empty(most_merges, np.int64)
    while True:
        # All the pairs that ever arise number three for each byte at most. Only pages in use take memory.
        most_pairs = min(3 * cells, 3 * corpus_bytes // floor) + 2
        most_candidates = max(256 * 256, 2 * (256 + most_merges))
        trainer = _Trainer(
            np.array([(floor, 1, 0, 0, 0)], _TOTALS),
            weights,
            np.empty(cells, _CELL),
            np.ones(256 + most_merges, np.int32),
            np.zeros(most_pairs, _PAIR),
            np.empty(3 * cells, np.int32),
            np.empty(most_pairs, HEAP_ENTRY),
            np.zeros(most_candidates, _CANDIDATE),
            np.empty(most_candidates + 1, np.int32),
            np.empty(cells, np.int64),
        )
        made = _train(trainer, pre_tokens, merges)
        if made == most_merges or floor == 1:
            return np.stack([merges[:made] >> ID_BITS, merges[:made] & (1 << ID_BITS) - 1], axis=1)
        floor = floor // 16 + 1
        del trainer


@lean_kernel
def _train(trainer: _Trainer, pre_tokens: Strings, merges: np.ndarray) -> int:
    _lay_out(trainer, pre_tokens)
    totals, heap = trainer.totals[0], trainer.heap
    made = 0
    while made < len(merges) and totals.heap:
        pair, ids = heap[0].pair, heap[0].ids
        count = trainer.pairs[pair].count
        is_best = count == heap[0].count
        if is_best or count < totals.floor:
            totals.heap -= 1
            count, moved_ids, moved_pair = (
                heap[totals.heap].count,
                heap[totals.heap].ids,
                heap[totals.heap].pair,
            )
        else:
            moved_ids, moved_pair = ids, pair
        replace_first(heap, totals.heap, count, moved_ids, moved_pair)
        if is_best:
            merges[made] = ids
            _merge(trainer, pair, ids >> ID_BITS, ids & (1 << ID_BITS) - 1, 256 + made)
            made += 1
    return made


@inlined
def _lay_out(trainer: _Trainer, pre_tokens: Strings) -> None:
    """Fills the cells, and tracks the pairs of bytes. Here a candidate is left * 256 + right."""
    cells, place = trainer.cells, 0
    for row in range(len(trainer.counts)):
        count, start = trainer.counts[row], pre_tokens.offsets[row]
        cells[place].token = _EDGE
        for position in range(start, pre_tokens.offsets[row + 1]):
            place += 1
            cell = cells[place]
            cell.token, cell.pair = BYTE_IDS[pre_tokens.data[position]], _UNTRACKED
            cell.weight = count if count < 2**31 else ~row
            if position > start:
                _tally(trainer, cells[place - 1].token * 256 + cell.token, count)
        place += 1
    cells[place].token = _EDGE
    for index in range(trainer.totals[0].candidates):
        candidate = trainer.seen[index]
        _track(trainer, candidate, candidate >> 8, candidate & 255)
    for place in range(len(cells) - 1):
        if cells[place].token | cells[place + 1].token != _EDGE:
            _list_place(trainer, cells[place].token * 256 + cells[place + 1].token, place)
    _clear_candidates(trainer)


@inlined
def _merge(trainer: _Trainer, pair: int, left: int, right: int, token: int) -> None:
    """Joins `left` and `right` into `token` wherever they meet, from left to right."""
    totals, cells, pairs, lengths = trainer.totals[0], trainer.cells, trainer.pairs, trainer.lengths
    left_length, length = lengths[left], lengths[left] + lengths[right]
    lengths[token] = length
    first, last = pairs[pair].first, pairs[pair + 1].first - 1
    for index in range(first, min(first + _LOOK_AHEAD, last + 1)):
        prefetch(cells, trainer.places[index])
    for index in range(first, last + 1):
        ahead = trainer.places[min(index + _LOOK_AHEAD, last)]
        prefetch(cells, ahead - 1)
        prefetch(cells, ahead + length)
        place = trainer.places[index]
        cell, second, following = cells[place], cells[place + left_length], place + length
        if cell.pair != pair:
            continue
        weight = cell.weight if cell.weight >= 0 else trainer.counts[~cell.weight]
        pairs[second.pair].count -= weight
        cell.pair = second.pair = _UNTRACKED
        cell.token = cells[following - 1].token = token
        if cells[place - 1].token != _EDGE:
            previous = place - lengths[cells[place - 1].token]
            pairs[cells[previous].pair].count -= weight
            cells[previous].pair = _UNTRACKED
            _sight(trainer, 2 * cells[previous].token, previous, weight)
        if cells[following].token != _EDGE and cells[following].pair != pair:  # or it is about to change
            _sight(trainer, 2 * cells[following].token + 1, place, weight)
    for index in range(totals.candidates):
        candidate = trainer.seen[index]
        other = candidate >> 1
        _track(trainer, candidate, token if candidate & 1 else other, other if candidate & 1 else token)
    for index in range(totals.sightings):
        prefetch(cells, np.int32(trainer.sightings[min(index + _LOOK_AHEAD, totals.sightings - 1)]))
        _list_place(trainer, trainer.sightings[index] >> 32, np.int32(trainer.sightings[index]))
    _clear_candidates(trainer)


@inlined
def _sight(trainer: _Trainer, candidate: int, place: int, weight: int) -> None:
    totals = trainer.totals[0]
    trainer.sightings[totals.sightings] = candidate << 32 | place
    totals.sightings += 1
    _tally(trainer, candidate, weight)


@inlined
def _tally(trainer: _Trainer, candidate: int, weight: int) -> None:
    totals, record = trainer.totals[0], trainer.candidates[candidate]
    trainer.seen[totals.candidates] = candidate
    totals.candidates += record.places == 0
    record.places += 1
    record.count += weight


@inlined
def _track(trainer: _Trainer, candidate: int, left: int, right: int) -> None:
    """Makes a candidate a pair, with room for its places, if it reaches the floor."""
    totals, record, pairs = trainer.totals[0], trainer.candidates[candidate], trainer.pairs
    if record.count >= totals.floor:
        pair = record.pair = totals.pairs
        pairs[pair].count, record.next = record.count, pairs[pair].first
        pairs[pair + 1].first = record.next + record.places
        push(trainer.heap, totals.heap, record.count, left << ID_BITS | right, pair)
        totals.pairs += 1
        totals.heap += 1


@inlined
def _list_place(trainer: _Trainer, candidate: int, place: int) -> None:
    record = trainer.candidates[candidate]
    if record.pair != _UNTRACKED:
        trainer.cells[place].pair, trainer.places[record.next] = record.pair, place
        record.next += 1


@inlined
def _clear_candidates(trainer: _Trainer) -> None:
    totals = trainer.totals[0]
    for index in range(totals.candidates):
        record = trainer.candidates[trainer.seen[index]]
        record.count = record.places = record.pair = 0
    totals.candidates = totals.sightings = 0

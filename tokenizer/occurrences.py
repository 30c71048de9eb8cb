"""The trainer's record of where each pair occurs, and how a merge updates it.

Every distinct pre-token is laid out once, a cell for each byte, between edges. A token's first cell names the
pair that it forms with the next token, and its last cell names the token, so both neighbours are a step away.
The first pairs stand for the tokens themselves, and serve wherever no pair is tracked. So `pairs[cell].left`
is always the token.

    text            t       a       l     l
    cells   edge    (t, a)  (a, ll) ll    ll    edge

Each pair lists the places where it arose. A merge visits only those, and skips any that has since changed.
"""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import as_int, inlined
from webtext.kernels.intrinsics import prefetch, unchecked
from webtext.tokenizer.heap import push
from webtext.tokenizer.vocabulary import ID_BITS

BLOCK = 256  # cells that share a weight

PAIR = np.dtype([("count", np.int64), ("left", np.uint32), ("first", np.uint32)])
# A pair that the current merge is making. `pair` is 0 unless it gets tracked; `next` is then its free place.
CANDIDATE = np.dtype([("count", np.int64), ("next", np.uint32), ("pair", np.uint32)])
TOTALS = np.dtype([(name, np.int64) for name in ("floor", "pairs", "heap", "sightings", "candidates")])

_LOOK_AHEAD = 24
_PLACE_MASK = 2**32 - 1


class Trainer(NamedTuple):
    totals: np.ndarray
    cells: np.ndarray
    weights: np.ndarray  # for each block, how often its pre-tokens occur
    lengths: np.ndarray  # of the tokens
    pairs: np.ndarray
    places: np.ndarray  # a pair's run from its `first` to the next pair's, in rising order
    heap: np.ndarray  # a count here may be out of date, but never too low
    candidates: np.ndarray  # at 2x, token x then the new token; at 2x + 1, the new token then x
    seen: np.ndarray  # the candidates in use
    sightings: np.ndarray  # each a candidate and a place, in one integer


@inlined
def track_pairs_of_bytes(trainer: Trainer) -> None:
    """The start, when each cell names a byte or an edge. Here a candidate is left * 256 + right."""
    cells, weights = unchecked(trainer.cells), unchecked(trainer.weights)
    for place in range(len(trainer.cells) - 1):
        if cells[place] | cells[place + 1] < 256:
            _tally(trainer, as_int(cells[place]) << 8 | as_int(cells[place + 1]), weights[place // BLOCK])
    for index in range(trainer.totals[0].candidates):
        candidate = trainer.seen[index]
        _track(trainer, candidate, candidate >> 8, candidate & 255)
    for place in range(len(trainer.cells) - 1):
        if cells[place] | cells[place + 1] < 256:
            _list_place(trainer, as_int(cells[place]) << 8 | as_int(cells[place + 1]), place)
    _clear_candidates(trainer)


@inlined
def merge_everywhere(trainer: Trainer, pair: int, right: int, token: int) -> None:
    """Joins `pair` into `token` wherever it stands, from left to right, and tracks the pairs that arise."""
    totals, pairs, places = trainer.totals[0], trainer.pairs, unchecked(trainer.places)
    left_length = trainer.lengths[pairs[pair].left]
    length = trainer.lengths[token] = left_length + trainer.lengths[right]
    first, last = as_int(pairs[pair].first), as_int(pairs[pair + 1].first) - 1
    for index in range(first - _LOOK_AHEAD, last + 1):
        ahead = places[min(index + _LOOK_AHEAD, last)]
        prefetch(trainer.cells, ahead - 3)
        prefetch(trainer.cells, ahead + length)
        if index >= first and trainer.cells[places[index]] == pair:
            _merge_at(trainer, as_int(places[index]), left_length, length, pair, token)
    for index in range(totals.candidates):
        candidate = trainer.seen[index]
        other = candidate >> 1
        _track(trainer, candidate, token if candidate & 1 else other, other if candidate & 1 else token)
    sightings = unchecked(trainer.sightings)
    for index in range(totals.sightings):
        prefetch(trainer.cells, sightings[min(index + _LOOK_AHEAD, totals.sightings - 1)] & _PLACE_MASK)
        _list_place(trainer, sightings[index] >> 32, sightings[index] & _PLACE_MASK)
    _clear_candidates(trainer)


@inlined
def _merge_at(trainer: Trainer, place: int, left_length: int, length: int, pair: int, token: int) -> None:
    cells, pairs, edge = unchecked(trainer.cells), trainer.pairs, len(trainer.lengths) - 1
    weight, following = unchecked(trainer.weights)[place // BLOCK], cells[place + length]
    before, after = as_int(pairs[cells[place - 1]].left), as_int(pairs[following].left)
    previous = place - unchecked(trainer.lengths)[before]
    pairs[cells[previous]].count -= weight
    pairs[cells[place + left_length]].count -= weight
    cells[previous] = before
    cells[place] = cells[place + left_length] = cells[place + length - 1] = token
    if before != edge:
        _sight(trainer, 2 * before, previous, weight)
    if after != edge and following != pair:  # or else it is the next to be merged, and will look back
        _sight(trainer, 2 * after + 1, place, weight)


@inlined
def _sight(trainer: Trainer, candidate: int, place: int, weight: int) -> None:
    totals = trainer.totals[0]
    unchecked(trainer.sightings)[totals.sightings] = candidate << 32 | place
    totals.sightings += 1
    _tally(trainer, candidate, weight)


@inlined
def _tally(trainer: Trainer, candidate: int, weight: int) -> None:
    """Until the candidate is tracked, `next` counts its places."""
    totals, record = trainer.totals[0], trainer.candidates[np.uint64(candidate)]
    unchecked(trainer.seen)[totals.candidates] = candidate
    totals.candidates += record.next == 0
    record.next += 1
    record.count += weight


@inlined
def _track(trainer: Trainer, candidate: int, left: int, right: int) -> None:
    """Makes a candidate a pair, with room for its places, if it reaches the floor."""
    totals, record, pairs = trainer.totals[0], trainer.candidates[candidate], trainer.pairs
    if record.count >= totals.floor:
        pair = record.pair = totals.pairs
        pairs[pair].count, pairs[pair].left = record.count, left
        pairs[pair + 1].first = pairs[pair].first + record.next
        record.next = pairs[pair].first
        push(trainer.heap, totals.heap, record.count, left << ID_BITS | right, pair)
        totals.pairs += 1
        totals.heap += 1


@inlined
def _list_place(trainer: Trainer, candidate: int, place: int) -> None:
    record = trainer.candidates[np.uint64(candidate)]
    if record.pair:
        unchecked(trainer.cells)[place], trainer.places[record.next] = record.pair, place
        record.next += 1


@inlined
def _clear_candidates(trainer: Trainer) -> None:
    totals = trainer.totals[0]
    for index in range(totals.candidates):
        record = trainer.candidates[trainer.seen[index]]
        record.count = record.next = record.pair = 0
    totals.candidates = totals.sightings = 0

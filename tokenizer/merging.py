"""Applies the merges to pre-tokens: always the pair of lowest rank, and the leftmost of those.

A pre-token is laid out with one place for each byte, between two edges. A token's cell (its id and its
length) stands at its first place and at its last, so both neighbours are one step away. At its first place
also stands its bid: the rank of its pair with the next token, then the place's own lane among 64. So the
least of 64 bids names both the next merge and where it applies.

    text            b      e      l      l
    cells   edge    b,1    e,1    ll,2   ll,2   edge
    bids    -       b+e    e+ll   -      -      -
"""

from typing import Any, NamedTuple

import numpy as np

from webtext.kernels.compiling import as_int, inlined, kernel
from webtext.kernels.intrinsics import LANES, least_of_lanes, prefetch, unchecked
from webtext.tokenizer.batches import join_bytes
from webtext.tokenizer.pair_ranks import NO_RANK, rank_of, rank_table
from webtext.tokenizer.vocabulary import ID_BITS, Vocabulary

LONGEST_IN_ROW = LANES - 2  # bytes that fit in one row of lanes, with their edges

_LANE_BITS = 6
_NO_BID = NO_RANK << _LANE_BITS
_LENGTH_BITS = 40
_EDGE_ID = (1 << ID_BITS) - 1  # no token has it
_EDGE = _EDGE_ID << _LENGTH_BITS | 1


class Merges(NamedTuple):
    byte_ids: np.ndarray  # the id of each byte
    byte_bids: np.ndarray  # the bid of each two bytes, at first * 256 + second
    ranks: np.ndarray  # see pair_ranks
    merged_ids: np.ndarray  # by rank
    never_joined: np.ndarray | None  # whether no merge can join two bytes, at first * 256 + second


def index_merges(vocabulary: Vocabulary) -> Merges:
    left, right, merged_ids = vocabulary.merges.T
    byte_of = np.full(len(vocabulary.tokens), -1)
    byte_of[vocabulary.byte_ids] = range(256)
    of_bytes = np.flatnonzero(byte_of[left] | byte_of[right] >= 0)
    byte_bids = np.full(256 * 256, _NO_BID, np.int32)
    byte_bids[byte_of[left[of_bytes]] * 256 + byte_of[right[of_bytes]]] = of_bytes << _LANE_BITS
    ranks = rank_table(left << ID_BITS | right)
    never_joined = None if vocabulary.extras.takes_whole else _never_joined(vocabulary)
    return Merges(vocabulary.byte_ids, byte_bids, ranks, merged_ids.astype(np.int32), never_joined)


def _never_joined(vocabulary: Vocabulary) -> np.ndarray:
    """A cut there changes no id, unless pre-tokens are taken whole."""
    left, right, _ = vocabulary.merges.T
    data, offsets = join_bytes([*vocabulary.tokens, b" "])  # even an empty token has a byte after it
    never_joined = np.ones((256, 256), np.bool_)
    never_joined[data[offsets[left + 1] - 1], data[offsets[right]]] = False
    return never_joined.ravel()


@inlined
def _length(cell: int) -> int:
    return cell & ((1 << _LENGTH_BITS) - 1)


@inlined
def lay_out(
    merges: Merges, data: np.ndarray, start: int, end: int, cell_array: Any, bid_array: Any, place: int
) -> None:
    """Spreads `data[start:end]` over the places from `place`, which begins a row, to the end of a row."""
    text, byte_ids, byte_bids = unchecked(data), unchecked(merges.byte_ids), unchecked(merges.byte_bids)
    cells, bids = unchecked(cell_array), unchecked(bid_array)
    last_row = (place + end - start + 1) & -LANES
    for lane in range(LANES):
        bids[last_row + lane] = _NO_BID
    cells[place], bids[place] = _EDGE, _NO_BID
    while start < end:
        place += 1
        cells[place] = byte_ids[text[start]] << _LENGTH_BITS | 1
        bids[place] = byte_bids[text[start] * 256 + text[min(start + 1, end - 1)]] | place & (LANES - 1)
        start += 1
    cells[place + 1], bids[place] = _EDGE, _NO_BID


@inlined
def _merge(merges: Merges, cells: Any, bids: Any, place: int) -> tuple[int, int]:
    """Joins the token at `place` to the next. Returns the two other places whose bids changed."""
    merged = as_int(unchecked(merges.merged_ids)[bids[place] >> _LANE_BITS])
    before, second = cells[place - 1], place + _length(cells[place])
    previous, following = place - _length(before), second + _length(cells[second])
    rank_before = rank_of(merges.ranks, before >> _LENGTH_BITS << ID_BITS | merged)
    rank_after = rank_of(merges.ranks, merged << ID_BITS | cells[following] >> _LENGTH_BITS)
    cells[place] = cells[following - 1] = merged << _LENGTH_BITS | following - place
    bids[previous] = rank_before << _LANE_BITS | previous % LANES
    bids[place] = rank_after << _LANE_BITS | place % LANES
    bids[second] = _NO_BID
    return previous, second


@inlined
def merge_rows(merges: Merges, cells: Any, bids: Any, places: Any, rows: int) -> None:
    """Merges the pre-token in each row to the end. They take turns, so that their memory waits overlap."""
    for row in range(rows):
        places[row] = row * LANES
    while rows:
        for turn in range(rows):
            first = places[turn] & -LANES
            best = least_of_lanes(bids, first)
            places[turn] = first + best % LANES if best < _NO_BID else 0
            prefetch(merges.merged_ids, best >> _LANE_BITS)
        unfinished = 0
        for turn in range(rows):
            place = places[unfinished] = places[turn]
            unfinished += place != 0
        rows = unfinished
        for turn in range(rows):
            _merge(merges, cells, bids, places[turn])


@inlined
def write_ids(cell_array: np.ndarray, place: int, id_array: np.ndarray, written: int) -> int:
    """Appends the ids of the pre-token that was laid out at `place`."""
    cells, ids = unchecked(cell_array), unchecked(id_array)
    place += 1
    while cells[place] != _EDGE:
        ids[written] = cells[place] >> _LENGTH_BITS
        written += 1
        place += _length(cells[place])
    return written


@kernel
def merge_long(merges: Merges, data: np.ndarray, start: int, end: int, ids: np.ndarray, written: int) -> int:
    """Appends the ids of a pre-token of any length, in n log n steps."""
    rows, first_leaf = (end - start + 1) // LANES + 1, LANES
    while first_leaf < rows:
        first_leaf *= LANES
    cells, bids = np.empty(rows * LANES, np.int64), np.empty(rows * LANES, np.int32)
    lay_out(merges, data, start, end, cells, bids, 0)
    _merge_by_tree(merges, cells, bids, np.empty(first_leaf + rows + LANES, np.int32), first_leaf)
    return write_ids(cells, 0, ids, written)


@inlined
def _merge_by_tree(merges: Merges, cell_array: Any, bid_array: Any, tree_array: Any, first_leaf: int) -> None:
    """The rows are the leaves of a tree in which node n holds the least bid of nodes 64n to 64n + 63."""
    cells, bids, tree = unchecked(cell_array), unchecked(bid_array), unchecked(tree_array)
    for node in range(len(tree_array)):
        tree[node] = _NO_BID
    first_changed, last_changed = 0, len(bid_array) // LANES - 1
    while True:
        best = _refresh(tree, first_leaf, bids, first_changed, last_changed)
        if best >= _NO_BID:
            return
        node = LANES + best % LANES
        while node < first_leaf:
            node = node * LANES + least_of_lanes(tree, node * LANES) % LANES
        row = (node - first_leaf) * LANES
        previous, second = _merge(merges, cells, bids, row + least_of_lanes(bids, row) % LANES)
        first_changed, last_changed = previous // LANES, second // LANES


@inlined
def _refresh(tree: Any, first_leaf: int, bids: Any, first_row: int, last_row: int) -> int:
    """Carries the least bids of a range of rows up the tree, and returns the least of all."""
    first, last = first_leaf + first_row, first_leaf + last_row
    for node in range(first, last + 1):
        tree[node] = least_of_lanes(bids, (node - first_leaf) * LANES) & -LANES | node % LANES
    while first >= LANES * LANES:
        first, last = first // LANES, last // LANES
        for node in range(first, last + 1):
            tree[node] = least_of_lanes(tree, node * LANES) & -LANES | node % LANES
    return least_of_lanes(tree, LANES)

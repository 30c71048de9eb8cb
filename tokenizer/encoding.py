"""Text to ids. Most pre-tokens have been seen before, so their ids come from a cache of fixed size.

An entry is four words: the key's two, then 15 bytes of ids and a byte that counts them. A new entry replaces
whatever held its slot. Each batch of pre-tokens goes through four passes that hardly branch: make the keys,
look them up, merge those that were missing, write the ids.

In a script that the vocabulary hardly knows, pre-tokens are long and seldom repeat. So they are cut further
wherever no merge could join the two sides, which changes no id and leaves pieces that the cache can hold.
"""

from typing import Any, NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.intrinsics import LANES, load_word, pairs_differ, store_word, unchecked
from webtext.kernels.strings import Strings
from webtext.tokenizer.keys import LONGEST_KEY, Keys, length_of, make_keys, room_for_keys
from webtext.tokenizer.merging import LONGEST_IN_ROW, Merges, lay_out, merge_long, merge_rows, write_ids
from webtext.tokenizer.splitting import BATCH_ROOM, Splitter, rewind, split
from webtext.tokenizer.whole_tokens import WholeTokens, whole_id

CACHE_BYTES = 32 << 20
SPARE_IDS = 8  # the output needs this much room beyond its last id

_ENTRY = 4
_VALUE_BYTES = 15
_ALL_BUT_COUNT = np.uint64(2**56 - 1)


class Workspace(NamedTuple):
    """What one thread needs to encode."""

    cache: np.ndarray
    splitter: Splitter
    bounds: np.ndarray  # of the batch's pre-tokens
    row_ends: np.ndarray
    keys: Keys
    values: np.ndarray  # two words for each pre-token, copied from its entry
    misses: np.ndarray  # which pre-tokens the cache lacks; each gets a row of `cells` and `bids`
    tokens: np.ndarray  # for each miss, the token that is taken whole, or -1
    cells: np.ndarray
    bids: np.ndarray
    places: np.ndarray


def new_workspace(splitter: Splitter) -> Workspace:
    return Workspace(
        cache=_aligned(CACHE_BYTES // 8, np.uint64),
        splitter=splitter,
        bounds=np.empty(BATCH_ROOM, np.int64),
        row_ends=np.empty(BATCH_ROOM, np.int64),
        keys=room_for_keys(),
        values=np.empty(2 * BATCH_ROOM, np.uint64),
        misses=np.empty(BATCH_ROOM, np.int64),
        tokens=np.empty(BATCH_ROOM, np.int64),
        cells=np.empty(BATCH_ROOM * LANES, np.int64),
        bids=_aligned(BATCH_ROOM * LANES, np.int32),
        places=np.empty(BATCH_ROOM, np.int64),
    )


def _aligned(length: int, dtype: type) -> np.ndarray:
    """Zeros that start on a line of the processor's cache."""
    size = length * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    memory[::4096] = 0  # a page that is read before it is written faults twice
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype)


@lean_kernel
def encode_strings(
    merges: Merges,
    whole: WholeTokens | None,
    space: Workspace,
    strings: Strings,
    last_id: int,
    ids: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Writes the ids of each string, then `last_id` unless it is negative. Returns the offset after them.

    Writing starts at `ids[offsets[0]]`, and the end of string `row` goes in `offsets[row + 1]`.
    """
    written, row = offsets[0], 0
    rewind(space.splitter)
    while row < len(offsets) - 1:
        count, ended = split(strings, space.splitter, space.bounds, space.row_ends, merges.never_joined)
        make_keys(strings.data, space.bounds, count, space.cache, _ENTRY, space.keys)
        missing = _look_up(space, count)
        _merge_misses(merges, whole, space, strings.data, missing)
        space.misses[missing], space.row_ends[ended] = count, count + 1
        misses, row_ends = unchecked(space.misses), unchecked(space.row_ends)
        index = miss = ending = 0
        while index < count or ending < ended:
            stop = min(misses[miss], row_ends[ending])
            written, index = _write_hits(space, index, stop, ids, written), stop
            if index == row_ends[ending]:
                ids[written] = last_id
                written += last_id >= 0
                ending += 1
                offsets[row + ending] = written
            elif index < count:
                written = _write_miss(merges, space, strings.data, miss, ids, written)
                index, miss = index + 1, miss + 1
        row += ended
    return written


@inlined
def _look_up(space: Workspace, count: int) -> int:
    """Fills `values`, and lists in `misses` those that belong to another key. Returns how many do."""
    cache, keys, entries = unchecked(space.cache), unchecked(space.keys.words), unchecked(space.keys.entries)
    values, misses = unchecked(space.values), unchecked(space.misses)
    missing = 0
    for index in range(count):
        entry = entries[index]
        is_missing = pairs_differ(cache, entry, keys, 2 * index)
        values[2 * index], values[2 * index + 1] = cache[entry + 2], cache[entry + 3]
        misses[missing] = index
        missing += is_missing
    return missing


@inlined
def _merge_misses(merges: Merges, whole: Any, space: Workspace, data: np.ndarray, missing: int) -> None:
    bounds, misses = unchecked(space.bounds), unchecked(space.misses)
    for row in range(missing):
        start, end = bounds[misses[row]], bounds[misses[row] + 1]
        token = space.tokens[row] = -1 if whole is None else whole_id(whole, data, start, end)
        if token >= 0 or end - start > LONGEST_IN_ROW:
            end = start  # its row stays empty
        lay_out(merges, data, start, end, space.cells, space.bids, row * LANES)
    merge_rows(merges, unchecked(space.cells), unchecked(space.bids), unchecked(space.places), missing)


@inlined
def _write_hits(space: Workspace, first: int, stop: int, ids: np.ndarray, written: int) -> int:
    """Writes all 16 bytes of each value. What lies beyond its ids is overwritten by the next."""
    values = unchecked(space.values)
    for index in range(first, stop):
        low, high = values[2 * index], values[2 * index + 1]
        store_word(ids, written, low)
        store_word(ids, written + 8 // ids.itemsize, high)
        written += length_of(high)
    return written


@inlined
def _write_miss(
    merges: Merges, space: Workspace, data: np.ndarray, row: int, ids: np.ndarray, written: int
) -> int:
    index = space.misses[row]
    start, end = space.bounds[index], space.bounds[index + 1]
    if space.tokens[row] >= 0:
        ids[written], id_count = space.tokens[row], 1
    elif end - start > LONGEST_IN_ROW:
        return merge_long(merges, data, start, end, ids, written)
    else:
        id_count = write_ids(space.cells, row * LANES, ids, written) - written
    if end - start <= LONGEST_KEY and id_count * ids.itemsize <= _VALUE_BYTES:
        _remember(space, index, ids, written, id_count)
    return written + id_count


@inlined
def _remember(space: Workspace, index: int, ids: np.ndarray, first_id: int, id_count: int) -> None:
    cache, keys, entry = unchecked(space.cache), unchecked(space.keys.words), space.keys.entries[index]
    cache[entry], cache[entry + 1] = keys[2 * index], keys[2 * index + 1]
    cache[entry + 2] = load_word(ids, first_id)
    later_ids = load_word(ids, first_id + 8 // ids.itemsize)
    cache[entry + 3] = later_ids & _ALL_BUT_COUNT | np.uint64(id_count << 56)

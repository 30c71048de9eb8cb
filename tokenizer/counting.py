"""Counts pre-tokens. Memory follows the distinct pre-tokens, not the length of the text.

Short ones are counted in a hash table whose entries are three words: the key's two, and the count.
Long ones are rare in most scripts, so they are copied out and counted by Arrow.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.hashing import hash_bytes
from webtext.kernels.intrinsics import store_word, unchecked
from webtext.kernels.strings import Strings, as_arrow, as_strings, strings_from
from webtext.tokenizer.keys import LONGEST_KEY, Keys, length_of, make_keys, room_for_keys, slot_of
from webtext.tokenizer.patterns import DEFAULT, Pattern
from webtext.tokenizer.splitting import BATCH_ROOM, Splitter, is_finished, new_splitter, split

COUNTS = pa.schema([("pre_token", pa.large_binary()), ("count", pa.int64())])

_ENTRY = 3
_TALLY = np.dtype([(name, np.int64) for name in ("short", "long")])


def count_pre_tokens(batches: Iterable[Strings], pattern: Pattern = DEFAULT) -> pa.Table:
    """A table of `COUNTS` with one row for each distinct pre-token, in no particular order."""
    counter = Counter(pattern)
    for strings in batches:
        counter.add(strings)
    return counter.take()


def sum_counts(tables: Iterable[pa.Table]) -> pa.Table:
    """Adds up the rows of the same pre-token."""
    table = pa.concat_tables([COUNTS.empty_table(), *tables])
    if not len(table):
        return table
    numbered = table["pre_token"].dictionary_encode()
    distinct = numbered.chunk(0).dictionary
    totals = np.zeros(len(distinct), np.int64)
    numbers = np.concatenate([chunk.indices.to_numpy() for chunk in numbered.chunks])
    np.add.at(totals, numbers, table["count"].to_numpy())
    return pa.table([distinct, totals], schema=COUNTS)


def partition_of(counts: pa.Table, partitions: int) -> np.ndarray:
    """For each row a number below `partitions`, decided by its pre-token alone."""
    chosen = np.zeros(len(counts), np.int32)
    _choose_partitions(as_strings(counts["pre_token"]), partitions, chosen)
    return chosen


class Counter:
    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._table = np.zeros(_ENTRY << 14, np.uint64)
        self._short = 0  # entries in use
        self._long = COUNTS.empty_table()
        self._unsummed: list[pa.Table] = []
        self._unsummed_bytes = 0

    def add(self, strings: Strings) -> None:
        long_data = np.empty(len(strings.data), np.uint8)
        long_offsets = np.zeros(len(strings.data) // LONGEST_KEY + 1, np.int64)
        (bounds, row_ends), keys = np.empty((2, BATCH_ROOM), np.int64), room_for_keys()
        tally = np.array([(self._short, 0)], _TALLY)
        splitter = new_splitter(self._pattern, strings)
        while not _count(
            strings, splitter, tally, self._table, bounds, row_ends, keys, long_data, long_offsets
        ):
            smaller, self._table = self._table, np.zeros(2 * len(self._table), np.uint64)
            _move_entries(smaller, self._table)
        self._short, long_count = int(tally["short"][0]), int(tally["long"][0])
        long = strings_from(
            long_data[: long_offsets[long_count]].copy(), long_offsets[: long_count + 1].copy()
        )
        self._unsummed.append(_as_table(long, np.ones(long_count, np.int64)))
        self._unsummed_bytes += self._unsummed[-1].nbytes + 1000  # a table's own weight
        if self._unsummed_bytes > max(self._long.nbytes, 32 << 20):  # rarely enough to take linear time
            self._sum_long()

    def take(self) -> pa.Table:
        """The counts so far."""
        self._sum_long()
        data = np.empty(self._short * LONGEST_KEY + 16, np.uint8)
        offsets, counts = np.zeros(self._short + 1, np.int64), np.empty(self._short, np.int64)
        _list_entries(self._table, data, offsets, counts)
        return pa.concat_tables([_as_table(strings_from(data[: offsets[-1]], offsets), counts), self._long])

    def _sum_long(self) -> None:
        self._long = sum_counts([self._long, *self._unsummed])
        self._unsummed, self._unsummed_bytes = [], 0


def _as_table(pre_tokens: Strings, counts: np.ndarray) -> pa.Table:
    return pa.table([as_arrow(pre_tokens, pa.large_binary()), counts], schema=COUNTS)


@lean_kernel
def _count(
    strings: Strings,
    splitter: Splitter,
    tallies: np.ndarray,
    table: np.ndarray,
    bounds: np.ndarray,
    row_ends: np.ndarray,
    keys: Keys,
    long_data: np.ndarray,
    long_offsets: np.ndarray,
) -> bool:
    """Counts from where the splitter stands. Returns False, to be called again, if the table must grow."""
    tally, entries, words = tallies[0], unchecked(table), unchecked(keys.words)
    while not is_finished(splitter, strings):
        if 3 * _ENTRY * tally.short > 2 * len(table):
            return False
        count, _ = split(strings, splitter, bounds, row_ends)
        make_keys(strings.data, bounds, count, table, _ENTRY, keys)
        for index in range(count):
            low, high = words[2 * index], words[2 * index + 1]
            if length_of(high) > LONGEST_KEY:
                _append(strings.data, bounds[index], bounds[index + 1], long_data, long_offsets, tally.long)
                tally.long += 1
            else:
                entry = _claim(table, unchecked(keys.entries)[index], low, high)
                tally.short += entries[entry + 2] == 0
                entries[entry + 2] += np.uint64(1)
    return True


@inlined
def _claim(table: np.ndarray, entry: int, low: np.uint64, high: np.uint64) -> int:
    """The entry of a key, looking from `entry` on. A new key takes the first that is free."""
    entries = unchecked(table)
    while entries[entry] ^ low | entries[entry + 1] ^ high:
        if not entries[entry + 1]:
            entries[entry], entries[entry + 1] = low, high
            break
        entry = entry + _ENTRY if entry + _ENTRY < len(table) else 0
    return entry


@inlined
def _append(
    data: np.ndarray, start: int, end: int, output: np.ndarray, offsets: np.ndarray, row: int
) -> None:
    source, target, shift = unchecked(data), unchecked(output), offsets[row] - start
    for position in range(start, end):
        target[position + shift] = source[position]
    offsets[row + 1] = end + shift


@lean_kernel
def _move_entries(smaller: np.ndarray, table: np.ndarray) -> None:
    for old in range(0, len(smaller), _ENTRY):
        low, high = smaller[old], smaller[old + 1]
        if high:
            entry = _claim(table, slot_of(low, high, len(table) // _ENTRY) * _ENTRY, low, high)
            table[entry + 2] = smaller[old + 2]


@lean_kernel
def _list_entries(table: np.ndarray, data: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> None:
    row = 0
    for entry in range(0, len(table), _ENTRY):
        if table[entry + 1]:
            store_word(data, offsets[row], table[entry])
            store_word(data, offsets[row] + 8, table[entry + 1])
            offsets[row + 1], counts[row] = offsets[row] + length_of(table[entry + 1]), table[entry + 2]
            row += 1


@lean_kernel
def _choose_partitions(strings: Strings, partitions: int, chosen: np.ndarray) -> None:
    for row in range(len(chosen)):
        chosen[row] = hash_bytes(strings.data, strings.offsets[row], strings.offsets[row + 1]) % np.uint64(
            partitions
        )

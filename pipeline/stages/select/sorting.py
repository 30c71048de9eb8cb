"""Sorts records of any number in bounded memory, and numbers the groups that they are sorted by.

A record is a row of a numpy structured array: a few numbers about one document, and never its text.
"""

import tempfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.schemas.errors import UsageError

RECORDS_HELD = 1 << 20
MOST_GROUPS = 1_000_000

# The sort key of `select.by`: the negated score, then a hash of the id, then where the document is stored.
BEST_FIRST = [("sort_key", np.float64), ("hash", np.uint64), ("address", np.int64)]
BY_GROUP = ["group", *dict(BEST_FIRST)]
_LARGEST = np.finfo(np.float64).max


def sort_key_of(scores: np.ndarray) -> np.ndarray:
    """Ascends from the highest score to the lowest. A missing score, which is NaN, comes last."""
    return np.where(np.isnan(scores), np.inf, 0.0 - scores.clip(-_LARGEST, _LARGEST))


def score_of(keys: np.ndarray) -> np.ndarray:
    """The inverse of `sort_key_of`. A missing or infinite score gives NaN."""
    return np.where(np.abs(keys) < _LARGEST, 0.0 - keys, np.nan)


def external_sort(batches: Iterable[np.ndarray], fields: Sequence[str]) -> Iterator[np.ndarray]:
    """Sorts by these fields, which together must be unique. It reads all records before it yields any.

    If they do not fit in memory, sorted runs go to a temporary file.
    """
    runs = (_sorted(records, fields) for records in _joined(batches))
    if (first := next(runs, None)) is None or len(first) < RECORDS_HELD:
        yield from [] if first is None else [first]
        return
    with tempfile.TemporaryFile() as file:
        starts, kind = [0], first.dtype
        for run in chain([first], runs):
            file.write(run.tobytes())
            starts.append(starts[-1] + len(run))
        del first, run
        yield from _merged(file, kind, starts, list(fields))


def _merged(file: IO[bytes], kind: np.dtype, starts: list[int], fields: list[str]) -> Iterator[np.ndarray]:
    """A sample sort: splitters cut every run at the same keys, and each range is then sorted in memory."""

    def read(start: int, stop: int) -> np.ndarray:
        file.seek(start * kind.itemsize)
        return np.frombuffer(file.read((stop - start) * kind.itemsize), kind)

    def key_at(index: int) -> Any:
        return read(index, index + 1)[fields].item()

    runs = list(pairwise(starts))
    # A range has one sampled key for each run, so it holds at most 2 * step * len(runs) records.
    step = max(1, RECORDS_HELD // (2 * len(runs)))
    splitters = sorted(map(key_at, range(0, starts[-1], step)))[len(runs) :: len(runs)]
    edges = (
        [bisect_left(range(stop), splitter, start, key=key_at) for start, stop in runs]
        for splitter in splitters
    )
    for lows, highs in pairwise(chain([starts[:-1]], edges, [starts[1:]])):
        yield _sorted(np.concatenate(list(map(read, lows, highs))), fields)


def _joined(batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Concatenates the batches into ones of at least RECORDS_HELD records. The last may have fewer."""
    held: list[np.ndarray] = []
    count = 0
    for batch in batches:
        held.append(batch)
        if (count := count + len(batch)) >= RECORDS_HELD:
            joined, held, count = np.concatenate(held), [], 0
            yield joined
    if count:
        yield np.concatenate(held) if len(held) > 1 else held[0]


def _sorted(records: np.ndarray, fields: Sequence[str]) -> np.ndarray:
    keys = pa.table({name: np.ascontiguousarray(records[name]) for name in fields})
    return records.take(pc.sort_indices(keys, [(name, "ascending") for name in fields]).to_numpy())


def equal_runs(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, and then the length.

    >>> equal_runs(np.array([7, 7, 9])).tolist()
    [0, 2, 3]
    """
    return np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [len(values)]])


def with_positions(batches: Iterable[np.ndarray], field: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each sorted batch, with every record's position, from 0, among those with its value of `field`."""
    last_value, count = None, 0
    for records in batches:
        edges = equal_runs(records[field])
        positions = np.arange(len(records)) - edges[:-1].repeat(np.diff(edges))
        if records[field][0] == last_value:
            positions[: edges[1]] += count
        last_value, count = records[field][-1], positions[-1] + 1
        yield records, positions


class Groups:
    """Gives each pair of a source's number and a group's label a number of its own, from 0 up."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[int, str | None], int] = {}

    def number(self, sources: np.ndarray, labels: pa.Array | pa.ChunkedArray) -> np.ndarray:
        labels = labels.combine_chunks() if isinstance(labels, pa.ChunkedArray) else labels
        encoded = labels.dictionary_encode(null_encoding="encode")
        names, count = encoded.dictionary.to_pylist(), len(encoded.dictionary)
        pairs = pa.array(sources.astype(np.int64) * count + encoded.indices.to_numpy()).dictionary_encode()
        numbers = [
            self.numbers.setdefault((pair // count, names[pair % count]), len(self.numbers))
            for pair in pairs.dictionary.to_pylist()
        ]
        if len(self.numbers) > MOST_GROUPS:
            raise UsageError(f"select.group makes more than {MOST_GROUPS:,} groups, which is the limit")
        return np.array(numbers, np.int32)[pairs.indices.to_numpy()]

"""Cuts a sequence of shuffled parts into shards of even size."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine.parts import Part, read
from webtext.pipeline.io import storage

TOKENS = "webtext.tokens"  # the column that holds each document's length
MAX_TOKENS_PER_GROUP = 8_000_000  # so that a row group of books still fits in memory


class Slice(NamedTuple):
    part: Part
    start: int
    stop: int

    def read(self, columns: Sequence[str] | None) -> pa.Table:
        return read([self.part], columns)[self.start : self.stop]


def cut(parts: Sequence[Part], tokens_in_part: Sequence[int], tokens_per_shard: int) -> list[list[Slice]]:
    """The slices of each shard. A document is in the shard whose equal share holds its first token."""
    first_tokens = [0, *accumulate(tokens_in_part)]
    first_rows = [0, *accumulate(part.rows for part in parts)]
    total = first_tokens[-1]
    count = math.ceil(total / tokens_per_shard)

    def first_row(shard: int) -> int:
        edge = total * shard // count
        index = bisect_right(first_tokens, edge) - 1
        lengths = read([parts[index]], [TOKENS])[TOKENS].to_numpy()
        starts = first_tokens[index] + lengths.cumsum() - lengths
        return first_rows[index] + int(np.searchsorted(starts, edge))

    edges = {first_rows[-1], *storage.each(first_row, range(count), near=parts[0].folder if parts else "")}

    def slices(start: int, stop: int) -> Iterator[Slice]:
        for index in range(bisect_right(first_rows, start) - 1, bisect_right(first_rows, stop - 1)):
            part, first = parts[index], first_rows[index]
            yield Slice(part, max(start - first, 0), min(stop - first, part.rows))

    return [list(slices(start, stop)) for start, stop in pairwise(sorted(edges))]


def row_groups(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """The same rows in groups of `rows`, or of fewer where documents are very long."""

    def group_size(table: pa.Table) -> int:
        ends = table[TOKENS][:rows].to_numpy().cumsum()
        return max(1, int(np.searchsorted(ends, MAX_TOKENS_PER_GROUP, side="right")))

    waiting = None
    for table in tables:
        waiting = table if waiting is None else pa.concat_tables([waiting, table])
        while (size := group_size(waiting)) < len(waiting):
            yield waiting[:size]
            waiting = waiting[size:]
    if waiting is not None:
        yield waiting

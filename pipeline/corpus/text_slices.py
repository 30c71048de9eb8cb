"""A finished build's text/, cut into slices that tasks read apart."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa

from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.engine.parts import piece_bytes
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.schemas.errors import InputError
from webtext.schemas.manifest import FileEntry
from webtext.schemas.tables import COPY_NUMBER

TYPICAL_RATIO = 3  # of text to Parquet


class TextSlice(NamedTuple):
    """The row groups of a file that start in a range of its rows. A repeated document comes once."""

    path: str
    start: int
    stop: int
    nbytes: int  # a guess

    def batches(self, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        with open_parquet(self.path) as file:
            row = 0
            for group in range(file.num_row_groups):
                if self.start <= row < self.stop:
                    rows = file.read_row_group(group, columns, use_threads=False)
                    if COPY_NUMBER in file.schema_arrow.names:
                        numbers = file.read_row_group(group, [COPY_NUMBER], use_threads=False)[0]
                        rows = rows.filter(numbers.to_numpy() == 0)
                    if len(rows):
                        yield rows
                row += file.metadata.row_group(group).num_rows


def check_present(dataset: Dataset, files: Sequence[FileEntry]) -> None:
    for file in files:
        path = dataset.path(file)
        if not storage.exists(path) or storage.describe(path).size != file.size:
            raise InputError(f"{path} is missing, or is not the file that its manifest lists")


def text_slices(dataset: Dataset, least_row_bytes: int = 0) -> list[TextSlice]:
    """`least_row_bytes` is what a row weighs even if its text is short."""
    files = dataset.manifest.files_in("text")
    weights = [max(file.size * TYPICAL_RATIO, (file.rows or 0) * least_row_bytes) for file in files]
    limit = piece_bytes(sum(weights))
    return [
        TextSlice(dataset.path(file), *cut)
        for file, weight in zip(files, weights, strict=True)
        for cut in even_cuts(file.rows or 0, weight, limit)
    ]


def even_cuts(rows: int, nbytes: int, limit: int) -> list[tuple[int, int, int]]:
    """The start, stop and bytes of equal ranges of rows, each within `limit`."""
    count = min(rows, math.ceil(nbytes / limit))
    bounds = [rows * cut // count for cut in range(count + 1)] if count else []
    return [(start, stop, nbytes // count) for start, stop in pairwise(bounds)]

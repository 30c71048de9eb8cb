"""Parquet files, which are split between row groups. Damage is told from a fault of the system's."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from webtext.pipeline.io import storage
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError

BATCH_BYTES = 1 << 20
BATCH_ROWS = 1024


@contextmanager
def naming_damage(complaint: str, *other_signs: type[Exception]) -> Iterator[None]:
    """Raises any damage that the block meets as an InputError, on one line that starts with `complaint`."""
    try:
        yield
    except (pa.ArrowInvalid, OSError, *other_signs) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):  # Arrow's own have no number
            raise
        raise InputError(f"{complaint}: {' '.join(str(error).split())}") from None


@contextmanager
def open_parquet(file: str | File, *, by_chunk: bool = False) -> Iterator[Any]:
    """With `by_chunk`, the columns asked of a row group are read whole, in as few requests as can be."""
    import pyarrow.parquet as pq

    file = storage.describe(file) if isinstance(file, str) else file
    path = file.path
    with (
        storage.open_exact(file) if by_chunk else storage.open_file(file) as stored,
        naming_damage(f"{path} is damaged, truncated or not Parquet", pa.ArrowException, UnicodeDecodeError),
    ):
        yield pq.ParquetFile(
            stored, buffer_size=BATCH_BYTES, pre_buffer=by_chunk, page_checksum_verification=True
        )


def split(file: File, limit: int) -> list[tuple[range, int]]:
    """Runs of row groups that hold about `limit` bytes, each with its size."""
    with open_parquet(file) as parquet:
        sizes = [parquet.metadata.row_group(i).total_byte_size for i in range(parquet.num_row_groups)]
    runs = []
    first = filled = 0
    for stop, size in enumerate(sizes, 1):
        filled += size
        if filled >= limit or stop == len(sizes):
            runs.append((range(first, stop), filled))
            first, filled = stop, 0
    return runs


def batches(
    file: File, groups: range | None, columns: Sequence[str] | None, *, by_chunk: bool = False
) -> Iterator[tuple[pa.RecordBatch, float]]:
    """Each with the share read so far. A row group may not fit in memory, so it comes a page at a time."""
    with open_parquet(file, by_chunk=by_chunk) as parquet:
        groups = range(parquet.num_row_groups) if groups is None else groups
        for done, index in enumerate(groups):
            group = parquet.metadata.row_group(index)
            size = min(max(BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1), 1), BATCH_ROWS)
            of_group = parquet.iter_batches(size, [index], columns, use_threads=False)
            for number, batch in enumerate(of_group, 1):
                yield batch, (done + min(number * size / group.num_rows, 1)) / len(groups)


def read_row(path: str, row: int) -> dict[str, Any]:
    """One row of a published table, for which only its row group is read."""
    with open_parquet(path) as table:
        for group in range(table.num_row_groups):
            if row < (count := table.metadata.row_group(group).num_rows):
                return table.read_row_group(group).slice(row, 1).to_pylist()[0]
            row -= count
    raise InputError(f"{path} has fewer rows than the ledger says")

"""Writes each shard from the row groups that the partitions have encoded, most of them with no decoding."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby, pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from webtext.pipeline.engine.parts import SCRATCH, Part
from webtext.pipeline.engine.records import FILES, PLACES
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io import storage
from webtext.pipeline.stages.shards import layout, parquet
from webtext.pipeline.stages.shards.expansion import IN_LEDGER
from webtext.pipeline.stages.shards.layout import TOKENS, Slice
from webtext.pipeline.stages.shards.splicing import Splicer
from webtext.schemas import tables
from webtext.schemas.columns import widen
from webtext.schemas.tables import DETAIL

ROWS, TEXT = "rows", "text"  # with a split's name, scratch outputs. So is "tokens"


class Shard(NamedTuple):
    """One file. Each slice of ROWS comes with the Parquet file that holds the same rows."""

    folder: str  # "text" or "tokens"
    name: str
    slices: list[tuple[Slice, Part]]


class _Group(NamedTuple):
    """Rows of one encoded row group."""

    source: BinaryIO
    reader: Any
    number: int
    rows: slice
    lengths: pa.ChunkedArray

    @property
    def is_full(self) -> bool:
        """Whether it is all there, and large enough to stand in a shard as it is."""
        is_whole = len(self.lengths) == self.reader.metadata.row_group(self.number).num_rows
        is_long = 2 * pc.sum(self.lengths).as_py() > layout.MAX_TOKENS_PER_GROUP
        return is_whole and (is_long or 2 * len(self.lengths) > parquet.ROWS_PER_GROUP)

    def read(self) -> pa.Table:
        return self.reader.read_row_group(self.number, use_threads=False)[self.rows].append_column(
            TOKENS, self.lengths
        )


def save_partition(task: Task[Any], split: str, rows: pa.Table, nbytes: int) -> None:
    """A partition's sorted rows of one split: as Parquet, and the little that the layout and ledger need."""
    schemas = {TEXT: tables.text_schema(rows.schema)}
    if "input_ids" in rows.column_names:
        schemas["tokens"] = tables.tokens_schema(rows.field("input_ids").type.value_type)
    for folder, schema in schemas.items():
        name = f"{folder}-{split}/{task.index:05d}{SCRATCH}"
        with task.create(f"{folder}-{split}", name) as file, parquet.open_writer(file, schema) as writer:
            for group in layout.row_groups([rows], parquet.ROWS_PER_GROUP):
                writer.write_table(widen(group, schema))
    places = rows.select([*tables.ORIGIN.names, "language", TOKENS, IN_LEDGER])
    places = places.append_column("text_bytes", pc.binary_length(rows["text"]))
    if DETAIL in rows.column_names:
        places = places.append_column("detail", rows[DETAIL])
    task.write_part(f"{ROWS}-{split}", f"{ROWS}-{split}/{task.index:05d}.arrow", places, nbytes=nbytes)


def write_shard(task: Task[Shard]) -> None:
    folder, name, slices = task.piece
    places = pa.concat_tables(piece.read(None if folder == TEXT else [TOKENS]) for piece, _ in slices)
    group_rows = parquet.rows_per_group(len(places))
    with storage.open_file(slices[0][1].path) as first:
        schema = _schema_as_written(first)
    with (
        ExitStack() as sources,
        task.create(FILES, f"{folder}/{name}") as file,
        Splicer(file, schema) as shard,
    ):
        groups = _groups(slices, places[TOKENS], sources)
        for is_copied, run in groupby(
            groups, lambda each: group_rows == parquet.ROWS_PER_GROUP and each.is_full
        ):
            if is_copied:
                for group in run:
                    shard.copy(group.source, group.number)
            else:
                for rows in layout.row_groups(map(_Group.read, run), group_rows):
                    shard.write(rows.drop_columns(TOKENS).cast(schema))
            task.advance(0, shard.rows / len(places))
        file.rows = shard.rows
    if folder == TEXT:
        places = places.append_column("shard", pa.repeat(name, len(places)))
        places = places.append_column("row", pa.array(np.arange(len(places))))
        task.write(PLACES, places.filter(places[IN_LEDGER]).drop_columns([TOKENS, IN_LEDGER]))
    else:
        task.record(f"{folder}/{name}", pc.sum(places[TOKENS]).as_py())


def _schema_as_written(file: BinaryIO) -> pa.Schema:
    """Reading may give another, such as milliseconds for seconds."""
    return pa.ipc.read_schema(pa.py_buffer(b64decode(pq.read_metadata(file).metadata[b"ARROW:schema"])))


def _groups(
    slices: Sequence[tuple[Slice, Part]], lengths: pa.ChunkedArray, sources: ExitStack
) -> Iterator[_Group]:
    for piece, encoded in slices:
        sources.close()
        source = sources.enter_context(storage.open_file(storage.File(encoded.path, encoded.size, "")))
        reader = pq.ParquetFile(source, page_checksum_verification=True)
        sizes = [reader.metadata.row_group(number).num_rows for number in range(reader.num_row_groups)]
        for number, (first, end) in enumerate(pairwise([0, *np.cumsum(sizes).tolist()])):
            start, stop = max(first, piece.start), min(end, piece.stop)
            if start < stop:
                yield _Group(
                    source, reader, number, slice(start - first, stop - first), lengths[: stop - start]
                )
                lengths = lengths[stop - start :]

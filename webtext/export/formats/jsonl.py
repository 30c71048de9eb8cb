"""JSON Lines: one object for each row of text/, whatever its columns, in a file for each shard."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from webtext.export.base import Format, Split, count_documents
from webtext.export.folder import Output, Writing
from webtext.loader import open_shard
from webtext.schemas.manifest import FileEntry

BATCH_ROWS = 128  # so that their text stays in the processor's cache

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def _outputs(split: Split) -> list[Output]:
    def write(entry: FileEntry, file: BinaryIO) -> Writing:
        with open_shard(split.dataset, entry) as shard:
            for group in range(shard.num_row_groups):
                yield from map(file.write, encode(shard.read_row_group(group, use_threads=False)))

    return [
        Output((os.path.basename(entry.path).replace(".parquet", ".jsonl"),), partial(write, entry))
        for entry in split.dataset.require("text", split.name)
    ]


def encode(table: pa.Table) -> Iterator[bytes]:
    """A few whole lines at a time. Bytes are written in base64, decimals as strings, and NaN as null."""
    for batch in table.to_batches(BATCH_ROWS):
        yield msgspec.json.Encoder().encode_lines(_values(batch.to_struct_array()))


def _values(array: pa.Array) -> list[Any]:
    """As `to_pylist`, but Arrow spells the times at any depth, since Python's types can't hold them all."""
    kind = array.type
    if pa.types.is_map(kind):
        return _values(array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if pa.types.is_struct(kind):
        rows = zip(array.is_valid().to_pylist(), *map(_values, array.flatten()), strict=True)
        names = kind.names
        return [dict(zip(names, row, strict=True)) if is_valid else None for is_valid, *row in rows]
    if isinstance(kind, _LISTS):
        items, lengths = iter(_values(array.flatten())), pc.list_value_length(array).to_pylist()
        return [None if length is None else list(islice(items, length)) for length in lengths]
    if pa.types.is_timestamp(kind):  # as in 2017-12-31T23:59:59.000Z
        spelt = pc.replace_substring(array.cast(pa.timestamp(kind.unit)).cast(pa.string()), " ", "T")
        return pc.binary_join_element_wise(spelt, "Z" if kind.tz else "", "").to_pylist()
    if pa.types.is_duration(kind):
        return array.cast(pa.int64()).to_pylist()
    return (array.cast(pa.string()) if pa.types.is_temporal(kind) else array).to_pylist()


FORMAT = Format(_outputs, shared_outputs=lambda dataset: [], contents=count_documents, reads="text")

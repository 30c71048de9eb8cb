"""Replaces some row groups of a Parquet file, and copies the others without decoding them."""

import io
import os
from collections.abc import Callable
from typing import BinaryIO

import pyarrow as pa

from webtext.pipeline.corpus.remove import thrift
from webtext.pipeline.stages.shards.parquet import open_writer

MAGIC = b"PAR1"

# Field numbers in parquet.thrift.
_NUM_ROWS, _ROW_GROUPS = 3, 4  # of FileMetaData
_COLUMNS, _GROUP_ROWS, _GROUP_OFFSET, _ORDINAL = 1, 3, 5, 7  # of RowGroup
_COLUMN_METADATA, _CHUNK_OFFSET = 3, 2  # of ColumnChunk
_CHUNK_BYTES, _DATA_OFFSET, _DICTIONARY_OFFSET = 7, 9, 11  # of ColumnMetaData


def splice(
    source: BinaryIO,
    target: BinaryIO | io.RawIOBase,
    replacement: Callable[[int], pa.Table | None],
    most_rows: int | None = None,
) -> None:
    """`replacement` gives the new rows of a group by its index, or None for a group that stays as it is."""
    footer, groups = _footer(source), []
    target.write(MAGIC)
    for index, group in enumerate(_items(footer, _ROW_GROUPS)):
        if (rows := replacement(index)) is None:
            groups.append(_copy_group(group, source, target))
        elif len(rows):
            with open_writer(encoded := io.BytesIO(), rows.schema) as writer:
                writer.write_table(rows.combine_chunks(), most_rows)
            groups += [_copy_group(new, encoded, target) for new in _items(_footer(encoded), _ROW_GROUPS)]
    footer[_ROW_GROUPS] = thrift.LIST, (thrift.STRUCT, groups)
    footer[_NUM_ROWS] = thrift.I64, sum(group[_GROUP_ROWS][1] for group in groups)
    data = thrift.encode(footer)
    target.write(data + len(data).to_bytes(4, "little") + MAGIC)


def _footer(file: BinaryIO) -> thrift.Struct:
    end = file.seek(-8, os.SEEK_END)
    size = int.from_bytes(file.read(4), "little")
    file.seek(end - size)
    return thrift.decode(file.read(size))


def _items(struct: thrift.Struct, field: int) -> list[thrift.Struct]:
    _, (_, items) = struct[field]
    return items


def _copy_group(group: thrift.Struct, source: BinaryIO, target: BinaryIO | io.RawIOBase) -> thrift.Struct:
    """Returns the group's metadata with its new offsets. Our files have no page index, which holds more."""
    group[_GROUP_OFFSET] = thrift.I64, target.tell()
    group.pop(_ORDINAL, None)  # only encrypted files need it
    for chunk in _items(group, _COLUMNS):
        _, column = chunk[_COLUMN_METADATA]
        offsets = {field: column[field][1] for field in (_DATA_OFFSET, _DICTIONARY_OFFSET) if field in column}
        shift = target.tell() - source.seek(min(offsets.values()))
        target.write(source.read(column[_CHUNK_BYTES][1]))
        column |= {field: (thrift.I64, offset + shift) for field, offset in offsets.items()}
        chunk[_CHUNK_OFFSET] = thrift.I64, 0  # required, but deprecated
    return group

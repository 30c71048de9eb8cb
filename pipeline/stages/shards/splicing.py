"""Makes a Parquet file of row groups from other files, which are copied without being decoded."""

import io
import os
from collections.abc import Callable
from typing import BinaryIO, Self

import pyarrow as pa

from webtext.pipeline.stages.shards import thrift
from webtext.pipeline.stages.shards.parquet import open_writer

MAGIC = b"PAR1"

# Field numbers in parquet.thrift.
_NUM_ROWS, _ROW_GROUPS = 3, 4  # of FileMetaData
_COLUMNS, _GROUP_ROWS, _GROUP_OFFSET, _ORDINAL = 1, 3, 5, 7  # of RowGroup
_COLUMN_METADATA, _CHUNK_OFFSET = 3, 2  # of ColumnChunk
_CHUNK_BYTES, _DATA_OFFSET, _DICTIONARY_OFFSET = 7, 9, 11  # of ColumnMetaData


class Splicer:
    """Writes a file that is like `model`, a schema or a Parquet file. Every source must be like it too."""

    def __init__(self, target: BinaryIO | io.RawIOBase, model: pa.Schema | BinaryIO) -> None:
        self._target, self._groups, self.rows = target, list[thrift.Struct](), 0
        self._footer = _footer(_encoded(model.empty_table()) if isinstance(model, pa.Schema) else model)
        self._source: tuple[BinaryIO, list[thrift.Struct]] | None = None
        target.write(MAGIC)

    def copy(self, source: BinaryIO, number: int) -> None:
        if not self._source or self._source[0] is not source:
            self._source = source, _items(_footer(source), _ROW_GROUPS)
        self._groups.append(_copy_group(self._source[1][number], source, self._target))
        self.rows += self._groups[-1][_GROUP_ROWS][1]

    def write(self, rows: pa.Table, most_rows: int | None = None) -> None:
        encoded = _encoded(rows, most_rows)
        for group in _items(_footer(encoded), _ROW_GROUPS):
            self._groups.append(_copy_group(group, encoded, self._target))
        self.rows += len(rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._footer[_ROW_GROUPS] = thrift.LIST, (thrift.STRUCT, self._groups)
        self._footer[_NUM_ROWS] = thrift.I64, self.rows
        data = thrift.encode(self._footer)
        self._target.write(data + len(data).to_bytes(4, "little") + MAGIC)


def splice(
    source: BinaryIO,
    target: BinaryIO | io.RawIOBase,
    replacement: Callable[[int], pa.Table | None],
    most_rows: int | None = None,
) -> None:
    """`replacement` gives the new rows of a group by its index, or None for a group that stays as it is."""
    with Splicer(target, source) as splicer:
        for index in range(len(_items(_footer(source), _ROW_GROUPS))):
            if (rows := replacement(index)) is None:
                splicer.copy(source, index)
            else:
                splicer.write(rows, most_rows)


def _encoded(rows: pa.Table, most_rows: int | None = None) -> BinaryIO:
    with open_writer(file := io.BytesIO(), rows.schema) as writer:
        if len(rows):
            writer.write_table(rows.combine_chunks(), most_rows)
    return file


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

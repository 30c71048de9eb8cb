"""How the published tables are stored. `benchmarks/loading.py --encodings` measures the alternatives.

Token ids are plain values under Zstandard: about as small as with a dictionary, and simple enough for
`read_ids`. Byte-stream-split is a little smaller, but DuckDB 1.5 refuses it for integers.
"""

import io
from io import RawIOBase
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from isal.isal_zlib import crc32

ROWS_PER_GROUP = 1024  # about a million tokens of web text: what a streaming reader holds at once

_REPETITIVE = {"language", "subreddit", "stage", "reason", "shard"}
_LONG = {"text", "input_ids"}  # nobody selects rows by their least and greatest values

# Thrift's types, and the numbers of the fields in a Parquet page header.
_INT32, _STRUCT = 5, 12
_SIZE, _STORED_SIZE, _CHECKSUM, _DATA_PAGE = 2, 3, 4, 5
_VALUE_COUNT = 1


def open_writer(file: BinaryIO | RawIOBase, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        file,
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=[name for name in schema.names if name in _REPETITIVE],
        write_statistics=[name for name in schema.names if name not in _LONG],
        data_page_version="1.0",
        write_page_checksum=True,  # a flipped bit can decompress to valid but wrong ids
    )


def read_ids(file: BinaryIO, column: pq.ColumnChunkMetaData, id_type: np.dtype) -> np.ndarray | None:
    """One row group's `input_ids`, end to end. None if they are damaged, or are not `open_writer`'s.

    Twice as quick as a general reader, which works out for every id where its list begins. Here a page
    is a header, then compressed bytes that end with its ids as plain 32-bit integers.
    """
    if column.compression != "ZSTD" or set(column.encodings) != {"PLAIN", "RLE"}:
        return None
    file.seek(column.data_page_offset)
    pages = io.BytesIO(file.read(column.total_compressed_size))
    ids, filled = np.empty(column.num_values, id_type), 0
    try:
        while filled < len(ids):
            header = _thrift_struct(pages)
            stored, count = pages.read(header[_STORED_SIZE]), header[_DATA_PAGE][_VALUE_COUNT]
            if crc32(stored) != header[_CHECKSUM] % 2**32:
                return None
            page = pa.decompress(stored, header[_SIZE], "zstd")
            ids[filled : filled + count] = np.frombuffer(page, "<u4", offset=len(page) - 4 * count)
            filled += count
    except (LookupError, TypeError, ValueError, OSError):
        return None
    return ids if filled == len(ids) else None


def _thrift_struct(source: BinaryIO) -> dict[int, Any]:
    r"""A struct of integers and structs in Thrift's compact protocol, by field number.

    >>> _thrift_struct(io.BytesIO(b"\x15\x03\x2c\x15\x80\x01\x00\x00"))
    {1: -2, 3: {1: 64}}
    """
    fields: dict[int, Any] = {}
    number = 0
    while tag := source.read(1)[0]:
        step, kind = divmod(tag, 16)
        number += step
        fields[number] = {_INT32: _zigzag_integer, _STRUCT: _thrift_struct}[kind](source)
    return fields


def _zigzag_integer(source: BinaryIO) -> int:
    value = shift = 0
    while (byte := source.read(1)[0]) >= 128:
        value, shift = value | (byte - 128) << shift, shift + 7
    value |= byte << shift
    return (value >> 1) ^ -(value & 1)

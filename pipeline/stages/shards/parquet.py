"""How the published tables are stored. `benchmarks/loading.py --encodings` measures the alternatives.

Token ids are plain values under Zstandard, which is about as small as with a dictionary. Byte-stream-split
is a little smaller, but DuckDB 1.5 refuses it for integers.
"""

from io import RawIOBase
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

ROWS_PER_GROUP = 1024  # about a million tokens of web text: what a streaming reader holds at once
LEAST_GROUPS = (
    8  # nanochat divides each file's row groups among its ranks, and one that gets none waits for ever
)

_REPETITIVE = {"language", "subreddit", "stage", "reason", "shard", "source"}
_LONG = {"text", "input_ids"}  # nobody selects rows by their least and greatest values


def rows_per_group(rows_in_file: int) -> int:
    return min(max(1, rows_in_file // LEAST_GROUPS), ROWS_PER_GROUP)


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

"""How the published tables are stored. `benchmarks/loading.py --encodings` measures the alternatives.

Token ids are plain values under Zstandard: smaller than dictionary or delta encoding, and about as
quick to read. Byte-stream-split is 3% smaller still, but DuckDB 1.4 refuses it for integers.
"""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

ROWS_PER_GROUP = 1024  # about a million tokens of web text: what a streaming reader holds at once

_REPETITIVE = {"language", "subreddit", "stage", "reason", "shard"}
_LONG = {"text", "input_ids"}  # nobody selects rows by their least and greatest values


def open_writer(file: BinaryIO, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        file,
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=[name for name in schema.names if name in _REPETITIVE],
        write_statistics=[name for name in schema.names if name not in _LONG],
        write_page_checksum=True,  # a flipped bit can decompress to valid but wrong ids
    )

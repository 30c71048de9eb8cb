"""plain_shards.py TOKENIZER OUTPUT FILES...: reads, shuffles, encodes with gigatoken, and writes Parquet."""

import sys
from pathlib import Path

import awkward
import gigatoken
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 16_384


def main(folder: str, output: str, *paths: str) -> None:
    tokenizer = gigatoken.Tokenizer.from_json(Path(folder, "tokenizer.json").read_bytes())
    documents = pa.concat_tables(pq.read_table(path, use_threads=False) for path in paths)
    documents = documents.take(np.random.default_rng(0).permutation(len(documents)))
    options = {"compression": "zstd", "compression_level": 1, "use_dictionary": False}
    Path(output).mkdir()
    pq.write_table(documents, f"{output}/text.parquet", row_group_size=1024, **options)
    schema = pa.schema({"input_ids": pa.list_(pa.uint16())})
    with pq.ParquetWriter(f"{output}/tokens.parquet", schema, **options) as writer:
        for batch in documents.to_batches(ROWS):
            ids = tokenizer.encode_batch(awkward.from_arrow(batch["text"]), parallel=False)
            lists = awkward.to_arrow(ids, extensionarray=False).cast(schema[0].type)
            writer.write_table(pa.table([lists], schema=schema), 1024)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A spliced Parquet file reads, in pyarrow and in DuckDB, as one that was written whole."""

import io
import random

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from webtext.pipeline.stages.shards import thrift
from webtext.pipeline.stages.shards.parquet import open_writer
from webtext.pipeline.stages.shards.splicing import splice


@pytest.mark.parametrize("seed", range(8))
def test_groups_are_copied_replaced_and_left_out(tmp_path, seed):
    rng = random.Random(seed)
    rows = [
        {"source": rng.choice(["a", "b", None]), "text": "é" * rng.randrange(300), "ids": [n] * (n % 5)}
        | {"nested": {"flag": n % 2 == 0, "score": rng.random()}}
        for n in range(rng.randrange(20, 200))
    ]
    table, size = pa.Table.from_pylist(rows), rng.randrange(1, 12)
    with open_writer(source := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, size)
    footer = source.getvalue()[-8 - pq.read_metadata(source).serialized_size : -8]
    assert thrift.encode(thrift.decode(footer)) == footer

    groups = [table[start : start + size] for start in range(0, len(table), size)]
    replacements = [rng.choice([None, None, group[1:], group[:0]]) for group in groups]
    with open(path := tmp_path / "new.parquet", "wb") as target:
        splice(source, target, replacements.__getitem__, rng.choice([None, 2]))
    expected = pa.concat_tables(
        old if new is None else new for old, new in zip(groups, replacements, strict=True)
    )
    assert pq.read_table(path, page_checksum_verification=True).to_pylist() == expected.to_pylist()
    assert duckdb.read_parquet(str(path)).fetchall() == [tuple(row.values()) for row in expected.to_pylist()]

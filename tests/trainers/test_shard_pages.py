"""The quick reader of token pages, against pyarrow's general one."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from webtext.loader import Shard
from webtext.pipeline.shards.parquet import open_writer, read_ids
from webtext.schemas.tables import conform, tokens_schema


def random_table(seed, id_type, longest):
    random = np.random.default_rng(seed)
    offsets = np.append(0, random.integers(1, longest + 1, 9).cumsum())
    ids = random.integers(0, np.iinfo(id_type).max, offsets[-1], id_type, endpoint=True)
    table = pa.table({"input_ids": pa.ListArray.from_arrays(offsets, ids)})
    return conform(table, tokens_schema(pa.from_numpy_dtype(id_type))), ids


def written(table, **options):
    with open_writer(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, **options)
    return file


@pytest.mark.parametrize("id_type", [np.uint16, np.uint32])
@pytest.mark.parametrize("longest", [1, 50, 5000, 400_000])  # the last fills several pages
def test_it_reads_all_that_the_writer_writes(id_type, longest):
    table, _ = random_table(longest, id_type, longest)
    shard = Shard(file := written(table, row_group_size=4))
    assert len(shard.id_chunks) == 3
    for group, chunk in enumerate(shard.id_chunks):
        expected = shard.documents(group).values.to_numpy()
        np.testing.assert_array_equal(read_ids(file, chunk, np.dtype(id_type)), expected, strict=True)


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "snappy"},
        {"use_dictionary": True},
        {"data_page_version": "2.0"},
        {"column_encoding": {"input_ids.list.element": "BYTE_STREAM_SPLIT"}},
        {"write_statistics": True},
        {"write_page_checksum": False},
    ],
)
def test_shards_that_were_stored_another_way_still_load(options):
    table, ids = random_table(0, np.uint16, 50)
    ours = {
        "compression": "zstd",
        "use_dictionary": False,
        "write_statistics": False,
        "write_page_checksum": True,
    }
    pq.write_table(table, file := io.BytesIO(), **ours | options)
    np.testing.assert_array_equal(Shard(file).tokens(0), ids, strict=True)


def test_no_flipped_bit_gives_other_ids():
    table, ids = random_table(0, np.uint16, 5)
    chunk = Shard(file := written(table)).id_chunks[0]
    for position in range(chunk.data_page_offset, chunk.data_page_offset + chunk.total_compressed_size):
        for bit in range(8):
            damaged = bytearray(file.getvalue())
            damaged[position] ^= 1 << bit
            found = read_ids(io.BytesIO(damaged), chunk, ids.dtype)
            assert found is None or found.tolist() == ids.tolist()

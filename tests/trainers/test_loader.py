import pickle
import shutil
import subprocess
import sys

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest

from webtext import InputError, Loader, UsageError
from webtext import loader as module


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(module, "BLOCK_TOKENS", 100)


def listed(batches):
    return [(inputs.tolist(), targets.tolist()) for inputs, targets in batches]


def windows(batches):
    return [pair for inputs, targets in listed(batches) for pair in zip(inputs, targets, strict=True)]


@pytest.mark.parametrize("seed", range(25))
def test_ranks_share_the_stream_without_overlap_and_in_equal_steps(make_shards, seed):
    random = np.random.default_rng(seed)
    context, batch_size, world_size, group_rows = random.integers(1, [30, 5, 5, 9]).tolist()
    vocab_size = [65536, 100_000][seed % 2]
    shards = make_shards(
        (40, *random.integers(1, 9, 3).tolist()), vocab_size=vocab_size, group_rows=group_rows, seed=seed
    )
    stream = shards.stream()
    steps, unused = divmod(len(stream) - 1, context * batch_size * world_size)
    starts = range(0, len(stream) - 1 - unused, context)
    expected = [
        (stream[start : start + context], stream[start + 1 : start + context + 1]) for start in starts
    ]
    shape = {"context": context, "batch_size": batch_size, "world_size": world_size}
    for shuffle, arrange in ((False, list), (True, sorted)):
        ranks = [Loader(shards.folder, rank=rank, shuffle=shuffle, **shape) for rank in range(world_size)]
        assert {(len(rank), rank.unused_tokens) for rank in ranks} == {(steps, unused)}
        assert arrange(pair for rank in ranks for pair in windows(rank)) == arrange(expected)


def test_batches_are_int64_arrays_of_their_own(shards):
    loader = Loader(shards.folder, "validation", context=7, batch_size=3)
    inputs, targets = loader[0]
    assert inputs.shape == targets.shape == (3, 7)
    assert inputs.dtype == targets.dtype == np.int64
    assert inputs.flags.c_contiguous and targets.flags.c_contiguous
    before = listed([loader[0]])
    inputs[:] = -1
    assert listed([(loader[0][0], targets)]) == before
    assert (loader.vocab_size, loader.end_of_text) == (65536, 65535)


def test_resumes_at_every_step(shards):
    options = {"context": 8, "batch_size": 3, "rank": 1, "world_size": 2, "epochs": 2}
    whole = listed(Loader(shards.folder, **options))
    for start in range(len(whole) + 1):
        assert listed(Loader(shards.folder, start=start, **options)) == whole[start:]


def test_pickled_copies_can_take_turns(shards):
    loader = Loader(shards.folder, context=8, batch_size=2)
    whole = listed(loader)
    workers = [pickle.loads(pickle.dumps(loader)) for _ in range(3)]
    assert listed(workers[step % 3][step] for step in range(len(loader))) == whole


def test_each_seed_and_epoch_orders_the_same_windows_anew(shards):
    both = windows(Loader(shards.folder, context=8, batch_size=2, epochs=2))
    first, second = both[: len(both) // 2], both[len(both) // 2 :]
    other = windows(Loader(shards.folder, context=8, batch_size=2, seed=1))
    assert first != second != other != first
    assert sorted(first) == sorted(second) == sorted(other)


def test_the_order_never_changes_between_releases(make_shards):
    shards = make_shards()
    inputs, _ = Loader(shards.folder, context=10, batch_size=5)[0]
    assert inputs.tolist() == [shards.stream()[start : start + 10] for start in (30, 20, 10, 80, 60)]


def test_resuming_reads_no_earlier_shard(shards):
    options = {"context": 8, "batch_size": 2}
    whole = listed(Loader(shards.folder, **options))
    (shards.folder / "tokens/train-00000-of-00003.parquet").unlink()
    assert listed(Loader(shards.folder, start=len(whole) - 3, **options)) == whole[-3:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"context": 0}, "context must be"),
        ({"context": 8.0}, "context must be"),
        ({"rank": "0"}, "rank must be"),
        ({"rank": 2, "world_size": 2}, "not below world_size"),
        ({"split": "val"}, "'train' or 'validation'"),
        ({"context": 1024}, "one step takes 8,193"),
        ({"context": 8, "start": 1000}, "start is 1,000"),
    ],
)
def test_wrong_arguments_are_named(shards, options, message):
    with pytest.raises(UsageError, match=message):
        Loader(shards.folder, **options)


def test_a_flipped_bit_never_becomes_a_wrong_token(shards):
    path = shards.folder / "tokens/validation-00000-of-00001.parquet"
    whole, column = path.read_bytes(), pq.read_metadata(path).row_group(0).column(2)
    end = column.data_page_offset + column.total_compressed_size
    for position in range(end - 60, end, 7):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        with pytest.raises(InputError, match=f"{path.name} is damaged"):
            Loader(shards.folder, "validation", context=4)[0]


def test_a_cut_or_swapped_shard_is_named(shards):
    path = shards.folder / "tokens/train-00000-of-00003.parquet"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        Loader(shards.folder, context=8)[0]
    shutil.copy(shards.folder / "tokens/train-00002-of-00003.parquet", path)
    with pytest.raises(InputError, match="not the file that the manifest describes"):
        Loader(shards.folder, context=8)[0]


def test_needs_no_slow_import(shards):
    code = "import sys, webtext; webtext.Loader(sys.argv[1], context=8)[0]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, shards.folder], text=True).split()
    assert "webtext.loader" in modules
    assert not {"torch", "apache_beam", "numba"} & set(modules)


@pytest.mark.parametrize("vocab_size", [65536, 100_000])
def test_duckdb_reads_the_encoding(make_shards, vocab_size):
    shards = make_shards(vocab_size=vocab_size)
    rows = duckdb.read_parquet(f"{shards.folder}/tokens/train-*.parquet").select("input_ids").fetchall()
    assert [ids for (ids,) in rows] == shards.documents["train"]

"""Each trainer's order of reads on eight ranks, with its defaults. A reader fails where its trainer would."""

import glob
import itertools

import numpy as np
import pyarrow.parquet as pq

RANKS = 8


def nanogpt(folder, block_size=1024, batch_size=12):
    """Each rank draws its own windows from both files."""
    for name, rank in itertools.product(("train", "val"), range(RANKS)):
        tokens = np.fromfile(f"{folder}/{name}.bin", np.uint16)
        starts = np.random.default_rng(rank).integers(len(tokens) - block_size, size=batch_size)
        assert all(len(tokens[start + 1 :][:block_size]) == block_size for start in starts)


def llmc(pattern, batch=4, context=1024, ranks=RANKS):
    """It checks every file, and then the ranks take neighbouring stretches. Returns the steps of an epoch."""
    files, size, steps = list(_llmc_files(pattern)), batch * context, 0
    assert files and all(len(tokens) > ranks * size for tokens in files)
    for tokens in files:
        for step in range((len(tokens) - 1) // (ranks * size)):
            starts = ((step * ranks + rank) * size for rank in range(ranks))
            assert all(len(tokens[start : start + size + 1]) == size + 1 for start in starts)
            steps += 1
    return steps


def modded_nanogpt(
    train_files,
    val_files,
    *,
    steps,
    bos_id=50256,
    batch_size=393_216,
    val_batch_size=2_097_152,
    val_tokens=10_485_760,
    tokens_per_document=300,
    cycles=False,
):
    """It warms up on twelve batches of each split, then validates and trains from the start again."""

    def check(document_counts, share):
        assert share <= val_batch_size // RANKS  # the length that the model is made for
        assert max(document_counts) < max(128, -(-(share // tokens_per_document) // 128) * 128)

    def validate(batches):
        files, position = _llmc_files(val_files), 0
        tokens = next(files)
        for _ in range(batches):
            if position + val_batch_size + 1 >= len(tokens):
                tokens, position = next(files), 0
            shares = tokens[position : position + val_batch_size].reshape(RANKS, -1)
            check((shares == bos_id).sum(axis=1), val_batch_size // RANKS)
            position += val_batch_size

    def train(batches):
        files = itertools.cycle(_llmc_files(train_files)) if cycles else _llmc_files(train_files)
        opened = [next(files), next(files)]  # it fetches the second before it reads the first
        for tokens in itertools.islice(itertools.chain(opened, files), batches + 2):
            counts = _documents_of_ranks(tokens, bos_id, batch_size // RANKS)
            for of_step in zip(*[counts] * RANKS, strict=False):
                check(of_step, batch_size // RANKS)
                if not (batches := batches - 1):
                    return
        raise AssertionError("it ran out of files, or found no batch in them")

    assert val_tokens % val_batch_size == batch_size % RANKS == 0 < val_tokens
    validate(12), train(12), validate(val_tokens // val_batch_size), train(steps)


def nanochat(folder, split):
    """The documents of each rank in one pass. A rank that has none would look for one for ever."""
    paths = sorted(folder.glob("*.parquet"))
    files = list(map(pq.ParquetFile, paths[:-1] if split == "train" else paths[-1:]))
    of_ranks = [
        [
            text
            for file in files
            for group in range(rank, file.num_row_groups, RANKS)
            for text in file.read_row_group(group)["text"].to_pylist()
        ]
        for rank in range(RANKS)
    ]
    assert all(of_ranks)
    return of_ranks


def _documents_of_ranks(tokens, bos_id, share):
    """Each rank starts at a document, cuts those over 2,048 tokens, and drops the rest of its last."""
    filled = count = 0
    for length in np.diff(np.flatnonzero(tokens == bos_id), append=len(tokens)).tolist():
        filled, count = filled + min(length, 2048), count + 1
        if filled > share:
            yield count
            filled = count = 0


def _llmc_files(pattern):
    for path in sorted(glob.glob(pattern)):
        tokens = np.memmap(path, np.uint16, "r", 1024)
        assert np.fromfile(path, np.int32, 3).tolist() == [20240520, 1, len(tokens)]
        yield np.asarray(tokens)

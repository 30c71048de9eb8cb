"""Batches of (inputs, targets) from a build's shards, with numpy alone."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.parquet import naming_damage
from webtext.schemas.errors import InputError, UsageError
from webtext.schemas.manifest import SPLITS, FileEntry

BLOCK_TOKENS = 1 << 22  # read and shuffled together; a change here would move every resumed run

Batch = tuple[np.ndarray, np.ndarray]


class _Block(NamedTuple):
    key: tuple[int, int]  # the epoch, and the block's number in it
    inputs: np.ndarray  # a row for each window
    targets: np.ndarray
    batches: np.ndarray  # the rows that each step takes


class Loader:
    """A sequence of (inputs, targets): two int64 arrays of shape (batch_size, context).

    A split is one stream of tokens, cut into windows of `context`. Each rank owns an equal stretch of
    it. A batch depends only on its step and these arguments, so `start=N` resumes after N steps, and
    `DataLoader(loader, batch_size=None, num_workers=W)` gives the same batches for every W.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        split: str = "train",
        *,
        context: int = 1024,
        batch_size: int = 8,
        rank: int = 0,
        world_size: int = 1,
        epochs: int = 1,
        shuffle: bool = True,
        seed: int = 0,
        start: int = 0,
    ) -> None:
        _require_at_least(1, context=context, batch_size=batch_size, world_size=world_size, epochs=epochs)
        _require_at_least(0, rank=rank, seed=seed, start=start)
        if rank >= world_size:
            raise UsageError(f"rank {rank} is not below world_size {world_size}")
        self._stream = TokenStream(Dataset.open(folder), split)
        self.vocab_size, self.end_of_text = self._stream.vocab_size, self._stream.end_of_text
        step_tokens = context * batch_size * world_size
        # The stream's first token is nobody's target.
        self.steps_per_epoch, self.unused_tokens = divmod(len(self._stream) - 1, step_tokens)
        if not self.steps_per_epoch:
            raise UsageError(
                f"the {split} split has {len(self._stream):,} tokens and one step takes {step_tokens + 1:,}:"
                " lower context, batch_size or world_size"
            )
        if start > epochs * self.steps_per_epoch:
            raise UsageError(f"start is {start:,}, but there are {epochs * self.steps_per_epoch:,} steps")
        self._context, self._batch_size = context, batch_size
        self._rank, self._shuffle, self._seed = rank, shuffle, seed
        self._steps = range(start, epochs * self.steps_per_epoch)
        self._block_steps = max(1, BLOCK_TOKENS // (context * batch_size))
        self._block: _Block | None = None

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[Batch]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Batch:
        epoch, step = divmod(self._steps[index], self.steps_per_epoch)
        number, place = divmod(step, self._block_steps)
        block = self._block
        if block is None or block.key != (epoch, number):
            block = self._block = self._read_block(epoch, number)
        rows = block.batches[place]
        return block.inputs.take(rows, 0).astype(np.int64), block.targets.take(rows, 0).astype(np.int64)

    def _read_block(self, epoch: int, number: int) -> _Block:
        steps = min(self._block_steps, self.steps_per_epoch - number * self._block_steps)
        first_step = self._rank * self.steps_per_epoch + number * self._block_steps
        start, windows = first_step * self._batch_size * self._context, steps * self._batch_size
        tokens = np.concatenate(list(self._stream.read(start, start + windows * self._context + 1)))
        order = np.arange(windows)
        if self._shuffle:  # numpy keeps its bit streams the same between releases, but not its shuffles
            order = (
                np.random.PCG64([self._seed, epoch, first_step]).random_raw(windows).argsort(kind="stable")
            )
        inputs, targets = tokens[:-1].reshape(windows, -1), tokens[1:].reshape(windows, -1)
        return _Block((epoch, number), inputs, targets, order.reshape(steps, -1))


class TokenStream:
    """The documents of one split, end to end. Holds no open file, so it can be forked and pickled."""

    def __init__(self, dataset: Dataset, split: str) -> None:
        if split not in (names := dict.fromkeys([*dataset.manifest.splits, *SPLITS])):
            raise UsageError(f"split is {' or '.join(map(repr, names))}, not {split!r}")
        self.dataset, self.files = dataset, dataset.require("tokens", split)
        self.vocab_size, self.end_of_text = (
            dataset.manifest.vocab_size or 0,
            dataset.manifest.end_of_text or 0,
        )
        self._starts = [0, *accumulate(file.tokens or 0 for file in self.files)]
        self._latest: tuple[int, np.ndarray] | None = None  # the next read usually begins in this group

    def __len__(self) -> int:
        return self._starts[-1]

    def read(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """The tokens from `start` up to `stop`, a row group at a time."""
        for index in range(bisect_right(self._starts, start) - 1, len(self.files)):
            position = self._starts[index]
            if position >= stop:
                return
            with open_shard(self.dataset, self.files[index]) as shard:
                for group, size in enumerate(chunk.num_values for chunk in shard.id_chunks):
                    if position < stop and position + size > start:
                        latest = self._latest
                        if latest is None or latest[0] != position:
                            latest = self._latest = position, shard.tokens(group)
                        yield latest[1][max(0, start - position) : stop - position]
                    position += size


class Shard(pq.ParquetFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, pre_buffer=False, page_checksum_verification=True)

    @cached_property
    def id_chunks(self) -> list[pq.ColumnChunkMetaData]:
        """One for each row group. Its `num_values` counts tokens exactly, as no document is empty."""
        column = self.schema_arrow.get_field_index("input_ids")
        return [self.metadata.row_group(group).column(column) for group in range(self.num_row_groups)]

    def documents(self, group: int) -> pa.ListArray:
        return self.read_row_group(group, ["input_ids"], use_threads=False)["input_ids"].chunk(0)

    def tokens(self, group: int) -> np.ndarray:
        return self.documents(group).values.to_numpy()


@contextmanager
def open_shard(dataset: Dataset, entry: FileEntry) -> Iterator[Shard]:
    """A file of tokens/ or text/. Any damage that reading it meets is raised under its name."""
    path = dataset.path(entry)
    with storage.open_file(path) as file, naming_damage(f"{path} is damaged"):
        shard = Shard(file)
        tokens = entry.tokens and sum(chunk.num_values for chunk in shard.id_chunks)
        if (shard.metadata.num_rows, tokens) != (entry.rows, entry.tokens):
            raise InputError(f"{path} is not the file that the manifest describes")
        yield shard


def _require_at_least(least: int, **arguments: int) -> None:
    for name, value in arguments.items():
        if not isinstance(value, int | np.integer) or value < least:
            raise UsageError(f"{name} must be a whole number, at least {least}, not {value!r}")

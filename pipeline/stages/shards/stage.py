"""Shuffles the corpus, encodes it, and writes text/ and tokens/ with the same rows in the same order."""

import math
import os
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids, split
from webtext.pipeline.common.url_secrets import publishable
from webtext.pipeline.engine.parts import Part, bundle, common_schema, piece_bytes, read
from webtext.pipeline.engine.records import FILES, PLACES
from webtext.pipeline.engine.stage import Phase, Stage, State, input_parts
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.shards import expansion, layout, mix, writing
from webtext.pipeline.stages.shards.expansion import SPLIT
from webtext.pipeline.stages.shards.layout import TOKENS
from webtext.pipeline.stages.shards.writing import Shard
from webtext.pipeline.stages.vocab.encoder import TOKENIZER, load_encoder
from webtext.schemas import tables
from webtext.schemas.columns import widen
from webtext.schemas.settings import TRAIN, VALIDATION
from webtext.schemas.tables import COPY_NUMBER

BYTES_PER_TOKEN = 4  # sizes text/ where there is no tokenizer

_KEY = "webtext.key"


class ShuffleInput(NamedTuple):
    parts: list[Part]
    schema: pa.Schema  # common to all pieces
    validation_cutoff: int
    partitions: int
    has_repeats: bool


class Partition(NamedTuple):
    splits: list[str]
    tokenizer: str | None


def _split_names(state: State) -> list[str]:
    return [*split.names_in(common_schema(state.input)), VALIDATION]


def _measure(task: Task[list[Part]]) -> None:
    """The size of the output, with its copies and further splits."""
    for part in task.piece:
        names = [name for name in part.schema().names if name.startswith(split.COPIES)]
        rows = read([part], [tables.BYTES, *names])
        counts = np.array([rows[name].to_numpy() for name in names] or [np.ones(len(rows))], np.int64)
        task.tally("bytes_with_copies", (counts @ (rows[0].to_numpy() + expansion.ROW_BYTES)).sum())
        task.tally("repeated", (counts > 1).any(axis=0).sum())


def _partition_count(state: State) -> int:
    """It decides where row groups end, so it comes from the documents and not from how they lie in parts.

    Only where other fields outweigh the text does the parts' size count.
    """
    total = state.current.counts.get("bytes_with_copies", 0)
    while 2 * total < sum(part.nbytes for part in state.input):
        total = 2 * total + 1
    return max(1, math.ceil(total / piece_bytes(total)))


def _documents(state: State) -> list[ShuffleInput]:
    schema, cutoff = common_schema(state.input), split.read_cutoff(state.output(split.CUTOFF))
    count, has_repeats = _partition_count(state), "repeated" in state.current.counts
    return [ShuffleInput(parts, schema, cutoff, count, has_repeats) for parts in bundle(state.input)]


def _shuffle(task: Task[ShuffleInput]) -> None:
    """Each partition takes one range of shuffle keys, so sorted partitions form one sorted sequence."""
    parts, schema, cutoff, partitions, has_repeats = task.piece
    documents = pa.concat_tables(widen(batch, schema) for part in parts for batch in part.batches())
    for rows in expansion.rows(publishable(documents), cutoff):
        numbers = rows[COPY_NUMBER].to_numpy()  # each copy gets a place of its own
        seeds = np.uint64(task.settings.shards.seed) ^ numbers.astype(np.uint64) << 32
        keys = ids.hashes(rows["id"], ids.Purpose.SHUFFLE, seeds)
        task.tally_rows("copies", rows.select(["source"]).filter(numbers > 0))
        rows = rows if has_repeats else rows.drop_columns(COPY_NUMBER)
        task.send(ids.ranges(keys, partitions), rows.append_column(_KEY, pa.array(keys)))


def _partitions(has_tokens: bool, state: State) -> list[Partition]:
    tokenizer = os.path.dirname(state.output(TOKENIZER)[0].path) if has_tokens else None
    return [Partition(_split_names(state), tokenizer)] * _partition_count(state)


def _encode(task: Task[Partition]) -> None:
    documents = task.receive(tables.DOCUMENTS).combine_chunks()  # or else each `take` would join them
    if not len(documents):
        return
    order = pc.sort_indices(documents, [(_KEY, "ascending"), ("id", "ascending")])
    numbers, tokenizer = documents[SPLIT].take(order).to_numpy(), task.piece.tokenizer
    for number, name in enumerate(task.piece.splits):
        if not (chosen := numbers == number).any():
            continue
        rows = documents.take(order.filter(chosen))
        if tokenizer is None:
            lengths = pc.binary_length(rows["text"]).to_numpy() // BYTES_PER_TOKEN + 1
        else:
            rows = rows.append_column("input_ids", load_encoder(tokenizer).encode_documents(rows["text"]))
            lengths = pc.list_value_length(rows["input_ids"]).to_numpy()
            task.tally(f"{name}_tokens", lengths.sum())
            if name == TRAIN:
                for label, count in mix.counts(rows, lengths).items():
                    task.tally(label, count)
        rows = rows.append_column(TOKENS, pa.array(lengths, pa.int64())).combine_chunks()
        writing.save_partition(task, name, rows, BYTES_PER_TOKEN * int(lengths.sum()))
        task.tally(f"{name}_documents", len(rows))
        task.tally("text_bytes", pc.sum(pc.binary_length(rows["text"])).as_py())
    task.advance(len(documents))


def _files(folders: Sequence[str], state: State) -> list[Shard]:
    files = []
    for name in _split_names(state):
        parts = state.current.of(f"{writing.ROWS}-{name}")
        tokens = [part.nbytes // BYTES_PER_TOKEN for part in parts]
        shards = layout.cut(parts, tokens, state.build.settings.shards.tokens)
        encoded = {
            folder: {part.task: part for part in state.current.of(f"{folder}-{name}")} for folder in folders
        }
        for index, slices in enumerate(shards):
            for folder in folders:
                sources = [(piece, encoded[folder][piece.part.task]) for piece in slices]
                files.append(Shard(folder, f"{name}-{index:05d}-of-{len(shards):05d}.parquet", sources))
    return files


def _shards(folders: Sequence[str]) -> Stage:
    return Stage(
        "shards",
        variant="" if "tokens" in folders else "text",
        settings=("shards",),
        needs=("documents", tables.BYTES, split.CUTOFF, *[TOKENIZER] * ("tokens" in folders)),
        gives=(FILES, PLACES),
        phases=(
            Phase(_measure, over=input_parts, weight=0.1),
            Phase(_shuffle, over=_documents),
            Phase(_encode, over=partial(_partitions, "tokens" in folders), weight=3, frees_inbox=True),
            Phase(writing.write_shard, over=partial(_files, folders), weight=0.5),
        ),
    )


SHARDS = _shards(("text", "tokens"))
TEXT_SHARDS = _shards(("text",))  # for a build that stops early

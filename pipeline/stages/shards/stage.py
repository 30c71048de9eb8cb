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
from webtext.pipeline.engine.stage import Phase, Stage, State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.shards import expansion, layout, mix, parquet
from webtext.pipeline.stages.shards.expansion import IN_LEDGER, SPLIT
from webtext.pipeline.stages.shards.layout import TOKENS, Slice
from webtext.pipeline.stages.vocab.encoder import TOKENIZER, load_encoder
from webtext.schemas import tables
from webtext.schemas.columns import widen
from webtext.schemas.settings import TRAIN, VALIDATION
from webtext.schemas.tables import COPY_NUMBER, DETAIL

BYTES_PER_TOKEN = 4  # sizes text/ where there is no tokenizer

_KEY = "webtext.key"
_SORTED = "sorted-"  # and a split's name: a scratch output


class Piece(NamedTuple):
    parts: list[Part]
    schema: pa.Schema  # common to all pieces
    validation_cutoff: int
    partitions: int
    has_repeats: bool


class Partition(NamedTuple):
    splits: list[str]
    tokenizer: str | None


class ShardFile(NamedTuple):
    folder: str  # "text" or "tokens"
    name: str
    slices: list[Slice]


def _split_names(state: State) -> list[str]:
    return [*split.names_in(common_schema(state.input)), VALIDATION]


def _if_copied(state: State) -> list[list[Part]]:
    is_copied = any(name.startswith(split.COPIES) for name in common_schema(state.input).names)
    return bundle(state.input) if is_copied else []


def _measure(task: Task[list[Part]]) -> None:
    """Copies and further splits make the output larger than the input, and so call for more partitions."""
    for part in task.piece:
        names = [split.COPIES + name for name in split.names_in(part.schema())]
        counts = np.array([column.to_numpy() for column in read([part], names).columns], np.int64)
        sizes = read([part], [tables.BYTES])[0].to_numpy() + 1
        task.tally("bytes_with_copies", part.nbytes * (counts @ sizes).sum().item() // sizes.sum().item())
        task.tally("repeated", (counts > 1).any(axis=0).sum())


def _partition_count(state: State) -> int:
    total = state.current.counts.get("bytes_with_copies", 0)
    return max(state.partitions, math.ceil(total / piece_bytes(total)))


def _documents(state: State) -> list[Piece]:
    schema, cutoff = common_schema(state.input), split.read_cutoff(state.output(split.CUTOFF))
    count, has_repeats = _partition_count(state), "repeated" in state.current.counts
    return [Piece(parts, schema, cutoff, count, has_repeats) for parts in bundle(state.input)]


def _shuffle(task: Task[Piece]) -> None:
    """Each partition takes one range of shuffle keys, so sorted partitions form one sorted row."""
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
    documents = task.receive(tables.DOCUMENTS)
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
        path, nbytes = f"{_SORTED}{name}/{task.index:05d}.arrow", BYTES_PER_TOKEN * int(lengths.sum())
        task.write_part(_SORTED + name, path, rows, nbytes=nbytes)
        task.tally(f"{name}_documents", len(rows))
        task.tally("text_bytes", pc.sum(pc.binary_length(rows["text"])).as_py())
    task.advance(len(documents))


def _files(folders: Sequence[str], state: State) -> list[ShardFile]:
    files = []
    for name in _split_names(state):
        parts = state.current.of(_SORTED + name)
        tokens = [part.nbytes // BYTES_PER_TOKEN for part in parts]
        shards = layout.cut(parts, tokens, state.build.settings.shards.tokens)
        files += [
            ShardFile(folder, f"{name}-{index:05d}-of-{len(shards):05d}.parquet", slices)
            for index, slices in enumerate(shards)
            for folder in folders
        ]
    return files


def _write(task: Task[ShardFile]) -> None:
    folder, name, slices = task.piece
    stored = slices[0].part.schema()
    if folder == "text":
        schema = tables.text_schema(stored)
    else:
        schema = tables.tokens_schema(stored.field("input_ids").type.value_type)
    columns = [*schema.names, *(name for name in (TOKENS, DETAIL, IN_LEDGER) if name in stored.names)]
    total_rows = sum(piece.stop - piece.start for piece in slices)
    tokens = 0
    with task.create(FILES, f"{folder}/{name}") as file, parquet.open_writer(file, schema) as writer:
        rows = (piece.read(columns) for piece in slices)
        for group in layout.row_groups(rows, parquet.rows_per_group(total_rows)):
            writer.write_table(widen(group, schema))
            tokens += pc.sum(group[TOKENS]).as_py()
            if folder == "text":
                task.write(PLACES, _places(group, name, file.rows))
            file.rows += len(group)
            task.advance(0, file.rows / total_rows)
    if folder == "tokens":
        task.record(f"{folder}/{name}", tokens)


def _places(documents: pa.Table, shard: str, first_row: int) -> pa.Table:
    """What the ledger says of documents that stand in this shard from `first_row` on. It omits copies."""
    places = (
        documents.select([*tables.ORIGIN.names, "language"])
        .append_column("text_bytes", pc.binary_length(documents["text"]))
        .append_column("shard", pa.repeat(shard, len(documents)))
        .append_column("row", pa.array(first_row + np.arange(len(documents))))
    )
    if DETAIL in documents.column_names:
        places = places.append_column("detail", documents[DETAIL])
    return places.filter(documents[IN_LEDGER])


def _shards(folders: Sequence[str]) -> Stage:
    return Stage(
        "shards",
        variant="" if "tokens" in folders else "text",
        settings=("shards",),
        needs=("documents", split.CUTOFF, *[TOKENIZER] * ("tokens" in folders)),
        gives=(FILES, PLACES),
        phases=(
            Phase(_measure, over=_if_copied, weight=0.1),
            Phase(_shuffle, over=_documents),
            Phase(_encode, over=partial(_partitions, "tokens" in folders), weight=2, frees_inbox=True),
            Phase(_write, over=partial(_files, folders), weight=3),
        ),
    )


SHARDS = _shards(("text", "tokens"))
TEXT_SHARDS = _shards(("text",))  # for a build that stops early

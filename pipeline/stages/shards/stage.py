"""Shuffles the corpus, encodes it, and writes text/ and tokens/ with the same rows in the same order."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids, split
from webtext.pipeline.common.url_secrets import publishable
from webtext.pipeline.engine.parts import Part, bundle, common_schema
from webtext.pipeline.engine.records import FILES, PLACES
from webtext.pipeline.engine.stage import Phase, Stage, State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.shards import layout, mix, parquet
from webtext.pipeline.stages.shards.layout import TOKENS, Slice
from webtext.pipeline.stages.vocab.encoder import TOKENIZER, load_encoder
from webtext.schemas import tables
from webtext.schemas.columns import widen, with_column
from webtext.schemas.manifest import SPLITS
from webtext.schemas.tables import COPY_NUMBER, DETAIL

BYTES_PER_TOKEN = 4  # sizes text/ where there is no tokenizer

_KEY = "webtext.key"


class Piece(NamedTuple):
    parts: list[Part]
    schema: pa.Schema  # common to all pieces
    validation_cutoff: int
    shortfall: str | None


class ShardFile(NamedTuple):
    folder: str  # "text" or "tokens"
    name: str
    slices: list[Slice]


def _with_copies(state: State) -> list[Part]:
    return state.input + state.output(split.COPIES)


def _documents(state: State) -> list[Piece]:
    cutoff, shortfall, parts = split.validation_cutoff(state), split.shortfall(state), _with_copies(state)
    schema = common_schema(parts)
    return [Piece(piece, schema, cutoff, shortfall) for piece in bundle(parts)]


def _deal(task: Task[Piece]) -> None:
    """Each partition takes one range of shuffle keys, so sorted partitions form one sorted row."""
    parts, schema, cutoff, shortfall = task.piece
    if shortfall and task.index == 0:
        task.note(shortfall)
    documents = pa.concat_tables(widen(batch, schema) for part in parts for batch in part.batches())
    documents = publishable(documents)
    seeds = np.full(len(documents), task.settings.shards.seed, np.uint64)
    if COPY_NUMBER in schema.names:  # each copy gets a place of its own
        documents = with_column(documents, COPY_NUMBER, documents[COPY_NUMBER].fill_null(0))
        seeds ^= documents[COPY_NUMBER].to_numpy().astype(np.uint64) << 32
    keys = ids.hashes(documents["id"], ids.Purpose.SHUFFLE, seeds)
    documents = with_column(documents, split.HELD_OUT, pa.array(split.is_validation(documents, cutoff)))
    task.send(ids.ranges(keys, task.partitions), documents.append_column(_KEY, pa.array(keys)))


def _tokenizers(state: State) -> list[str]:
    return [os.path.dirname(state.output(TOKENIZER)[0].path)] * state.partitions


def _no_tokenizers(state: State) -> list[None]:
    return [None] * state.partitions


def _encode(task: Task[str | None]) -> None:
    documents = task.receive(tables.DOCUMENTS)
    if not len(documents):
        return
    order = pc.sort_indices(documents, [(_KEY, "ascending"), ("id", "ascending")])
    held_out = documents[split.HELD_OUT].take(order).to_numpy()
    for name, chosen in zip(SPLITS, (~held_out, held_out), strict=True):
        if not chosen.any():
            continue
        rows = documents.take(order.filter(chosen))
        if task.piece is None:
            lengths = pc.binary_length(rows["text"]).to_numpy() // BYTES_PER_TOKEN + 1
        else:
            rows = rows.append_column("input_ids", load_encoder(task.piece).encode_documents(rows["text"]))
            lengths = pc.list_value_length(rows["input_ids"]).to_numpy()
            task.tally(f"{name}_tokens", lengths.sum())
            if name == "train":
                for label, count in mix.counts(rows, lengths).items():
                    task.tally(label, count)
        rows = rows.append_column(TOKENS, pa.array(lengths, pa.int64())).combine_chunks()
        task.write_part(
            name, f"{name}/{task.index:05d}.arrow", rows, nbytes=BYTES_PER_TOKEN * int(lengths.sum())
        )
        task.tally(f"{name}_documents", len(rows))
        task.tally("text_bytes", pc.sum(pc.binary_length(rows["text"])).as_py())
    task.advance(len(documents))


def _files(folders: Sequence[str], state: State) -> list[ShardFile]:
    files = []
    for name in SPLITS:
        parts = state.current.of(name)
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
    columns = [*schema.names, *(name for name in (TOKENS, DETAIL) if name in stored.names)]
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
    if COPY_NUMBER in documents.column_names:
        places = places.filter(pc.equal(documents[COPY_NUMBER], 0))
    return places


def _shards(tokenizers: Callable[[State], Sequence[str | None]], folders: Sequence[str]) -> Stage:
    return Stage(
        "shards",
        variant="" if "tokens" in folders else "text",
        settings=("shards",),
        needs=("documents", *[TOKENIZER] * ("tokens" in folders)),
        optional_needs=(split.COPIES,),
        gives=(FILES, PLACES),
        input_bytes=lambda state: sum(part.nbytes for part in _with_copies(state)),
        phases=(
            Phase(_deal, over=_documents),
            Phase(_encode, over=tokenizers, weight=2, frees_inbox=True),
            Phase(_write, over=partial(_files, folders), weight=3),
        ),
    )


SHARDS = _shards(_tokenizers, ("text", "tokens"))
TEXT_SHARDS = _shards(_no_tokenizers, ("text",))  # for a build that stops early

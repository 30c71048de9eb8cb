"""Shuffles the corpus, encodes it, and writes text/ and tokens/ with the same rows in the same order."""

import os
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline import ids, split
from webtext.pipeline.engine.parts import Part, bundle, read
from webtext.pipeline.engine.records import FILES
from webtext.pipeline.engine.stage import Phase, Stage, State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.shards import layout, parquet
from webtext.pipeline.shards.layout import TOKENS, Slice
from webtext.pipeline.vocab.encoder import load_encoder
from webtext.schemas import tables
from webtext.schemas.manifest import SPLITS

BYTES_PER_TOKEN = 4  # sizes text/ where there is no tokenizer


class ShardFile(NamedTuple):
    folder: str  # "text" or "tokens"
    name: str
    slices: list[Slice]


def shards_stage(source: str, *, with_tokens: bool) -> Stage:
    """Shards what the stage `source` kept."""
    return Stage(
        "shards",
        version=1,
        needs=(source, "vocab") if with_tokens else (source,),
        outputs=(FILES,),
        recipe=lambda build: (build.settings.shards, with_tokens),
        phases=(
            Phase(_deal, over=partial(_documents, source)),
            Phase(_encode, over=_tokenizers if with_tokens else _no_tokenizers, weight=2),
            Phase(_write, over=partial(_files, ("text", "tokens") if with_tokens else ("text",)), weight=3),
        ),
    )


def _documents(source: str, state: State) -> list[tuple[list[Part], int]]:
    cutoff = split.validation_cutoff(state.parts(source), state.build.settings.shards.validation_fraction)
    return [(parts, cutoff) for parts in bundle(state.parts(source))]


def _deal(task: Task[tuple[list[Part], int]]) -> None:
    """Each partition takes one range of shuffle keys, so sorted partitions form one sorted row."""
    parts, cutoff = task.piece
    documents = read(parts)
    keys = ids.hashes(documents["id"], ids.Purpose.SHUFFLE, task.settings.shards.seed)
    documents = documents.append_column("held_out", pa.array(split.is_validation(documents, cutoff)))
    task.send(ids.ranges(keys, task.partitions), documents.append_column("key", pa.array(keys)))


def _tokenizers(state: State) -> list[str]:
    return [os.path.dirname(state.parts("vocab", "tokenizer")[0].path)] * state.partitions


def _no_tokenizers(state: State) -> list[None]:
    return [None] * state.partitions


def _encode(task: Task[str | None]) -> None:
    documents = task.receive(tables.DOCUMENTS)
    if not len(documents):
        return
    order = pc.sort_indices(documents, [("key", "ascending"), ("id", "ascending")])
    held_out = documents["held_out"].take(order).to_numpy()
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
        task.write(name, rows.append_column(TOKENS, pa.array(lengths, pa.int64())))
        task.tally(f"{name}_documents", len(rows))
        task.tally("text_bytes", pc.sum(pc.binary_length(rows["text"])).as_py())
    task.advance(len(documents))


def _files(folders: Sequence[str], state: State) -> list[ShardFile]:
    files = []
    for name in SPLITS:
        parts = state.current.of(name)
        tokens = [pc.sum(read([part], [TOKENS])[TOKENS]).as_py() for part in parts]
        shards = layout.cut(parts, tokens, state.build.settings.shards.tokens)
        files += [
            ShardFile(folder, f"{name}-{index:05d}-of-{len(shards):05d}.parquet", slices)
            for index, slices in enumerate(shards)
            for folder in folders
        ]
    return files


def _write(task: Task[ShardFile]) -> None:
    folder, name, slices = task.piece
    if folder == "text":
        schema = tables.TEXT
    else:
        schema = tables.tokens_schema(slices[0].part.schema().field("input_ids").type.value_type)
    total_rows = sum(piece.stop - piece.start for piece in slices)
    tokens, origins = 0, []
    with task.create(FILES, f"{folder}/{name}") as file, parquet.open_writer(file, schema) as writer:
        rows = (piece.read([*schema.names, TOKENS]) for piece in slices)
        for group in layout.row_groups(rows, parquet.ROWS_PER_GROUP):
            writer.write_table(tables.conform(group, schema))
            file.rows += len(group)
            tokens += pc.sum(group[TOKENS]).as_py()
            if folder == "text":
                origin = group.drop_columns(["text", TOKENS]).take(
                    np.arange(len(group))
                )  # a copy frees the text
                origins.append(origin.append_column("text_bytes", pc.binary_length(group["text"])))
            task.advance(0, file.rows / total_rows)
    if folder == "text":
        kept = pa.concat_tables(origins).append_column("shard", pa.repeat(name, total_rows))
        task.keep(kept.append_column("row", pa.array(np.arange(total_rows))))
    else:
        task.record(f"{folder}/{name}", tokens)

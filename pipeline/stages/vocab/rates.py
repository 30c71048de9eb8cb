"""Tokens per byte, for a sample of the documents that reached select. `webtext preview` estimates from it."""

import os
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids
from webtext.pipeline.engine.parts import Part, bundle
from webtext.pipeline.engine.stage import RECORDS, Phase, Stage, State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.select import attributes
from webtext.pipeline.stages.vocab import TOKEN_RATES
from webtext.pipeline.stages.vocab.encoder import TOKENIZER, load_encoder
from webtext.schemas import tables

SAMPLE_SIZE = 8192  # documents, drawn with a probability that is proportional to their size
SMALL_CORPUS_BYTES = 16 << 20  # up to which every document is in the sample
EXCERPT_CHARACTERS = 8192


class Piece(NamedTuple):
    parts: list[Part]
    tokenizer: list[Part]
    certain_bytes: int  # the size from which a document is sure to be in the sample


def _pieces(state: State) -> list[Piece]:
    pool = attributes.pool(state.records.values())
    total = sum(part.nbytes for part in pool)
    # A power of two, so that the tasks' work is found again after a small change to the corpus.
    certain_bytes = 1 << (total // SAMPLE_SIZE).bit_length() - 1 if total > SMALL_CORPUS_BYTES else 1
    return [Piece(parts, state.output(TOKENIZER), certain_bytes) for parts in bundle(pool)]


def measure_rates(task: Task[Piece]) -> None:
    encoder = load_encoder(os.path.dirname(task.piece.tokenizer[0].path))
    for part in task.piece.parts:
        for batch in part.batches(["id", "text", tables.BYTES]):
            sizes = batch[tables.BYTES].to_numpy()
            is_drawn = ids.sampled(batch["id"], sizes / task.piece.certain_bytes)
            if is_drawn.any():
                excerpts = pa.array(
                    map(_middle, batch["text"].filter(is_drawn).to_pylist()), pa.large_string()
                )
                tokens = (
                    pc.list_value_length(encoder.encode_documents(excerpts)).to_numpy() - 1
                )  # end-of-text
                rates = tokens / pc.binary_length(excerpts).to_numpy().clip(1)
                weights = sizes[is_drawn].clip(task.piece.certain_bytes)  # the bytes that each stands for
                sample = {"id": batch["id"].filter(is_drawn), "rate": rates, "weight": weights}
                task.write(TOKEN_RATES, pa.table(sample))


def _middle(text: str) -> str:
    return text[max(0, len(text) - EXCERPT_CHARACTERS) // 2 :][:EXCERPT_CHARACTERS]


def _identity(piece: Piece) -> object:
    return [part.digest for part in (*piece.parts, *piece.tokenizer)], piece.certain_bytes


RATES = Stage(
    "vocab",
    variant="tokens per byte",
    needs=(RECORDS, TOKENIZER, tables.BYTES),
    gives=(TOKEN_RATES,),
    phases=(Phase(measure_rates, over=_pieces, cache_key=_identity),),
)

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


class SampleInput(NamedTuple):
    parts: list[Part]
    tokenizer: list[Part]
    certain_bytes: int  # a document is sampled with probability min(1, its bytes / certain_bytes)


def _pieces(state: State) -> list[SampleInput]:
    pool = attributes.pool(state.records.values())
    total = sum(part.nbytes for part in pool)
    # Rounded down to a power of two, so that cached tasks are reused after a small change to the corpus.
    certain_bytes = 1 << (total // SAMPLE_SIZE).bit_length() - 1 if total > SMALL_CORPUS_BYTES else 1
    return [SampleInput(parts, state.output(TOKENIZER), certain_bytes) for parts in bundle(pool)]


def measure_rates(task: Task[SampleInput]) -> None:
    encoder = load_encoder(os.path.dirname(task.piece.tokenizer[0].path))
    for part in task.piece.parts:
        for batch in part.batches(["id", "text", tables.BYTES]):
            sizes = batch[tables.BYTES].to_numpy()
            is_sampled = ids.sampled(batch["id"], sizes / task.piece.certain_bytes)
            if is_sampled.any():
                excerpts = pa.array(
                    map(_middle, batch["text"].filter(is_sampled).to_pylist()), pa.large_string()
                )
                encoded = encoder.encode_documents(excerpts)
                tokens = pc.list_value_length(encoded).to_numpy() - 1  # without end-of-text
                rates = tokens / pc.binary_length(excerpts).to_numpy().clip(1)
                weights = sizes[is_sampled].clip(task.piece.certain_bytes)  # the bytes that each stands for
                sample = {"id": batch["id"].filter(is_sampled), "rate": rates, "weight": weights}
                task.write(TOKEN_RATES, pa.table(sample))


def _middle(text: str) -> str:
    return text[max(0, len(text) - EXCERPT_CHARACTERS) // 2 :][:EXCERPT_CHARACTERS]


def _cache_key(piece: SampleInput) -> object:
    return [part.digest for part in (*piece.parts, *piece.tokenizer)], piece.certain_bytes


RATES = Stage(
    "vocab",
    variant="tokens per byte",
    needs=(RECORDS, TOKENIZER, tables.BYTES),
    gives=(TOKEN_RATES,),
    phases=(Phase(measure_rates, over=_pieces, cache_key=_cache_key),),
)

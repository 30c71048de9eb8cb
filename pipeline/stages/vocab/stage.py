"""Trains the tokenizer: count pre-tokens in parallel, add the counts up in parallel, and merge once.

Merging holds every distinct pre-token in memory. If they might not fit, each is counted by level: a hash puts
half of the documents at level 1 or deeper, a quarter at level 2 or deeper, and so on. Merging then takes the
largest of these samples that fits.
"""

import os
from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids, split
from webtext.pipeline.engine import parts
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.stage import Phase, Stage, State, partitions
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io import storage
from webtext.pipeline.stages.vocab import memory
from webtext.pipeline.stages.vocab.encoder import TOKENIZER, TRAINED_EARLY, load_encoder
from webtext.pipeline.stages.vocab.pretrained import Finished, find_pretrained
from webtext.schemas.settings.vocab import VocabSettings
from webtext.tokenizer import patterns, training
from webtext.tokenizer.batches import batches
from webtext.tokenizer.counting import Counter, partition_of, sum_counts
from webtext.tokenizer.saving import write_vocabulary
from webtext.tokenizer.vocabulary import merges_wanted, shortfall, special_names

DEEPEST_LEVEL = 40


class Piece(NamedTuple):
    parts: list[Part]
    validation_cutoff: int
    deepest_level: int


class Counts(NamedTuple):
    parts: list[Part]
    sizes: list[Part]


def plan_counting(state: State) -> list[Piece]:
    kept, settings = state.input, state.build.settings
    cutoff = split.validation_cutoff(state)
    surely_fits = 2 * sum(part.nbytes for part in kept) <= memory.most_cells(settings.vocab)
    return [Piece(piece, cutoff, 0 if surely_fits else DEEPEST_LEVEL) for piece in parts.bundle(kept)]


def count(task: Task[Piece]) -> None:
    counters: dict[int, Counter] = defaultdict(partial(Counter, _pattern(task.settings.vocab)))
    for part in task.piece.parts:
        for documents in part.batches((*split.COLUMNS, "text")):
            levels = np.minimum(_levels(documents["id"]), task.piece.deepest_level)
            levels[split.is_validation(documents, task.piece.validation_cutoff)] = -1
            for level in set(levels.tolist()) - {-1}:
                for strings in batches(documents["text"].filter(levels == level)):
                    counters[level].add(strings)
            task.advance(len(documents))
    for level in sorted(counters):
        counts = counters.pop(level).take()
        task.send(partition_of(counts, task.partitions), _at_level(counts, level))


def add_up(task: Task[int]) -> None:
    """Writes this partition's counts for each level's sample, which includes all the deeper levels."""
    received = list(task.receive_batches())
    if not received:
        return
    rows, total = pa.concat_tables(received), sum_counts([])
    for level in range(pc.max(rows["level"]).as_py(), -1, -1):
        total = sum_counts([total, _of_level(rows, level)])
        task.write("counts", _at_level(total, level))
        task.write("sizes", pa.table({"level": [level], "cells": [training.cells_needed(total)]}))


def plan_merging(state: State) -> list[Counts]:
    return [Counts(state.current.of("counts"), state.current.of("sizes"))]


def merge(task: Task[Counts]) -> None:
    settings = task.settings.vocab
    level, cells = memory.largest_sample(task.piece.sizes, settings)
    if level:
        task.note(
            f"merging all the text would take over {settings.memory_gb:g} GB (vocab.memory_gb), so the "
            f"tokenizer is trained on 1 document in {2**level:,}, chosen by hash"
        )
    task.record("sample_fraction", 0.5**level)
    pattern = _pattern(settings)
    special = special_names(settings.special_tokens, pattern)
    with memory.within_the_machine(cells, settings):
        counts = _read_counts(task.piece.parts, level)
        vocabulary = training.learn_vocabulary(counts, settings.size, special, pattern)
    if message := shortfall(vocabulary, settings.size):
        task.note(message)
    _publish(task, Finished(write_vocabulary(vocabulary), len(vocabulary.tokens), vocabulary.end_of_text))


def copy(task: Task[bytes]) -> None:
    _publish(task, Finished.unpack(task.piece))


def adopt(task: Task[list[Part]]) -> None:
    contents = {os.path.basename(part.name): storage.read_bytes(part.path) for part in task.piece}
    encoder = load_encoder(os.path.dirname(task.piece[0].path))
    _publish(task, Finished(contents, encoder.vocab_size, encoder.end_of_text))


def _publish(task: Task, tokenizer: Finished) -> None:
    for name, content in tokenizer.files.items():
        with task.create(TOKENIZER, f"tokenizer/{name}") as file:
            file.write(content)
    task.record("vocab_size", tokenizer.vocab_size)
    task.record("end_of_text", tokenizer.end_of_text)


def _levels(document_ids: pa.ChunkedArray) -> np.ndarray:
    """How many zero bits lead each document's hash."""
    leading_bits = ids.hashes(document_ids, ids.Purpose.VOCABULARY) >> (64 - DEEPEST_LEVEL)
    return DEEPEST_LEVEL - np.frexp(leading_bits.astype(np.float64))[1]


def _at_level(counts: pa.Table, level: int) -> pa.Table:
    return counts.append_column("level", pa.array(np.full(len(counts), level, np.int8)))


def _of_level(rows: pa.Table, level: int) -> pa.Table:
    return rows.filter(pc.equal(rows["level"], level)).drop_columns("level")


def _read_counts(counts: list[Part], level: int) -> pa.Table:
    tables = (_of_level(batch, level) for part in counts for batch in part.batches())
    return pa.concat_tables([sum_counts([]), *tables])


def _pattern(settings: VocabSettings) -> patterns.Pattern:
    return patterns.choose(settings.pattern, settings.max_digits)


def _only(piece: bytes, state: State) -> list[bytes]:
    return [piece]


def _find(build: Build) -> Finished | None:
    """A pretrained tokenizer is read on the driver and travels with the job, so no worker fetches it."""
    settings, pattern = build.settings.vocab, _pattern(build.settings.vocab)
    if settings.pretrained:
        return find_pretrained(settings.pretrained, None if pattern == patterns.DEFAULT else pattern)
    merges_wanted(settings.size, special_names(settings.special_tokens, pattern))  # may refuse
    return None


def _phases(build: Build, pretrained: Finished | None) -> list[Phase]:
    if build.settings.select.tokens:  # the select stage has trained the tokenizer, to count them
        return [Phase(adopt, over=lambda state: [early] if (early := state.output(TRAINED_EARLY)) else [])]
    if pretrained:
        return [Phase(copy, over=partial(_only, pretrained.pack()))]
    return [
        Phase(count, over=plan_counting),
        Phase(add_up, over=partitions),
        Phase(merge, over=plan_merging, weight=2, memory_gb=16),
    ]


VOCAB = Stage(
    "vocab",
    settings=("vocab", "shards.validation_fraction", "select.tokens"),
    needs=("documents",),
    optional_needs=(TRAINED_EARLY,),
    gives=(TOKENIZER,),
    find=_find,
    make_phases=_phases,
)

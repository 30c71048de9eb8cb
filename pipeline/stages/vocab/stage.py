"""The vocab stage: trains the tokenizer on the training splits, or publishes a pretrained one.

    survey   for each piece: the size of its training text, and whether its words hold combining marks
    count    for each piece: counts the pre-tokens, and sends each count to its pre-token's partition
    add_up   for each partition: sums the counts
    merge    one task: learns the merges

A pre-token is a word or the like that the pattern cuts out, and no merge crosses its ends.

Merging holds every distinct pre-token in memory. If they might not fit, nested samples are counted in one
pass. A document's level is the number of leading zero bits in a hash of its id. The sample for level k has
the documents of level k or deeper, which are 1 in 2**k. Merging takes the largest sample that fits.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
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
from webtext.pipeline.stages.vocab import memory, pattern
from webtext.pipeline.stages.vocab.encoder import TOKENIZER
from webtext.pipeline.stages.vocab.pretrained import Finished, find_pretrained
from webtext.schemas import tables
from webtext.tokenizer import patterns, training
from webtext.tokenizer.batches import batches
from webtext.tokenizer.counting import Counter, partition_of, sum_counts
from webtext.tokenizer.saving import write_vocabulary
from webtext.tokenizer.vocabulary import merges_wanted, shortfall, special_names

DEEPEST_LEVEL = 40


class TrainingText(NamedTuple):
    """One piece of the corpus, for `survey` and `count`."""

    parts: list[Part]
    validation_cutoff: int
    deepest_level: int = 0  # 0 if all the text is sure to fit, so that no samples are needed
    marked_share: float = 0  # of the text, with combining marks in its words: see pattern.py


class MergeInput(NamedTuple):
    parts: list[Part]  # the pre-tokens' counts in each level's sample
    sizes: list[Part]  # the cells that each level's sample needs: see memory.py
    marked_share: float


def _training_rows(piece: TrainingText, columns: Sequence[str]) -> Iterator[pa.Table]:
    """Each document once, however many copies it has. Under a budget, only those likely to be taken."""
    for part in piece.parts:
        schema = part.schema()
        for documents in part.batches([*split.columns_in(schema), *columns]):
            stays = ~split.is_validation(documents, piece.validation_cutoff)
            if split.SAMPLED in documents.column_names:
                stays &= documents[split.SAMPLED].to_numpy()
            yield documents.filter(stays)


def plan_survey(state: State) -> list[TrainingText]:
    cutoff = split.read_cutoff(state.output(split.CUTOFF))
    return [TrainingText(piece, cutoff) for piece in parts.bundle(state.input)]


def survey(task: Task[TrainingText]) -> None:
    for documents in _training_rows(task.piece, [tables.BYTES, tables.MARKS]):
        task.tally("text_bytes", documents[tables.BYTES].to_numpy().sum())
        task.tally("marked_bytes", pattern.marked_bytes(documents))


def _marked_share(state: State) -> float:
    return state.current.counts.get("marked_bytes", 0) / state.current.counts.get("text_bytes", 1)


def plan_counting(state: State) -> list[TrainingText]:
    worst_case_cells = 2 * sum(part.nbytes for part in state.input)  # if no pre-token occurs twice
    surely_fits = worst_case_cells <= memory.most_cells(state.build.settings.vocab)
    depth, share = 0 if surely_fits else DEEPEST_LEVEL, _marked_share(state)
    return [piece._replace(deepest_level=depth, marked_share=share) for piece in plan_survey(state)]


def count(task: Task[TrainingText]) -> None:
    chosen = pattern.pattern_for(task.settings.vocab, task.piece.marked_share)
    counters: dict[int, Counter] = defaultdict(partial(Counter, chosen))
    for documents in _training_rows(task.piece, ["text"]):
        levels = np.minimum(_levels(documents["id"]), task.piece.deepest_level)
        for level in np.unique(levels).tolist():
            texts = (
                documents["text"].filter(levels == level) if task.piece.deepest_level else documents["text"]
            )
            for strings in batches(texts):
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


def plan_merging(state: State) -> list[MergeInput]:
    return [MergeInput(state.current.of("counts"), state.current.of("sizes"), _marked_share(state))]


def merge(task: Task[MergeInput]) -> None:
    settings = task.settings.vocab
    level, cells = memory.largest_sample(task.piece.sizes, settings)
    if level:
        task.note(
            f"merging all the text would take over {settings.memory_gb:g} GB (vocab.memory_gb), so the "
            f"tokenizer is trained on 1 document in {2**level:,}, chosen by hash"
        )
    task.record("sample_fraction", 0.5**level)
    task.record("pattern", pattern.name_for(settings, task.piece.marked_share))
    chosen = pattern.pattern_for(settings, task.piece.marked_share)
    special = special_names(settings.special_tokens, chosen)
    with memory.checked_against_machine(cells, settings):
        counts = _read_counts(task.piece.parts, level)
        vocabulary = training.learn_vocabulary(counts, settings.size, special, chosen)
    if warning := pattern.warning(settings, task.piece.marked_share):  # it explains a shortfall too
        is_small = len(vocabulary.tokens) < settings.size
        task.note(warning + f". The vocabulary has only {len(vocabulary.tokens):,} tokens" * is_small)
    elif message := shortfall(vocabulary, settings.size):
        task.note(message)
    _publish(task, Finished(write_vocabulary(vocabulary), len(vocabulary.tokens), vocabulary.end_of_text))


def copy(task: Task[bytes]) -> None:
    _publish(task, Finished.unpack(task.piece))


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
    found = (_of_level(batch, level) for part in counts for batch in part.batches())
    return pa.concat_tables([sum_counts([]), *found])


def _single_task(piece: bytes, state: State) -> list[bytes]:
    return [piece]


def _find(build: Build) -> Finished | None:
    """A pretrained tokenizer is read on the driver and travels with the job, so no worker fetches it."""
    settings = build.settings.vocab
    chosen = pattern.pattern_for(settings)
    if settings.pretrained:
        return find_pretrained(settings.pretrained, None if chosen == patterns.DEFAULT else chosen)
    merges_wanted(settings.size, special_names(settings.special_tokens, chosen))  # may refuse
    return None


def _phases(build: Build, pretrained: Finished | None) -> list[Phase]:
    if pretrained:
        return [Phase(copy, over=partial(_single_task, pretrained.pack()))]
    return [
        Phase(survey, over=plan_survey, weight=0.1),
        Phase(count, over=plan_counting),
        Phase(add_up, over=partitions),
        Phase(merge, over=plan_merging, weight=2, memory_gb=16),
    ]


VOCAB = Stage(
    "vocab",
    settings=("vocab",),
    needs=("documents", tables.BYTES, tables.MARKS, split.CUTOFF),
    gives=(TOKENIZER,),
    find=_find,
    make_phases=_phases,
)

"""Fills `select.tokens`, counted by the very tokenizer that the shards are written with.

That tokenizer is to learn from the chosen text, so it is trained here, on each source's best documents up to
a guess at its share in bytes. Then every document is encoded, and the cut is exact.

Only the training split counts, so the validation split is settled here too, as if that sample were the whole
corpus. All of the sample stays if tokens are as long as guessed, and shorter ones make up for what is cut.
"""

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace

from webtext.pipeline.common import split
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import KEPT, Record
from webtext.pipeline.engine.stage import Phase, Stage, State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.select import order
from webtext.pipeline.stages.select.judging import lowest_score
from webtext.pipeline.stages.select.pieces import (
    Piece,
    SourcePiece,
    pieces,
    save_cuts,
    save_records,
    sources,
    wanted,
    with_records,
    within,
)
from webtext.pipeline.stages.select.wishes import Wish
from webtext.pipeline.stages.vocab.encoder import TOKENIZER, TRAINED_EARLY, load_encoder

TOLERANCE = 0.01
SAMPLE = "sample"

Plan = TypeVar("Plan")


class Counting(NamedTuple):
    documents: Piece
    validation_cutoff: int
    tokenizer: list[Part]


def phases(wishes: Sequence[Wish], vocab: Stage) -> list[Phase]:
    """`vocab` is prepared."""
    return [
        Phase(write_sample, over=partial(pieces, wishes)),
        *(dataclasses.replace(phase, over=partial(_on_the_sample, phase.over)) for phase in vocab.phases),
        Phase(count_tokens, over=partial(_countings, wishes), weight=2),
        Phase(fill_share, over=partial(sources, wishes), weight=0.2),
    ]


def _countings(wishes: Sequence[Wish], state: State) -> list[Counting]:
    cutoff, tokenizer = _on_the_sample(split.validation_cutoff, state), state.current.of(TOKENIZER)
    return [Counting(piece, cutoff, tokenizer) for piece in pieces(wishes, state)]


def _sure_draw(piece: Piece) -> int | None:
    """Of a document that is held out in any case, so that the split is not empty."""
    return min((cuts.sure_draw for cuts in piece.cuts if cuts.sure_draw is not None), default=None)


def write_sample(task: Task[Piece]) -> None:
    for batch, records in with_records(task.piece, [*split.COLUMNS, "text"]):
        is_sampled = within(records, [cuts.sample for cuts in task.piece.cuts])
        is_sampled &= records["draw"] != _sure_draw(task.piece)
        task.write(SAMPLE, batch.filter(is_sampled))
        task.tally("sampled_train_only", (records["draw"][is_sampled] == split.NEVER).sum())


def _on_the_sample(plan: Callable[[State], Plan], state: State) -> Plan:
    """Plans as if a stage before had kept the sample."""
    parts = [replace(part, output=KEPT) for part in state.current.of(SAMPLE)]
    counts = {"train_only": state.current.counts.get("sampled_train_only", 0)}
    sample = Record(stage=SAMPLE, started=0, parts=parts, counts=counts)
    records = {SAMPLE: sample, state.current.stage: state.current}
    return plan(dataclasses.replace(state, done=records))


def count_tokens(task: Task[Counting]) -> None:
    """Sets each document's weight to its tokens, or to 0 if it is held out or unwanted."""
    piece, tokenizer = task.piece.documents, task.piece.tokenizer
    encoder, counted = load_encoder(os.path.dirname(tokenizer[0].path)), []
    sure_draw = _sure_draw(piece)
    for batch, records in with_records(piece, ["text"]):
        is_held_out = (records["draw"] < task.piece.validation_cutoff) | (records["draw"] == sure_draw)
        counts = within(records, [cuts.top for cuts in piece.cuts]) & ~is_held_out
        counted.append(records.copy())
        counted[-1]["weight"] = 0
        if counts.any():
            encoded = encoder.encode_documents(batch["text"].filter(counts))
            counted[-1]["weight"][counts] = pc.list_value_length(encoded).to_numpy()
    save_records(task, np.concatenate(counted))
    if task.index == 0:
        for part in tokenizer:
            task.forward(TRAINED_EARLY, part)


def fill_share(task: Task[SourcePiece]) -> None:
    wish, cuts = task.piece.wish, task.piece.cuts[task.index]
    share = wish.tokens or 0

    def read() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return ((records["key"], records["weight"]) for records in wanted(task, cuts.top))

    total, slack = sum(int(weights.sum()) for _, weights in read()), int(share * TOLERANCE)
    passes = min(wish.epochs, share // max(total, 1))
    rest = order.fill(read, share - passes * total if passes < wish.epochs else 0, slack)
    filled = passes * total + rest.weight
    if share - filled > slack:
        if passes < wish.epochs:
            why = "its other documents are too long to fit"
        else:
            why = f"it has {total:,}, and sources.{wish.source}.epochs is {wish.epochs}"
        task.note(
            f"the source {wish.source} is {share - filled:,} tokens short of its share of select.tokens, "
            f"which is {share:,}: {why}"
        )
    scores = cuts.scores
    if rest.last_keys and not passes:
        scores = scores | {"tokens": lowest_score(task, min(rest.last_keys[0], cuts.top))}
    task.record(f"{wish.source}.tokens", {"share": share, "filled": filled, "available": total})
    save_cuts(task, replace(cuts, passes=passes, rest=rest, scores=scores))

"""The first two phases: apply the conditions and score each document, then cut each source's top."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids, split
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.select import order
from webtext.pipeline.stages.select.pieces import (
    JUDGED,
    WANTED,
    Cuts,
    Piece,
    SourcePiece,
    save_cuts,
    save_records,
    wanted,
)
from webtext.pipeline.stages.select.wishes import Wish
from webtext.schemas.columns import widen
from webtext.schemas.reasons.select import SelectReason
from webtext.schemas.settings import MAIN

REASONS = list(SelectReason)
BYTES_PER_TOKEN = 4  # a guess, which only sizes the text that the tokenizer learns from


def judge(task: Task[Piece]) -> None:
    piece = task.piece
    names = {"source", *split.COLUMNS}
    for wish in piece.wishes:
        names |= set(wish.limits)
        if wish.tokens is not None:
            names.add("text")
        names |= {name for each in (wish.where, wish.by) if each for name in each.columns(piece.schema)}
    schema = pa.schema(field for field in piece.schema if field.name in names)
    records = np.concatenate([_judged(batch, piece) for part in piece.parts for batch in _read(part, schema)])
    task.tally("unwanted", (records["reason"] != WANTED).sum())
    save_records(task, records)


def _read(part: Part, schema: pa.Schema) -> Iterator[pa.Table]:
    present = [name for name in part.schema().names if name in schema.names]
    return (widen(batch, schema) for batch in part.batches(present))


def _judged(documents: pa.Table, piece: Piece) -> np.ndarray:
    records = np.zeros(len(documents), JUDGED)
    names = pa.array([wish.source for wish in piece.wishes])
    records["wish"] = pc.index_in(documents["source"].fill_null(MAIN), names).to_numpy()
    records["draw"] = split.draws(documents)
    if "text" in documents.column_names:
        records["weight"] = pc.binary_length(documents["text"]).to_numpy() + 1
    for place in np.unique(records["wish"]):
        wish, is_own = piece.wishes[place], records["wish"] == place
        own = documents if is_own.all() else documents.filter(is_own)
        scores = wish.by.numbers(own) if wish.by else None
        records["reason"][is_own] = _reasons(own, wish)
        records["score"][is_own] = np.nan if scores is None else scores
        records["key"][is_own] = order.keys_of(scores, ids.hashes(own["id"], ids.Purpose.SELECTION))
    return records


def _reasons(documents: pa.Table, wish: Wish) -> np.ndarray:
    """The first that applies. A document without a score is not held to its limit."""
    reasons = np.full(len(documents), WANTED)
    if wish.where:
        reasons[~wish.where.truths(documents)] = REASONS.index(SelectReason.WHERE)
    for column, limit in reversed(wish.limits.items()):
        reasons[documents[column].to_numpy() > limit] = REASONS.index(SelectReason[column.upper()])
    return reasons


def cut_top(task: Task[SourcePiece]) -> None:
    """Also settles what a budget needs before there is a tokenizer: see budget.py."""
    wish, cuts = task.piece.wish, Cuts()
    if wish.top < 1:
        count = max(1, round(wish.top * sum(map(len, wanted(task)))))
        cuts = Cuts(top=_last_key(task, order.LAST, lambda records: np.ones(len(records), np.int64), count))
        cuts.scores["top"] = lowest_score(task, cuts.top)
    if wish.tokens:
        by_bytes = partial(_last_key, task, cuts.top, lambda records: records["weight"])
        sample = by_bytes(wish.tokens * BYTES_PER_TOKEN)
        sure_draw = _sure_draw(task, order.just_before(by_bytes(wish.tokens)), sample)
        cuts = Cuts(cuts.top, sample, sure_draw, scores=cuts.scores)
    save_cuts(task, cuts)


def _sure_draw(task: Task[SourcePiece], sure: bytes, sample: bytes) -> int | None:
    """No token is shorter than a byte, so the documents up to `sure` stay. One of them must be held out.

    That needs no care if the sample's lowest draw is among them.
    """

    def lowest(last_key: bytes) -> list[int]:
        return sorted(draw for each in wanted(task, last_key) for draw in np.sort(each["draw"])[:2].tolist())

    draws = lowest(sure) if task.build.settings.shards.validation_fraction else []
    return draws[0] if len(draws) > 1 and lowest(sample)[0] < draws[0] < split.NEVER else None


def _last_key(
    task: Task[SourcePiece], end: bytes, weigh: Callable[[np.ndarray], np.ndarray], target: int
) -> bytes:
    found = order.crossing(lambda: ((each["key"], weigh(each)) for each in wanted(task, end)), target)
    return found.key if found else end


def lowest_score(task: Task[SourcePiece], last_key: bytes) -> float | None:
    lowest = (np.fmin.reduce(records["score"], initial=np.nan) for records in wanted(task, last_key))
    score = np.fmin.reduce(list(lowest), initial=np.nan)
    return float(score) if np.isfinite(score) else None

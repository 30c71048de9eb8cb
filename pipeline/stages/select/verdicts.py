"""The last phase: keep, repeat or drop each document, and tell the ledger its score and the cut."""

import itertools
import math

import numpy as np
import pyarrow as pa

from webtext.pipeline.common import split
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.select.judging import REASONS
from webtext.pipeline.stages.select.measuring import save_scores
from webtext.pipeline.stages.select.pieces import WANTED, Cuts, Piece, with_records
from webtext.pipeline.stages.select.wishes import Wish
from webtext.schemas import tables
from webtext.schemas.columns import concat, widen, with_column
from webtext.schemas.reasons import KEPT
from webtext.schemas.reasons.select import SelectReason

COPIES_PART_BYTES = 16 << 20
_LABELS = ("kind", "topic", "language", "source")  # other strings may quote a text, so stay out of the ledger


class _Copies:
    """Writes repeats in parts of a bounded size, since a later task takes a part whole."""

    def __init__(self, task: Task[Piece]) -> None:
        self._task, self._numbers = task, itertools.count()
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0

    def add(self, documents: pa.Table, uses: np.ndarray) -> None:
        for number in range(1, uses.max(initial=0)):
            copies = documents.filter(uses > number)
            numbers = pa.repeat(pa.scalar(number, pa.int32()), len(copies))
            self._waiting.append(copies.append_column(tables.COPY_NUMBER, numbers))
            self._waiting_bytes += copies.nbytes
            if self._waiting_bytes > COPIES_PART_BYTES:
                self.flush()

    def flush(self) -> None:
        if self._waiting:
            name = f"{split.COPIES}/{self._task.index:05d}-{next(self._numbers)}.arrow"
            self._task.write_part(split.COPIES, name, rows := concat(self._waiting).combine_chunks())
            self._task.tally_rows("copies", rows)
        self._waiting, self._waiting_bytes = [], 0


def write_verdicts(task: Task[Piece]) -> None:
    piece, copies = task.piece, _Copies(task)
    for batch, records in with_records(piece):
        for place in np.unique(records["wish"]):
            is_own = records["wish"] == place
            own = batch if is_own.all() else batch.filter(is_own)
            _write(task, own, records[is_own], piece.wishes[place], piece.cuts[place], copies)
        task.advance(len(batch))
    copies.flush()
    for wish, cuts in zip(piece.wishes, piece.cuts, strict=True):
        if task.index == 0 and wish.by and cuts.scores:
            task.record(f"{wish.source}.cuts", {"by": wish.by.text} | cuts.scores)


def _write(
    task: Task[Piece], documents: pa.Table, records: np.ndarray, wish: Wish, cuts: Cuts, copies: _Copies
) -> None:
    reasons = records["reason"].copy()
    reasons[(reasons == WANTED) & (records["key"] > cuts.top)] = REASONS.index(SelectReason.TOP)
    uses = cuts.passes + cuts.rest.holds(records["key"], records["weight"])
    reasons[(reasons == WANTED) & (uses == 0)] = REASONS.index(SelectReason.TOKENS)
    fates = pa.array([KEPT, *(reason.value for reason in REASONS)]).take(reasons - WANTED)
    save_scores(task, documents, fates, pa.array(records["score"], from_pandas=True) if wish.by else None)
    for place in np.unique(reasons[reasons != WANTED]):
        dropped, reason = documents.filter(reasons == place), REASONS[place]
        if reason in wish.limits:
            limit = f"above {wish.limits[reason]:g} (select.max_{reason})"
            details = [f"{reason} {score:.4g}, {limit}" for score in dropped[reason].to_pylist()]
        elif reason == SelectReason.WHERE:
            details = _condition_details(dropped, wish, task.piece.schema)
        else:
            details = _cut_details(records[reasons == place], wish, cuts, reason.removeprefix("select_"))
        task.drop(dropped, reason.value, details)

    stays = reasons == WANTED
    task.tally("dropped_train_only", (records["draw"][~stays] == split.NEVER).sum())
    kept, records, uses = documents if stays.all() else documents.filter(stays), records[stays], uses[stays]
    if wish.tokens is not None:
        uses[records["weight"] == 0] = 1
        kept = with_column(kept, split.HELD_OUT, pa.array(records["weight"] == 0))
        task.tally("held_out", (records["weight"] == 0).sum())
        copies.add(kept, uses)
    if wish.by and wish.has_cut:
        setting = "tokens" if "tokens" in cuts.scores or wish.top == 1 else "top"
        kept = tables.with_detail(kept, _cut_details(records, wish, cuts, setting))
    if (uses > 1).any():
        kept = tables.with_detail(kept, [f"trained on {each} times" if each > 1 else None for each in uses])
    task.keep(kept)


def _condition_details(documents: pa.Table, wish: Wish, schema: pa.Schema) -> list[str]:
    assert wish.where
    fields = (schema.field(name) for name in wish.where.columns(schema))
    shown = pa.schema(each for each in fields if pa.types.is_primitive(each.type) or each.name in _LABELS)
    rows = widen(documents, shown).to_pylist() if len(shown) else [{}] * len(documents)
    values = ([f"{name} {_shown(value)}" for name, value in row.items()] for row in rows)
    return [", ".join([*of_row, f"fails {wish.where.setting}"]) for of_row in values]


def _cut_details(records: np.ndarray, wish: Wish, cuts: Cuts, setting: str) -> list[str]:
    if not wish.by:
        return [f"left out by hash (select.{setting})"] * len(records)
    cut = cuts.scores.get(setting)
    ending = f"{'no cut' if cut is None else f'cut at {_shown(cut)}'} (select.{setting})"
    return [f"{wish.by.text} {_shown(score)}, {ending}" for score in records["score"].tolist()]


def _shown(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "null"
    return f"{value:.{6 if abs(value) < 1e6 else 15}g}" if isinstance(value, float) else str(value)

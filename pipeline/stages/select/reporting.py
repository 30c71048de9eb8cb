"""What select and budget tell the ledger, measures/ and the manifest."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine.parts import Part, read
from webtext.pipeline.engine.records import MEASURES
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.select import labels
from webtext.pipeline.stages.select.rules import Rule, Split
from webtext.schemas import tables
from webtext.schemas.settings import TRAIN

CUTS = "cuts"  # a scratch output
MOST_LISTED = 200  # groups in the manifest
RANK_BINS = 20  # in the chart of copies by rank
_CUT = pa.schema({"split": pa.string(), "source": pa.string(), "group": pa.string(), "score": pa.float64()})

Cuts = dict[tuple[str, str, str | None], float]  # by split, source and group


def save_cuts(task: Task[Any], cuts: Sequence[dict[str, Any]], splits: list[Split]) -> None:
    """Writes the cuts for the last phase, and records them in the manifest."""
    task.write(CUTS, pa.Table.from_pylist(cuts, _CUT))
    record_largest(task, "cuts", sorted(cuts, key=lambda cut: -cut["size"]), splits)
    for cut in cuts:
        if cut["split"] == TRAIN and cut["group"] is None:
            task.record(f"{cut['source']}.cuts", {"by": cut["by"], cut["setting"]: cut["score"]})


def record_largest(task: Task[Any], name: str, rows: Sequence[dict[str, Any]], splits: list[Split]) -> None:
    """`rows` are cuts or shares, the largest first."""
    if rows:
        task.record(name, labels.published(rows[:MOST_LISTED], splits))


def load_cuts(parts: Sequence[Part]) -> Cuts:
    rows = read(parts).to_pylist() if parts else []
    return {(row["split"], row["source"], row["group"]): row["score"] for row in rows}


def cut_details(
    split: Split, rule: Rule, name: str, scores: np.ndarray, groups: Sequence[str | None], cuts: Cuts
) -> list[str]:
    """Such as "quality 0.41, cut at 0.59 (select.top)"."""
    setting = split.setting(name)
    if not rule.by:
        return [f"left out by hash ({setting})"] * len(scores)
    found = {group: cuts.get((split.name, rule.source, group)) for group in set(groups)}
    ends = {group: "no cut" if cut is None else f"cut at {shown(cut)}" for group, cut in found.items()}
    pairs = zip(scores.tolist(), groups, strict=True)
    return [f"{rule.by.text} {shown(score)}, {ends[group]} ({setting})" for score, group in pairs]


def shown(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "null"
    return f"{value:.{6 if abs(value) < 1e6 else 15}g}" if isinstance(value, float) else str(value)


def score_names(task: Task[Any]) -> list[str]:
    return [*tables.SCORES.names, *task.settings.scores]


def save_measures(
    task: Task[Any], documents: pa.Table, fates: pa.Array, train: Split, by: pa.ChunkedArray
) -> None:
    """Writes measures/: each document's fate, its numeric scores, and its value of `select.by`."""
    fields = (field for field in documents.schema if field.name in score_names(task))
    names = [
        each.name for each in fields if pa.types.is_floating(each.type) or pa.types.is_integer(each.type)
    ]
    measures = documents.select(["id", "source", *names]).append_column(tables.FATE, fates)
    if any(rule.by for rule in train.rules):
        measures = measures.append_column(tables.MERIT, pa.array(by.to_numpy(), from_pandas=True))
    task.write(MEASURES, measures)

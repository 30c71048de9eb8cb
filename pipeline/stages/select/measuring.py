"""Saves every document's scores for measures/ and the report, whether it stays or not."""

import pyarrow as pa

from webtext.pipeline.engine.records import MEASURES
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.select.pieces import Piece
from webtext.schemas import tables
from webtext.schemas.reasons import KEPT
from webtext.schemas.settings import Settings


def score_names(settings: Settings, schema: pa.Schema) -> list[str]:
    """Of the scores that are numbers."""
    fields = (field for field in schema if field.name in (*tables.SCORES.names, *settings.scores))
    return [
        field.name for field in fields if pa.types.is_floating(field.type) or pa.types.is_integer(field.type)
    ]


def save_scores(
    task: Task[Piece], documents: pa.Table, fates: pa.Array, merits: pa.Array | None = None
) -> None:
    """`merits` are the values of `select.by`."""
    names = [name for name in score_names(task.settings, task.piece.schema) if name in documents.column_names]
    scores = documents.select(["id", "source", *names]).append_column(tables.FATE, fates)
    if merits is not None:
        scores = scores.append_column(tables.MERIT, merits)
    if names or merits is not None:
        task.write(MEASURES, scores)


def save_scores_of_all(task: Task[Piece]) -> None:
    """For a build in which the stage drops nothing, and so reads no text."""
    for part in task.piece.parts:
        for batch in part.batches(["id", "source", *score_names(task.settings, part.schema())]):
            save_scores(task, batch, pa.repeat(KEPT, len(batch)))

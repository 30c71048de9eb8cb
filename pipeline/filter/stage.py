"""The filter stage."""

import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.stage import Stage, Step, kept_by
from webtext.pipeline.engine.task import Task
from webtext.pipeline.filter.masking import mask
from webtext.schemas import tables


def filter_parts(task: Task[list[Part]]) -> None:
    for part in task.piece:
        for rows in part.batches():
            texts = mask(rows["text"]) if task.settings.filter.mask_pii else rows["text"]
            rows = rows.drop_columns(["text", "language"]).append_column("text", texts)
            rows = rows.append_column("language", pc.fill_null(pa.nulls(len(rows), pa.string()), "und"))
            task.keep(tables.conform(rows, tables.DOCUMENTS))
            task.advance(len(rows))


FILTER = Stage(
    "filter",
    version=0,
    needs=("extract",),
    outputs=("measures",),
    recipe=lambda build: build.settings.filter,
    steps=(Step(filter_parts, over=kept_by("extract")),),
)

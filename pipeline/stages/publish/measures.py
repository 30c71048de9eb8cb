"""Writes measures/: the numbers by which each document was judged, whether it was kept or not."""

from itertools import groupby
from typing import NamedTuple

import pyarrow as pa

from webtext.pipeline.engine.parts import Part, bundle, common_schema
from webtext.pipeline.engine.records import FILES, MEASURES, Record
from webtext.pipeline.engine.stage import State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.publish.report.evidence import save_statistics
from webtext.pipeline.stages.publish.report.tallies import summarise_measures
from webtext.pipeline.stages.shards import parquet
from webtext.schemas.columns import widen

ROWS_PER_GROUP = 100_000


class MeasureFile(NamedTuple):
    name: str
    parts: list[Part]
    schema: pa.Schema
    files_in_series: int


def files(state: State) -> list[MeasureFile]:
    """Each stage that measures has a series of files with the same columns."""
    planned = []
    for stage, branches in groupby(sorted(state.records.values(), key=_series), _series):
        parts = [part for record in branches for part in record.of(MEASURES)]
        schema, bundles = common_schema(parts), bundle(parts, least_bytes=64 << 20)
        names = (
            f"{MEASURES}/{stage}-{index:05d}-of-{len(bundles):05d}.parquet" for index in range(len(bundles))
        )
        planned += [
            MeasureFile(name, some, schema, len(bundles)) for name, some in zip(names, bundles, strict=True)
        ]
    return planned


def _series(record: Record) -> str:
    """The budget stage measures the documents that select has passed on to it."""
    return "select" if record.stage == "budget" else record.stage


def write(task: Task[MeasureFile]) -> None:
    name, parts, schema, files_in_series = task.piece
    rows = pa.concat_tables(widen(batch, schema) for part in parts for batch in part.batches())
    with task.create(FILES, name) as file, parquet.open_writer(file, schema) as writer:
        writer.write_table(rows, ROWS_PER_GROUP)
        file.rows = len(rows)
    save_statistics(task, summarise_measures(rows, files_in_series), MEASURES)

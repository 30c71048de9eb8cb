"""Gathers every verdict into ledger files, sorted by id so that one row is quick to find."""

import math
from typing import NamedTuple

import pyarrow as pa

from webtext.pipeline.common.ids import ranges, sort_keys
from webtext.pipeline.common.url_secrets import publishable
from webtext.pipeline.corpus import takedowns
from webtext.pipeline.engine import records
from webtext.pipeline.engine.parts import Part, bundle
from webtext.pipeline.engine.records import PLACES
from webtext.pipeline.engine.stage import State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.publish.report.evidence import save_statistics
from webtext.pipeline.stages.publish.report.tallies import summarise
from webtext.pipeline.stages.shards import parquet
from webtext.schemas import tables
from webtext.schemas.reasons import KEPT

DUPLICATES = "duplicates"
ROWS_PER_FILE = 250_000
ROWS_PER_GROUP = 20_000


class Verdicts(NamedTuple):
    parts: list[Part]
    stage: str  # the last one, which the kept rows name
    files: int


def verdicts(until: str, state: State) -> list[Verdicts]:
    file_count = len(files(state))
    return [Verdicts(piece, until, file_count) for piece in bundle(_parts(state))]


def files(state: State) -> range:
    return range(max(1, math.ceil(sum(part.rows for part in _parts(state)) / ROWS_PER_FILE)))


def _parts(state: State) -> list[Part]:
    *stages, _ = state.records.values()
    dropped = [part for stage in stages for part in stage.of(records.LEDGER)]
    return dropped + (state.output(PLACES) or state.input)


def distribute(task: Task[Verdicts]) -> None:
    parts, stage, file_count = task.piece
    for part in parts:
        for rows in part.batches([name for name in part.schema().names if name in tables.LEDGER.names]):
            if part.output != records.LEDGER:
                rows = rows.append_column("stage", pa.repeat(stage, len(rows)))
                rows = rows.append_column("reason", pa.repeat(KEPT, len(rows)))
            rows = publishable(tables.conform(rows, tables.LEDGER))
            task.send(ranges(sort_keys(rows["id"]), file_count), rows)
            duplicates = rows.filter(rows["duplicate_of"].is_valid())  # to meet their keeper, for the report
            task.send(ranges(sort_keys(duplicates["duplicate_of"]), file_count), duplicates, DUPLICATES)


def write(task: Task[int]) -> None:
    rows = takedowns.redacted(task.receive(tables.LEDGER)).sort_by("id")
    name = f"ledger/part-{task.index:05d}-of-{task.count:05d}.parquet"
    with task.create(records.FILES, name) as file, parquet.open_writer(file, tables.LEDGER) as writer:
        writer.write_table(rows, ROWS_PER_GROUP)
        file.rows = len(rows)
    save_statistics(task, summarise(rows, task.receive(tables.LEDGER, DUPLICATES)), "ledger")
    task.advance(len(rows))

"""What a report is made from, and the phase that fetches the few texts that it shows."""

import os
from typing import Any, NamedTuple, Self

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.engine.parts import Part, bundle, read
from webtext.pipeline.engine.records import KEPT, PLACES, SAMPLES
from webtext.pipeline.engine.stage import State
from webtext.pipeline.engine.task import Task, excerpts
from webtext.pipeline.io import storage
from webtext.pipeline.stages.publish.report.tallies import ReportStatistics, merge
from webtext.pipeline.stages.vocab.encoder import TOKENIZER

STATISTICS, TEXTS = "statistics", "texts"


class Evidence(NamedTuple):
    """A takedown gathers the same from a finished build, to make the reports again."""

    statistics: ReportStatistics
    texts: dict[str, str]  # the start of each, by id
    tokenizer: str | None  # a folder


class EvidenceParts(NamedTuple):
    statistics_parts: list[Part]
    text_parts: list[Part]
    tokenizer: str | None

    @classmethod
    def of(cls, state: State) -> Self:
        folders = (os.path.dirname(part.path) for part in state.output(TOKENIZER))
        return cls(state.current.of(STATISTICS), state.current.of(TEXTS), next(folders, None))

    def read(self) -> Evidence:
        stored = storage.read_each([part.path for part in self.statistics_parts])
        statistics = merge(msgspec.json.decode(data, type=ReportStatistics) for data in stored)
        texts = {row["id"]: row["text"] for part in self.text_parts for row in read([part]).to_pylist()}
        return Evidence(statistics, texts, self.tokenizer)


def save_statistics(task: Task[Any], statistics: ReportStatistics, kind: str) -> None:
    with task.create(STATISTICS, f"{STATISTICS}/{kind}-{task.index:05d}.json") as file:
        file.write(msgspec.json.encode(statistics))


def places_to_look(state: State) -> list[tuple[list[Part], list[str]]]:
    """A kept text is quoted only as text/ has it. A dropped one is among the samples, or was a duplicate."""
    statistics, records = EvidenceParts.of(state).read().statistics, state.records
    kept = state.input if state.output(PLACES) else []
    dropped = [part for record in records.values() for part in record.of(SAMPLES)]
    if statistics.groups:
        where_sources_meet = next(record for record in records.values() if not record.branch)
        dropped += [part for label in where_sources_meet.needs for part in records[label].of(KEPT)]
    wanted = (kept, statistics.kept_ids()), (dropped, statistics.dropped_ids())
    return [(piece, ids) for parts, ids in wanted for piece in bundle(parts, least_bytes=64 << 20)]


def find_texts(task: Task[tuple[list[Part], list[str]]]) -> None:
    parts, wanted = task.piece
    is_wanted = pc.field("id").isin(pa.array(wanted, pa.string()))
    for part in parts:
        if len(read([part], ["id"]).filter(is_wanted)):
            task.write(TEXTS, excerpts(read([part], ["id", "text"]).filter(is_wanted)))

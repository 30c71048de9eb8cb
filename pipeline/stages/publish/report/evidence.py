"""What a report is made from, and the phase that fetches the few texts that it shows."""

import os
from typing import Any, NamedTuple, Self

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.engine.parts import Part, bundle, read
from webtext.pipeline.engine.records import FILES, KEPT, PLACES
from webtext.pipeline.engine.stage import State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io import storage
from webtext.pipeline.stages.publish.report.tallies import ReportStatistics, merge, summarise_shard
from webtext.pipeline.stages.vocab.encoder import TOKENIZER

STATISTICS, TEXTS = "statistics", "texts"
EXCERPT_CHARACTERS = 1000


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

    def statistics(self) -> ReportStatistics:
        stored = storage.read_each([part.path for part in self.statistics_parts])
        return merge(msgspec.json.decode(data, type=ReportStatistics) for data in stored)

    def read(self) -> Evidence:
        texts = {row["id"]: row["text"] for part in self.text_parts for row in read([part]).to_pylist()}
        return Evidence(self.statistics(), texts, self.tokenizer)


def save_statistics(task: Task[Any], statistics: ReportStatistics, kind: str) -> None:
    with task.create(STATISTICS, f"{STATISTICS}/{kind}-{task.index:05d}.json") as file:
        file.write(msgspec.json.encode(statistics))


def text_shards(state: State) -> list[Part]:
    return [
        part
        for record in state.records.values()
        for part in record.of(FILES)
        if part.name.startswith("text/")
    ]


def tally_shard(task: Task[Part]) -> None:
    save_statistics(task, summarise_shard(task.piece.path), "text")


def places_to_look(state: State) -> list[tuple[list[Part], list[str]]]:
    """A kept text is quoted only as text/ has it, and a dropped one as it was extracted."""
    statistics = EvidenceParts.of(state).statistics()
    kept = state.input if state.output(PLACES) else []
    extracted = (record for record in state.records.values() if record.keeps == "documents")
    dropped = [part for record in extracted if record.branch for part in record.of(KEPT)]
    wanted = (kept, statistics.kept_ids()), (dropped, statistics.dropped_ids())
    return [(piece, ids) for parts, ids in wanted for piece in bundle(parts, least_bytes=64 << 20)]


def find_texts(task: Task[tuple[list[Part], list[str]]]) -> None:
    parts, wanted = task.piece
    for part in parts:
        task.write(TEXTS, excerpts(part.with_ids(pa.array(wanted, pa.string()), ["id", "text"])))


def excerpts(rows: pa.Table) -> pa.Table:
    """The same rows with only the start of each text."""
    starts = pc.utf8_slice_codeunits(rows["text"], 0, EXCERPT_CHARACTERS)
    return rows.set_column(rows.schema.get_field_index("text"), "text", starts)

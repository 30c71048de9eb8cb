"""The parts that a report is made from, and the phase that fetches the few texts that it shows."""

import os
from typing import Any, NamedTuple, Self

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline import storage
from webtext.pipeline.engine.parts import Part, bundle, read
from webtext.pipeline.engine.records import MEASURES, SAMPLES
from webtext.pipeline.engine.stage import State
from webtext.pipeline.engine.task import Task, excerpts
from webtext.pipeline.publish.report.tallies import Statistics, merge
from webtext.pipeline.vocab.encoder import TOKENIZER

STATISTICS, TEXTS = "statistics", "texts"


class Evidence(NamedTuple):
    statistics_parts: list[Part]
    text_parts: list[Part]
    measure_parts: list[Part]
    tokenizer: str | None

    @classmethod
    def of(cls, state: State) -> Self:
        tokenizer = state.output(TOKENIZER)
        return cls(
            state.current.of(STATISTICS),
            state.current.of(TEXTS),
            [part for record in state.records.values() for part in record.of(MEASURES)],
            os.path.dirname(tokenizer[0].path) if tokenizer else None,
        )

    def statistics(self) -> Statistics:
        stored = (storage.read_bytes(part.path) for part in self.statistics_parts)
        return merge(msgspec.json.decode(data, type=Statistics) for data in stored)

    def texts(self) -> dict[str, str]:
        return {row["id"]: row["text"] for part in self.text_parts for row in read([part]).to_pylist()}

    def measures(self) -> list[dict[str, Any]]:
        if not self.measure_parts:
            return []
        return (
            read(self.measure_parts)
            .group_by(["rule", "low", "high"])
            .aggregate([("documents", "sum")])
            .to_pylist()
        )


def save_statistics(task: Task[Any], statistics: Statistics) -> None:
    with task.create(STATISTICS, f"{STATISTICS}/{task.index:05d}.json") as file:
        file.write(msgspec.json.encode(statistics))


def places_to_look(state: State) -> list[tuple[list[Part], list[str]]]:
    """A dropped text is among the samples, and a kept one in the stage's input."""
    wanted = Evidence.of(state).statistics().ids()
    parts = [part for record in state.records.values() for part in record.of(SAMPLES)] + state.input
    return [(piece, wanted) for piece in bundle(parts)]


def find_texts(task: Task[tuple[list[Part], list[str]]]) -> None:
    parts, wanted = task.piece
    is_wanted = pc.field("id").isin(pa.array(wanted, pa.string()))
    for part in parts:
        if "text" in part.schema().names and len(read([part], ["id"]).filter(is_wanted)):
            task.write(TEXTS, excerpts(read([part], ["id", "text"]).filter(is_wanted)))

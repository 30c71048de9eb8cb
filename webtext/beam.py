"""The cleaning stages as a transform for a Beam pipeline of your own."""

import dataclasses
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import msgspec

from webtext.pipeline.chain import cleaning_stages
from webtext.pipeline.common.url_secrets import publishable
from webtext.pipeline.engine import records
from webtext.pipeline.engine.build import Build, Inputs
from webtext.pipeline.engine.executors import jobs
from webtext.pipeline.engine.executors.beam import references
from webtext.pipeline.engine.executors.beam.transforms import RunStage
from webtext.pipeline.engine.parts import common_schema
from webtext.pipeline.engine.stage import State
from webtext.pipeline.engine.user_code.packing import name_objects
from webtext.pipeline.io import storage
from webtext.pipeline.stages.select.rules import training_splits
from webtext.schemas import tables
from webtext.schemas.columns import widen
from webtext.schemas.configuration import load_settings
from webtext.schemas.errors import UsageError

Row = dict[str, Any]

BATCH_CHARACTERS = 16 << 20


class CleanDocuments(beam.PTransform):
    """Filters, masks, deduplicates, scores and selects dictionaries with a `text` and any other fields.

    The result is a dictionary of two PCollections: "kept" has the rows of text/, and "dropped" those of
    the ledger. Every worker must reach `scratch`, which is yours to delete when the job has ended.
    """

    def __init__(
        self,
        scratch: str | os.PathLike[str],
        *,
        preset: str | None = None,
        settings: Mapping[str, Any] | None = None,
        steps: Sequence[Callable[..., Any] | str] = (),
    ) -> None:
        super().__init__()
        named, self._user_code = name_objects({"settings": settings or {}, "steps": steps})
        self._settings = load_settings(preset, None, named["settings"]).with_steps(named["steps"])
        rules = training_splits(self._settings, ())[0].rules
        if self._settings.splits or any(rule.tokens is not None or rule.copies for rule in rules):
            raise UsageError(
                "select.tokens, select.copies and splits need training splits: use `webtext.build`"
            )
        self._scratch = storage.absolute(scratch)

    @beam.typehints.no_annotations  # or Beam warns that it has no use for them
    def expand(self, rows: beam.PCollection) -> dict[str, beam.PCollection]:
        # A new folder each time: the rows are not known yet, so no key could tell that they had changed.
        build = Build(
            output=f"{self._scratch}/{uuid.uuid4().hex}",
            settings=self._settings,
            user_code=self._user_code,
            clustered=True,
        )
        jobs.register(build.output, jobs.Job(build.run_id, self.label, ""))
        states = (
            rows
            | beam.BatchElements(BATCH_CHARACTERS, BATCH_CHARACTERS, element_size_fn=_characters)
            | beam.Map(_store, build.output)
            | beam.combiners.ToList()
            | beam.Map(_first_state, build)
        )
        for stage in cleaning_stages(self._settings):
            states |= RunStage(stage, build)
        return {
            "kept": states | "Kept" >> _ReadRows(_kept, build),
            "dropped": states | "Dropped" >> _ReadRows(_dropped, build),
        }


@beam.ptransform_fn
def _ReadRows(states: beam.PCollection, list_parts: Callable[[Any], Any], build: Build) -> beam.PCollection:
    parts = states | "List" >> beam.FlatMap(lambda state: list_parts(references.load_state(build, state)))
    return parts | beam.Reshuffle() | "Read" >> beam.FlatMapTuple(_rows)


def _kept(state: Any) -> Any:
    parts = records.passed_on(state.records.values())
    schema = tables.text_schema(common_schema(parts))
    return [(part, schema) for part in parts]


def _dropped(state: Any) -> Any:
    return [(part, tables.LEDGER) for record in state.records.values() for part in record.of(records.LEDGER)]


def _rows(part: Any, schema: Any) -> Iterator[Row]:
    for batch in part.batches():
        yield from publishable(widen(batch, schema)).to_pylist()


def _characters(row: Row) -> int:
    return len(row.get("text") or "") + 200


def _store(rows: Iterable[Any], folder: str) -> Any:
    path = f"{folder}/input/{uuid.uuid4().hex}.jsonl"
    storage.write_bytes(path, msgspec.json.Encoder().encode_lines(rows))
    return storage.describe(path)


def _first_state(files: Any, build: Build) -> Any:
    return references.store_state(State(dataclasses.replace(build, inputs=Inputs(text=tuple(sorted(files))))))

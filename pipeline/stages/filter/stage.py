"""The filter stage: passes each document through the steps, until one drops it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import MEASURES, digest
from webtext.pipeline.engine.stage import Phase, Stage, input_parts
from webtext.pipeline.engine.task import Task
from webtext.pipeline.engine.user_code.packing import find
from webtext.pipeline.engine.user_code.running import Loaded, UserCode, load
from webtext.pipeline.io import storage
from webtext.pipeline.stages.filter.benchmarks import BenchmarkOverlap
from webtext.pipeline.stages.filter.custom import CustomFilter
from webtext.pipeline.stages.filter.identifier.language_id import LanguageModel
from webtext.pipeline.stages.filter.language import Language, find_language_model
from webtext.pipeline.stages.filter.masking import mask_private_data
from webtext.pipeline.stages.filter.overlap.decontaminate import load_benchmarks
from webtext.pipeline.stages.filter.private_data import mask
from webtext.pipeline.stages.filter.quality.limits import rules_in_force
from webtext.pipeline.stages.filter.rules import Rules
from webtext.pipeline.stages.filter.step import Answer, Step, apply
from webtext.schemas import columns
from webtext.schemas.errors import WebtextError
from webtext.schemas.settings.filter import FilterSettings

BATCH_BYTES = 8 << 20  # each batch compiles its patterns anew, so small ones are joined
BATCH_ROWS = 16_384  # statistics take about 2 kB a row
MOST_REASONS = 100  # of one step. Each gets a line in the summary, the card and the report


def steps_in_order(
    settings: FilterSettings, model: LanguageModel, users: dict[str, Loaded]
) -> Iterator[tuple[str, Step]]:
    yield "language", Language(settings, model)
    if rules_in_force(settings):
        yield "rules", Rules(settings)
    for name in settings.custom:
        yield name, CustomFilter(users[name])
    for name in settings.steps:
        yield name, users[name]
    if settings.benchmarks:
        yield "benchmarks", BenchmarkOverlap(settings)
    if settings.mask_pii:
        yield "masking", mask_private_data


def filter_documents(model: LanguageModel, user_code: Sequence[UserCode], task: Task[list[Part]]) -> None:
    settings, users = task.settings.filter, {code.name: load(code) for code in user_code}
    steps = list(steps_in_order(settings, model, users))
    for documents in _batches(task):
        measures, rows = documents.select(["id", "source"]), np.arange(len(documents))
        for name, step in steps:
            answer = apply(name, step, documents)
            for measure, values in answer.measures.items():
                measures = columns.with_column(measures, measure, _spread(values, rows, len(measures)))
            if answer.reasons.null_count < len(documents):
                _drop(task, name, answer, documents["text"])
                stays = answer.reasons.is_null()
                documents, rows = answer.documents.filter(stays), rows[np.asarray(stays)]
            else:
                documents = answer.documents
            if not len(documents):
                break
        task.keep(documents)
        task.write(MEASURES, measures)
        task.advance(len(measures))
    for loaded in users.values():
        task.depend_on(loaded.opened)
    if settings.benchmarks and task.index == 0:
        for note in load_benchmarks(settings.benchmarks).notes:
            task.note(note)


def _batches(task: Task[list[Part]]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    size = count = 0
    for batch in task.batches():
        for start in range(0, len(batch), BATCH_ROWS):
            waiting.append(batch.slice(start, BATCH_ROWS))
            size, count = size + waiting[-1].nbytes, count + len(waiting[-1])
            if size >= BATCH_BYTES or count >= BATCH_ROWS:
                yield columns.concat(waiting).combine_chunks()
                waiting, size, count = [], 0, 0
    if waiting:
        yield columns.concat(waiting).combine_chunks()


def _spread(values: pa.Array, rows: np.ndarray, count: int) -> pa.Array:
    """`values` at `rows`, and null for the documents that an earlier step dropped."""
    if len(rows) == count:
        return values
    places = np.full(count, -1)
    places[rows] = np.arange(len(rows))
    return values.take(pa.array(places, mask=places < 0))


def _drop(task: Task[list[Part]], step: str, answer: Answer, texts: pa.ChunkedArray) -> None:
    """Reasons and details are published, and may quote the text. `texts` are as the step found them."""
    goes = answer.reasons.is_valid()
    reasons, details = answer.reasons.filter(goes), answer.details.filter(goes)
    if len(reasons.unique()) > MOST_REASONS:
        raise WebtextError(
            f'step {step} gives over {MOST_REASONS} reasons to drop: put what varies in "detail"'
        )
    if task.settings.filter.mask_pii:
        reasons, details = mask(reasons), mask(details)
    task.drop(columns.with_column(answer.documents, "text", texts).filter(goes), reasons, details)


class _FilterStage(Stage):
    def prepare(self, build: Build) -> Stage:
        """Users' code is read on the driver and travels with the job."""
        settings = build.settings.filter
        model = find_language_model(settings, build.output)
        if settings.benchmarks:
            load_benchmarks(settings.benchmarks)
        stamps = [storage.describe(storage.absolute(path)) for path in settings.benchmarks]
        code = [find(name, "filter.custom", build.user_code) for name in settings.custom]
        code += [find(name, "filter.steps", build.user_code) for name in settings.steps]
        key = digest([self.version, settings, model, stamps, [each.digest for each in code]])
        phase = Phase(partial(filter_documents, model, code), over=input_parts)
        return replace(self, key=key, phases=(phase,))


FILTER: Stage = _FilterStage("filter", version="f274ab0d", phases=())

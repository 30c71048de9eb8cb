"""The filter stage: passes each document through the steps, until one drops it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from webtext.pipeline.common import counts
from webtext.pipeline.engine import layers
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part, common_schema
from webtext.pipeline.engine.records import MEASURES
from webtext.pipeline.engine.stage import Phase, Stage, State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.engine.user_code import packing
from webtext.pipeline.engine.user_code.running import Loaded, UserCode, load
from webtext.pipeline.io import storage
from webtext.pipeline.stages.filter.benchmarks import BenchmarkOverlap
from webtext.pipeline.stages.filter.custom import CustomFilter
from webtext.pipeline.stages.filter.identifier.language_id import LanguageModel
from webtext.pipeline.stages.filter.language import Language, find_language_model
from webtext.pipeline.stages.filter.masking import mask_column_names, mask_private_data, redaction_note
from webtext.pipeline.stages.filter.overlap.decontaminate import load_benchmarks
from webtext.pipeline.stages.filter.private_data import mask
from webtext.pipeline.stages.filter.quality.limits import rules_in_force
from webtext.pipeline.stages.filter.rules import Rules
from webtext.pipeline.stages.filter.step import Answer, Step, apply
from webtext.schemas import columns, tables
from webtext.schemas.errors import WebtextError
from webtext.schemas.settings.filter import FilterSettings

BATCH_BYTES = 56 << 20  # each batch compiles its patterns anew, so small ones are joined
BATCH_ROWS = 16_384  # statistics take about 2 kB a row
MOST_REASONS = 100  # of one step. Each gets a line in the summary, the card and the report


def steps_in_order(
    settings: FilterSettings, model: LanguageModel, users: dict[str, Loaded], redacted: set[str]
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
        yield "masking", partial(mask_private_data, redacted=redacted)


class Found(NamedTuple):
    """What the settings name. Users' code is read on the driver, and travels with the job."""

    model: LanguageModel
    benchmarks: list[storage.File]
    code: list[UserCode]


class Filtering(NamedTuple):
    part: Part
    schema: pa.Schema | None  # for users' code, which may read a field that only other files have

    def cache_key(self) -> object:
        return self.part.digest, self.schema and self.schema.serialize().hex().decode()


def find(build: Build) -> Found:
    settings = build.settings.filter
    model = find_language_model(settings, build.output)
    if settings.benchmarks:
        load_benchmarks(settings.benchmarks)
    code = [packing.find(name, "filter.custom", build.user_code) for name in settings.custom]
    code += [packing.find(name, "filter.steps", build.user_code) for name in settings.steps]
    return Found(model, [storage.describe(storage.absolute(path)) for path in settings.benchmarks], code)


def each_part(has_user_code: bool, state: State) -> list[Filtering]:
    schema = _in_fixed_order(common_schema(state.input)) if has_user_code else None
    return [Filtering(part, schema) for part in state.input]


def _in_fixed_order(schema: pa.Schema) -> pa.Schema:
    """Ours, then the inputs' by name, so that a new file with no new field leaves the cache keys alone."""
    return pa.schema(sorted(schema, key=lambda field: field.name if tables.is_open(field.name) else ""))


def filter_part(found: Found, task: Task[Filtering]) -> None:
    settings, users = task.settings.filter, {code.name: load(code) for code in found.code}
    redacted: set[str] = set()
    steps = list(steps_in_order(settings, found.model, users, redacted))
    part, schema = task.piece
    stays, changes = [], []
    for before in _batches(part):
        before = columns.widen(before, schema) if schema else before
        after, rows = _filter_batch(task, steps, before)
        stays.append(np.isin(np.arange(len(before)), rows))
        if len(after):
            counted = counts.text_counts(after["text"]).append_column(
                tables.SITE_HASH, counts.site_hashes(after)
            )
            for field, values in zip(counted.schema, counted.columns, strict=True):
                after = after.append_column(field, values)
            changes.append((before if len(after) == len(before) else before.filter(stays[-1]), after))
    changed = layers.changes(*map(columns.concat, zip(*changes, strict=True))) if changes else None
    task.keep_part(part, np.concatenate(stays), changed)
    for loaded in users.values():
        task.depend_on(loaded.opened)
    for note in load_benchmarks(settings.benchmarks).notes if settings.benchmarks else ():
        task.note(note)
    if redacted:
        task.note(redaction_note(redacted))


def _filter_batch(
    task: Task[Any], steps: Sequence[tuple[str, Step]], documents: pa.Table
) -> tuple[pa.Table, np.ndarray]:
    """The documents that stay, as the steps leave them, and their rows."""
    measures, rows = documents.select(["id", "source"]), np.arange(len(documents))
    for name, step in steps:
        answer = apply(name, step, documents)
        for measure, values in answer.measures.items():
            measures = columns.with_column(measures, measure, _spread(values, rows, len(measures)))
        if answer.reasons.null_count < len(documents):
            _drop(task, name, answer)
            stays = answer.reasons.is_null()
            documents, rows = answer.documents.filter(stays), rows[np.asarray(stays)]
        else:
            documents = answer.documents
        if not len(documents):
            break
    if task.settings.filter.mask_pii:
        documents, measures = mask_column_names(documents), mask_column_names(measures)
    task.write(MEASURES, measures)
    task.advance(len(measures))
    return documents, rows


def _batches(part: Part) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    size = count = 0
    for batch in part.batches():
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


def _drop(task: Task[Any], step: str, answer: Answer) -> None:
    """Reasons and details are published, and may quote the text."""
    goes = answer.reasons.is_valid()
    reasons, details = answer.reasons.filter(goes), answer.details.filter(goes)
    if len(reasons.unique()) > MOST_REASONS:
        raise WebtextError(
            f'step {step} gives over {MOST_REASONS} reasons to drop: put what varies in "detail"'
        )
    if task.settings.filter.mask_pii:
        reasons, details = mask(reasons), mask(details)
    task.drop(answer.documents.drop_columns("text").filter(goes), reasons, details)


def phases(build: Build, found: Found) -> list[Phase]:
    over = partial(each_part, bool(found.code))
    return [Phase(partial(filter_part, found), over=over, cache_key=Filtering.cache_key)]


FILTER = Stage(
    "filter",
    settings=("filter",),
    needs=("documents",),
    gives=("language", tables.BYTES, tables.WORDS, tables.MARKS, tables.SITE_HASH),
    reasons=None,  # a user's step names its own
    find=find,
    extra_for=lambda found: "" if isinstance(found.model, str) else "fasttext",
    make_phases=phases,
)

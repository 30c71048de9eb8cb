"""The filter stage: language, quality rules, users' filters, masking, and benchmark overlap."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline import storage
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.stage import Phase, Stage, input_parts
from webtext.pipeline.engine.task import Task
from webtext.pipeline.overlap.decontaminate import load_benchmarks
from webtext.pipeline.steps import custom
from webtext.pipeline.steps.identifier import language_id
from webtext.pipeline.steps.private_data import mask
from webtext.pipeline.steps.quality import measures
from webtext.pipeline.steps.quality.limits import Rule, measures_table, rules_in_force
from webtext.schemas.errors import UsageError
from webtext.schemas.reasons.filter import FilterReason
from webtext.schemas.settings.filter import FilterSettings

BATCH_BYTES = 8 << 20  # each batch compiles its patterns anew, so small ones are joined
BATCH_ROWS = 16_384  # statistics take about 2 kB a row


def recipe(build: Build) -> object:
    settings = build.settings.filter
    known = [*language_id.known_languages(), language_id.UNDETERMINED]
    for code in settings.languages:
        if code not in known:
            raise UsageError(f"filter.languages: unknown language {code!r}. Known: {', '.join(known)}")
    if settings.benchmarks:
        load_benchmarks(settings.benchmarks)
    stamps = [storage.describe(storage.absolute(path)) for path in settings.benchmarks]
    return settings, stamps, [custom.source_digest(name) for name in settings.custom]


def filter_parts(task: Task[list[Part]]) -> None:
    settings = task.settings.filter
    histograms: dict[Rule, np.ndarray] = defaultdict(lambda: np.zeros(1, np.int64))
    for rows in _batches(task.piece):
        count = len(rows)
        rows = _keep_languages(task, rows)
        if rules_in_force(settings):
            rows = _apply_rules(task, rows, histograms)
        for name in settings.custom:
            rows = _drop(task, rows, FilterReason.CUSTOM, custom.objections(name, rows))
        unmasked = rows["text"]
        if settings.mask_pii:
            rows = _with(rows, "text", mask(unmasked))
        if settings.benchmarks:
            rows = _drop(task, rows, FilterReason.BENCHMARK, _shared_passages(rows, unmasked, settings))
        task.keep(rows)
        task.advance(count)
    task.write("measures", measures_table(histograms))
    if settings.benchmarks and task.index == 0:
        for note in load_benchmarks(settings.benchmarks).notes:
            task.note(note)


def _batches(parts: Sequence[Part]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    size = count = 0
    for part in parts:
        for batch in part.batches():
            for start in range(0, len(batch), BATCH_ROWS):
                waiting.append(batch.slice(start, BATCH_ROWS))
                size, count = size + waiting[-1].nbytes, count + len(waiting[-1])
                if size >= BATCH_BYTES or count >= BATCH_ROWS:
                    yield pa.concat_tables(waiting).combine_chunks()
                    waiting, size, count = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()


def _keep_languages(task: Task[list[Part]], rows: pa.Table) -> pa.Table:
    settings = task.settings.filter
    guesses = language_id.identify(rows["text"])
    codes = guesses.languages(settings.min_language_fit)
    rows = _with(rows, "language", codes)
    if not settings.languages:
        return rows
    details: list[str | None] = [None] * len(rows)
    needed = guesses.needed_fit(settings.min_language_fit)
    for row in np.flatnonzero(np.isin(codes, settings.languages, invert=True)):
        nearest, fit = guesses.nearest[row], guesses.fit[row]
        if codes[row] != language_id.UNDETERMINED:
            details[row] = (
                f"{nearest}: fit {fit:.3f}, not among {', '.join(settings.languages)} (filter.languages)"
            )
        elif fit:
            details[row] = (
                f"und: fit to {nearest} {fit:.3f}, below {needed[row]:.3g} (filter.min_language_fit)"
            )
        else:
            details[row] = "und: no letters of a known language (filter.languages)"
    return _drop(task, rows, FilterReason.LANGUAGE, details)


def _apply_rules(task: Task[list[Part]], rows: pa.Table, histograms: dict[Rule, np.ndarray]) -> pa.Table:
    settings = task.settings.filter
    codes = rows["language"].to_numpy().astype(str)
    measured = measures.measure(rows["text"].combine_chunks(), codes, settings)
    for rule, values in measured.values.items():
        histograms[rule] = histograms[rule] + rule.histogram(values)
    reasons, details = measured.verdicts(settings)
    is_kept = ~reasons.astype(bool)
    task.drop(rows.filter(~is_kept), reasons[~is_kept].tolist(), details[~is_kept].tolist())
    return _with(rows, "text", measured.texts).filter(is_kept)


def _shared_passages(rows: pa.Table, unmasked: pa.ChunkedArray, settings: FilterSettings) -> list[str | None]:
    """A benchmark may hold an address or its stand-in. Only masked text is quoted."""
    benchmarks = load_benchmarks(settings.benchmarks)
    details = benchmarks.find(rows["text"])
    changed = np.flatnonzero(pc.not_equal(rows["text"], unmasked))
    for row, detail in zip(changed, benchmarks.find(unmasked.take(changed)), strict=True):
        if detail and not details[row]:
            details[row] = f"{detail.rpartition(': ')[0]}: a passage that holds an address"
    return details


def _drop(task: Task[list[Part]], rows: pa.Table, reason: str, details: Sequence[str | None]) -> pa.Table:
    """Drops the rows that have a detail, and returns the rest. Details may quote the text."""
    column = pa.array(details, pa.string())
    if column.null_count == len(rows):
        return rows
    published = mask(column.drop_null()) if task.settings.filter.mask_pii else column.drop_null()
    task.drop(rows.filter(column.is_valid()), reason, published)
    return rows.filter(column.is_null())


def _with(rows: pa.Table, name: str, values: pa.Array | np.ndarray) -> pa.Table:
    field = rows.schema.field(name)
    return rows.set_column(rows.schema.get_field_index(name), field, pa.array(values, field.type))


FILTER = Stage(
    "filter",
    version="3",
    recipe=recipe,
    phases=(Phase(filter_parts, over=input_parts),),
)

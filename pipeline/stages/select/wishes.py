"""What is asked of each source, and whether the documents' columns allow it."""

import difflib
import sys
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from webtext.pipeline.engine.build import Build
from webtext.pipeline.io.readers.documents import choose_readers
from webtext.pipeline.io.readers.fields import Fields, listed
from webtext.pipeline.io.readers.text_formats import PlainText, RowGroups
from webtext.pipeline.stages.score.classifier.builtin import builtin_model
from webtext.pipeline.stages.select.expressions import Expression
from webtext.schemas import columns, tables
from webtext.schemas.errors import UsageError
from webtext.schemas.settings import Source

LOOK_BYTES = 64 << 20  # of the inputs, to learn their fields before any work
FILE_BYTES = 64 << 10  # what opening a file counts as


class Wish(NamedTuple):
    source: str
    limits: dict[str, float]  # the highest score that stays, by column
    where: Expression | None
    by: Expression | None
    top: float
    tokens: int | None  # its share of the training split
    epochs: int

    @property
    def has_cut(self) -> bool:
        return self.top < 1 or self.tokens is not None

    @property
    def is_nothing(self) -> bool:
        return not (self.limits or self.where or self.has_cut)


def wishes_of(build: Build) -> list[Wish]:
    settings, fed = build.settings, {branch.source for branch in build.branches.values()}
    sources = {
        name: settings.sources.get(name, Source())
        for name in settings.source_names
        if name in fed or name in settings.sources or not settings.sources
    }
    budget, weights = settings.select.tokens, sum(source.weight for source in sources.values())
    if budget and not weights:
        raise UsageError("select.tokens can't be filled: every source's weight is 0")

    def expression(source: str, name: str) -> Expression | None:
        text = getattr(settings.of(source).select, name)
        table = "select" if text == getattr(settings.select, name) else f"sources.{source}.select"
        return Expression(f"{table}.{name}", text.strip()) if text and text.strip() else None

    wishes = []
    for name, source in sources.items():
        own = settings.of(name).select
        limits = {"adult": own.max_adult, "spam": own.max_spam}
        limits = {column: limit for column, limit in limits.items() if limit < 1}
        tokens = budget and round(budget * source.weight / weights)
        by = expression(name, "by")
        wishes.append(Wish(name, limits, expression(name, "where"), by, own.top, tokens, source.epochs or 1))
    return wishes


def check(wishes: Sequence[Wish], schema: pa.Schema) -> None:
    """Refuses an expression that does not suit documents with these columns."""
    names = [name for name in schema.names if not name.startswith("webtext.")]
    for wish in wishes:
        for expression in filter(None, (wish.where, wish.by)):
            for name in expression.missing(schema):
                close = difflib.get_close_matches(name, names, n=1)
                if quoted := [each for each in names if each.startswith(f"{name}-")]:
                    hint = f'write "{quoted[0]}" in double quotes'
                elif f'"{name}"' in expression.text and not close:
                    hint = f"a string goes in single quotes, as in '{name}'"
                else:
                    hint = f"did you mean {close[0]}?" if close else f"there are {listed(sorted(names))}"
                raise expression.fault(f"there is no column `{name}`: {hint}")
            _check_labels(expression, schema)
        if wish.where:
            wish.where.truths(schema.empty_table())
        if wish.by:
            wish.by.numbers(schema.empty_table())


def _check_labels(expression: Expression, schema: pa.Schema) -> None:
    """With a misspelt label, `kind != 'products'` would drop nothing, and say nothing."""
    for name, label in expression.compared_strings(schema):
        if name.lower() not in tables.SCORES.names:
            continue
        labels = next((head.classes for head in builtin_model().heads if head.name == name.lower()), ())
        if labels and label not in labels:
            close = difflib.get_close_matches(label.lower(), labels, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"it is one of {', '.join(sorted(labels))}"
            if f"input_{name}" in schema.names:
                hint += f" (your input's field is `input_{name}`)"
            raise expression.fault(f"`{name}` is never '{label}': {hint}")


def check_beforehand(build: Build, wishes: Sequence[Wish]) -> None:
    """Before any work. A column that an input or a step may yet bring is taken on trust."""
    users_scores = ((name, pa.null()) for name in build.settings.scores)  # of a type not yet known
    schema = pa.schema([*tables.DOCUMENTS, *tables.SCORES, *users_scores])

    def missing() -> list[str]:
        expressions = (each for wish in wishes for each in (wish.where, wish.by) if each)
        return list({name.lower(): name for each in expressions for name in each.missing(schema)}.values())

    if missing():
        brought = [_brought(build.on(branch)) for branch in build.branches]
        if brought and None not in brought:
            schema = columns.common_schema([schema, *brought])
        else:
            schema = pa.schema([*schema, *((name, pa.null()) for name in missing())])
    check(wishes, schema)


def _brought(branch: Build) -> pa.Schema | None:
    """The open columns of a branch's documents, if a quick look can tell."""
    fields, schema = Fields(branch.settings.extract), pa.schema([])
    size = FILE_BYTES * len(branch.inputs.text)
    if branch.settings.filter.steps or size > LOOK_BYTES:
        return None
    for file, form in choose_readers(branch.inputs.text, branch.settings.extract).items():
        for reader in form.split(file, sys.maxsize) if form and form is not PlainText else ():
            for batch, _ in reader.batches(fields, lambda malformed: None):
                schema = columns.common_schema([schema, pa.schema(field for field, _ in batch.carried)])
                if isinstance(reader, RowGroups):  # all its rows have the same
                    break
                size += sum(map(len, batch.texts)) + sum(values.nbytes for _, values in batch.carried)
                if size > LOOK_BYTES:
                    return None
    return schema

"""Refuses expressions that do not suit the documents' columns: before any work, if those can be known."""

import difflib
import sys
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine.build import Build
from webtext.pipeline.stages.select import attributes, comparisons
from webtext.pipeline.stages.select.expressions import Expression
from webtext.pipeline.stages.select.judging import RANK, uses_rank, with_rank
from webtext.pipeline.stages.select.rules import Rule, Split, splits_of
from webtext.schemas import columns, tables
from webtext.schemas.errors import UsageError
from webtext.schemas.wording import first_few

SCAN_BYTES = 64 << 20  # of the inputs, to learn their fields before any work
FILE_BYTES = 64 << 10  # what opening a file counts as
_NO_SCORES = "this build has no built-in scores: build it with shards.builtin_scores = true"


def check(splits: Sequence[Split], schema: pa.Schema) -> None:
    """`schema` is what expressions see."""
    empty = pa.schema(field for field in schema if not field.name.startswith("webtext.")).empty_table()
    ranked = with_rank(empty, np.empty(0))
    rules = [rule for split in splits for rule in split.rules]
    if "spam" not in schema.names and any(rule.limits_spam_or_adult for rule in rules):
        raise UsageError(_NO_SCORES)
    evaluations = {"where": Expression.truths, "group": Expression.labels}
    for name, expression, sees_rank in dict.fromkeys(each for rule in rules for each in _uses(rule)):
        documents = ranked if sees_rank else empty
        for missing in expression.missing(documents.schema):
            hint = _hint(missing, expression, empty.column_names)
            raise expression.fault(f"there is no column `{missing}`: {hint}")
        users = [rule for rule in rules if expression in rule.expressions]
        comparisons.check(
            expression, documents.schema, splits[0].rules, any(rule.is_masked for rule in users)
        )
        evaluations.get(name, Expression.numbers)(expression, documents)


def _uses(rule: Rule) -> list[tuple[str, Expression, bool]]:
    """Each expression, after its setting's name, and whether it sees `rank`."""
    names = (each.setting.rpartition(".")[2] for each in rule.expressions)
    return [
        (name, expression, name == "copies" and uses_rank(rule))
        for name, expression in zip(names, rule.expressions, strict=True)
    ]


def _hint(name: str, expression: Expression, names: list[str]) -> str:
    if name.lower() == RANK:
        return "only select.copies sees it, and it needs select.by"
    if name.lower() in tables.SCORES.names:
        return _NO_SCORES
    if quoted := [each for each in names if each.startswith(f"{name}-")]:
        return f'write "{quoted[0]}" in double quotes'
    if close := difflib.get_close_matches(name, names, n=1):
        return f"did you mean {close[0]}?"
    if f'"{name}"' in expression.text:
        return f"a string goes in single quotes, as in '{name}'"
    return f"there are {first_few((f'`{each[:50]}`' for each in sorted(names)), 40)}"


def check_beforehand(build: Build, added: Collection[str] = ()) -> None:
    """Checks before any work. `added` are the columns of users' stages.

    If the inputs' fields can't be learnt quickly, an unknown name is taken to be one, until select starts.
    """
    splits = splits_of(build)
    untyped = ((name, pa.null()) for name in {*build.settings.scores, *added} - {"text"})
    ours = pa.schema([*tables.DOCUMENTS, *tables.SCORES, *untyped])
    uses = {each for split in splits for rule in split.rules for each in _uses(rule)}
    if not uses:
        return
    fields = [_input_fields(build.on(branch)) for branch in build.branches]
    if fields and None not in fields:
        check(splits, attributes.visible_schema([columns.common_schema([ours, each]) for each in fields]))
        return
    named = {name.lower(): name for _, expression, _ in uses for name in expression.missing(ours)}
    check(splits, pa.schema([*ours, *((name, pa.null()) for name in sorted(named.values()))]))


def _input_fields(branch: Build) -> pa.Schema | None:
    """The inputs' own fields, or None if they are too large to scan or a user's step may add more."""
    # `webtext preview` checks too, and should not wait for these imports.
    from webtext.pipeline.io.readers.documents import choose_readers
    from webtext.pipeline.io.readers.fields import Fields
    from webtext.pipeline.io.readers.text_formats import PlainText, RowGroups

    fields, schema = Fields(branch.settings.extract), pa.schema([])
    size = FILE_BYTES * len(branch.inputs.text)
    if branch.settings.filter.steps or size > SCAN_BYTES:
        return None
    for file, form in choose_readers(branch.inputs.text, branch.settings.extract).items():
        for reader in form.split(file, sys.maxsize) if form and form is not PlainText else ():
            for batch, _ in reader.batches(fields, lambda malformed: None):
                schema = columns.common_schema([schema, pa.schema(field for field, _ in batch.carried)])
                if isinstance(reader, RowGroups):  # all its rows have the same
                    break
                size += sum(map(len, batch.texts)) + sum(values.nbytes for _, values in batch.carried)
                if size > SCAN_BYTES:
                    return None
    return schema

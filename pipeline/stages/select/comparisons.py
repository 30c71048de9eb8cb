"""Refuses comparisons that can never match. Otherwise `source != 'wiki'` could keep everything in silence."""

import difflib
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import product
from typing import Any

import pyarrow as pa

from webtext.pipeline.common.ids import ID_LENGTH
from webtext.pipeline.stages.select import sql
from webtext.pipeline.stages.select.expressions import Expression, column_named
from webtext.pipeline.stages.select.rules import Rule
from webtext.schemas import tables
from webtext.schemas.wording import first_few


def check(expression: Expression, schema: pa.Schema, rules: Sequence[Rule], is_masked: bool) -> None:
    """`rules` has one for each source."""
    tree, sources = expression.tree(schema), [rule.source for rule in rules]
    for name, value, is_equality in _compared_constants(tree):
        column = column_named(name, schema) or name
        if problem := _why_impossible(column, value, is_equality, sources, _own_field(column, schema)):
            shown = repr(value) if isinstance(value, str) else value
            raise expression.fault(f"`{name}` is never {shown}: {problem}")
    if "source" in expression.columns(schema) and (own := _own_field("source", schema)):
        # Such as `source like 'wiki%'`, or `source` as the group, where the build has only one source.
        strings = [value.strip("%^$.*").lower() for value in sql.constants(tree) if isinstance(value, str)]
        names_source = any(string and string in name.lower() for string in strings for name in sources)
        if not names_source and (strings or len(sources) == 1):
            raise expression.fault(
                f"`source` is {_source_names(sources)}. For your input's field, write {own}"
            )
    if is_masked:
        _check_masking(expression, schema)


def _compared_constants(tree: sql.Node) -> Iterator[tuple[str, Any, bool]]:
    """Each bare column, with each literal that it is compared to, and whether for equality."""
    for node in sql.walk(tree):
        sides = sql.operands(node)
        names = [".".join(side["column_names"]) for side in sides if side["class"] == "COLUMN_REF"]
        values = sql.constants([side for side in sides if side["class"] == "CONSTANT"])
        yield from product(names, values, [node["type"] in sql.EQUALITIES])


def _own_field(column: str, schema: pa.Schema) -> str | None:
    """How to write an input's field that has the same name as this column of ours."""
    alike = (name for name in schema.names if name.lower() in (column, f"input_{column}") and name != column)
    return next((f"`{name}`" for name in alike), None)


def _why_impossible(
    column: str, value: Any, is_equality: bool, sources: list[str], own: str | None
) -> str | None:
    """Why one of our columns can't have this value."""
    pointer = f". For your input's field, write {own}" if own else ""
    is_out_of_range = isinstance(value, int | float | Decimal) and not 0 <= value <= 1
    if own and column in tables.SCORES.names and is_out_of_range:
        return f"it is a built-in score, from 0 to 1{pointer}"
    if not is_equality or value is None:
        return None
    if column == "id" and not re.fullmatch(f"[0-9a-f]{{{ID_LENGTH}}}", str(value)):
        return f"it has {ID_LENGTH} hex digits. For your input's id, write `source_id`"
    if column == "source" and value not in sources:
        return f"it is {_source_names(sources)}{pointer}"
    if own and column == "language" and not re.match(r"[a-z]{2,3}(?![a-z])", str(value)):
        return f"it is a code such as 'en'{pointer}"
    if column in ("kind", "topic") and isinstance(value, str):
        from webtext.pipeline.stages.score.classifier.builtin import builtin_model

        labels = next(head.classes for head in builtin_model().heads if head.name == column)
        if value not in labels:
            close = difflib.get_close_matches(value.lower(), labels, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"it is one of {', '.join(sorted(labels))}"
            return hint + pointer
    return None


def _source_names(sources: list[str]) -> str:
    return f"the name of a source in the settings, here {first_few(map(repr, sources), 20, ' or ')}"


def _check_masking(expression: Expression, schema: pa.Schema) -> None:
    """Masking comes before select, so no document has an address or a credential any more."""
    for node in filter(_is_single_test, sql.walk(expression.tree(schema))):
        names = (column_named(name, schema) or "" for name in sql.references(node))
        column = next((name for name in names if _is_masked(name)), None)
        if not column:
            continue
        # A credential is known by its field's name, and is replaced whole.
        path = next(each["column_names"] for each in sql.walk(node) if each["class"] == "COLUMN_REF")
        field = path[-1] if node["type"] in sql.EQUALITIES else "text"
        for string in (value for value in sql.constants(node) if isinstance(value, str)):
            example = re.sub("^%?@|%@", "name@", string).strip("%")  # of what a pattern would match
            if (stored := _masked(field, example)) != example:
                raise expression.fault(
                    f"`{column}` is masked before select sees it, so {string!r} would never match, as it has "
                    f"become {stored!r}: drop such documents in a step of your own, which runs before "
                    "masking, or set filter.mask_pii = false"
                )


def _is_single_test(node: sql.Node) -> bool:
    """A comparison, or a function such as `like`, that holds no other comparison."""
    _, *below = sql.walk(node)
    return bool(node["class"] == "FUNCTION" or sql.operands(node)) and not any(map(sql.operands, below))


def _is_masked(column: str) -> bool:
    return column in ("text", *tables.DECLARED.names) or (
        tables.is_open(column) and column not in ("", "site")
    )


def _masked(field: str, value: str) -> str:
    from webtext.pipeline.stages.filter.private.fields import FieldMasker  # few expressions need this import

    return FieldMasker().mask_column(field, pa.array([value]))[0].as_py()

"""A setting that is an SQL expression, and its values for a table of documents."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.stages.select import sql
from webtext.schemas.errors import UsageError

_TEXT_HINT = ". Text, such as a CSV cell, becomes a number with try_cast(NAME as double)"


class Expression(NamedTuple):
    """Each fault is a UsageError that names the setting."""

    setting: str  # such as "select.where"
    text: str

    def tree(self, schema: pa.Schema) -> sql.Node:
        with self._as_usage_errors():
            return sql.parse(self._sql(schema))

    def missing(self, schema: pa.Schema) -> list[str]:
        """The columns that it names, and these documents lack."""
        names = [name for name in sql.references(self.tree(schema)) if not column_named(name, schema)]
        for name in filter(sql.NONDETERMINISTIC.fullmatch, map(str.lower, names)):
            raise self.fault(f"`{name}` would give another corpus on each run")
        return names

    def columns(self, schema: pa.Schema) -> list[str]:
        """Those of the schema that it reads."""
        names = (column_named(name, schema) for name in sql.references(self.tree(schema)))
        return list(dict.fromkeys(filter(None, names)))

    def truths(self, documents: pa.Table) -> np.ndarray:
        """Null counts as false."""
        values = self._values(documents)
        if values.null_count < len(values) or not self._has_untyped(documents):
            self._require(values.type == pa.bool_(), values, "true or false")
        return values.cast(pa.bool_()).fill_null(False).to_numpy()

    def numbers(self, documents: pa.Table) -> np.ndarray:
        """Null becomes NaN, and a time the seconds since 1970."""
        values, types = self._values(documents), pa.types
        if types.is_timestamp(values.type) or types.is_date(values.type):
            return values.cast(pa.timestamp("us"), safe=False).cast(pa.int64()).to_numpy() / 1e6
        if types.is_decimal(values.type):  # a direct cast can miss the nearest float
            values = values.cast(pa.string())
        else:
            kinds = types.is_integer, types.is_floating, types.is_boolean, types.is_null
            self._require(any(is_kind(values.type) for is_kind in kinds), values, "a number or a time")
        return values.cast(pa.float64(), safe=False).to_numpy()

    def labels(self, documents: pa.Table) -> pa.ChunkedArray:
        """Each value as text."""
        values = self._values(documents)
        self._require(not pa.types.is_nested(values.type), values, "single values")
        with self._as_usage_errors():
            return _nan_as_null(values.combine_chunks()).cast(pa.string())

    def fault(self, problem: str) -> UsageError:
        return UsageError(f"{self.setting}: {problem}")

    def _require(self, is_right: bool, values: pa.ChunkedArray, wanted: str) -> None:
        if not is_right:
            hint = _TEXT_HINT * (values.type == pa.string() and "number" in wanted)
            raise self.fault(f"{self.text} gives values of type {values.type}, not {wanted}{hint}")

    def _has_untyped(self, documents: pa.Table) -> bool:
        return any(documents[name].type == pa.null() for name in self.columns(documents.schema))

    def _values(self, documents: pa.Table) -> pa.ChunkedArray:
        names = self.columns(documents.schema)
        if len({name.lower() for name in names}) < len(names):
            raise self.fault("SQL can't tell apart columns whose names differ only in case")
        columns = {name: _without_nans(documents[name]) for name in names}
        with self._as_usage_errors():
            rows = pa.table(columns or {"nothing": pa.nulls(len(documents))})
            return sql.evaluate(self._sql(documents.schema), rows)

    def _sql(self, schema: pa.Schema) -> str:
        """A column's bare name needs no quotes, whatever is in it."""
        return '"{}"'.format(self.text.replace('"', '""')) if self.text in schema.names else self.text

    @contextmanager
    def _as_usage_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            problem = str(error)
            is_about_text = problem.startswith("Cannot ") and "VARCHAR" in problem
            raise self.fault(problem + _TEXT_HINT * is_about_text) from None


def column_named(name: str, schema: pa.Schema) -> str | None:
    """As in any SQL case is ignored, unless that leaves a choice."""
    alike = [each for each in schema.names if each.lower() == name.lower()]
    return name if name in alike else next(reversed(alike), None)


def _without_nans(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array(list(map(_nan_as_null, column.chunks))) if column.num_chunks else column


def _nan_as_null(values: pa.Array) -> pa.Array:
    """NaN is how many programs write a missing value, so `is null` and `coalesce` must see it as one."""
    if pa.types.is_floating(values.type):
        values = values.cast(pa.float32()) if values.type == pa.float16() else values
        return pc.if_else(pc.is_nan(values), None, values)
    if pa.types.is_struct(values.type) and values.type.num_fields:
        members = list(map(_nan_as_null, values.flatten()))
        return pa.StructArray.from_arrays(members, values.type.names, mask=values.is_null())
    return values

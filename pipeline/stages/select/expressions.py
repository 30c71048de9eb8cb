"""Users' SQL, run by a DuckDB that can reach no file, network or extension.

An expression sees one document at a time, and neither chance nor the clock. So no result depends on how
documents are dealt to tasks, or on when they are.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from webtext.schemas.errors import UsageError

_SEALED = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
}
_UNSTEADY = re.compile(
    r"(gen_)?random.*|uuid(v\d)?|setseed|now|today|ago|age|(get_)?current_.*|localtime(stamp)?|transaction_timestamp"
)
_EQUALITIES = {"COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN"}
_TOO_WIDE = {"SUBQUERY", "WINDOW", "STAR", "POSITIONAL_REFERENCE", "PARAMETER"}


class Expression(NamedTuple):
    """Each fault is a UsageError that names the setting."""

    setting: str  # such as "select.where"
    text: str

    def missing(self, schema: pa.Schema) -> list[str]:
        """The columns that it names, and these documents lack."""
        known = {name.lower() for name in schema.names}
        names = [name for name in self._names(schema) if name.lower() not in known]
        for name in filter(_UNSTEADY.fullmatch, map(str.lower, names)):
            raise self.fault(f"`{name}` would give another corpus on each run")
        return names

    def columns(self, schema: pa.Schema) -> list[str]:
        """Those that it reads. As in any SQL case is ignored, unless that leaves a choice."""
        by_lower_case = {name.lower(): name for name in schema.names}
        names = (
            name if name in schema.names else by_lower_case[name.lower()] for name in self._names(schema)
        )
        return list(dict.fromkeys(names))

    def compared_strings(self, schema: pa.Schema) -> Iterator[tuple[str, str]]:
        """Each bare column, with each string that `=`, `!=` or `in` compares it to."""
        sql = self._sql(schema)
        query = f"SELECT {sql}".encode()  # each release of DuckDB serializes a constant in its own way
        for node in _parsed(sql):
            if node["type"] in _EQUALITIES:
                sides = node.get("children") or [node["left"], node["right"]]
                names = [".".join(side["column_names"]) for side in sides if side["class"] == "COLUMN_REF"]
                constants = [query[side["query_location"] :] for side in sides if side["class"] == "CONSTANT"]
                strings = [each.split(b"'")[1].decode() for each in constants if each.startswith(b"'")]
                yield from product(names, strings)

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
        kinds = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null
        self._require(any(is_kind(values.type) for is_kind in kinds), values, "a number or a time")
        return values.cast(pa.float64(), safe=False).to_numpy()

    def fault(self, problem: str) -> UsageError:
        return UsageError(f"{self.setting}: {problem}")

    def _require(self, is_right: bool, values: pa.ChunkedArray, wanted: str) -> None:
        if not is_right:
            raise self.fault(f"{self.text} gives values of type {values.type}, not {wanted}")

    def _has_untyped(self, documents: pa.Table) -> bool:
        return any(documents[name].type == pa.null() for name in self.columns(documents.schema))

    def _values(self, documents: pa.Table) -> pa.ChunkedArray:
        import duckdb

        names = self.columns(documents.schema)
        rows = documents.select(names) if names else pa.table({"nothing": pa.nulls(len(documents))})
        try:
            with _database().cursor() as connection:
                expression = duckdb.SQLExpression(self._sql(documents.schema))
                relation = connection.from_arrow(rows)
                relation.filter(expression.isnull()).limit(0).fetchall()  # refuses sum() and unnest()
                return relation.select(expression).to_arrow_table()[0]
        except duckdb.Error as error:
            raise self.fault(_plainly(error)) from None

    def _sql(self, schema: pa.Schema) -> str:
        """A column's bare name needs no quotes, whatever is in it."""
        return '"{}"'.format(self.text.replace('"', '""')) if self.text in schema.names else self.text

    def _names(self, schema: pa.Schema) -> list[str]:
        try:
            return _names_in(self._sql(schema))
        except ValueError as error:
            raise self.fault(str(error)) from None


@cache
def _database() -> Any:
    import duckdb

    database = duckdb.connect(config=_SEALED)  # type: ignore[arg-type]
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET lock_configuration = true").fetchall()
    return database


def _names_in(sql: str) -> list[str]:
    nodes = _parsed(sql)
    parameters = _references(node["lhs"] for node in nodes if node.get("syntax_type") == "LAMBDA_KEYWORD")
    return [name for name in _references(nodes[:1]) if name not in parameters]


@cache
def _parsed(sql: str) -> list[dict[str, Any]]:
    """Its nodes, the root first. Anything but one steady expression about one row is a ValueError."""
    if odd := re.search("[‘’“”]", re.sub("'[^']*'", "", sql)):
        raise ValueError(f"retype {odd[0]} as a straight quote: 'text' is a string, and \"name\" a column")
    with _database().cursor() as connection:
        [[tree]] = connection.execute("SELECT json_serialize_sql(?)", [f"SELECT {sql}"]).fetchall()
    if (parsed := json.loads(tree))["error"]:
        raise ValueError(parsed["error_message"])
    query, *more = (statement["node"] for statement in parsed["statements"])
    clauses = ("where_clause", "modifiers", "group_expressions", "having", "qualify", "sample")
    expressions = query.get("select_list", [])
    is_list = more or len(expressions) != 1
    if is_list or query["from_table"]["type"] != "EMPTY" or any(map(query.get, clauses)):
        raise ValueError("write one expression, and not a list or a query")
    if expressions[0]["alias"]:
        raise ValueError(f'syntax error at or near "{expressions[0]["alias"]}"')
    nodes = list(_nodes(expressions))
    for node in nodes:
        if node["class"] in _TOO_WIDE:
            raise ValueError("an expression sees one document's columns, by name: no query, window or *")
        if _UNSTEADY.fullmatch(node.get("function_name", "").lower()):
            raise ValueError(f"`{node['function_name']}` would give another corpus on each run")
    return nodes


def _references(trees: Any) -> list[str]:
    return [node["column_names"][0] for node in _nodes(list(trees)) if node["class"] == "COLUMN_REF"]


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict) and "class" in tree:
        yield tree
    for branch in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(branch)


def _plainly(error: Exception) -> str:
    first_lines = str(error).partition("\n\n")[0].partition("Candidate functions")[0]
    return " ".join(re.sub(r"^[\w ]+ Error: ", "", first_lines).split())

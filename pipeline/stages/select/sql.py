"""Parses users' SQL, and runs it in a DuckDB that can reach no file, network or extension.

An expression sees one document at a time, and neither chance nor the clock. So no result depends on how
documents are divided among tasks, or on when those run. Every fault is a ValueError.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, TypeAlias

import pyarrow as pa

Node: TypeAlias = dict[str, Any]  # of DuckDB's syntax tree

NONDETERMINISTIC = re.compile(
    r"(gen_)?random.*|uuid(v\d)?|setseed|now|today|ago|age|(get_)?current_.*|localtime(stamp)?|transaction_timestamp"
)
EQUALITIES = {
    f"COMPARE_{name}" for name in ("EQUAL", "NOTEQUAL", "IN", "NOT_IN", "DISTINCT_FROM", "NOT_DISTINCT_FROM")
}
_NOT_PER_ROW = {"SUBQUERY", "WINDOW", "STAR", "POSITIONAL_REFERENCE", "PARAMETER"}
SANDBOX = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
}
# One spelling for each number, so that '5.0' equals 5 and '4.6' does not. Any other text stays as it is.
_AS_NUMBER = """CASE WHEN lower(trim({0}::VARCHAR)) NOT IN ('', 'nan')
    THEN coalesce(try_cast({0}::VARCHAR AS DECIMAL(38, 18))::VARCHAR, {0}::VARCHAR) END"""
_WITHOUT_NAN = "CASE WHEN NOT isnan({0}) THEN {0} END"


def evaluate(sql: str, rows: pa.Table) -> pa.ChunkedArray:
    return _run(with_safe_comparisons(sql, rows.schema), rows)


def _run(sql: str, rows: pa.Table) -> pa.ChunkedArray:
    import duckdb

    with _connection() as connection:
        expression, relation = duckdb.SQLExpression(sql), connection.from_arrow(rows)
        relation.filter(expression.isnull()).limit(0).fetchall()  # refuses sum() and unnest()
        return relation.select(expression).to_arrow_table()[0]


@lru_cache(256)
def with_safe_comparisons(sql: str, schema: pa.Schema) -> str:
    """Rewrites comparisons, as DuckDB takes NaN to be above every number, and '4.6' to equal 5."""
    tree = _tree(sql)
    for node in reversed(list(walk(tree))):  # the innermost first
        sides = operands(node)
        kinds = [_type_of(side, schema) for side in sides]
        is_number = [pa.types.is_integer(kind) or pa.types.is_decimal(kind) for kind in kinds]
        is_text = [kind in (pa.string(), pa.large_string()) for kind in kinds]
        is_float = list(map(pa.types.is_floating, kinds))
        has_text = any(text and references(side) for side, text in zip(sides, is_text, strict=True))
        compares_text_to_number = node["type"] in EQUALITIES and has_text and any(is_number + is_float)
        for side, may_be_nan in zip(sides, is_float, strict=True):
            if template := _AS_NUMBER if compares_text_to_number else may_be_nan and _WITHOUT_NAN:
                replacement = _root(_tree(template.format(f"({as_sql(side)})")))
                side.clear()
                side.update(replacement)
    return as_sql(_root(tree))


def _type_of(node: Node, schema: pa.Schema) -> pa.DataType:
    try:
        return _run(as_sql(node), schema.empty_table()).type
    except ValueError:  # it needs a lambda's parameter, or has a fault that the whole expression will show
        return pa.null()


@cache
def parse(sql: str) -> Node:
    """Refuses anything but one deterministic expression about one row."""
    if odd := re.search("[‘’“”]", re.sub("'[^']*'", "", sql)):
        raise ValueError(f"retype {odd[0]} as a straight quote: 'text' is a string, and \"name\" a column")
    query, *more = (statement["node"] for statement in _tree(sql)["statements"])
    clauses = ("where_clause", "modifiers", "group_expressions", "having", "qualify", "sample")
    expressions = query.get("select_list", [])
    is_list = more or len(expressions) != 1
    if is_list or query["from_table"]["type"] != "EMPTY" or any(map(query.get, clauses)):
        raise ValueError("write one expression, and not a list or a query")
    if expressions[0]["alias"]:
        raise ValueError(f'syntax error at or near "{expressions[0]["alias"]}"')
    for node in walk(expressions):
        if node["class"] in _NOT_PER_ROW:
            raise ValueError("an expression sees one document's columns, by name: no query, window or *")
        if NONDETERMINISTIC.fullmatch(node.get("function_name", "").lower()):
            raise ValueError(f"`{node['function_name']}` would give another corpus on each run")
    return expressions[0]


def walk(tree: Any) -> Iterator[Node]:
    """Each node before those below it."""
    if isinstance(tree, dict) and "class" in tree:
        yield tree
    for branch in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from walk(branch)


def operands(node: Node) -> list[Node]:
    """The sides of a comparison, `in` or `between`. Any other node has none."""
    if not node["type"].startswith("COMPARE_"):
        return []
    sides = (node[name] for name in ("left", "right", "input", "lower", "upper") if name in node)
    return node.get("children") or list(sides)


def references(tree: Node) -> list[str]:
    """The names of the columns that it reads."""

    def names(part: Any) -> list[str]:
        return [node["column_names"][0] for node in walk(part) if node["class"] == "COLUMN_REF"]

    parameters = names([node["lhs"] for node in walk(tree) if node.get("syntax_type") == "LAMBDA_KEYWORD"])
    return [name for name in dict.fromkeys(names(tree)) if name not in parameters]


def constants(tree: Any) -> list[Any]:
    """The value of each literal. Each release of DuckDB serializes them in its own way, so it is asked."""
    literals = [as_sql(node) for node in walk(tree) if node["class"] == "CONSTANT"]
    with _connection() as connection:
        return list(connection.execute(f"SELECT {', '.join(literals)}").fetchone()) if literals else []


def as_sql(node: Node) -> str:
    tree = _tree("0")
    tree["statements"][0]["node"]["select_list"] = [node]
    with _connection() as connection:
        [sql] = connection.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchone()
    return sql.removeprefix("SELECT ")


def _tree(sql: str) -> Node:
    if (tree := json.loads(_serialized(sql)))["error"]:
        raise ValueError(tree["error_message"])
    return tree


@lru_cache(256)
def _serialized(sql: str) -> str:
    with _connection() as connection:
        return connection.execute("SELECT json_serialize_sql(?)", [f"SELECT {sql}"]).fetchone()[0]


def _root(tree: Node) -> Node:
    return tree["statements"][0]["node"]["select_list"][0]


@contextmanager
def _connection() -> Iterator[Any]:
    import duckdb

    try:
        with _database().cursor() as connection:
            yield connection
    except duckdb.Error as error:
        raise ValueError(problem(error)) from None


def problem(error: Exception) -> str:
    """DuckDB's message, on one line and without its lists of candidates."""
    first_lines = str(error).partition("\n\n")[0].partition("Candidate functions")[0]
    return " ".join(re.sub(r"^[\w ]+ Error: ", "", first_lines).split())


def connect(**limits: Any) -> Any:
    """A new database that can reach no file, network or extension."""
    import duckdb

    database = duckdb.connect(config=SANDBOX | limits)
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET lock_configuration = true").fetchall()
    return database


_database = cache(connect)

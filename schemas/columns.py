"""Open columns: those that inputs and steps bring, whose names and types nobody knows beforehand.

Tables that differ in them are joined under a common schema. A column whose type varies becomes JSON text.

>>> concat([pa.table({"year": [1999], "n": [1]}), pa.table({"year": ["c. 1850"], "n": [0.5]})]).to_pydict()
{'year': ['1999', '"c. 1850"'], 'n': [1.0, 0.5]}
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import pyarrow as pa

# A nested column that is wider or deeper is JSON text. Its keys are likely to be data, such as words.
MAX_MEMBERS, MAX_DEPTH = 256, 16

_JSON_MARK = {b"content": b"json"}
to_json = msgspec.json.Encoder(enc_hook=str).encode


def json_field(name: str) -> pa.Field:
    return pa.field(name, pa.string(), metadata=_JSON_MARK)


def is_json(field: pa.Field) -> bool:
    return field.metadata == _JSON_MARK


def from_values(name: str, values: Sequence[Any]) -> tuple[pa.Field, pa.Array]:
    """Python values as a column of their type, or as JSON text if they have no one type."""
    if _members_of(values) <= MAX_MEMBERS:
        with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            array = pa.array(values)
            return pa.field(name, array.type), array
    return json_field(name), _json_texts(values)


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, in order of first appearance, with a type that holds all its values."""
    fields: dict[str, pa.Field] = {}
    for schema in schemas:
        for field in schema:
            fields[field.name] = _common_field(fields.get(field.name, field), field)
    return pa.schema(fields.values())


def widen(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """`table` under a schema that is common to it and others."""
    if table.schema.equals(schema, check_metadata=True):
        return table
    return pa.Table.from_arrays([_widened(table, field) for field in schema], schema=schema)


def concat(tables: Sequence[pa.Table]) -> pa.Table:
    if all(table.schema.equals(tables[0].schema, check_metadata=True) for table in tables[1:]):
        return pa.concat_tables(tables)
    schema = common_schema(table.schema for table in tables)
    return pa.concat_tables(widen(table, schema) for table in tables)


def with_column(table: pa.Table, field: pa.Field | str, values: Any) -> pa.Table:
    """Replaces the column of that name, or else adds it."""
    index = table.schema.get_field_index(field if isinstance(field, str) else field.name)
    return table.append_column(field, values) if index < 0 else table.set_column(index, field, values)


def storable(schema: pa.Schema) -> pa.Schema:
    """A schema that Parquet can hold, and that other readers take."""
    return pa.schema(
        json_field(field.name)
        if _holds_empty_struct(field.type)
        else field.with_type(pa.string() if pa.types.is_null(field.type) else field.type)
        for field in schema
    )


def _common_field(one: pa.Field, other: pa.Field) -> pa.Field:
    if is_json(one) or is_json(other):
        return json_field(one.name)
    try:
        common = pa.unify_schemas([pa.schema([one]), pa.schema([other])], promote_options="permissive")[0]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return json_field(one.name)
    has_grown = common.type not in (one.type, other.type)
    return json_field(one.name) if has_grown and _members_in(common.type) > MAX_MEMBERS else common


def _members_of(values: Sequence[Any], depth: int = 0) -> float:
    """How many plain columns these values would make. Infinite if Arrow must not be asked."""
    kinds = set(map(type, values))
    if depth > MAX_DEPTH or {bool, float} <= kinds:  # Arrow would take True for 1.0
        return math.inf
    if list in kinds:
        return _members_of([item for value in values if type(value) is list for item in value], depth + 1)
    if dict not in kinds:
        return 1
    records = [value for value in values if type(value) is dict]
    if len(keys := set().union(*records)) > MAX_MEMBERS:
        return math.inf
    return sum(_members_of([record.get(key) for record in records], depth + 1) for key in keys)


def _members_in(kind: pa.DataType) -> int:
    return sum(_members_in(kind.field(index).type) for index in range(kind.num_fields)) or 1


def _widened(table: pa.Table, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    if (index := table.schema.get_field_index(field.name)) < 0:
        return pa.nulls(len(table), field.type)
    if is_json(field) and not is_json(table.field(index)):
        return _json_texts(list(map(_without_nulls, table[index].to_pylist())))
    return table[index] if table[index].type == field.type else table[index].cast(field.type, safe=False)


def _without_nulls(value: Any) -> Any:
    """A struct has a null for each key that only other rows had."""
    if isinstance(value, dict):
        return {key: _without_nulls(member) for key, member in value.items() if member is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _json_texts(values: Sequence[Any]) -> pa.Array:
    return pa.array([None if value is None else to_json(value) for value in values], pa.string())


def _holds_empty_struct(kind: pa.DataType) -> bool:
    members = [kind.field(index).type for index in range(kind.num_fields)]
    return any(map(_holds_empty_struct, members)) if members else pa.types.is_struct(kind)

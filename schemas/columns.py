"""Open columns: those that inputs and steps bring, whose names and types nobody knows beforehand.

Tables that differ in them are joined under a common schema, and no value changes. Where no type holds all
the values, the column is mixed: strings stay as they are, and other values become JSON text.

>>> concat([pa.table({"year": [1999], "n": [1]}), pa.table({"year": ["c. 1850"], "n": [0.5]})]).to_pydict()
{'year': ['1999', 'c. 1850'], 'n': [1.0, 0.5]}
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import accumulate, chain
from types import NoneType
from typing import Any

import pyarrow as pa

from webtext.schemas import column_types as types
from webtext.schemas.column_types import NoCommonType, mixed_field
from webtext.schemas.column_types import is_mixed as is_mixed
from webtext.schemas.mixed_values import cells, values_of

MANY_TABLES, FEW_ROWS = 32, 16

Column = tuple[pa.Field, pa.Array]


def is_json(field: pa.Field) -> bool:
    """Whether every cell is JSON text, strings too, as in the text/ of format 2."""
    return field.metadata == {b"content": b"json"} or field.type == pa.json_()


def from_values(name: str, values: Sequence[Any]) -> Column:
    """Python values as a column: the same that joining a column for each value would give."""
    try:
        return _from_values(name, values, 0)
    except NoCommonType:
        return mixed_field(name), cells(values)


def from_array(name: str, array: pa.Array) -> Column:
    """An array as a column, whose field says what `common_schema` must know of its values."""
    field = pa.field(name, array.type)
    try:
        return types.marked(field, array), array
    except NoCommonType:
        return mixed_field(name), cells(values_of(field, array))


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, in order of first appearance, with a type that holds all its values."""
    fields: dict[str, pa.Field] = {}
    for field in chain.from_iterable(schemas):
        try:
            fields[field.name] = types.common_field(fields.get(field.name, field), field)
        except NoCommonType:
            fields[field.name] = mixed_field(field.name)
    return pa.schema(fields.values())


def widen(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """`table` under a schema that is common to it and others."""
    if table.schema.equals(schema, check_metadata=True):
        return table
    return pa.Table.from_arrays([_widened_column(table, field) for field in schema], schema=schema)


def concat(tables: Sequence[pa.Table]) -> pa.Table:
    if not all(table.schema.equals(tables[0].schema, check_metadata=True) for table in tables[1:]):
        schema = common_schema(table.schema for table in tables)
        tables = [widen(table, schema) for table in tables]
    joined = pa.concat_tables(tables)
    # Whatever reads or writes a table pays for each chunk of each column.
    is_fragmented = len(tables) > MANY_TABLES and len(joined) < FEW_ROWS * len(tables)
    return joined.combine_chunks() if is_fragmented else joined


def with_column(table: pa.Table, field: pa.Field | str, values: Any) -> pa.Table:
    """Replaces the column of that name, or else adds it."""
    index = table.schema.get_field_index(field if isinstance(field, str) else field.name)
    return table.append_column(field, values) if index < 0 else table.set_column(index, field, values)


def storable(schema: pa.Schema) -> pa.Schema:
    """A schema that Parquet can hold, and that other readers take."""
    return pa.schema(map(_storable_field, schema))


def _storable_field(field: pa.Field) -> pa.Field:
    if is_mixed(field) or _holds_empty_struct(field.type):
        return mixed_field(field.name)
    return _nulls_as_strings(types.unmarked(field))


def _nulls_as_strings(field: pa.Field) -> pa.Field:
    """At any depth, since Arrow corrupts a slice of a list of nulls when it casts one."""
    if pa.types.is_null(field.type):
        return pa.field(field.name, pa.string())
    members = list(map(_nulls_as_strings, types.members(field.type)))
    return field.with_type(types.with_members(field.type, members))


def _holds_empty_struct(kind: pa.DataType) -> bool:
    members = [field.type for field in types.members(kind)]
    return any(map(_holds_empty_struct, members)) if members else pa.types.is_struct(kind)


def _from_values(name: str, values: Sequence[Any], depth: int) -> Column:
    kinds = set(map(type, values)) - {NoneType}
    if depth > types.MAX_DEPTH or (len(kinds) > 1 and kinds & {list, dict}):
        raise NoCommonType
    if kinds == {list}:
        array = _lists(values, depth)
    elif kinds == {dict}:
        array = _structs(values, depth)
    elif len(kinds) > 1:
        by_kind = ([value for value in values if type(value) is kind] for kind in sorted(kinds, key=str))
        field = reduce(types.common_field, (_from_values(name, some, depth)[0] for some in by_kind))
        return field, cells(values) if is_mixed(field) else pa.array(values, field.type)
    else:
        try:
            array = pa.array(values)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            return mixed_field(name), cells(values)
        return types.marked(pa.field(name, array.type), array, depth), array
    return pa.field(name, array.type), array


def _lists(lists: Sequence[list[Any] | None], depth: int) -> pa.Array:
    field, items = _from_values("item", list(chain.from_iterable(filter(None, lists))), depth + 1)
    offsets = pa.array(accumulate((len(each or ()) for each in lists), initial=0), pa.int32())
    return pa.ListArray.from_arrays(offsets, items, pa.list_(field), mask=_is_none(lists))


def _structs(records: Sequence[dict[Any, Any] | None], depth: int) -> pa.Array:
    keys = dict.fromkeys(chain.from_iterable(filter(None, records)))
    if len(keys) > types.MAX_MEMBERS or not all(isinstance(key, str) for key in keys):
        raise NoCommonType
    if not keys:
        return pa.array(records, pa.struct([]))
    members, width = [], 0
    for key in keys:
        members.append(
            _from_values(key, [record.get(key) if record else None for record in records], depth + 1)
        )
        if (width := width + types.width(members[-1][0].type)) > types.MAX_MEMBERS:
            raise NoCommonType
    fields, arrays = zip(*members, strict=True)
    return pa.StructArray.from_arrays(arrays, fields=fields, mask=_is_none(records))


def _is_none(values: Sequence[Any]) -> pa.Array | None:
    return pa.array([value is None for value in values], pa.bool_()) if None in values else None


def _widened_column(table: pa.Table, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    if (index := table.schema.get_field_index(field.name)) < 0:
        return pa.nulls(len(table), field.type)
    if table[index].type.equals(field.type, check_metadata=True):
        return table[index]
    chunks = [_widened(table.field(index), chunk, field.type) for chunk in table[index].chunks]
    return pa.chunked_array(chunks, field.type)


def _widened(field: pa.Field, array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Every cast is checked, so a value that it would change is an error."""
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    if types.is_string(kind) and not types.is_string(field.type):
        return cells(values_of(field, array)).cast(kind)
    if pa.types.is_struct(kind) and kind.num_fields:
        own = {member.name: (member, array.field(index)) for index, member in enumerate(field.type)}
        members = [
            _widened(*own[member.name], member.type)
            if member.name in own
            else pa.nulls(len(array), member.type)
            for member in kind
        ]
        return pa.StructArray.from_arrays(
            members, fields=list(kind), mask=array.is_null() if array.null_count else None
        )
    if types.is_list(kind):
        array = pa.concat_arrays([array])  # so that a slice holds only its own items
        items = _widened(field.type.field(0), array.values, kind.field(0).type)
        own_kind, buffers = (
            types.with_members(field.type, [kind.field(0)]),
            array.buffers()[: field.type.num_buffers],
        )
        array = pa.Array.from_buffers(own_kind, len(array), buffers, children=[items])
    return array if array.type == kind else array.cast(kind)

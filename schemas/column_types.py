"""The type that holds the values of two columns, and changes none of them.

Only types are compared, so a field's metadata says what else must be known of its values. Neither the
order nor the grouping of the columns changes their common type.
"""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

# A nested column that is wider or deeper is JSON text. Its keys are likely to be data, such as words.
MAX_MEMBERS, MAX_DEPTH = 256, 16
MAX_EXACT_INTEGER = 2**53  # in a float
JSON_LITERAL = r"^(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false)$"
UNIT_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}

_MIXED = {b"content": b"mixed"}
# Some value would not survive the usual widening: an integer as a float, a distant time in nanoseconds,
# or a nested string such as "5" beside numbers.
_LOSSY = {b"widening": b"lossy"}
_INTEGER_DIGITS, _DECIMAL_DIGITS = 20, 38


class NoCommonType(Exception):
    """Nested values differ in shape, so their whole column becomes text."""


def mixed_field(name: str) -> pa.Field:
    """Holds strings as they are, and other values as JSON text."""
    return pa.field(name, pa.string(), metadata=_MIXED)


def is_mixed(field: pa.Field) -> bool:
    return field.metadata == _MIXED


def is_list(kind: pa.DataType) -> bool:
    """A map is a list too, of structs."""
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.MapType)


def is_string(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def members(kind: pa.DataType) -> list[pa.Field]:
    """The fields of a struct, or the one field of a list's items."""
    return (
        [kind.field(n) for n in range(kind.num_fields)] if is_list(kind) or pa.types.is_struct(kind) else []
    )


def with_members(kind: pa.DataType, fields: Sequence[pa.Field]) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        key, value = fields[0].type
        return pa.map_(key.with_nullable(False), value)
    if pa.types.is_large_list(kind):
        return pa.large_list(fields[0])
    return pa.list_(fields[0], getattr(kind, "list_size", -1)) if fields else kind


def width(kind: pa.DataType) -> int:
    """How many plain columns it makes."""
    return sum(width(field.type) for field in members(kind)) or 1


def marked(field: pa.Field, array: pa.Array, depth: int = 0) -> pa.Field:
    """The field, with the metadata that these values call for."""
    if depth > MAX_DEPTH:
        raise NoCommonType
    if not (fields := members(field.type)):
        return field.with_metadata(_LOSSY) if not is_mixed(field) and _is_lossy(array, depth) else field
    arrays = array.flatten() if pa.types.is_struct(field.type) else [items_of(array)]
    fields = [marked(*member, depth + 1) for member in zip(fields, arrays, strict=True)]
    return field.with_type(with_members(field.type, fields))


def items_of(lists: pa.Array) -> pa.Array:
    """The items of all the lists that are not null."""
    return (lists.cast(pa.list_(lists.type.field(0))) if pa.types.is_map(lists.type) else lists).flatten()


def unmarked(field: pa.Field) -> pa.Field:
    kind = with_members(field.type, list(map(unmarked, members(field.type))))
    return pa.field(field.name, kind, field.nullable)


def common_field(one: pa.Field, other: pa.Field) -> pa.Field:
    """Raises NoCommonType only for fields that are nested, or lie in a nested one."""
    if one.equals(other, check_metadata=True):
        return one
    if pa.types.is_null(one.type) or pa.types.is_null(other.type):
        return (other if pa.types.is_null(one.type) else one).with_name(one.name).with_nullable(True)
    if pa.types.is_nested(one.type) or pa.types.is_nested(other.type):
        return pa.field(one.name, _common_nested(one.type, other.type))
    lossy = [field.type for field in (one, other) if field.metadata == _LOSSY]
    if not (is_mixed(one) or is_mixed(other)) and (kind := _common_scalar(one.type, other.type, lossy)):
        return pa.field(one.name, kind, metadata=_LOSSY if lossy else None)
    if any(map(_holds_text, lossy)):  # as JSON text, it could no longer be told from a number
        raise NoCommonType
    return mixed_field(one.name)


def _common_nested(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        fields = {field.name: field.with_nullable(True) for field in one}
        for field in other:
            fields[field.name] = common_field(fields.get(field.name, field.with_nullable(True)), field)
        kind = pa.struct(fields.values())
    elif is_list(one) and is_list(other) and pa.types.is_map(one) == pa.types.is_map(other):
        items = common_field(one.field(0), other.field(0))
        kind = with_members(one, [items])
        if kind != with_members(other, [items]):
            is_large = pa.types.is_large_list(one) or pa.types.is_large_list(other)
            kind = pa.large_list(items) if is_large else pa.list_(items)
    else:
        raise NoCommonType
    if width(kind) > max(MAX_MEMBERS, width(one), width(other)):
        raise NoCommonType
    return kind


def _common_scalar(one: pa.DataType, other: pa.DataType, lossy: Sequence[pa.DataType]) -> pa.DataType | None:
    """Arrow's own promotion, but for the cases in which that would round, wrap or overflow."""
    kinds = one, other
    if one == other:
        return one
    if all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds):
        if any(map(pa.types.is_floating, kinds)):
            return None if lossy else pa.float64()
        if pa.uint64() in lossy and any(map(pa.types.is_signed_integer, kinds)):
            return pa.decimal128(_INTEGER_DIGITS)
    elif any(map(pa.types.is_decimal, kinds)):
        return _common_decimal(kinds)
    elif lossy and any(getattr(kind, "unit", None) == "ns" for kind in kinds):
        return None
    elif all(pa.types.is_timestamp(kind) and kind.tz for kind in kinds) and one.tz != other.tz:
        kinds = pa.timestamp(one.unit, "UTC"), pa.timestamp(other.unit, "UTC")
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
        schemas = [pa.schema([("", kind)]) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    return None


def _common_decimal(kinds: Sequence[pa.DataType]) -> pa.DataType | None:
    if not all(pa.types.is_decimal(kind) or pa.types.is_integer(kind) for kind in kinds):
        return None
    decimals = [kind if pa.types.is_decimal(kind) else pa.decimal128(_INTEGER_DIGITS) for kind in kinds]
    scale = max(kind.scale for kind in decimals)
    precision = scale + max(kind.precision - kind.scale for kind in decimals)
    return pa.decimal128(precision, scale) if precision <= _DECIMAL_DIGITS else None


def _holds_text(kind: pa.DataType) -> bool:
    return is_string(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _is_lossy(array: pa.Array, depth: int) -> bool:
    kind = array.type
    if _holds_text(kind):
        return bool(depth and pc.match_substring_regex(array, JSON_LITERAL).true_count)
    if kind in (pa.int64(), pa.uint64()):
        limit = MAX_EXACT_INTEGER
    elif pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        array, limit = array.view(pa.int64()), 2**63 // 10 ** (9 - UNIT_DIGITS[kind.unit])
    else:
        return False
    return any(abs(extreme or 0) > limit for extreme in pc.min_max(array).as_py().values())

"""The cells of a mixed column: a string as it is, and any other value as JSON text.

A value has one spelling, whichever wider types it passed through. So keys are sorted, null members are left
out, and a number has no trailing zeros.

>>> cells(["bad", 7, 7.0, {"b": [True], "a": "x", "c": None}]).to_pylist()
['bad', '7', '7', '{"a":"x","b":[true]}']
"""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from webtext.schemas import column_types as types

_encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode
_is_literal = re.compile(types.JSON_LITERAL).fullmatch


def cells(values: Iterable[Any]) -> pa.Array:
    return pa.array([value if value is None else _cell(value) for value in values], pa.string())


def parsed(cell: str | None) -> Any:
    """The value that a cell spells. A string that is not JSON, or is in quotes, is itself."""
    if cell and (cell[0] in "[{" or _is_literal(cell)):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(cell)
    return cell


def values_of(field: pa.Field, array: pa.Array) -> list[Any]:
    """Python values for `cells`. Python's own times would lose nanoseconds, so times are strings."""
    kind = field.type
    if types.is_mixed(field):
        return [msgspec.Raw(cell) if cell and _is_literal(cell) else cell for cell in array.to_pylist()]
    if pa.types.is_duration(kind):
        counts, digits = array.view(pa.int64()).to_pylist(), types.UNIT_DIGITS[kind.unit]
        return [count and Decimal(count).scaleb(-digits) for count in counts]  # in seconds
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        array = array.cast(pa.timestamp(kind.unit, "UTC")) if getattr(kind, "tz", None) else array
        texts = pc.replace_substring(array.cast(pa.string()), " ", "T")
        return pc.replace_substring_regex(texts, r"(?:\.0+|(\.\d*[1-9])0*)(Z?)$", r"\1\2").to_pylist()
    if not (fields := types.members(kind)):
        return array.to_pylist()
    is_valid = array.is_valid().to_pylist()
    if pa.types.is_struct(kind):
        rows = zip(is_valid, *map(values_of, fields, array.flatten()), strict=True)
        return [dict(zip(kind.names, row, strict=True)) if valid else None for valid, *row in rows]
    items = iter(values_of(fields[0], types.items_of(array)))
    lists = [list(islice(items, len(row))) if row.is_valid else None for row in array]
    return list(map(_as_object, lists)) if pa.types.is_map(kind) else lists


def _as_object(entries: list[dict[str, Any]] | None) -> Any:
    """A map that repeats a key stays a list of entries."""
    members = {_cell(key): value for key, value in map(dict.values, entries or ())}
    return members if entries is not None and len(members) == len(entries) else entries


def _cell(value: Any) -> str:
    if isinstance(value := _canonical(value), str):
        return value
    text = _encode(value).decode()
    return text[1:-1] if text.startswith('"') and "\\" not in text else text  # a date, or bytes in base64


def _canonical(value: Any, depth: int = 0) -> Any:
    if depth > types.MAX_DEPTH:  # such a value never had a type, and recursion must end
        return value
    if isinstance(value, dict):
        members = sorted(value.items(), key=lambda member: str(member[0]))
        return {key: _canonical(member, depth + 1) for key, member in members if member is not None}
    if isinstance(value, list):
        return [_canonical(item, depth + 1) for item in value]
    if isinstance(value, float):
        if not math.isfinite(value):
            return str(value)
        return int(value) if value.is_integer() and abs(value) <= types.MAX_EXACT_INTEGER else float(value)
    if isinstance(value, Decimal) and value.is_finite():
        digits = f"{value:f}"
        return msgspec.Raw(digits.rstrip("0").rstrip(".") if "." in digits else digits)
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value.decode()
    return value

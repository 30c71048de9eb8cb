"""The rows of Parquet and Arrow files as documents. Their columns keep their types."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.io.readers import lines, malformed
from webtext.pipeline.io.readers.fields import FILLED, Batch, Fields, Record, as_strings, paths_in
from webtext.pipeline.io.storage import File
from webtext.schemas import columns
from webtext.schemas.column_types import is_mixed, mixed_field

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def check(schema: pa.Schema, fields: Fields, file: File) -> None:
    texts = _array_at({field.name: _plain(pa.nulls(0, field.type)) for field in schema}, fields.text)
    names = list(paths_in(outline(schema)))
    if texts is None:
        raise fields.no_text(file, names)
    if texts.type not in _TEXT_TYPES:
        raise fields.no_text(file, names, f"holds {texts.type} and not strings in")


def outline(schema: Iterable[pa.Field]) -> Record:
    """A record that has every field of a schema."""
    return {field.name: outline(field.type) if pa.types.is_struct(field.type) else "" for field in schema}


def to_batch(rows: pa.RecordBatch, fields: Fields, file: File, log: malformed.Log) -> Batch:
    """A row that has no text is logged and left out."""
    arrays = {name: _plain(array) for name, array in zip(rows.schema.names, rows.columns, strict=True)}
    texts, is_sound = _texts(_array_at(arrays, fields.text), fields.text, file, log)
    if len(texts) < len(rows):
        arrays = {name: array.filter(is_sound) for name, array in arrays.items()}
    ids, urls = (_python_values(_array_at(arrays, path), len(texts)) for path in (fields.id, fields.url))
    arrays = _without(arrays, fields.text)
    stored = {field.name: field for field in rows.schema}
    carried = [
        _column(ours, array, stored.get(name))
        for name, ours in fields.carried(arrays, file).items()
        if (array := _array_at(arrays, name)) is not None
    ]
    return Batch(texts, ids, urls, carried)


def _column(name: str, array: pa.Array, stored: pa.Field | None) -> columns.Column:
    if name in FILLED:
        return as_strings(name, _python_values(array, len(array)))
    if stored and columns.is_json(stored):
        return mixed_field(name), pa.array(map(_unquoted, array.to_pylist()), pa.string())
    return (mixed_field(name), array) if stored and is_mixed(stored) else columns.from_array(name, array)


def _unquoted(json_text: str | None) -> str | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(json_text or "", type=str | None)
    return json_text


def _texts(array: pa.Array, name: str, file: File, log: malformed.Log) -> tuple[list[str], list[bool]]:
    """The sound texts, and which rows have one."""
    texts, is_sound = [], [False] * len(array)
    for row, text in enumerate(array.cast(pa.large_binary()).to_pylist()):
        if text is None:
            log.skip(log.lines + row + 1, f"`{name}` is null")
            continue
        if len(text) > lines.MAX_RECORD_BYTES:
            raise lines.too_large(file, "has a text")
        try:
            texts.append(text.decode())
            is_sound[row] = True
        except UnicodeDecodeError:
            log.skip(log.lines + row + 1, "not UTF-8", text)
    log.lines += len(array)
    log.any_sound |= bool(texts)
    return texts, is_sound


def _members(array: pa.Array | None) -> dict[str, pa.Array]:
    if array is None or not pa.types.is_struct(array.type):
        return {}
    return dict(zip(array.type.names, array.flatten(), strict=True))


def _array_at(arrays: Mapping[str, pa.Array], path: str) -> Any:
    outer, dot, inner = path.partition(".")
    return _array_at(_members(arrays.get(outer)), inner) if dot and path not in arrays else arrays.get(path)


def _without(arrays: Mapping[str, pa.Array], path: str) -> dict[str, pa.Array]:
    outer, _, inner = (path, "", "") if path in arrays else path.partition(".")
    rest = inner and _without(_members(arrays[outer]), inner)
    kept = {name: array for name, array in arrays.items() if name != outer or rest}
    return kept | {outer: pc.make_struct(*rest.values(), field_names=list(rest))} if rest else kept


def _plain(array: pa.Array) -> pa.Array:
    """The same values without dictionaries, views and most extensions, which only say how they are stored."""
    if isinstance(array, pa.ExtensionArray) and array.type != pa.uuid():
        array = array.storage
    return array.cast(_plain_type(array.type))


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if pa.types.is_struct(kind):
        return pa.struct((field.name, _plain_type(field.type)) for field in kind)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return (pa.list_ if pa.types.is_list(kind) else pa.large_list)(_plain_type(kind.value_type))
    return pa.string() if kind == pa.string_view() else pa.binary() if kind == pa.binary_view() else kind


def _python_values(array: pa.Array | None, count: int) -> list[Any]:
    values = [None] * count if array is None else array.to_pylist()
    return [
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else value for value in values
    ]

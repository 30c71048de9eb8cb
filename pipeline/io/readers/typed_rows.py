"""The rows of Parquet and Arrow files as documents. Their columns keep their types."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.io.readers import lines, malformed, records
from webtext.pipeline.io.readers.fields import FILLED, NOT_TEXT, Batch, Fields, Partition, column_of
from webtext.pipeline.io.readers.records import MESSAGES, Record
from webtext.pipeline.io.storage import File
from webtext.schemas import columns
from webtext.schemas.column_types import is_list, is_mixed, is_string, mixed_field
from webtext.schemas.mixed_values import values_of

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())

Arrays = Mapping[str, pa.Array]


def check(
    schema: pa.Schema, batches: Iterator[tuple[pa.RecordBatch, float]], fields: Fields, file: File
) -> Iterable[Record]:
    """Returns a record that has every field, and then the first rows, which are read lazily."""
    arrays = {field.name: _plain(pa.nulls(0, field.type)) for field in schema}
    path = _text_path(arrays, fields)
    array, inner = _find(arrays, path)
    outline, rows = _outline(schema), _first_records(batches)
    if array is None:
        raise fields.no_text(file, list(records.paths_in(outline)))
    if inner or is_list(array.type):  # only the values can tell
        first = list(rows)
        fields.check(first or [{fields.text: ""}], file)
        return [outline, *first]
    if array.type not in _TEXT_TYPES:
        raise fields.no_text(file, list(records.paths_in(outline)), f"holds {array.type}, and so {NOT_TEXT}")
    return chain([outline], rows)


def _outline(schema: Iterable[pa.Field], depth: int = 8) -> Record:
    return {
        field.name: _outline(field.type, depth - 1) if depth and pa.types.is_struct(field.type) else ""
        for field in schema
    }


def _first_records(batches: Iterator[tuple[pa.RecordBatch, float]]) -> Iterator[Record]:
    for rows, _ in islice(batches, 1):
        for values in zip(*(_values(_plain(array)) for array in rows.columns), strict=True):
            yield dict(zip(rows.schema.names, values, strict=True))


def to_batch(
    rows: pa.RecordBatch, fields: Fields, file: File, partition: Partition, log: malformed.Log
) -> Batch:
    """A row that has no text is logged and left out."""
    stored = {field.name: field for field in rows.schema}
    arrays = dict(zip(rows.schema.names, map(_plain, rows.columns), strict=True))
    arrays |= {name: pa.repeat(value, len(rows)) for name, value in partition if name not in arrays}
    path = _text_path(arrays, fields)
    text = _texts(*_find(arrays, path), path, file, log)
    if text.null_count:
        arrays = {name: array.filter(text.is_valid()) for name, array in arrays.items()}
        text = text.drop_null()
    ids, urls = (_values_at(*_find(arrays, name), len(text)) for name in (fields.id, fields.url))
    arrays = _without(arrays, path)
    carried = []
    for name, ours in fields.carried(arrays, file.path).items():
        array, inner = _find(arrays, name)
        if array is None:
            continue
        if inner or ours in FILLED:
            carried.append(column_of(ours, _values_at(array, inner, len(text)), file.path))
        else:
            carried.append(_column(ours, array, stored.get(name)))
    return Batch(fields.with_chats_joined(text), ids, urls, carried, records_of(arrays, len(text)))


def records_of(arrays: Arrays, count: int) -> Iterator[Record]:
    """`count` rows, with only the fields that hold strings. Nothing is converted until one is asked for."""
    strings = {name: _values(_plain(array)) for name, array in arrays.items() if "string" in str(array.type)}
    for row in range(count):
        yield {name: values[row] for name, values in strings.items()}


def _column(name: str, array: pa.Array, stored: pa.Field | None) -> columns.Column:
    if stored and columns.is_json(stored):
        return mixed_field(name), pa.array(map(_unquoted, array.to_pylist()), pa.string())
    return (mixed_field(name), array) if stored and is_mixed(stored) else columns.from_array(name, array)


def _unquoted(json_text: str | None) -> str | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(json_text or "", type=str | None)
    return json_text


def _text_path(arrays: Arrays, fields: Fields) -> str:
    is_chat = fields.reads_chats and fields.text not in arrays and MESSAGES in arrays
    return MESSAGES if is_chat and is_list(arrays[MESSAGES].type) else fields.text


def _texts(array: pa.Array, inner: str, name: str, file: File, log: malformed.Log) -> pa.LargeStringArray:
    """Null for a row that has none. Plain texts stay in Arrow's buffers."""
    if inner or is_list(array.type):
        array = pa.array(map(records.joined_text, _values_at(array, inner, len(array))), pa.large_string())
    content = array.cast(pa.large_binary())
    if (pc.max(pc.binary_length(content)).as_py() or 0) > lines.MAX_RECORD_BYTES:
        raise lines.too_large(file, "has a text")
    try:
        texts = content.cast(pa.large_string())
    except pa.ArrowInvalid:
        texts = pa.array(map(_decoded, content.to_pylist()), pa.large_string())
    for row in pc.indices_nonzero(texts.is_null()).to_pylist() if texts.null_count else ():
        raw = content[row].as_py()
        log.skip(log.lines + row + 1, "not UTF-8" if raw else f"`{name}` is null", raw or "")
    log.lines += len(texts)
    log.any_valid |= texts.null_count < len(texts)
    return texts


def _decoded(content: bytes | None) -> str | None:
    with suppress(UnicodeDecodeError):
        return None if content is None else content.decode()
    return None


def _members(array: pa.Array) -> dict[str, pa.Array]:
    return dict(zip(array.type.names, array.flatten(), strict=True))


def _find(arrays: Arrays, path: str) -> tuple[Any, str]:
    """The array that a path leads to, if any, and the rest of a path that goes on into JSON text or a map."""
    outer, _, inner = (path, "", "") if path in arrays else path.partition(".")
    array = arrays.get(outer)
    if array is None or not inner or is_string(array.type) or pa.types.is_map(array.type):
        return array, inner
    return _find(_members(array), inner) if pa.types.is_struct(array.type) else (None, "")


def _without(arrays: Arrays, path: str) -> dict[str, pa.Array]:
    outer, _, inner = (path, "", "") if path in arrays else path.partition(".")
    kept = dict(arrays)
    if inner and not pa.types.is_struct(kind := arrays[outer].type):
        rows = [{outer: value} for value in _values(arrays[outer])]
        for row in rows:
            records.remove(row, path)
        kept[outer] = pa.array([row.get(outer) for row in rows], kind)
    elif inner and (rest := _without(_members(arrays[outer]), inner)):
        kept[outer] = pc.make_struct(*rest.values(), field_names=list(rest))
    else:
        del kept[outer]
    return kept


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


def _values(array: pa.Array) -> list[Any]:
    return values_of(pa.field("", array.type), array)


def _values_at(array: pa.Array | None, inner: str, count: int) -> list[Any]:
    if array is None:
        return [None] * count
    values = _values(array) if inner else array.to_pylist()
    values = [records.value_at(value, inner) for value in values] if inner else values
    return [
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else value for value in values
    ]

"""Layers: how a stage's verdicts and columns are stored beside documents, with no copy of their text.

A layer has a row for each document of a part that stays. ROW is the document's position in the part's own
file, and the other columns add to the part's or replace them. A `text` is null where it has not changed.

    the part's file        a layer                      read together
    id  text               ROW  id  text  language      id  text   language
    a   "Hi"               0    a   null  "en"          a   "Hi"   "en"
    b   "???"              2    c   "Ja"  "de"          c   "Ja"   "de"
    c   "Ja!!"
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ROW = "webtext.row"
COLUMNS = "columns"  # the output of layers that only add columns. A column in their way becomes input_NAME
LAYERS = "layers"  # the output of all others
_REMOVED = b"removed"  # a layer's metadata: the columns that it takes away


class Stored(NamedTuple):
    """Where a column lies."""

    field: pa.Field  # under the name that readers see
    places: tuple[tuple[int, int], ...]  # a file, where 0 is the part's own, and a column. The latest first


def resolve(own: pa.Schema, layers: Sequence[tuple[str, pa.Schema]]) -> dict[str, Stored]:
    """The columns of a part and its layers, each of which is given by its output and its schema."""
    found = {field.name: Stored(field, ((0, place),)) for place, field in enumerate(own)}
    for number, (output, schema) in enumerate(layers, 1):
        if output == COLUMNS:
            found = _make_way(found, set(schema.names) - {"id", ROW})
        for name in msgspec.json.decode((schema.metadata or {}).get(_REMOVED, b"[]")):
            found.pop(name, None)
        for place, field in enumerate(schema):
            earlier = found["text"].places if field.name == "text" else ()
            found[field.name] = Stored(field, ((number, place), *earlier))
    found.pop(ROW, None)
    return found


def _make_way(columns: dict[str, Stored], added: set[str]) -> dict[str, Stored]:
    taken, renamed = {name.lower() for name in added}, {}  # SQL ignores case
    for name, column in columns.items():
        while name.lower() in taken or (name != column.field.name and name in columns):
            name = f"input_{name}"
        renamed[name] = column._replace(field=column.field.with_name(name))
    return renamed


def positions(rows: pa.Table | pa.RecordBatch, first: int = 0) -> np.ndarray:
    """Each row's ROW. A file that holds every row of its part need not store it."""
    return np.asarray(rows[ROW]) if ROW in rows.schema.names else np.arange(first, first + len(rows))


def changes(before: pa.Table, after: pa.Table) -> pa.Table:
    """The columns of `after` that a layer must hold, where both tables have the same documents."""
    unchanged = [
        field.name
        for field in after.schema
        if field.name in before.column_names
        and field.equals(before.field(field.name), check_metadata=True)
        and after[field.name].equals(before[field.name])
    ]
    removed = [name for name in before.column_names if name not in after.column_names]
    changed = after.drop_columns(unchanged).replace_schema_metadata({_REMOVED: msgspec.json.encode(removed)})
    if "text" not in changed.column_names:
        return changed
    texts = pc.if_else(pc.equal(after["text"], before["text"]), None, after["text"])
    return changed.set_column(changed.schema.get_field_index("text"), "text", _without_hidden_bytes(texts))


def _without_hidden_bytes(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow may leave a text's bytes in place under a null, and would write them."""
    valid = np.asarray(texts.is_valid())
    return texts.take(pa.array(np.arange(len(texts)), mask=~valid))

"""Layers: how a stage's verdicts and columns are stored beside documents, with no copy of their text.

A layer has a row for each document of a part that stays. ROW is the document's position in the part's own
file, and the other columns add to the part's or replace them. A `text` is null where it has not changed.

    the part's file        a layer                      read together
    id  text               ROW  id  text  language      id  text   language
    a   "Hi"               0    a   null  "en"          a   "Hi"   "en"
    b   "???"              2    c   "Ja"  "de"          c   "Ja"   "de"
    c   "Ja!!"
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ROW = "webtext.row"
COLUMNS = "columns"  # the output of layers that only add columns. A column in their way becomes input_NAME
LAYERS = "layers"  # the output of all others
_REMOVED = b"removed"  # a layer's metadata: the columns that it takes away
_IN_USE = b"in use"  # the same: names that any part has, and that no renamed column may therefore get

_Place = tuple[int, str]  # a file, where 0 is the part's own, and a column's name there


class _Column(NamedTuple):
    field: pa.Field  # under the name that readers see
    places: tuple[_Place, ...]  # the latest first


class Reader:
    """Reads a part's own file through its layers. `outputs` has that of each layer."""

    def __init__(self, files: Sequence[BinaryIO], outputs: Sequence[str]) -> None:
        self._files, self._schemas = files, [pa.ipc.open_file(file).schema for file in files]
        self._columns: dict[str, _Column] = {}
        for number, (output, schema) in enumerate(zip([LAYERS, *outputs], self._schemas, strict=True)):
            if output == COLUMNS:
                self._rename_clashes(schema)
            for name in _listed(schema, _REMOVED):
                self._columns.pop(name, None)
            for field in schema:
                earlier = self._columns["text"].places if number and field.name == "text" else ()
                self._columns[field.name] = _Column(field, ((number, field.name), *earlier))
        self._columns.pop(ROW, None)

    def _rename_clashes(self, layer: pa.Schema) -> None:
        added = [name for name in layer.names if name != "id" and not name.startswith("webtext.")]
        new_names = renamings(added, [*self._columns, *_listed(layer, _IN_USE)])
        renamed = {new_names.get(name, name): column for name, column in self._columns.items()}
        self._columns = {
            name: column._replace(field=column.field.with_name(name)) for name, column in renamed.items()
        }

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(column.field for column in self._columns.values())

    def batches(self, names: Sequence[str] | None, only: np.ndarray | None) -> Iterator[pa.Table]:
        wanted = [_ROW_COLUMN if name == ROW else self._columns[name] for name in names or self._columns]
        schema = pa.schema([column.field for column in wanted], self._schemas[0].metadata)
        places = {place for column in wanted for place in column.places}
        last = len(self._files) - 1
        layers = {number: self._open(number, places).read_all() for number in {last, *dict(places)} - {0}}
        layer_rows = {number: positions(layer) for number, layer in layers.items()}
        staying = layer_rows.get(last)
        if only is not None:
            staying = (positions(self._open(0, ()).read_all()) if staying is None else staying)[only]
        for rows, own in self._own_batches(places, staying, is_sparse=only is not None):
            files: dict[int, Any] = {0: own}
            for number, layer in layers.items():
                files[number] = _at(layer, layer_rows[number].searchsorted(rows))
            arrays = []
            for column in wanted:
                versions = [files[file][name] for file, name in column.places] or [rows]
                arrays.append(pc.coalesce(*versions) if len(versions) > 1 else versions[0])
            yield pa.Table.from_arrays(arrays, schema=schema)

    def _own_batches(
        self, places: Collection[_Place], staying: np.ndarray | None, *, is_sparse: bool
    ) -> Iterator[tuple[np.ndarray, pa.RecordBatch | None]]:
        """Each batch of the part's own file that has rows which stay: their ROW, and their columns."""
        if staying is not None and 0 not in dict(places):
            yield staying, None
            return
        reader, first, is_empty = self._open(0, places), 0, True
        outline = self._open(0, ()) if is_sparse else reader  # one small column tells which rows a batch has
        for number in range(reader.num_record_batches):
            batch = outline.get_batch(number)
            rows, first = positions(batch, first), first + len(batch)
            stays = np.ones(len(rows), bool) if staying is None else np.isin(rows, staying, kind="table")
            if stays.any():
                batch, is_empty = reader.get_batch(number) if is_sparse else batch, False
                yield rows[stays], batch if stays.all() else batch.filter(stays)
        if is_empty:  # the caller still learns the columns
            yield np.empty(0, int), pa.RecordBatch.from_pylist([], reader.schema)

    def _open(self, number: int, places: Collection[_Place]) -> pa.ipc.RecordBatchFileReader:
        names = {ROW, *(name for file, name in places if file == number)}
        fields = [index for index, name in enumerate(self._schemas[number].names) if name in names]
        options = pa.ipc.IpcReadOptions(included_fields=fields or [0], use_threads=False)
        return pa.ipc.open_file(self._files[number], options=options)


_ROW_COLUMN = _Column(pa.field(ROW, pa.int64()), ())


def _at(layer: pa.Table, rows: np.ndarray) -> pa.Table:
    """With no copy, where these ascending rows are neighbours."""
    return (
        layer.slice(rows[0], len(rows))
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1
        else layer.take(rows)
    )


def positions(rows: pa.Table | pa.RecordBatch, first: int = 0) -> np.ndarray:
    """Each row's ROW. A file that holds every row of its part need not store it."""
    return np.asarray(rows[ROW]) if ROW in rows.schema.names else np.arange(first, first + len(rows))


def _listed(layer: pa.Schema, key: bytes) -> list[str]:
    return msgspec.json.decode((layer.metadata or {}).get(key, b"[]"))


def renamings(added: Collection[str], names: Collection[str]) -> dict[str, str]:
    """New names for those that clash with added columns. Case is ignored, as SQL ignores it.

    >>> renamings(["spam"], ["Spam", "spam", "input_spam", "year"])
    {'Spam': 'input_Spam', 'spam': 'input_input_spam'}
    """
    taken, new_names = {name.lower() for name in added}, {}
    for name in filter(lambda name: name.lower() in taken, names):
        new = f"input_{name}"
        while new.lower() in taken or new in names:
            new = f"input_{new}"
        new_names[name] = new
    return new_names


def beside(added: pa.Table, names: Collection[str]) -> pa.Table:
    """For a layer of COLUMNS. `names` are those of all parts' columns, so that each part renames alike."""
    in_use = sorted(name for name in names if name.startswith("input_"))
    return added.replace_schema_metadata({_IN_USE: msgspec.json.encode(in_use)})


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

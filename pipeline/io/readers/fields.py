"""An input's records as documents: which field is the text, the URL and the id, and which are carried along.

A setting names a field by its own name, or by a dotted path that reaches into a nested one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, TypedDict

import msgspec
import pyarrow as pa

from webtext.pipeline.io.storage import File
from webtext.schemas import columns, mixed_values, tables
from webtext.schemas.errors import InputError
from webtext.schemas.settings.extract import ALL_COLUMNS, ExtractSettings
from webtext.schemas.wording import first_few

MAX_COLUMNS = 256  # carried from all the files of a source
LISTED = 30  # fields in a message

Record = dict[str, Any]
Column = tuple[pa.Field, pa.Array]

FILLED = ("title", "license")  # our columns that an input's field of the same name fills


class Batch(NamedTuple):
    texts: list[str]
    ids: list[Any]
    urls: list[Any]
    carried: list[Column]  # under their names in text/


class Fields:
    def __init__(self, settings: ExtractSettings) -> None:
        self.text, self.id, self.url = self._ours = settings.text_field, settings.id_field, settings.url_field
        self._chosen = None if settings.columns == ALL_COLUMNS else list(dict.fromkeys(settings.columns))

    def outer_names(self) -> list[str] | None:
        """The top-level fields worth reading, or None for all."""
        if self._chosen is None:
            return None
        return [name for path in (*self._ours, *self._chosen) for name in {path, path.partition(".")[0]}]

    def json_decoder(self) -> Callable[[Any], Record]:
        """Reads one line, and refuses a record that has no text."""
        names = self.outer_names()
        kind = TypedDict("Chosen", dict.fromkeys(names, Any), total=False) if names else dict  # type: ignore[misc,operator]
        decode, name = msgspec.json.Decoder(kind).decode, self.text

        def decode_document(line: Any) -> Record:
            record = decode(line)
            if type(record.get(name)) is not str and (problem := self.problem(record)):
                raise msgspec.ValidationError(problem)
            return record

        return decode_document

    def problem(self, record: Record) -> str | None:
        """Why a record is no document."""
        text = value_at(record, self.text)
        if isinstance(text, str):
            return None
        return f"`{self.text}` is {'missing or null' if text is None else 'no string'}"

    def from_records(self, records: list[Record], file: File) -> Batch:
        """Every record must have a text, which is removed from it."""
        ids, urls = _values_at(records, self.id), _values_at(records, self.url)
        if "." in self.text:
            texts = [_pop(record, self.text) for record in records]
        else:
            texts = [record.pop(self.text) for record in records]
        names = self.carried(dict.fromkeys(chain.from_iterable(records)), file)
        carried = []
        for name, ours in names.items():
            values = _values_at(records, name)
            if self._chosen is None or any(value is not None for value in values):
                carried.append(
                    as_strings(ours, values) if ours in FILLED else columns.from_values(ours, values)
                )
        return Batch(texts, ids, urls, carried)

    def check(self, records: Iterable[Record], file: File) -> None:
        """Refuses a file if none of these, its first records, has a text."""
        names: dict[str, None] = {}
        for record in records:
            if not self.problem(record):
                return
            names |= dict.fromkeys(islice(paths_in(record), LISTED + 1))
        raise self.no_text(file, list(names))

    def missing(self, schema: pa.Schema) -> list[str]:
        """The fields that were asked for, and are no column of these documents."""
        chosen = [name for name in self._chosen or () if name not in self._ours]
        return [name for name in chosen if column_name(name, chosen) not in schema.names]

    def no_text(self, file: File, names: Sequence[str], fault: str = "has no text in") -> InputError:
        return InputError(
            f"{file.path} {fault} the field `{self.text}`. Its fields are {listed(names)}: "
            "name the one with the text in extract.text_field"
        )

    def carried(self, present: Mapping[str, Any], file: File) -> dict[str, str]:
        """The name in text/ of each field to carry."""
        names = [
            name for name in (present if self._chosen is None else self._chosen) if name not in self._ours
        ]
        check_width(names, file.path)
        return {name: column_name(name, names) for name in names}


def column_name(field: str, fields: Sequence[str]) -> str:
    """A field whose name is one of ours becomes `input_NAME`, unless that too is taken."""
    name = field
    while name not in FILLED and (not tables.is_open(name) or (name != field and name in fields)):
        name = f"input_{name}"
    return name


def check_width(names: Sequence[str], where: str) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"{where} has more than {MAX_COLUMNS} different fields, which is the limit: "
            "list those to carry in extract.columns"
        )


def listed(names: Iterable[str]) -> str:
    return first_few((f"`{name[:50]}`" for name in names), LISTED) or "none"


def value_at(record: Any, path: str) -> Any:
    if not isinstance(record, dict):
        return None
    outer, dot, inner = path.partition(".")
    return value_at(record.get(outer), inner) if dot and path not in record else record.get(path)


def _values_at(records: list[Record], path: str) -> list[Any]:
    if "." in path:
        return [value_at(record, path) for record in records]
    return [record.get(path) for record in records]


def _pop(record: Record, path: str) -> Any:
    """Removes a nested text. Left in its record, it would be published as a column, unfiltered."""
    if path in record:
        return record.pop(path)
    outer, _, inner = path.partition(".")
    value = _pop(record[outer], inner)
    if not record[outer]:
        del record[outer]
    return value


def paths_in(record: Record, depth: int = 3) -> Iterator[str]:
    for name, value in record.items():
        is_nested = depth and value and isinstance(value, dict)
        yield from (f"{name}.{path}" for path in paths_in(value, depth - 1)) if is_nested else [name]


def as_strings(name: str, values: list[Any]) -> Column:
    return tables.DECLARED.field(name), mixed_values.cells(values)

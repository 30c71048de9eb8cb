"""An input's records as documents: which field is the text, the URL and the id, and which are carried."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, product
from typing import Any, NamedTuple, TypedDict

import msgspec
import pyarrow as pa

from webtext.pipeline.io.readers.formats import ending_of
from webtext.pipeline.io.readers.records import (
    MESSAGES,
    are_messages,
    joined_if_chat,
    joined_text,
    paths_in,
    record_lists,
    remove,
    value_at,
)
from webtext.pipeline.io.readers.records import Record as Record
from webtext.pipeline.io.storage import File
from webtext.schemas import columns, mixed_values, tables
from webtext.schemas.columns import Column
from webtext.schemas.errors import InputError
from webtext.schemas.settings.extract import ALL_COLUMNS, ExtractSettings
from webtext.schemas.wording import first_few

MAX_COLUMNS = 256  # carried from all the files of a source
LISTED = 30  # fields in a message
MAX_WRAPPER_CHARACTERS = 500
NOT_TEXT = "has neither a string nor a list of paragraphs or messages in"
# Tables store a chat as JSON text. In a field of another name, such text may be a source file.
CHAT_FIELDS = (MESSAGES, "conversation", "conversations", "chat", "dialog", "dialogue", "turns")

Partition = tuple[tuple[str, int | str | None], ...]  # the names and values of folders such as year=2021/

FILLED = ("title", "license")  # our columns that an input's field of the same name fills


class Batch(NamedTuple):
    text: pa.LargeStringArray
    ids: list[Any]
    urls: list[Any]
    carried: list[Column]  # under their names in text/
    records: Iterable[Record]  # all that was read but the text. They may be made on demand, and only once

    @property
    def texts(self) -> list[str]:
        return self.text.to_pylist()


class Fields:
    def __init__(self, settings: ExtractSettings, *, reads_all: bool = False) -> None:
        """With `reads_all`, a batch's records also have the fields that are not carried."""
        self._reads_all = reads_all
        self.text, self.id, self.url = self._ours = settings.text_field, settings.id_field, settings.url_field
        self._chosen = None if settings.columns == ALL_COLUMNS else list(dict.fromkeys(settings.columns))
        self.reads_chats = self.text == ExtractSettings().text_field  # in records that have no such field

    def outer_names(self) -> list[str] | None:
        """The top-level fields worth reading, or None for all."""
        if self._chosen is None or self._reads_all:
            return None
        paths = *self._ours, *self._chosen
        return [name for path in paths for name in {path, path.partition(".")[0]}]

    def json_decoder(self, file: File) -> Callable[[Any], list[Record]]:
        """Reads one JSON value as records whose text is a string, and refuses a value that has no text."""
        names = self.outer_names()
        kind = TypedDict("Chosen", dict.fromkeys(names, Any), total=False) if names else dict  # type: ignore[misc,operator]
        decode, name = msgspec.json.Decoder(kind).decode, self.text

        def decode_documents(line: Any) -> list[Record]:
            record = decode(line)
            if type(record.get(name)) is str:
                return [record]
            record = msgspec.json.decode(line) if names else record
            if (text := self.take_text(record)) is not None:
                return [record | {name: text}]
            if members := self._members(record, file):
                texts = [self.take_text(member) or "" for member in members]
                return [member | {name: text} for member, text in zip(members, texts, strict=True)]
            problem = "missing or null" if value_at(record, name) is None else "no string"
            raise msgspec.ValidationError(f"`{name}` is {problem}")

        return decode_documents

    def text_of(self, record: Record) -> str | None:
        return joined_text(value_at(record, self._text_path(record)))

    def take_text(self, record: Record) -> str | None:
        """Also removes it. Left in its record, it would be published as a column, unfiltered."""
        if (text := self.text_of(record)) is not None:
            remove(record, self._text_path(record))
        return text

    def _text_path(self, record: Record) -> str:
        is_chat = self.reads_chats and record.get(self.text) is None and are_messages(record.get(MESSAGES))
        return MESSAGES if is_chat else self.text

    def unwrapped(self, values: Iterable[Record], file: File) -> Iterator[Record]:
        for value in values:
            yield from self._members(value, file) or [value]

    def _members(self, value: Record, file: File) -> list[Record]:
        """The records of a .json file such as {"version": 2, "data": [...]}, with the fields around them."""
        if self.text in value or ending_of(file) != "json" or self.text_of(value) is not None:
            return []
        lists = [each for each in record_lists(value) if any(map(self.text_of, each))]
        around = {name: field for name, field in value.items() if not isinstance(field, dict | list)}
        # With a long string, it is rather one document, such as a post with its comments.
        if len(lists) != 1 or any(len(str(field)) > MAX_WRAPPER_CHARACTERS for field in around.values()):
            return []
        return [around | member for member in lists[0]]

    def from_records(self, records: list[Record], where: str, partition: Partition = ()) -> Batch:
        """Every record must have a string under the text field's name, which is removed from it."""
        for (name, value), record in product(partition, records):
            record.setdefault(name, value)
        ids, urls = _values_at(records, self.id), _values_at(records, self.url)
        text = pa.array([record.pop(self.text) for record in records], pa.large_string())
        carried = []
        for name, ours in self.carried(dict.fromkeys(chain.from_iterable(records)), where).items():
            values = _values_at(records, name)
            if self._chosen is None or any(value is not None for value in values):
                carried.append(column_of(ours, values, where))
        return Batch(self.with_chats_joined(text), ids, urls, carried, records)

    def with_chats_joined(self, texts: pa.LargeStringArray) -> pa.LargeStringArray:
        if self.text.rpartition(".")[2].lower() not in CHAT_FIELDS:
            return texts
        return pa.array(map(joined_if_chat, texts.to_pylist()), texts.type)

    def check(self, records: Iterable[Record], file: File) -> None:
        """Refuses a file if none of these, its first records, has a text."""
        names: dict[str, None] = {}
        fault = "has no text in"
        for record in self.unwrapped(records, file):
            if self.text_of(record) is not None:
                return
            names |= dict.fromkeys(islice(paths_in(record), LISTED + 1))
            fault = fault if value_at(record, self.text) is None else NOT_TEXT
        raise self.no_text(file, list(names), fault)

    def missing(self, schema: pa.Schema) -> list[str]:
        """The fields that were asked for, and are no column of these documents."""
        chosen = [name for name in self._chosen or () if name not in self._ours]
        return [name for name in chosen if column_name(name, chosen) not in schema.names]

    def no_text(self, file: File, names: Sequence[str], fault: str = "has no text in") -> InputError:
        return InputError(
            f"{file.path} {fault} the field `{self.text}`. Its fields are {listed(names)}: "
            "name the one with the text in extract.text_field"
        )

    def carried(self, present: Mapping[str, Any], where: str) -> dict[str, str]:
        """The name in text/ of each field to carry."""
        names = [
            name for name in (present if self._chosen is None else self._chosen) if name not in self._ours
        ]
        check_width(names, where)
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


def _values_at(records: list[Record], path: str) -> list[Any]:
    if "." in path:
        return [value_at(record, path) for record in records]
    return [record.get(path) for record in records]


def column_of(name: str, values: list[Any], where: str) -> Column:
    try:
        if name in FILLED:
            return tables.DECLARED.field(name), mixed_values.cells(values)
        return columns.from_values(name, values)
    except RecursionError:
        raise InputError(
            f"{where}: `{name}` is nested too deeply: list the other fields in extract.columns"
        ) from None

"""Reads a benchmark file as items: lines of text, or records with all the strings that they hold.

The readers of documents don't suit it. Here a record may be a list, a table may have no header, and a
malformed record is an error, since skipping it would let its text into the corpus.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from webtext.pipeline.io.readers import lines
from webtext.pipeline.io.readers.formats import Format, format_of
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError

_WHITE_SPACE = re.compile(r"[\s\ufeff]*")  # files that were joined have byte order marks inside


class Item(NamedTuple):
    fields: list[str]  # those that are not blank
    quiz: list[str]  # its question and then its choices, if it has other fields between them or another order


def read_items(file: File) -> Iterator[Item]:
    for record in _READERS.get(format_of(file), _lines)(file):
        if fields := [field for field in _strings(record) if field and not field.isspace()]:
            yield Item(fields, _quiz(record) if isinstance(record, dict) else [])


def _quiz(record: dict[str, Any]) -> list[str]:
    """The question is taken to be the longest string, and the choices the longest list or object."""
    members = list(record.values())
    questions = [[*_strings(member)] for member in members if isinstance(member, str)]
    lists = [[*_strings(member)] for member in members if isinstance(member, dict | list)]
    if not (questions and lists):
        return []
    question, choices = (max(each, key=lambda some: sum(map(len, some))) for each in (questions, lists))
    quiz = question + [choice for choice in choices if not re.fullmatch("[A-J]", choice)]
    return [] if "\0".join(quiz) in "\0".join(_strings(record)) else quiz


def has_records(file: File) -> bool:
    """If not, its items are lines of text."""
    return format_of(file) in _READERS


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        # JSON allows half an emoji, which Arrow refuses.
        yield value if value.isascii() else value.encode(errors="replace").decode()
    elif isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _strings(member)


def _lines(file: File) -> list[str]:
    text = lines.read_text(file)
    if "\0" in text:
        raise InputError(f"{file.path} is not a benchmark in text, JSON Lines, CSV or Parquet")
    return text.split("\n")


def _json_values(file: File) -> Iterator[Any]:
    """One value after another, however they are laid out. The members of a lone array count as values."""
    text, decoder = lines.read_text(file), json.JSONDecoder(strict=False)
    start = position = _skip_space(text, 0)
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file.path} is not valid JSON: {error}") from None
        is_first, position = position == start, _skip_space(text, end)
        yield from value if isinstance(value, list) and is_first and position == len(text) else [value]


def _skip_space(text: str, position: int) -> int:
    return _WHITE_SPACE.match(text, position).end()  # type: ignore[union-attr]


def _csv_rows(file: File) -> Iterator[list[str]]:
    """A header is a row like any other: it is too short to matter, and some benchmarks have none."""
    text = lines.read_text(file)
    csv.field_size_limit(lines.MAX_RECORD_BYTES)

    def rows(delimiter: str) -> Iterator[list[str]]:
        return (row for row in csv.reader(io.StringIO(text), delimiter=delimiter) if row)

    def columns(delimiter: str) -> int:
        return min(map(len, islice(rows(delimiter), 20)), default=0)

    return rows(max(",;\t", key=columns))


def _parquet_rows(file: File) -> Iterator[dict[str, Any]]:
    """Reads only the strings: an image is large, and Python can't hold every timestamp."""
    with open_parquet(file.path) as parquet:
        columns = [
            leaf.path for leaf in parquet.schema if leaf.logical_type.type in ("STRING", "JSON", "ENUM")
        ]
        for batch in parquet.iter_batches(1024, columns=columns, use_threads=False):
            yield from batch.to_pylist()


_READERS: dict[Format, Callable[[File], Iterable[Any]]] = {
    Format.PARQUET: _parquet_rows,
    Format.CSV: _csv_rows,
    Format.JSON: _json_values,
    Format.JSON_VALUES: _json_values,
}

"""The formats of `--text`: documents that are text already. They can also be read outside a build."""

import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import pyarrow as pa
from msgspec.json import Decoder

from webtext.pipeline.readers import json_lines, lines, malformed, parquet, typed_rows
from webtext.pipeline.readers.fields import Batch, Fields, Record, listed, paths_in, value_at
from webtext.pipeline.readers.formats import Format, format_by_name, format_of, looks_binary
from webtext.pipeline.readers.streams import FILE_OVERHEAD, Span
from webtext.pipeline.storage import File
from webtext.schemas.errors import UsageError
from webtext.schemas.settings.extract import ExtractSettings


@dataclass(frozen=True)
class Reader(ABC):
    """As much of one file as one task reads."""

    nbytes: int  # a measure of the work, in stored bytes

    @staticmethod
    @abstractmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        """Refuses a file whose start shows that it holds no documents. Returns its first records, lazily."""

    @classmethod
    @abstractmethod
    def split(cls, file: File, limit: int) -> Sequence[Self]:
        """Readers of about `limit` bytes each, as far as the format allows."""

    @abstractmethod
    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        """Each with the share read so far."""


@dataclass(frozen=True)
class JsonLines(Reader):
    span: Span

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        first_records = partial(json_lines.first_records, file, Decoder(dict).decode, "JSON Lines")
        fields.check(first_records(), file)
        return first_records()

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        return [cls(span.nbytes, span) for span in lines.split(file, limit)]

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        log = malformed.Log(send, self.span.file, f"JSON Lines with a `{fields.text}` field")
        for records, fraction in json_lines.read(self.span, fields.json_decoder(), log):
            yield fields.from_records(records, self.span.file), fraction


@dataclass(frozen=True)
class RowGroups(Reader):
    file: File
    groups: range

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        with parquet.open_parquet(file.path) as opened:
            schema = opened.schema_arrow
        typed_rows.check(schema, fields, file)
        return [typed_rows.outline(schema)]

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        return [cls(nbytes, file, groups) for groups, nbytes in parquet.split(file.path, limit)]

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        log = malformed.Log(send, self.file, f"Parquet with a `{fields.text}` column", unit="row")
        for rows, fraction in parquet.batches(self.file.path, self.groups, fields.outer_names()):
            yield typed_rows.to_batch(rows, fields, self.file, log), fraction
        log.close()


@dataclass(frozen=True)
class PlainText(Reader):
    """A file that is one document."""

    file: File

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        if file.size > lines.MAX_RECORD_BYTES:
            raise lines.too_large(file, "is one document")
        return []

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        return [cls(file.size + FILE_OVERHEAD, file)]

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        yield Batch([self.text()], [None], [None], []), 1.0

    def text(self) -> str:
        text = lines.read_text(self.file)
        if looks_binary(text[:1024].encode()):
            raise malformed.wrong_format(self.file.path, "UTF-8 text", "it holds binary data")
        return text


def reader_of(file: File) -> type[Reader]:
    form = format_of(file)
    if form is Format.TEXT and format_by_name(file):
        return PlainText
    return RowGroups if form is Format.PARQUET else JsonLines


def check(files: Sequence[File], settings: ExtractSettings) -> None:
    """Refuses a file that holds no documents, and a field for the URL or id that no file's start has."""
    fields, usual = Fields(settings), ExtractSettings()
    named = {name: getattr(settings, name) for name in ("url_field", "id_field")}
    unseen = {name: path for name, path in named.items() if path and path != getattr(usual, name)}
    record = None
    for file in files:
        records = reader_of(file).check(file, fields)
        for record in records if unseen else ():
            unseen = {name: path for name, path in unseen.items() if value_at(record, path) is None}
    if record and unseen:
        name, path = unseen.popitem()
        raise UsageError(
            f"extract.{name}: no file has `{path}`. One has the fields {listed(paths_in(record))}"
        )


def read_texts(files: Sequence[File], note: Callable[[str], None]) -> Iterator[str]:
    """Blank documents are skipped. So are malformed records, of which `note` is told."""
    settings = ExtractSettings(columns=())
    check(files, settings)
    entries: list[pa.Table] = []
    for file in files:
        for whole in reader_of(file).split(file, sys.maxsize):
            for batch, _ in whole.batches(Fields(settings), entries.append):
                yield from (text for text in batch.texts if text.strip())
    deque(malformed.review(entries, note), maxlen=0)

"""The formats of `--text`: documents that are text already. They can also be read outside a build."""

import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
from msgspec import Struct
from msgspec.json import Decoder

from webtext.pipeline.readers import json_lines, lines, malformed, parquet
from webtext.pipeline.readers.formats import Format, format_by_name, format_of, looks_binary
from webtext.pipeline.readers.streams import FILE_OVERHEAD, Span
from webtext.pipeline.storage import File

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


class Document(Struct, gc=False):
    text: str
    id: Any = None
    url: Any = None


_DOCUMENTS = Decoder(Document)

Batch = tuple[list[Document], float]  # with the share read so far


@dataclass(frozen=True)
class Reader(ABC):
    """As much of one file as one task reads."""

    nbytes: int  # a measure of the work, in stored bytes

    @staticmethod
    @abstractmethod
    def check(file: File) -> None:
        """Refuses a file whose start shows that it holds no documents."""

    @classmethod
    @abstractmethod
    def split(cls, file: File, limit: int) -> Sequence[Self]:
        """Readers of about `limit` bytes each, as far as the format allows."""

    @abstractmethod
    def batches(self, send: malformed.Send) -> Iterator[Batch]: ...


@dataclass(frozen=True)
class JsonLines(Reader):
    span: Span
    EXPECTED = "JSON Lines with a `text` field"

    @staticmethod
    def check(file: File) -> None:
        next(json_lines.first_records(file, _DOCUMENTS, JsonLines.EXPECTED))

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        return [cls(span.nbytes, span) for span in lines.split(file, limit)]

    def batches(self, send: malformed.Send) -> Iterator[Batch]:
        return json_lines.read(self.span, _DOCUMENTS, malformed.Log(send, self.span.file, self.EXPECTED))


@dataclass(frozen=True)
class RowGroups(Reader):
    file: File
    groups: range
    EXPECTED = "Parquet with a `text` column"

    @staticmethod
    def check(file: File) -> None:
        with parquet.open_parquet(file.path) as opened:
            schema = opened.schema_arrow
        if schema.names.count("text") != 1:
            raise malformed.wrong_format(
                file.path, RowGroups.EXPECTED, f"its columns are {schema.names[:20]}"
            )
        kind = schema.field("text").type
        if (kind.value_type if pa.types.is_dictionary(kind) else kind) not in _TEXT_TYPES:
            raise malformed.wrong_format(
                file.path, RowGroups.EXPECTED, f"that column holds {kind}, not strings"
            )

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        return [cls(nbytes, file, groups) for groups, nbytes in parquet.split(file.path, limit)]

    def batches(self, send: malformed.Send) -> Iterator[Batch]:
        log = malformed.Log(send, self.file, self.EXPECTED, unit="row")
        for batch, fraction in parquet.batches(self.file.path, self.groups, ("text", "id", "url")):
            texts = batch["text"].cast(pa.large_binary()).to_pylist()
            ids, urls = _values(batch, "id"), _values(batch, "url")
            documents = []
            for row, (text, source_id, url) in enumerate(zip(texts, ids, urls, strict=True), log.lines + 1):
                if text is None:
                    log.skip(row, "`text` is null")
                    continue
                if len(text) > lines.MAX_RECORD_BYTES:
                    raise lines.too_large(self.file, "has a text")
                try:
                    documents.append(Document(text.decode(), source_id, url))
                except UnicodeDecodeError:
                    log.skip(row, "not UTF-8", text)
            log.lines += len(batch)
            log.any_sound |= bool(documents)
            del texts
            yield documents, fraction
        log.close()


def _values(batch: pa.RecordBatch, name: str) -> list[Any]:
    values = batch[name].to_pylist() if name in batch.schema.names else [None] * len(batch)
    return [
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else value for value in values
    ]


@dataclass(frozen=True)
class PlainText(Reader):
    """A file that is one document."""

    file: File

    @staticmethod
    def check(file: File) -> None:
        if file.size > lines.MAX_RECORD_BYTES:
            raise lines.too_large(file, "is one document")

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        return [cls(file.size + FILE_OVERHEAD, file)]

    def batches(self, send: malformed.Send) -> Iterator[Batch]:
        yield [Document(self.text())], 1.0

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


def read_texts(files: Sequence[File], note: Callable[[str], None]) -> Iterator[str]:
    """Blank documents are skipped. So are malformed records, of which `note` is told."""
    readers = {file: reader_of(file) for file in files}
    for file, reader in readers.items():
        reader.check(file)
    entries: list[pa.Table] = []
    for file, reader in readers.items():
        for whole in reader.split(file, sys.maxsize):
            for documents, _ in whole.batches(entries.append):
                yield from (document.text for document in documents if document.text.strip())
    deque(malformed.review(entries, note), maxlen=0)

"""Documents that are text already: JSON Lines, and plain files that are one document each."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
from msgspec import Struct
from msgspec.json import Decoder

from webtext.pipeline.crawl.bodies import looks_binary
from webtext.pipeline.engine.task import Task
from webtext.pipeline.extract.findings import Findings
from webtext.pipeline.extract.source import FILE_OVERHEAD, FileSource, Progress
from webtext.pipeline.ids import make_id
from webtext.pipeline.links.urls import without_credentials
from webtext.pipeline.readers import json_lines, lines, malformed, streams
from webtext.pipeline.readers.streams import Span
from webtext.pipeline.storage import File
from webtext.schemas.reasons.extract import ExtractReason

EXPECTED = "JSON Lines with a `text` field"
PLAIN_TEXT_ENDINGS = (".txt", ".text", ".md", ".rst")


class Document(Struct, gc=False):
    text: str
    id: Any = None
    url: Any = None


_DOCUMENTS = Decoder(Document)

Batch = tuple[list[Document], float]  # with the share of the source read so far


class TextSource(FileSource):
    """A format of `--text`, which can also be read outside a build."""

    @abstractmethod
    def documents(self, send: malformed.Send) -> Iterator[Batch]: ...

    def read(self, task: Task[Any], findings: Findings) -> Iterator[Progress]:
        for documents, fraction in self.documents(malformed.sender(task)):
            _add_documents(findings, documents)
            yield len(documents), fraction


@dataclass(frozen=True)
class JsonLines(TextSource):
    span: Span

    @staticmethod
    def check(file: File) -> None:
        next(json_lines.first_records(file, _DOCUMENTS, EXPECTED))

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        return [cls(span.nbytes, span) for span in lines.split(file, limit)]

    def documents(self, send: malformed.Send) -> Iterator[Batch]:
        return json_lines.read(self.span, _DOCUMENTS, malformed.Log(send, self.span.file, EXPECTED))


@dataclass(frozen=True)
class PlainText(TextSource):
    file: File

    @staticmethod
    def check(file: File) -> None:
        if file.size > lines.MAX_RECORD_BYTES:
            raise lines.too_large(file, "is one document")

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        return [cls(file.size + FILE_OVERHEAD, file)]

    def documents(self, send: malformed.Send) -> Iterator[Batch]:
        yield [Document(self._text())], 1.0

    def read(self, task: Task[Any], findings: Findings) -> Iterator[Progress]:
        """By row, as a table for each of a million small files would be slow."""
        name, text = streams.plain_name(self.file.subfolder + self.file.name), self._text()
        origin = {"id": make_id(name, "", text), "source_id": name}
        if findings.in_sample([origin["id"]])[0]:
            findings.add(origin, text)
        yield 1, 1.0

    def _text(self) -> str:
        text = lines.read_text(self.file)
        if looks_binary(text[:1024].encode()):
            raise malformed.wrong_format(self.file.path, "UTF-8 text", "it holds binary data")
        return text


def is_plain_text(file: File) -> bool:
    return streams.plain_name(file.name).lower().endswith(PLAIN_TEXT_ENDINGS)


def _add_documents(findings: Findings, documents: Sequence[Document]) -> None:
    """Adds a batch by column, which is several times as fast as `findings.add` on short texts."""
    if not documents:
        return
    texts = [document.text.encode() for document in documents]
    source_ids = [_source_id(document.id) for document in documents]
    urls = [
        without_credentials(url) if isinstance(url := document.url, str) else None for document in documents
    ]
    fields = zip(source_ids, urls, texts, strict=True)
    row_ids = [make_id(source_id or "", url or "", text) for source_id, url, text in fields]
    table = pa.table(
        {
            "id": pa.array(row_ids, pa.string()),
            "source_id": pa.array(source_ids, pa.string()),
            "url": pa.array(urls, pa.string()),
            "text": pa.array(texts, pa.large_binary()).view(pa.large_string()),
        }
    )
    del texts, fields
    chosen = findings.in_sample(row_ids)
    for row, document in enumerate(documents):
        if (not document.text or document.text.isspace()) and chosen[row]:
            chosen[row] = False
            origin = {"id": row_ids[row], "source_id": source_ids[row], "url": urls[row]}
            findings.drop(origin, ExtractReason.NO_TEXT)
    findings.add_table(table if chosen.all() else table.filter(chosen))


def _source_id(value: Any) -> str | None:
    if value is None:
        return None
    return without_credentials(text) if "://" in (text := str(value)) else text

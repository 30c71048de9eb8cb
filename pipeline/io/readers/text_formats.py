"""The formats of `--text`: documents that are text already."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import pyarrow as pa
from msgspec.json import Decoder

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import (
    csv_rows,
    json_lines,
    json_values,
    lines,
    malformed,
    parquet,
    streams,
    typed_rows,
)
from webtext.pipeline.io.readers.fields import FILLED, Batch, Fields, Record
from webtext.pipeline.io.readers.formats import looks_binary
from webtext.pipeline.io.readers.streams import FILE_OVERHEAD, Span
from webtext.pipeline.io.storage import File

MOST_HELD_BYTES = 256 << 20  # of a row group that is downloaded at once


@dataclass(frozen=True)
class Reader(ABC):
    """As much of one file as one task reads."""

    nbytes: int  # a measure of the work, in stored bytes
    file: File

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


class WholeFile(Reader):
    """A format that can't be split."""

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        return [cls(file.size + FILE_OVERHEAD, file)]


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
        return [cls(span.nbytes, file, span) for span in lines.split(file, limit)]

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        log = malformed.Log(send, self.file, f"JSON Lines with a `{fields.text}` field")
        for records, fraction in json_lines.read(self.span, fields.json_decoder(), log):
            yield fields.from_records(records, self.file), fraction


@dataclass(frozen=True)
class RowGroups(Reader):
    groups: range | None  # or all

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        with parquet.open_parquet(file) as opened:
            schema = opened.schema_arrow
        typed_rows.check(schema, fields, file)
        return [typed_rows.outline(schema)]

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        if file.in_one_piece:
            return [cls(file.size, file, None)]
        return [cls(nbytes, file, groups) for groups, nbytes in parquet.split(file, limit)]

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        log = malformed.Log(send, self.file, f"Parquet with a `{fields.text}` column", unit="row")
        by_chunk = storage.is_web(self.file.path) and self.nbytes <= MOST_HELD_BYTES
        batches = parquet.batches(self.file, self.groups, fields.outer_names(), by_chunk=by_chunk)
        for rows, fraction in batches:
            yield typed_rows.to_batch(rows, fields, self.file, log), fraction
        log.close()


class JsonValues(WholeFile):
    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        texts = next((texts for texts, _ in json_values.runs(file) if texts), [])[: json_lines.LINES_TO_CHECK]
        log = malformed.Log(lambda entries: None, file, "")
        records = json_lines.decode_all(texts, Decoder(dict).decode, log, file)
        fields.check(records, file)
        return records

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        log = malformed.Log(send, self.file, f"JSON with a `{fields.text}` field", unit="record")
        decode = fields.json_decoder()
        for texts, fraction in json_values.runs(self.file):
            records = json_lines.decode_all(texts, decode, log, self.file)
            yield fields.from_records(records, self.file), fraction
        log.close()


class CsvTable(WholeFile):
    """CSV or TSV. A cell has no type, so every column holds strings, and an empty cell is null."""

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        if not (header := csv_rows.find_header(file, fields.text)):
            widest = max(csv_rows.headers(file), key=lambda header: len(header.names), default=None)
            raise fields.no_text(file, widest.names if widest else [])
        return [dict.fromkeys(_column_names(header, fields), "")]

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        expected = f"a table with a `{fields.text}` column"
        log = malformed.Log(send, self.file, expected)
        header: Any = csv_rows.find_header(self.file, fields.text)
        names = _column_names(header, fields)
        records: list[Record] = []
        size = 0
        for line, cells in csv_rows.rows(self.file, header, expected):
            if cells is None or not _is_utf8(row := "".join(cells)):
                log.skip(line, "not UTF-8" if cells else csv_rows.MISSHAPEN, "".join(cells or ()))
                continue
            log.any_sound = True
            records.append(
                {fields.text: ""} | {n: cell for n, cell in zip(names, cells, strict=True) if n and cell}
            )
            if (size := size + len(row) + 100) > lines.BLOCK_BYTES:
                yield fields.from_records(records, self.file), 0.0
                records, size = [], 0
        yield fields.from_records(records, self.file), 1.0
        log.close()


def _column_names(header: csv_rows.Header, fields: Fields) -> list[str]:
    """A header may spell `text` as `Text`. Of two columns with one name, the second gets its number."""
    ours = {
        name.lower(): name
        for name in (*FILLED, fields.id, fields.url, fields.text)
        if name not in header.names
    }
    names = [ours.get(name.lower(), name.encode(errors="replace").decode()) for name in header.names]
    return [f"{name}_{n + 1}" if name and name in names[:n] else name for n, name in enumerate(names)]


def _is_utf8(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


class ArrowFile(WholeFile):
    """Arrow's file format, which is Feather, or its stream format, in which `datasets` saves."""

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        with _open_arrow(file) as (schema, _):
            typed_rows.check(schema, fields, file)
        return [typed_rows.outline(schema)]

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        log = malformed.Log(send, self.file, f"Arrow with a `{fields.text}` column", unit="row")
        with _open_arrow(self.file) as (_, batches):
            for rows, fraction in batches:
                rows.validate(full=True)
                step = max(1, lines.BLOCK_BYTES * len(rows) // max(rows.nbytes, 1))
                for start in range(0, len(rows), step):
                    yield typed_rows.to_batch(rows.slice(start, step), fields, self.file, log), fraction
        log.close()


@contextmanager
def _open_arrow(file: File) -> Iterator[tuple[pa.Schema, Iterator[tuple[pa.RecordBatch, float]]]]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    with (
        parquet.naming_damage(f"{file.path} is damaged, truncated or not Arrow"),
        storage.open_file(file) as stored,
    ):
        has_index = stored.read(6) == b"ARROW1"
        stored.seek(0)
        if has_index:
            indexed = pa.ipc.open_file(stored, options=options)
            count = indexed.num_record_batches
            yield indexed.schema, ((indexed.get_batch(n), (n + 1) / count) for n in range(count))
        else:
            stream = streams.Stream(stored, Span.whole(file))
            streamed = pa.ipc.open_stream(stream, options=options)
            yield streamed.schema, ((rows, stream.fraction) for rows in streamed)


class PlainText(WholeFile):
    """A file that is one document."""

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        if file.size > lines.MAX_RECORD_BYTES:
            raise lines.too_large(file, "is one document")
        return []

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        yield Batch([self.text()], [None], [None], []), 1.0

    def text(self) -> str:
        text = lines.read_text(self.file)
        if looks_binary(text[:1024].encode()):
            raise lines.NotText(self.file, "binary data")
        return text

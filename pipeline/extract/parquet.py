"""Documents in Parquet files, which are split between row groups."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa

from webtext.pipeline import storage
from webtext.pipeline.extract.findings import BATCH_ROWS
from webtext.pipeline.extract.texts import Batch, Document, TextSource
from webtext.pipeline.readers import lines, malformed
from webtext.pipeline.readers.damage import naming_damage
from webtext.pipeline.storage import File

EXPECTED = "Parquet with a `text` column"
MAGIC = b"PAR1"
COLUMNS = ("text", "id", "url")
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


@dataclass(frozen=True)
class RowGroups(TextSource):
    file: File
    groups: range

    @staticmethod
    def check(file: File) -> None:
        with _open(file) as parquet:
            schema = parquet.schema_arrow
        if schema.names.count("text") != 1:
            raise malformed.wrong_format(file.path, EXPECTED, f"its columns are {schema.names[:20]}")
        kind = schema.field("text").type
        if (kind.value_type if pa.types.is_dictionary(kind) else kind) not in _TEXT_TYPES:
            raise malformed.wrong_format(file.path, EXPECTED, f"that column holds {kind}, not strings")

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        with _open(file) as parquet:
            sizes = [parquet.metadata.row_group(i).total_byte_size for i in range(parquet.num_row_groups)]
        sources: list[Self] = []
        first = filled = 0
        for stop, size in enumerate(sizes, 1):
            filled += size
            if filled >= limit or stop == len(sizes):
                sources.append(cls(filled, file, range(first, stop)))
                first, filled = stop, 0
        return sources

    def documents(self, send: malformed.Send) -> Iterator[Batch]:
        log = malformed.Log(send, self.file, EXPECTED, unit="row")
        for batch, fraction in self._batches():
            texts = batch["text"].cast(pa.large_binary()).to_pylist()
            ids, urls = (_values(batch, name) for name in COLUMNS[1:])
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

    def _batches(self) -> Iterator[tuple[pa.RecordBatch, float]]:
        """A row group may be larger than memory, so it is read a page at a time."""
        with _open(self.file) as parquet:
            columns = [name for name in COLUMNS if name in parquet.schema_arrow.names]
            for done, index in enumerate(self.groups):
                group = parquet.metadata.row_group(index)
                rows = lines.BLOCK_BYTES * group.num_rows // max(group.total_byte_size, 1)
                size = min(max(rows, 1), BATCH_ROWS)
                batches = parquet.iter_batches(size, [index], columns, use_threads=False)
                for number, batch in enumerate(batches, 1):
                    yield batch, (done + min(number * size / group.num_rows, 1)) / len(self.groups)


def _values(batch: pa.RecordBatch, name: str) -> list[Any]:
    values = batch[name].to_pylist() if name in batch.schema.names else [None] * len(batch)
    return [
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else value for value in values
    ]


@contextmanager
def _open(file: File) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with (
        storage.open_file(file.path) as stored,
        naming_damage(f"{file.path} is truncated, damaged or not Parquet"),
    ):
        yield pq.ParquetFile(stored, buffer_size=lines.BLOCK_BYTES, pre_buffer=False)

"""Parquet, which workers share by row groups."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import malformed, parquet, typed_rows
from webtext.pipeline.io.readers.fields import Batch, Fields, Record
from webtext.pipeline.io.readers.formats import Format
from webtext.pipeline.io.readers.records import MESSAGES
from webtext.pipeline.io.readers.text_formats.base import Reader
from webtext.pipeline.io.storage import File

MOST_HELD_BYTES = 256 << 20  # of a row group that is downloaded at once


@dataclass(frozen=True)
class RowGroups(Reader):
    format = Format.PARQUET
    groups: range | None  # or all

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        with parquet.open_parquet(file) as opened:
            schema = opened.schema_arrow
        return typed_rows.check(schema, parquet.batches(file, None, None), fields, file)

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        if file.in_one_piece:
            return [cls(file.size, file, None)]
        return [cls(nbytes, file, groups) for groups, nbytes in parquet.split(file, limit)]

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        log = malformed.Log(send, self.file, f"Parquet with a `{fields.text}` column", unit="row")
        by_chunk = storage.is_web(self.file.path) and self.nbytes <= MOST_HELD_BYTES
        if (names := fields.outer_names()) and fields.reads_chats:
            names.append(MESSAGES)
        batches = parquet.batches(self.file, self.groups, names, by_chunk=by_chunk)
        for rows, fraction in batches:
            yield typed_rows.to_batch(rows, fields, self.file, self.partition, log), fraction
        log.close()

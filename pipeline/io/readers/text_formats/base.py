"""What every format of `--text` offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

from webtext.pipeline.io.readers import malformed
from webtext.pipeline.io.readers.fields import Batch, Fields, Partition, Record
from webtext.pipeline.io.readers.formats import Format
from webtext.pipeline.io.readers.streams import FILE_OVERHEAD
from webtext.pipeline.io.storage import File


@dataclass(frozen=True)
class Reader(ABC):
    """As much of one file as one task reads. Its fields and the settings alone decide its documents."""

    format: ClassVar[Format | None] = None  # of its files, if formats.py knows it
    endings: ClassVar[tuple[str, ...]] = ()  # or else of their names, such as "avro"

    nbytes: int  # a measure of the work, in stored bytes
    file: File
    partition: Partition = field(default=(), kw_only=True)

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


class RowReader(Reader):
    """A format that is read as Python records. Those of many small files can become columns together."""

    @abstractmethod
    def records(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[list[Record], float]]:
        """Runs of records as `Fields.from_records` takes them, each with the share read so far."""

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        for records, fraction in self.records(fields, send):
            yield fields.from_records(records, self.file.path, self.partition), fraction


class WholeFile(Reader):
    """A format that can't be split."""

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        return [cls(file.size + FILE_OVERHEAD, file)]

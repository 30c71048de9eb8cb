"""A source is as much of one input as one task reads."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from webtext.pipeline.engine.task import Task
from webtext.pipeline.extract.findings import Findings
from webtext.pipeline.storage import File

FILE_OVERHEAD = 8192  # opening a file takes as long as reading this many bytes

Progress = tuple[int, float]  # records read since the last report, and the share of the source in all


@dataclass(frozen=True)
class Source(ABC):
    nbytes: int  # a measure of the work, in stored bytes

    @abstractmethod
    def read(self, task: Task[Any], findings: Findings) -> Iterator[Progress]: ...


class FileSource(Source):
    """A format of file."""

    @staticmethod
    @abstractmethod
    def check(file: File) -> None:
        """Refuses a file whose start shows that it is something else."""

    @classmethod
    @abstractmethod
    def split(cls, file: File, limit: int) -> Sequence[Self]:
        """Sources of about `limit` bytes, as far as the format allows."""

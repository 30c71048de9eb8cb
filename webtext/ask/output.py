"""Writes the usable answers as Parquet, and counts the others."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from webtext.ask.documents import Document
from webtext.pipeline.corpus.answers import Answer
from webtext.pipeline.corpus.dataset import FOLDERS
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.schemas.errors import InputError, UsageError

GROUP_ROWS = 2048
USED, SHORTENED = "used", "about a shortened document"
CUT_OFF, UNREADABLE, UNANSWERED = "cut off", "unreadable", "unanswered"

_METADATA = {b"written_by": b"webtext ask"}


class AnswerFormat(NamedTuple):
    """How an answer is parsed and written: as a number, a choice or a text."""

    read: Callable[[str], Any]  # gives None for an answer that it cannot parse
    label_type: pa.DataType | None = None  # without one, the answer is the row's text

    @property
    def schema(self) -> pa.Schema:
        fields = dict.fromkeys(("text", "url", "original_id"), pa.string())
        return pa.schema(fields | ({"answer": self.label_type} if self.label_type else {}), _METADATA)


def checked_path(name: str, build: str) -> str:
    path = storage.absolute(name)
    if storage.is_web(path) or os.path.isdir(path) or not path.endswith(".parquet"):
        raise UsageError(f"-o must name a file that ends in .parquet, not {name}")
    real: Callable[[str], str] = str if storage.is_remote(path) else os.path.realpath
    if real(path).startswith(tuple(f"{real(build)}/{folder}/" for folder in (*FOLDERS, "private"))):
        raise UsageError(f"-o {name} lies among the build's own files: choose another folder")
    if storage.exists(path) and storage.describe(path).size and not _is_ours(path):
        raise UsageError(f"-o {name} exists and was not written by `webtext ask`: choose another name")
    return path


def _is_ours(path: str) -> bool:
    try:
        with open_parquet(path) as file:
            return _METADATA.items() <= (file.schema_arrow.metadata or {}).items()
    except InputError:
        return False


def write(
    path: str, answered: Iterable[tuple[Document, Answer | None]], answer_format: AnswerFormat
) -> Counter[str]:
    """Returns the count of each outcome. With no usable answer, an earlier file stays."""
    counts: Counter[str] = Counter()
    rows = _rows(answered, answer_format, counts)
    if group := list(itertools.islice(rows, GROUP_ROWS)):
        with (
            storage.create(path) as file,
            pq.ParquetWriter(file, answer_format.schema, compression="zstd") as writer,
        ):
            while group:
                writer.write_table(pa.Table.from_pylist(group, answer_format.schema))
                group = list(itertools.islice(rows, GROUP_ROWS))
    return counts


def _rows(
    answered: Iterable[tuple[Document, Answer | None]], answer_format: AnswerFormat, counts: Counter[str]
) -> Iterator[dict[str, Any]]:
    for document, answer in answered:
        if answer is None:
            counts[UNANSWERED] += 1
        elif answer.is_cut_off:
            counts[CUT_OFF] += 1
        elif (value := answer_format.read(answer.text)) is None:
            counts[UNREADABLE] += 1
        else:
            counts[USED] += 1
            counts[SHORTENED] += answer.characters < len(document.masked)
            content = (
                {"text": document.text, "answer": value} if answer_format.label_type else {"text": value}
            )
            yield content | {"url": document.url, "original_id": document.original_id}

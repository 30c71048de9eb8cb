"""Streams the texts of `--text` files outside a build, through the extract stage's own readers."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.extract.stage import files_with_formats
from webtext.pipeline.files import malformed


def read_texts(inputs: Inputs, note: Callable[[str], None]) -> Iterator[str]:
    """`note` is told of malformed records, which are skipped."""
    formats = files_with_formats(inputs)
    for file, form in formats:
        form.check(file)
    sink: Any = _Sink(note)
    for file, form in formats:
        for source in form.split(file, sys.maxsize):
            for _ in source.read(sink, sink):
                yield from sink.texts
                sink.texts.clear()
    yield from sink.texts
    for _ in malformed.report(sink):
        pass


class _Sink:
    """Stands in for both a reader's task and its findings. It keeps only texts and complaints."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self.note = note
        self.texts: list[str] = []
        self._complaints: list[pa.Table] = []

    def in_sample(self, row_ids: Any) -> np.ndarray:
        return np.ones(len(row_ids), np.bool_)

    def add(self, origin: object, text: str) -> None:
        self.texts.append(text)

    def add_table(self, documents: pa.Table) -> None:
        self.texts += documents["text"].to_pylist()

    def send(self, to: int, rows: pa.Table, channel: str) -> None:
        self._complaints.append(rows)

    def receive_batches(self, channel: str) -> list[pa.Table]:
        return self._complaints

    def drop(self, *verdict: object) -> None: ...

    def tally(self, name: str, count: int = 1) -> None: ...

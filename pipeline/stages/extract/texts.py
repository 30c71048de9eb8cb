"""Documents that are text already, from the files of `--text`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from webtext.pipeline.common.ids import make_id, make_ids
from webtext.pipeline.common.urls import without_credentials
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io.readers import documents, lines, malformed, streams
from webtext.pipeline.io.readers.fields import Batch, Fields
from webtext.pipeline.io.readers.text_formats import PlainText, Reader
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.extract.collector import Advance, Collector
from webtext.schemas.reasons.extract import ExtractReason
from webtext.schemas.reasons.links import LinkReason

_UNREADABLE = "unreadable"  # a channel
_NAMES = pa.schema([("name", pa.string())])


@dataclass(frozen=True)
class Texts:
    reader: Reader

    @property
    def nbytes(self) -> int:
        return self.reader.nbytes

    @property
    def file(self) -> File:
        return self.reader.file

    def read(self, task: Task[Any], collector: Collector) -> Iterator[Advance]:
        if isinstance(self.reader, PlainText):
            _add_file(task, collector, self.reader)
            yield 1, 1.0
            return
        for batch, fraction in self.reader.batches(Fields(task.settings.extract), malformed.sender(task)):
            _add_batch(collector, batch)
            yield len(batch.texts), fraction


@dataclass(frozen=True)
class LeftOut:
    """The files in folders that hold no documents."""

    count: int
    nbytes = 0
    file = None

    def read(self, task: Task[Any], collector: Collector) -> Iterator[Advance]:
        task.tally("left_out", self.count)
        yield 0, 1.0


def note_unreadable(task: Task[Any]) -> None:
    """One note for all such files, which the ledger names one by one."""
    if names := task.receive(_NAMES, _UNREADABLE)["name"].to_pylist():
        task.note(documents.unreadable_note(names))


def _add_file(task: Task[Any], collector: Collector, reader: PlainText) -> None:
    """By row, as a table for each of a million small files would be slow."""
    name = streams.plain_name(reader.file.subfolder + reader.file.name)
    try:
        text = reader.text()
    except lines.NotText as fault:
        origin = {"id": make_id(name), "source_id": name}
        collector.drop(origin, ExtractReason.MALFORMED, f"not UTF-8 text ({fault.detail})")
        task.send(0, pa.table([[f"{name} ({fault.detail})"]], schema=_NAMES), _UNREADABLE)
        return
    origin = {"id": make_id(name, "", text), "source_id": name}
    if collector.admits(origin):
        collector.add(origin, text)


def _add_batch(collector: Collector, batch: Batch) -> None:
    """By column, which is several times as fast as `collector.add` on short texts."""
    if not batch.texts:
        return
    texts = list(map(str.encode, batch.texts))
    source_ids = list(map(_source_id, batch.ids))
    urls = [without_credentials(url) if isinstance(url, str) else None for url in batch.urls]
    row_ids = make_ids(_encoded(source_ids), _encoded(urls), texts)
    table = pa.table(
        {
            "id": pa.array(row_ids, pa.string()),
            "source_id": pa.array(source_ids, pa.string()),
            "url": pa.array(urls, pa.string()),
            "text": pa.array(texts, pa.large_binary()).view(pa.large_string()),
        }
    )
    del texts
    for field, values in batch.carried:
        table = table.append_column(field, values)
    chosen, domains = collector.in_sample(row_ids), collector.domains
    for row, text in enumerate(batch.texts):
        is_blocked = domains and domains.blocks(urls[row])
        if (is_blocked or not text or text.isspace()) and chosen[row]:
            chosen[row] = False
            origin = {"id": row_ids[row], "source_id": source_ids[row], "url": urls[row]}
            collector.drop(origin, LinkReason.BLOCKED_DOMAIN if is_blocked else ExtractReason.NO_TEXT)
    collector.add_table(table if chosen.all() else table.filter(chosen))


def _encoded(values: list[str | None]) -> list[bytes]:
    return [value.encode() if value else b"" for value in values]


def _source_id(value: Any) -> str | None:
    if value is None:
        return None
    return without_credentials(text) if "://" in (text := str(value)) else text

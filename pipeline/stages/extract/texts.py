"""Documents from the files of `--text`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import compress, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common.ids import make_id, make_ids
from webtext.pipeline.common.urls import without_credentials
from webtext.pipeline.corpus import takedowns
from webtext.pipeline.engine.records import READ_FROM
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io.readers import bodies, code_folders, licenses, lines, streams, unread_urls
from webtext.pipeline.io.readers.fields import Batch, Fields, Record
from webtext.pipeline.io.readers.text_formats import Reader
from webtext.pipeline.io.readers.text_formats.base import RowReader
from webtext.pipeline.io.readers.text_formats.single import PdfOrEpub, PlainText, SkippedFile
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.extract import mojibake
from webtext.pipeline.stages.extract.collector import Advance, Collector
from webtext.pipeline.stages.extract.pages import add_page
from webtext.schemas import tables
from webtext.schemas.reasons.extract import ExtractReason
from webtext.schemas.reasons.links import LinkReason
from webtext.schemas.wording import counted

MALFORMED, UNREADABLE = "malformed", "unreadable"  # scratch outputs
_OURS = [tables.DOCUMENTS.field(name) for name in ("id", "source_id", "url", "text")]
_NAMES = pa.schema([("name", pa.string())])
# Every text that mojibake.py suspects holds one of these. A fixed first byte makes each search fast.
_MOJIBAKE_HINTS = (
    r"\xc3[\x82-\xb0][\xc2-\xe2]",
    r"\xd0(?:\x82|\xa0(?:\xc2|\xd1\x95))",
    r"\xe2\x88\x9a[\xc2\xe2]",
)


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
        match reader := self.reader:
            case PlainText():
                _add_plain_text(task, collector, reader)
            case PdfOrEpub():
                _add_pdf_or_epub(task, collector, reader)
            case SkippedFile():
                _drop_file(collector, reader.file, reader.reason, reader.detail)
            case _:
                batches = reader.batches(_fields(task, collector), partial(task.write, MALFORMED))
                for batch, fraction in batches:
                    _add_records(task, collector, batch, reader.file.path)
                    yield len(batch.text), fraction
                return
        yield 1, 1.0


@dataclass(frozen=True)
class SmallFiles:
    """Neighbouring files of records in one partition. Making columns for each alone would take far longer."""

    readers: tuple[RowReader, ...]
    file = None

    @property
    def nbytes(self) -> int:
        return sum(reader.nbytes for reader in self.readers)

    def read(self, task: Task[Any], collector: Collector) -> Iterator[Advance]:
        fields, first = _fields(task, collector), self.readers[0]
        where = f"{first.file.path} (with the {counted(len(self.readers) - 1, 'small files')} after it)"
        for records, fraction in self._joined_records(task, fields):
            _add_records(task, collector, fields.from_records(records, where, first.partition), where)
            yield len(records), fraction

    def _joined_records(self, task: Task[Any], fields: Fields) -> Iterator[tuple[list[Record], float]]:
        held: list[Record] = []
        size = 0
        for number, reader in enumerate(self.readers):
            count = 0
            for records, _ in reader.records(fields, partial(task.write, MALFORMED)):
                held += records
                count += len(records)
                size += sum(len(record[fields.text]) + lines.RECORD_OVERHEAD for record in records)
                if size > lines.BLOCK_BYTES:
                    yield held, number / len(self.readers)
                    held, size = [], 0
            tally_records(task, reader.file, count)
        yield held, 1.0


@dataclass(frozen=True)
class LeftOut:
    """The files in folders that hold no documents."""

    count: int
    nbytes = 0
    file = None

    def read(self, task: Task[Any], collector: Collector) -> Iterator[Advance]:
        task.tally("left_out", self.count)
        yield 0, 1.0


def tally_records(task: Task[Any], file: File, count: int) -> None:
    if count > 1:  # there may be a million files that are one document each
        task.tally(READ_FROM + file.path, count)


def _name_of(file: File) -> str:
    return streams.plain_name(file.subfolder + file.name)


def _drop_file(collector: Collector, file: File, reason: ExtractReason, detail: str) -> None:
    origin = {"id": make_id(name := _name_of(file)), "source_id": name}
    if collector.admits(origin):
        collector.drop(origin, reason, detail)


def _add_pdf_or_epub(task: Task[Any], collector: Collector, reader: PdfOrEpub) -> None:
    name, body = _name_of(reader.file), streams.head(reader.file, bodies.MAX_DOCUMENT_BYTES + 1)
    origin = {"id": make_id(name, "", body), "source_id": name}
    if collector.admits(origin):
        add_page(task, collector, origin, body, reader.content_type)


def _add_plain_text(task: Task[Any], collector: Collector, reader: PlainText) -> None:
    settings, file, name = task.settings.extract, reader.file, _name_of(reader.file)
    try:
        texts = reader.texts()
    except lines.NotText as fault:
        origin = {"id": make_id(name), "source_id": name}
        collector.drop(origin, ExtractReason.MALFORMED, f"not UTF-8 text ({fault.detail})")
        task.write(UNREADABLE, pa.table([[f"{name} ({fault.detail})"]], schema=_NAMES))
        return
    if reader.is_code and settings.skip_generated and (why := code_folders.why_generated(file, texts[0])):
        _drop_file(collector, file, ExtractReason.GENERATED, why)
        return
    license = licenses.stated_in(texts[0]) or reader.license
    mends = settings.mend_encoding and not code_folders.is_code(file)  # a program may need those very bytes
    if reader.partition:
        batch = reader.batch(texts, Fields(settings))._replace(ids=[name] * len(texts))
        if license and not any(field.name == "license" for field, _ in batch.carried):
            batch.carried.append((pa.field("license", pa.string()), pa.repeat(license, len(texts))))
        _add_batch(collector, batch, mends=mends)
        return
    for text in texts:  # by row, as a table for each of a million small files would be slow
        document = {"id": make_id(name, "", text), "source_id": name, "license": license}
        if collector.admits(document):
            collector.add(document, _mended(text) if mends else text)


def _needs_urls(task: Task[Any], collector: Collector) -> bool:
    listed = task.build.takedowns
    return bool(task.settings.extract.url_field and (collector.domains or listed.domains or listed.links))


def _fields(task: Task[Any], collector: Collector) -> Fields:
    return Fields(task.settings.extract, reads_all=_needs_urls(task, collector))


def _add_records(task: Task[Any], collector: Collector, batch: Batch, where: str) -> None:
    removed = _check_unread_urls(task, collector, batch, where) if _needs_urls(task, collector) else []
    _add_batch(collector, batch, removed, mends=task.settings.extract.mend_encoding)


def _check_unread_urls(task: Task[Any], collector: Collector, batch: Batch, where: str) -> list[int]:
    """Looks at the other fields of the records that have no URL. Returns the rows that are taken down."""
    is_missing = list(map(unread_urls.is_missing, batch.urls))
    without = dict(compress(enumerate(batch.records), is_missing)) if any(is_missing) else {}
    if collector.domains:
        paths = {path for record in without.values() for path, _ in unread_urls.urls_in(record)}
        unread_urls.check_paths(paths, where, task.settings.extract.url_field)
        task.tally(unread_urls.WITH_URL, len(is_missing) - len(without))
        task.tally(unread_urls.WITHOUT_URL, len(without))
        for path in paths:
            task.tally(unread_urls.UNREAD + path)
    if not (without and (listed := task.build.takedowns)):
        return []
    is_listed = takedowns.url_test(listed)
    return [row for row, record in without.items() if any(map(is_listed, unread_urls.own_urls(record)))]


def _add_batch(collector: Collector, batch: Batch, removed: Sequence[int] = (), *, mends: bool) -> None:
    """By column, and with no copy of the texts as Python strings. The rows in `removed` are taken down."""
    if not len(text := batch.text):
        return
    source_ids = list(map(_source_id, batch.ids))
    urls = [without_credentials(url) if isinstance(url, str) else None for url in batch.urls]
    row_ids = make_ids(_encoded(source_ids), _encoded(urls), _contents(text))
    ours = [pa.array(values, pa.string()) for values in (row_ids, source_ids, urls)]
    table = pa.Table.from_arrays(
        [*ours, _mended_texts(text) if mends else text, *(values for _, values in batch.carried)],
        schema=pa.schema([*_OURS, *(field for field, _ in batch.carried)]),
    )
    chosen, domains = collector.in_sample(row_ids), collector.domains
    for row in filter(chosen.__getitem__, removed):
        chosen[row] = False
        collector.drop({"id": row_ids[row]}, LinkReason.REMOVED)
    is_blocked = np.array([domains.blocks(url) for url in urls] if domains else False)
    is_blank = np.asarray(pc.or_(pc.utf8_is_space(text), pc.equal(pc.binary_length(text), 0)))
    for row in np.flatnonzero(chosen & (is_blocked | is_blank)).tolist():
        chosen[row] = False
        origin = {"id": row_ids[row], "source_id": source_ids[row], "url": urls[row]}
        collector.drop(
            origin, LinkReason.BLOCKED_DOMAIN if domains and is_blocked[row] else ExtractReason.NO_TEXT
        )
    collector.add_table(table if chosen.all() else table.filter(chosen))


def _contents(texts: pa.LargeStringArray) -> list[Any]:
    """A view of each text's bytes."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset).tolist()
    view = memoryview(data or b"")
    return [view[start:stop] for start, stop in pairwise(bounds)]


def _mended_texts(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    content = texts.view(pa.large_binary())
    has_hint = reduce(pc.or_, (pc.match_substring_regex(content, hint) for hint in _MOJIBAKE_HINTS))
    hinted = texts.filter(has_hint).to_pylist() if has_hint.true_count else []
    if (mended := list(map(_mended, hinted))) == hinted:
        return texts
    return pc.replace_with_mask(texts, has_hint, pa.array(mended, texts.type))


def _mended(text: str) -> str:
    return mojibake.mend(text, is_html=False) if mojibake.is_suspect(text) else text


def _encoded(values: list[str | None]) -> list[bytes]:
    return [value.encode() if value else b"" for value in values]


def _source_id(value: Any) -> str | None:
    if value is None:
        return None
    return without_credentials(text) if "://" in (text := str(value)) else text

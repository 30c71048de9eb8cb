"""Pages from the crawl and from HTML files, and the guard under which every page, PDF and EPUB is parsed."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from typing import Any, NoReturn

import numpy as np

from webtext.pipeline.common.ids import make_id
from webtext.pipeline.engine import parts
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io.readers import bodies, optout, streams
from webtext.pipeline.io.readers.formats import UTF16_MARKS, Format, format_by_name, looks_binary
from webtext.pipeline.io.readers.inputs import is_page
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.crawl.fetched import read_pages
from webtext.pipeline.stages.extract.collector import Advance, Collector, Origin
from webtext.pipeline.stages.extract.epub import read_epub
from webtext.pipeline.stages.extract.html.declarations import meta_tags
from webtext.pipeline.stages.extract.main_text import MAX_BYTES, Engine, PageRefused, extract, warm_up
from webtext.pipeline.stages.extract.metadata import read_metadata
from webtext.pipeline.stages.extract.mojibake import is_mostly_undecodable
from webtext.pipeline.stages.extract.unreadable import Unreadable
from webtext.schemas import tables
from webtext.schemas.reasons.base import Reason
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.reasons.extract import ExtractReason
from webtext.schemas.settings.extract import ExtractSettings

PAGE_SECONDS = 30  # of CPU time; a usual page takes a few thousandths of one
DOCUMENT_SECONDS = 60  # for a PDF or an EPUB
_PARSING_BYTES, _LEAST_PARSING_BYTES = 64, 16 << 20  # of memory, for each byte of a page and for any page


Reader = Callable[[bytes], tuple[str, dict[str, Any]]]  # to the text, and the columns that it declares


def add_page(
    task: Task[Any],
    collector: Collector,
    origin: Origin,
    body: bytes,
    content_type: str | None = None,
    *,
    may_opt_out: bool = False,
) -> None:
    """Adds the text of a page, a PDF or an EPUB, or the reason why it has none. None can end the task."""
    number = next(collector.page_numbers)
    if mishap := task.failed_items.get(number):
        _rule_out_shortage(body)
        collector.drop(origin, ExtractReason.TIMEOUT if mishap == "timeout" else ExtractReason.CRASH)
        return
    url = origin.get("final_url") or origin.get("url")
    read, seconds = _choose_reader(task.settings.extract, body, url, content_type)
    try:
        with task.guard(number, seconds):
            if may_opt_out and (refusal := _opt_out(body)):
                raise Unreadable(CrawlReason.OPT_OUT, refusal)
            text, declared = read(body)
    except Unreadable as error:
        collector.drop(origin, error.reason, error.detail)
    except PageRefused as error:
        collector.drop(origin, ExtractReason.PAST_LIMIT, str(error))
    except (ImportError, MemoryError):
        raise  # the installation's fault or the machine's, and not the page's
    except Exception as error:
        _rule_out_shortage(body)
        collector.drop(origin, ExtractReason.CRASH, type(error).__name__)  # the message may quote the page
    else:
        if is_mostly_undecodable(text):
            collector.drop(origin, ExtractReason.UNDECODABLE)
        else:
            if not text:
                _rule_out_shortage(body)
            collector.add(origin | declared, text)


def _choose_reader(
    settings: ExtractSettings, body: bytes, url: str | None, content_type: str | None
) -> tuple[Reader, float]:
    """And its time limit. Kernels are loaded here, so that compiling them counts against no page."""
    if content_type == bodies.PDF_TYPE or bodies.is_pdf(body):
        if not settings.pdf:
            return partial(_refuse, CrawlReason.NOT_TEXT, bodies.PDF_TYPE), PAGE_SECONDS
        read = _pdf_reader()
    else:
        _warm_up(settings.engine)
        if content_type != bodies.EPUB_TYPE:
            return partial(_read_html, settings, url, content_type), PAGE_SECONDS
        read = read_epub
    if len(body) > bodies.MAX_DOCUMENT_BYTES:
        detail = f"the file is larger than {bodies.MAX_DOCUMENT_BYTES >> 20} MiB"
        read = partial(_refuse, ExtractReason.PAST_LIMIT, detail)
    return read, DOCUMENT_SECONDS


def _refuse(reason: Reason, detail: str, body: bytes) -> NoReturn:
    raise Unreadable(reason, detail)


def _read_html(
    settings: ExtractSettings, url: str | None, content_type: str | None, body: bytes
) -> tuple[str, dict[str, Any]]:
    text = extract(
        body, url=url, content_type=content_type, engine=settings.engine, headline=settings.headline
    )
    return text, read_metadata(body, url, content_type) if text else {}


@cache
def _warm_up(engine: Engine) -> None:
    warm_up(engine)
    read_metadata(b"")
    meta_tags(b"")


@cache
def _pdf_reader() -> Reader:
    from webtext.pipeline.stages.extract.pdf import document  # slow, and many builds have no PDF

    document.warm_up()
    return document.read_pdf


def _opt_out(body: bytes) -> str | None:
    if bodies.is_pdf(body):
        return optout.from_pdf(body)
    needs_a_look = body.startswith(UTF16_MARKS) or optout.is_mentioned(meta_tags(body))
    return optout.from_html(body) if needs_a_look else None


def _rule_out_shortage(body: bytes) -> None:
    """Raises MemoryError if this process has no room to parse the page.

    A parser that is refused memory raises an error of its own, returns nothing, or crashes.
    The room is only reserved and never touched, so asking takes no time.
    """
    np.empty(_PARSING_BYTES * min(len(body), MAX_BYTES) + _LEAST_PARSING_BYTES, np.uint8)


@dataclass(frozen=True)
class CrawledPages:
    nbytes: int
    part: Part
    rows: slice
    file = None

    def read(self, task: Task[Any], collector: Collector) -> Iterator[Advance]:
        rows = parts.read([self.part])[self.rows]
        origins = tables.conform(rows, tables.ORIGIN).to_pylist()
        for done, origin, fetched in zip(count(1), origins, read_pages(task.build, rows), strict=False):
            try:
                body = fetched.body
            except bodies.BodyError as error:
                collector.drop(origin, error.reason, str(error))
            else:
                add_page(task, collector, origin, body, fetched.content_type, may_opt_out=True)
            yield 1, done / len(origins)

    @classmethod
    def split(cls, part: Part, limit: int) -> list["CrawledPages"]:
        step = max(1, part.rows * limit // max(part.nbytes, limit))
        bounds = [(start, min(start + step, part.rows)) for start in range(0, part.rows, step)]
        return [cls(part.nbytes * (b - a) // part.rows, part, slice(a, b)) for a, b in bounds]


@dataclass(frozen=True)
class SavedPage:
    """A file that the user chose, so no opt-out applies."""

    file: File

    @property
    def nbytes(self) -> int:
        """A file of another name is a page of the usual size, or is left out unread."""
        most = MAX_BYTES if format_by_name(self.file) is Format.HTML else 256 << 10
        return min(self.file.size, most) + streams.FILE_OVERHEAD

    def read(self, task: Task[Any], collector: Collector) -> Iterator[Advance]:
        if not is_page(self.file):
            task.tally("left_out")
            return
        name = streams.plain_name(self.file.subfolder + self.file.name)
        body = streams.head(self.file, MAX_BYTES + 1)
        unmarked = body.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
        origin = {"id": make_id(name, "", unmarked), "source_id": name}
        if collector.admits(origin):
            if looks_binary(body):
                collector.drop(origin, CrawlReason.NOT_TEXT, "binary data")
            else:
                add_page(task, collector, origin, body)
        yield 1, 1.0

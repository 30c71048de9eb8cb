"""Pages from the crawl and from HTML files, and the guard under which every page is parsed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

from webtext.pipeline.crawl import bodies, optout
from webtext.pipeline.crawl.fetched import read_pages
from webtext.pipeline.engine import parts
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.task import Task
from webtext.pipeline.extract.findings import Findings, Origin
from webtext.pipeline.extract.main_text import MAX_BYTES, PageRefused, extract, warm_up
from webtext.pipeline.extract.source import Progress, Source
from webtext.pipeline.ids import make_id
from webtext.pipeline.readers import streams
from webtext.pipeline.storage import File
from webtext.schemas import tables
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.reasons.extract import ExtractReason

PAGE_SECONDS = 30  # of CPU time; a usual page takes a few thousandths of one

_warm_up = cache(warm_up)


def add_page(
    task: Task[Any],
    findings: Findings,
    origin: Origin,
    body: bytes,
    content_type: str | None = None,
    *,
    may_opt_out: bool = False,
) -> None:
    """Adds the page's text, or the reason why it has none. No page can end the task."""
    number = next(findings.page_numbers)
    if mishap := task.failed_items.get(number):
        findings.drop(origin, ExtractReason.TIMEOUT if mishap == "timeout" else ExtractReason.CRASH)
        return
    engine = task.settings.extract.engine
    _warm_up(engine)
    url = origin.get("final_url") or origin.get("url")
    try:
        with task.guard(number, PAGE_SECONDS):
            refusal = optout.from_html(body) if may_opt_out else None
            text = "" if refusal else extract(body, url=url, content_type=content_type, engine=engine)
    except PageRefused as error:
        findings.drop(origin, ExtractReason.PAST_LIMIT, str(error))
    except ImportError:
        raise  # the installation's fault, which would cost every page
    except Exception as error:
        findings.drop(origin, ExtractReason.CRASH, type(error).__name__)  # the message may quote the page
    else:
        if refusal:
            findings.drop(origin, CrawlReason.OPT_OUT, refusal)
        else:
            findings.add(origin, text)


def body_reason(error: bodies.BodyError) -> CrawlReason:
    return CrawlReason.TOO_LARGE if isinstance(error, bodies.BodyTooLarge) else CrawlReason.BAD_RESPONSE


@dataclass(frozen=True)
class CrawledPages(Source):
    part: Part
    rows: slice

    def read(self, task: Task[Any], findings: Findings) -> Iterator[Progress]:
        rows = parts.read([self.part])[self.rows]
        origins = tables.conform(rows, tables.ORIGIN).to_pylist()
        for done, origin, fetched in zip(count(1), origins, read_pages(task.build, rows), strict=False):
            try:
                body = fetched.body
            except bodies.BodyError as error:
                findings.drop(origin, body_reason(error), str(error))
            else:
                add_page(task, findings, origin, body, fetched.content_type, may_opt_out=True)
            yield 1, done / len(origins)

    @classmethod
    def split(cls, part: Part, limit: int) -> list["CrawledPages"]:
        step = max(1, part.rows * limit // max(part.nbytes, limit))
        bounds = [(start, min(start + step, part.rows)) for start in range(0, part.rows, step)]
        return [cls(part.nbytes * (b - a) // part.rows, part, slice(a, b)) for a, b in bounds]


@dataclass(frozen=True)
class SavedPage(Source):
    """A file that the user chose, so no opt-out applies."""

    file: File

    def read(self, task: Task[Any], findings: Findings) -> Iterator[Progress]:
        name = streams.plain_name(self.file.subfolder + self.file.name)
        body = streams.head(self.file, MAX_BYTES + 1)
        unmarked = body.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
        origin = {"id": make_id(name, "", unmarked), "source_id": name}
        if findings.in_sample([origin["id"]])[0]:
            if bodies.looks_binary(body):
                findings.drop(origin, CrawlReason.NOT_TEXT, "binary data")
            else:
                add_page(task, findings, origin, body)
        yield 1, 1.0

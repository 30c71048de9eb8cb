"""Finds the page that a document was extracted from, and makes it safe to show."""

import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.query.snapshot import Row
from webtext.pipeline.engine.build import Build
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import bodies, streams, warc
from webtext.pipeline.io.readers.archived import Payload, read_payload
from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.io.readers.streams import Span
from webtext.pipeline.stages.crawl import store, visits
from webtext.pipeline.stages.crawl.fetched import crawl_folders, read_pages
from webtext.pipeline.stages.publish import runs
from webtext.schemas.settings import MAIN

POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
MOST_BYTES = bodies.MAX_DOCUMENT_BYTES

# A policy does not stop a browser from connecting ahead of time for these tags, so each gets another name.
_INERT_NAMES = {"a": "u", "iframe": "noembed", "object": "span", "form": "div"} | dict.fromkeys(
    ("link", "meta", "base", "area", "frame", "embed"), "wbr"
)
_ACTIVE_TAG = re.compile(rf"(</?)({'|'.join(_INERT_NAMES)})(?=[\s/>])".encode(), re.IGNORECASE)
_STYLE = b"""<!doctype html><style>html { background: #fff; font: 14px/1.45 system-ui, sans-serif }
img:not([src^="data:"]), video, audio { display: none !important } svg { max-width: 2em; max-height: 2em }
body { margin: 0 20px 20px } pre { white-space: pre-wrap; unicode-bidi: plaintext }</style>"""
_NOTICE = """<!doctype html><meta name="color-scheme" content="light dark">
<p style="font: 14px/1.5 system-ui, sans-serif; opacity: .7; margin: 3em 2em; text-align: center">{}"""


class Response(NamedTuple):
    body: bytes
    headers: dict[str, str]
    status: int = 200


class PageSources(NamedTuple):
    """Where a document's page may be."""

    is_crawled: bool
    files: list[storage.File]  # saved pages and PDFs of its name
    archives: list[storage.File]
    reuse: list[str]

    @classmethod
    def of(cls, dataset: Dataset, row: Row) -> "PageSources":
        run, source = runs.load(dataset.folder, dataset.manifest), row.get("source") or MAIN
        kinds = {(it.name, it.size): it.kind for it in dataset.manifest.inputs if it.source == source}
        files, archives = [], []
        for file in (storage.File(path, size, "") for path, size in (run.inputs if run else ())):
            kind, name = kinds.get((file.name, file.size)), streams.plain_name(file.path)
            if kind == "warc" and row["fetched"] and ".wet" not in file.name:
                archives.append(file)
            elif name.endswith(f"/{row['source_id']}") and (kind == "html" or name.lower().endswith(".pdf")):
                files.append(file)
        is_crawled = bool(row["fetched"]) and not {"reddit", "urls"}.isdisjoint(kinds.values())
        return cls(is_crawled, files, archives, run.reuse if run else [])

    def __bool__(self) -> bool:
        return bool(self.is_crawled or self.files or self.archives)

    def find(self, dataset: Dataset, row: Row, cancelled: threading.Event) -> Payload | None:
        """Archives have no index, so they are read until the record is found or `cancelled` is set."""
        with suppress(bodies.BodyError, Fault):
            if self.is_crawled and (
                page := _in_crawl(Build(output=dataset.folder, reuse=(*self.reuse,)), row)
            ):
                return page
            if len(files := list(_unchanged(self.files))) == 1:
                return Payload(streams.head(files[0], MOST_BYTES), None)
            for file in _unchanged(self.archives):
                for record, block, _ in warc.records(Span.whole(file), MOST_BYTES + 1):
                    if cancelled.is_set():
                        return None
                    if record.headers.get("WARC-Record-ID") == row["source_id"]:
                        return read_payload(record, block, MOST_BYTES)
        return None


def _unchanged(files: list[storage.File]) -> Iterator[storage.File]:
    for file in files:
        if storage.exists(file.path) and (found := storage.describe(file.path)).size == file.size:
            yield found


def _in_crawl(build: Build, row: Row) -> Payload | None:
    link = ids.in_source(pa.array([row["id"]]), row.get("source") or MAIN)[0]
    is_its_page = pc.field("id").isin([link.as_py(), row["id"]]) & (pc.field("status") == visits.PAGE)
    for segment in store.list_segments(crawl_folders(build)):
        for page in read_pages(build, segment.read_index().filter(is_its_page)[:1]):
            return Payload(page.body, page.content_type)
    return None


def made_safe(page: Payload, url: str | None) -> Response:
    """The sandbox and the policy stop its scripts and requests. A PDF is only offered as a download."""
    from webtext.pipeline.stages.extract.decoding import as_utf8  # loads numba

    if bodies.is_pdf(page.body):
        return _response(
            page.body, bodies.PDF_TYPE, {"Content-Disposition": 'attachment; filename="original.pdf"'}
        )
    text = as_utf8(page.body, url, page.content_type)
    if bodies.media_type(page.content_type) == "text/plain":
        text = b"<pre>" + escape(text.decode()).encode()
    inert = _ACTIVE_TAG.sub(lambda tag: tag[1] + _INERT_NAMES[tag[2].lower().decode()].encode(), text)
    return _response(_STYLE + inert)


def notice(message: str, status: int) -> Response:
    return _response(_NOTICE.format(escape(message)).encode(errors="replace"))._replace(status=status)


def _response(
    body: bytes, kind: str = "text/html; charset=utf-8", more: dict[str, str] | None = None
) -> Response:
    return Response(body, {"Content-Type": kind, "Content-Security-Policy": POLICY} | (more or {}))

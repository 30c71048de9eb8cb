"""Web archives: pages in WARC files, and text in WET files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from webtext.pipeline.crawl import bodies, optout
from webtext.pipeline.engine.task import Task
from webtext.pipeline.extract.collector import Collector, Origin, Progress
from webtext.pipeline.extract.main_text import MAX_BYTES
from webtext.pipeline.extract.pages import add_page, body_reason
from webtext.pipeline.ids import make_id
from webtext.pipeline.links.urls import without_credentials
from webtext.pipeline.readers import warc
from webtext.pipeline.readers.formats import looks_binary
from webtext.pipeline.readers.streams import Span
from webtext.schemas.reasons.crawl import CrawlReason

# Archives also hold DNS answers, their crawler's logs and screenshots.
_NO_PAGE = ("dns:", "metadata:", "urn:", "screenshot:", "thumbnail:", "whois:")
# Some writers join the chunks of a body and leave its Transfer-Encoding header.
_FIRST_CHUNK = re.compile(rb"(?:[^\r\n]++\r?\n)++\r?\n[0-9A-Fa-f]{1,16}[ \t]*(?:;[^\r\n]*)?\r\n")


class _Refused(Exception):
    def __init__(self, reason: CrawlReason, detail: str) -> None:
        self.reason, self.detail = reason, detail


@dataclass(frozen=True)
class Archive:
    span: Span

    @property
    def nbytes(self) -> int:
        return self.span.nbytes

    def read(self, task: Task[Any], collector: Collector) -> Iterator[Progress]:
        for record, block, fraction in warc.records(self.span, MAX_BYTES + 1):
            kind = record.headers.get("WARC-Type", "").lower()
            url = without_credentials(record.headers.get("WARC-Target-URI", "").strip("<>"))
            if kind not in ("response", "resource", "conversion") or url.startswith(_NO_PAGE):
                continue
            origin = _origin(record, url, block)
            if collector.admits(origin):
                try:
                    body, content_type = _payload(record, block, is_http=kind == "response" or record.is_http)
                except _Refused as refusal:
                    collector.drop(origin, refusal.reason, refusal.detail)
                else:
                    if kind == "conversion" and bodies.media_type(content_type) in ("", "text/plain"):
                        collector.add(origin, body.decode(errors="replace"))
                    else:
                        add_page(task, collector, origin, body, content_type, may_opt_out=True)
            yield 1, fraction


def _origin(record: Any, url: str, block: bytes) -> Origin:
    source_id, date = record.headers.get("WARC-Record-ID"), record.headers.get("WARC-Date", "")
    origin = {"id": make_id(source_id or "", url, date, block), "source_id": source_id, "url": url or None}
    with suppress(ValueError):
        origin["fetched"] = datetime.fromisoformat(date).replace(microsecond=0)
    return origin


def _payload(record: Any, block: bytes, *, is_http: bool) -> tuple[bytes, str | None]:
    """The body, decoded, and its Content-Type."""
    if is_http:
        record.set_bytes_content(block)
        record.is_http = True
        try:
            record.parse_http("transfer" if _FIRST_CHUNK.match(block) else "none", 1 << 20, quirks_mode=True)
            headers = record.http_headers
            _check_response(headers)
            body = record.reader.read() if len(block) <= MAX_BYTES else block
        except OSError as error:
            raise _Refused(CrawlReason.BAD_RESPONSE, str(error)) from None
    else:
        headers, body = record.headers, block
        _check_type(headers.get("Content-Type"))
    try:
        body = bodies.decode(body, ",".join(headers.get_multiple("Content-Encoding")), MAX_BYTES)
    except bodies.BodyError as error:
        raise _Refused(body_reason(error), str(error)) from None
    if looks_binary(body):
        raise _Refused(CrawlReason.NOT_TEXT, "binary data")
    return body, headers.get("Content-Type")


def _check_response(headers: Any) -> None:
    if headers.status_code is None:
        raise _Refused(CrawlReason.BAD_RESPONSE, "no HTTP status line")
    if headers.status_code != 200:
        raise _Refused(CrawlReason.HTTP_ERROR, f"HTTP {headers.status_code}")
    if said := optout.from_headers(headers.items()):
        raise _Refused(CrawlReason.OPT_OUT, said)
    _check_type(headers.get("Content-Type"))


def _check_type(content_type: str | None) -> None:
    if not bodies.is_text_type(content_type):
        raise _Refused(CrawlReason.NOT_TEXT, bodies.media_type(content_type)[:100])

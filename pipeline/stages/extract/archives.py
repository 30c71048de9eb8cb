"""Web archives: pages in WARC files, and text in WET files."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from webtext.pipeline.common.ids import make_id
from webtext.pipeline.common.urls import without_credentials
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io.readers import bodies, warc
from webtext.pipeline.io.readers.archived import read_payload
from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.io.readers.streams import Span
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.extract.collector import Advance, Collector, Origin
from webtext.pipeline.stages.extract.main_text import MAX_BYTES
from webtext.pipeline.stages.extract.pages import add_page

# Archives also hold DNS answers, their crawler's logs and screenshots.
_NO_PAGE = ("dns:", "metadata:", "urn:", "screenshot:", "thumbnail:", "whois:")


@dataclass(frozen=True)
class Archive:
    span: Span

    @property
    def nbytes(self) -> int:
        return self.span.nbytes

    @property
    def file(self) -> File:
        return self.span.file

    def read(self, task: Task[Any], collector: Collector) -> Iterator[Advance]:
        for record, block, fraction in warc.records(self.span, bodies.MAX_DOCUMENT_BYTES + 1):
            kind = record.headers.get("WARC-Type", "").lower()
            url = without_credentials(record.headers.get("WARC-Target-URI", "").strip("<>"))
            if kind not in ("response", "resource", "conversion") or url.startswith(_NO_PAGE):
                continue
            origin = _origin(record, url, block[: MAX_BYTES + 1])
            if collector.admits(origin):
                try:
                    body, content_type = read_payload(record, block, MAX_BYTES, pdf=task.settings.extract.pdf)
                except Fault as fault:
                    collector.drop(origin, fault.reason, fault.detail)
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

"""Single records of Common Crawl's WARC files, each a gzip member that one range request fetches."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from webtext.pipeline.common import urls
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import bodies
from webtext.pipeline.stages.crawl.common_crawl.captures import Capture
from webtext.schemas.settings.crawl import CrawlSettings

Result = TypeVar("Result")


def root_of(settings: CrawlSettings) -> str:
    return storage.absolute(settings.common_crawl_url).rstrip("/")


def for_each(
    function: Callable[[str, Capture], Result], root: str, captures: Iterable[Capture]
) -> Iterator[Result]:
    """In order. Records are small, so many may wait behind one whose request has met a 503."""
    return storage.each(partial(function, root), captures, near=root, most_waiting=64)


def download(root: str, capture: Capture) -> bytes:
    """Empty if the file is gone. One lost record must not end a job of days, and then every rerun."""
    with suppress(FileNotFoundError):
        return storage.read_range(f"{root}/{capture.warc}", capture.offset, capture.size)
    return b""


def unpack(capture: Capture, member: bytes) -> Any:
    """fastwarc's record, or None if what was downloaded is not that of the capture."""
    from fastwarc.warc import ArchiveIterator

    with suppress(OSError, bodies.BodyError):
        content = io.BytesIO(bodies.decode(member, "gzip", 2 * bodies.MAX_BODY_BYTES))
        for record in ArchiveIterator(content, parse_http=False, stream_detect=False):  # type: ignore[arg-type]
            if urls.link_id(str(record.headers.get("WARC-Target-URI")).strip("<>")) == capture.target:
                record.freeze()
                return record
    return None


def with_location(root: str, capture: Capture) -> Capture:
    """A redirect with where it leads, which crawls before CC-MAIN-2019-47 have only in its record."""
    if capture.warc and (record := unpack(capture, download(root, capture))):
        with suppress(OSError):
            record.is_http = True
            record.parse_http()
            return capture._replace(redirect=record.http_headers.get("Location"))
    return capture

"""What Common Crawl holds for a link, and which of it is best."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from webtext.pipeline.common import urls
from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.stages.crawl import routing
from webtext.pipeline.stages.crawl.visits import PENDING, Visit

OUTPUT = "captures"  # of the lookup stage


class Capture(NamedTuple):
    """A page or a redirect, at a link's own address or at one to which the link has led."""

    id: str  # the link's
    target: str  # the id of `url`
    url: str
    crawl: str
    time: int  # milliseconds since 1970
    redirect: str | None = None
    warc: str = ""  # the file of its record, from Common Crawl's root
    offset: int = 0
    size: int = 0


CAPTURES = pa.schema(
    (name, pa.int64() if kind is int else pa.string()) for name, kind in Capture.__annotations__.items()
)


def to_table(captures: Iterable[Capture]) -> pa.Table:
    return pa.Table.from_pylist([capture._asdict() for capture in captures], CAPTURES)


def from_table(rows: pa.Table) -> Iterable[Capture]:
    return map(Capture, *(column.to_pylist() for column in rows.columns))


def best(link: Visit, captures: Iterable[Capture]) -> tuple[Visit, Capture] | None:
    """The link with the redirects that lead to its page, and that page.

    At each address the capture nearest the post is taken, or with no post the latest. A redirect that
    leads to no page, or to a home page, gives way to the next nearest capture.
    """

    def distance(capture: Capture) -> tuple[int, bool, str]:
        gap = abs(capture.time - link.posted) if link.posted else -capture.time
        return gap, bool(capture.redirect), repr(capture)

    by_target = defaultdict(list)
    for capture in sorted(captures, key=distance):
        by_target[capture.target].append(capture)

    def follow(visit: Visit) -> tuple[Visit, Capture] | None:
        for capture in by_target.pop(urls.link_id(visit.target), ()):  # so a loop ends
            if not capture.redirect:
                return visit, capture
            with suppress(Fault):
                moved = routing.redirect(visit, capture.redirect, ())
                if moved.status == PENDING and (found := follow(moved)):
                    return found
        return None

    return follow(link)

"""A visit: one request for a link, and what came of it. Any run can go on from the last one stored."""

import time
from collections.abc import Iterable, Sequence

import pyarrow as pa
from msgspec import Struct, structs

from webtext.pipeline.common import urls

# A visit's status is one of these two, or a CrawlReason.
PENDING = "pending"  # `target` is yet to be requested
PAGE = "page"

REDIRECT_STATUSES = (301, 302, 303, 307, 308)  # of HTTP

DISALLOWS_AGENT = "robots.txt disallows "  # in a stored detail, before the name from crawl.ai_agents

_DETAIL_CHARACTERS = 300

Cookies = tuple[tuple[str, str], ...]  # each Set-Cookie header so far, after the URL that sent it


class Visit(Struct, array_like=True, gc=False):
    id: str  # the link's
    url: str
    karma: int = 0
    posted: int | None = None  # milliseconds since 1970
    hops: Sequence[str] = ()  # where it has been redirected so far
    archived: bool = False  # if so, the first hop is its address in the Wayback Machine
    status: str = PENDING  # a link's earliest page decides its fate, or else its latest visit
    detail: str | None = None
    time: int = 0  # microseconds since 1970. It rises from visit to visit, whatever the workers' clocks say
    offset: int = 0  # of a page's gzip member in its segment
    size: int = 0
    title: int = 0  # a hash of a page's title
    captured: int = 0  # when the archive got a page, in milliseconds since 1970
    crawl: str = ""  # of Common Crawl, if that gave the answer and the site was never asked
    # The rest is not stored.
    segment: str = ""  # known once it is read back
    robots_url: str | None = None  # the URL at which to read the target's robots.txt: see permission.py
    robots: str | None = None  # what was read there. Empty if it was too long to carry
    cookies: Cookies = ()
    retries: int = 0  # how often it has been put back in the queue after a fault

    @property
    def first_target(self) -> str:
        """The link as it is requested: a fragment is never sent."""
        return self.url.partition("#")[0]

    @property
    def target(self) -> str:
        return self.hops[-1] if self.hops else self.first_target

    @property
    def archive(self) -> str | None:
        """Where its answer came from, for the ledger. None for the site itself."""
        return "Wayback Machine" if self.archived else self.crawl or None

    @property
    def host(self) -> str:
        """The one that is to be asked next."""
        return urls.host_and_path(self.robots_url or self.target)[0]

    def then(self, status: str, detail: str | None = None, *, hop: str | None = None) -> "Visit":
        """What came of requesting `target`."""
        return structs.replace(
            self,
            status=status,
            detail=detail and ascii(detail[:_DETAIL_CHARACTERS])[1:-1],  # it may quote the server
            hops=(*self.hops, hop) if hop else self.hops,
            time=max(time.time_ns() // 1000, self.time + 1),
            robots_url=None,
            robots=None,
            retries=0,
        )


VISITS = pa.schema(
    [
        ("id", pa.string()),
        ("url", pa.string()),
        ("karma", pa.int64()),
        ("posted", pa.int64()),
        ("hops", pa.list_(pa.string())),
        ("archived", pa.bool_()),
        ("status", pa.string()),
        ("detail", pa.string()),
        ("time", pa.int64()),
        ("offset", pa.int64()),
        ("size", pa.int64()),
        ("title", pa.int64()),
        ("captured", pa.int64()),
        ("crawl", pa.string()),
    ]
)


def to_table(visits: Sequence[Visit]) -> pa.Table:
    return pa.table([[getattr(visit, name) for visit in visits] for name in VISITS.names], schema=VISITS)


def from_table(rows: pa.Table) -> Iterable[Visit]:
    """`rows` has the first few of a visit's fields, or all, in order."""
    return map(Visit, *(column.to_pylist() for column in rows.columns))

"""What a task remembers of the hosts that it has met, and when each may get its next request."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz

import pyarrow as pa

from webtext.pipeline.crawl import robots
from webtext.pipeline.crawl.estimate import HOSTS_PER_DOMAIN
from webtext.pipeline.crawl.robots import Robots
from webtext.pipeline.crawl.routing import host_of, origin_of
from webtext.pipeline.crawl.visits import Fault
from webtext.pipeline.links import urls
from webtext.schemas.reasons.crawl import CrawlReason

REMEMBERED_HOSTS = 20_000
LONGEST_WAIT = 300.0  # a host that asks for more is left alone

_BURST_SECONDS = 0.02  # timers are too coarse to space requests a millisecond apart
_SITE = pa.struct([("origin", pa.string()), ("robots", pa.string()), ("read", pa.float64())])
_HOSTS = pa.schema([("name", pa.string()), ("ready", pa.float64()), ("sites", pa.list_(_SITE))])


@dataclass(slots=True)
class Site:
    """One scheme and port of a host."""

    robots: Robots | None = None
    read: float = 0.0  # when robots.txt was, in seconds since 1970
    failures: int = 0  # links in a row
    closed: Fault | None = None  # why nothing more is asked of it
    robots_url: str | None = None  # where its robots.txt redirects, if another task must ask there
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)

    def adopt(self, robots: Robots) -> None:
        self.robots, self.read = robots, time.time()


@dataclass(slots=True)
class Host:
    name: str
    domain: str
    ready: float = 0.0  # the earliest time of its next request, by the monotonic clock
    users: int = 0  # requests in progress or waiting
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    sites: dict[str, Site] = field(default_factory=dict)

    @property
    def crawl_delay(self) -> float:
        return max((site.robots.delay for site in self.sites.values() if site.robots), default=0.0)

    def rest_until(self, moment: float) -> None:
        self.ready = max(self.ready, moment)


class Hosts:
    def __init__(self) -> None:
        self._hosts: OrderedDict[str, Host] = OrderedDict()

    def __getitem__(self, name: str) -> Host:
        if name in self._hosts:
            self._hosts.move_to_end(name)
        else:
            self._forget_some()
            self._hosts[name] = Host(name, urls.registrable_domain(name))
        return self._hosts[name]

    def site(self, url: str) -> Site:
        sites, origin = self[host_of(url)].sites, origin_of(url)
        return sites.get(origin) or sites.setdefault(origin, Site())

    def to_table(self) -> pa.Table:
        clock_offset = time.time() - time.monotonic()
        hosts = self._hosts.values()
        sites = [
            [(origin, site.robots.text, site.read) for origin, site in host.sites.items() if site.robots]
            for host in hosts
        ]
        return pa.table(
            [list(self._hosts), [host.ready + clock_offset for host in hosts], sites], schema=_HOSTS
        )

    def restore(self, rows: pa.Table) -> None:
        clock_offset = time.time() - time.monotonic()
        for row in rows.to_pylist():
            host = self[row["name"]]
            host.rest_until(row["ready"] - clock_offset)
            for site in row["sites"]:
                host.sites[site["origin"]] = Site(robots.parse(site["robots"]), site["read"])

    def _forget_some(self) -> None:
        """Those unused for longest, but never one that is in use or owed a pause."""
        for _ in range(min(2, len(self._hosts) - REMEMBERED_HOSTS + 1)):
            name, host = self._hosts.popitem(last=False)
            if host.users or host.ready > time.monotonic():
                self._hosts[name] = host


class OutOfTime(Exception):
    """The request could not have started before the deadline."""


class Pacer:
    """The pace of a host, of its domain and of the whole crawl. All times are by the monotonic clock."""

    def __init__(self, *, delay: float, rate: float, connections: int, deadline: float) -> None:
        self.deadline = deadline
        self._domain_gap, self._gap = delay / HOSTS_PER_DOMAIN, 1 / rate
        self._connections = asyncio.Semaphore(connections)
        self._domains: OrderedDict[str, float] = OrderedDict()  # each one's next free moment
        self._next_free = 0.0

    @asynccontextmanager
    async def turn(self, host: Host) -> AsyncIterator[None]:
        """Surrounds one request. The caller sets the host's next pause before it leaves."""
        host.users += 1
        try:
            async with host.lock:
                if (wait := host.ready - time.monotonic()) > LONGEST_WAIT:
                    raise Fault(CrawlReason.HOST_BUSY, "by Crawl-delay or Retry-After")
                if wait > 0:
                    await self._sleep_until(host.ready)
                if self._domain_gap:
                    await self._sleep_until(self._book_domain(host.domain))
                async with self._connections:
                    moment = max(self._next_free, time.monotonic())
                    self._next_free = moment + self._gap
                    await self._sleep_until(moment - _BURST_SECONDS)
                    yield
        finally:
            host.users -= 1

    async def spare_capacity(self) -> None:
        """Returns when the hosts being served leave room for one more request."""
        await asyncio.sleep(0)  # for the last newcomer to take its place
        while (backlog := self._next_free - time.monotonic()) > _BURST_SECONDS or self._connections.locked():
            if time.monotonic() + backlog > self.deadline:
                raise OutOfTime
            await asyncio.sleep(max(backlog - _BURST_SECONDS, 0.002))
        await self._sleep_until(0.0)

    def _book_domain(self, domain: str) -> float:
        now = time.monotonic()
        moment = max(self._domains.pop(domain, now), now)
        while self._domains and next(iter(self._domains.values())) < now:
            self._domains.popitem(last=False)
        self._domains[domain] = moment + self._domain_gap
        return moment

    async def _sleep_until(self, moment: float) -> None:
        now = time.monotonic()
        if max(moment, now) > self.deadline:
            raise OutOfTime
        while now < moment:  # a timer may fire a little early
            await asyncio.sleep(max(moment - now, 0.001))
            now = time.monotonic()


def retry_after(value: str | None) -> float:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    value = (value or "").strip()
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return min(float(value), 1e9)
    try:
        date = parsedate_tz(value)
        return max(mktime_tz(date) - time.time(), 0.0) if date else 0.0
    except (ValueError, OverflowError):
        return 0.0

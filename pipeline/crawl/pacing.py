"""When a request may start: the pace of its host, of its domain and of the whole crawl."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.utils import mktime_tz, parsedate_tz

from webtext.pipeline.crawl.estimate import HOSTS_PER_DOMAIN
from webtext.pipeline.crawl.hosts import Host
from webtext.pipeline.crawl.visits import Fault
from webtext.schemas.reasons.crawl import CrawlReason

LONGEST_WAIT = 300.0  # a host that asks for more is left alone

_BURST_SECONDS = 0.02  # timers are too coarse to space requests a millisecond apart


class OutOfTime(Exception):
    """The request could not have started before the deadline."""


class Pacer:
    """All times are by the monotonic clock."""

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

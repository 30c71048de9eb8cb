"""When a request may start: the pace of its host, of its domain and of the whole crawl."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from webtext.pipeline.common import urls
from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.stages.crawl.estimate import HOSTS_PER_DOMAIN
from webtext.pipeline.stages.crawl.hosts import LONGEST_WAIT, Host
from webtext.pipeline.stages.crawl.routing import busy_until
from webtext.schemas.reasons.crawl import CrawlReason

# Under crawl.max_rate, requests start together at each tick. Waking for each one costs a fifth more CPU time.
_TICK_SECONDS = 0.1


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
                    if host.crawl_delay > LONGEST_WAIT:
                        raise Fault(CrawlReason.HOST_BUSY, "by Crawl-delay")
                    raise Fault(CrawlReason.HOST_BUSY, busy_until(time.time() + wait))
                if wait > 0:
                    await self._sleep_until(host.ready)
                if self._domain_gap:
                    await self._sleep_until(self._book_domain(urls.registrable_domain(host.name)))
                async with self._connections:
                    moment = max(self._next_free, time.monotonic())
                    self._next_free = moment + self._gap
                    await self._sleep_until(moment - moment % _TICK_SECONDS)
                    yield
        finally:
            host.users -= 1

    async def spare_capacity(self) -> None:
        """Returns when the hosts being served leave room for one more request."""
        await asyncio.sleep(0)  # for the last newcomer to take its place
        while True:
            await self._sleep_until(self._next_free - self._next_free % _TICK_SECONDS)
            if not self._connections.locked():
                return
            await asyncio.sleep(0.002)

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

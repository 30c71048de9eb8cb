"""Which hosts are served when. Each has a coroutine to itself, so a slow or huge one holds up no other."""

import asyncio
import heapq
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec.structs import replace

from webtext.pipeline.common import urls
from webtext.pipeline.stages.crawl.fetcher import Fetcher, VisitOutcome
from webtext.pipeline.stages.crawl.frontier import ANY_KARMA, Frontier
from webtext.pipeline.stages.crawl.hosts import Resting
from webtext.pipeline.stages.crawl.pacing import OutOfTime, Pacer
from webtext.pipeline.stages.crawl.visits import Visit

HOSTS_AT_ONCE = 10_000
HOSTS_AT_ONCE_IN_A_DOMAIN = 40  # so that a million blogs on one domain can't take them all
POLL_SECONDS = 0.05


class Scheduler:
    def __init__(
        self,
        frontier: Frontier,
        pacer: Pacer,
        fetcher: Fetcher,
        on_outcome: Callable[[VisitOutcome], Awaitable[None]],
        *,
        by_karma: bool,
    ) -> None:
        self._frontier, self._pacer, self._fetcher = frontier, pacer, fetcher
        self._on_outcome, self._by_karma = on_outcome, by_karma
        self._due: dict[str, int] = {}  # for each host served, in line or at rest: the least karma due
        self._lines: dict[str, deque[str]] = {}  # by domain, the hosts that wait to be served
        self._served_by_domain: Counter[str] = Counter()
        self._served = 0
        self._resting: list[tuple[float, bool, str]] = []  # a heap: until when, whether that is short, who
        self._group: asyncio.TaskGroup | None = None

    async def run(self) -> None:
        """Ends when time is up, or only hosts with a long rest are left. Their visits are in the frontier."""
        async with asyncio.TaskGroup() as self._group:
            with suppress(OutOfTime):
                for host, least_karma in self._frontier.openings(by_karma=self._by_karma):
                    await self._pacer.spare_capacity()
                    while self._served >= HOSTS_AT_ONCE:
                        await asyncio.sleep(POLL_SECONDS)
                    self._end_rests()
                    self._open(host, least_karma)
                while self._served or self._awaits_a_rest():
                    await asyncio.sleep(POLL_SECONDS)
                    self._end_rests()
        self._group = None

    def add(self, visit: Visit) -> None:
        """Takes on a visit that came of another, such as a redirect."""
        self._frontier.add(visit)
        if self._group:
            self._open(visit.host, visit.karma if self._by_karma else ANY_KARMA)

    def _open(self, host: str, least_karma: int) -> None:
        if host in self._due:
            self._due[host] = min(self._due[host], least_karma)
            return
        self._due[host] = least_karma
        self._line_up(host)

    def _awaits_a_rest(self) -> bool:
        """Whether some host's rest is short enough to wait for, and ends before the run must."""
        return any(is_short and until < self._pacer.deadline for until, is_short, _ in self._resting)

    def _end_rests(self) -> None:
        while self._resting and self._resting[0][0] <= time.monotonic():
            self._line_up(heapq.heappop(self._resting)[2])

    def _line_up(self, host: str) -> None:
        domain = urls.registrable_domain(host)
        self._lines.setdefault(domain, deque()).append(host)
        if self._group and self._served_by_domain[domain] < HOSTS_AT_ONCE_IN_A_DOMAIN:
            self._served_by_domain[domain] += 1
            self._served += 1
            self._group.create_task(self._serve_domain(domain))

    async def _serve_domain(self, domain: str) -> None:
        line = self._lines[domain]
        while line:
            try:
                await self._serve(host := line.popleft())
            except Resting as rest:
                heapq.heappush(self._resting, (rest.until, rest.is_short, host))
            else:
                del self._due[host]
        self._served -= 1
        self._served_by_domain[domain] -= 1
        if not self._served_by_domain[domain]:
            del self._served_by_domain[domain], self._lines[domain]

    async def _serve(self, host: str) -> None:
        made = 0
        while visit := self._frontier.take(host, self._due[host]):
            try:
                outcome = await self._fetcher.visit(visit)
            except OutOfTime:
                self._frontier.add(visit)
                return
            except (Resting, asyncio.CancelledError):
                self._frontier.add(visit)
                raise
            if retries := outcome.visit.retries:  # its failure is stored all the same, in case the run ends
                self._frontier.add(replace(visit, retries=retries, time=outcome.visit.time))
            await self._on_outcome(outcome)
            if (made := made + 1) % 64 == 0:  # refusals need no request, so they would never yield
                await asyncio.sleep(0)

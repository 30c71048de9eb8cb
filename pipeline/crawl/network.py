"""Tells dead hosts from a dead network of our own.

A visit that got no answer is held back until a request that began later is answered. If none is,
hosts that answered before are asked again. No host outside the crawl is ever contacted.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable

from webtext.pipeline.crawl.itinerary import origin_of
from webtext.pipeline.crawl.pacing import OutOfTime
from webtext.pipeline.crawl.rounds import CrawlSize
from webtext.pipeline.crawl.visits import Visit
from webtext.schemas.errors import WebtextError

WITNESSES = 5
HOLD_SECONDS = 15.0

_MANY_VISITS = 50  # fewer at the end of a crawl are taken to be dead links
_MANY_SITES = 20
_MOST_HELD = 10_000


_NETWORK_DOWN = (
    "no host answers, so the network seems to be down. What was fetched is kept, and the same "
    "command goes on from there. If these hosts really are all dead, set crawl.check_network=false"
)


class NoWitness(WebtextError):
    """The network seems down, but no host is known that ever answered. Another task may have met one."""


class NetworkWatch:
    def __init__(
        self,
        witnesses: Iterable[str],
        is_reachable: Callable[[str], Awaitable[bool]],
        release: Callable[[Visit], None],
        crawl: CrawlSize,
    ) -> None:
        self._crawl = crawl
        self.held: deque[tuple[float, Visit]] = deque()
        self._witnesses = deque(witnesses, WITNESSES)  # origins
        self._is_reachable, self._release = is_reachable, release
        self._checking = asyncio.Lock()
        self._checked = 0.0

    def answered(self, origin: str, started: float) -> None:
        """Reports the answer to a request that needed DNS and a new connection."""
        if origin not in self._witnesses:
            self._witnesses.append(origin)
        self._release_before(started)

    async def hold(self, visit: Visit) -> None:
        self.held.append((time.monotonic(), visit))
        if len(self.held) >= _MOST_HELD:
            async with self._checking:
                patience = time.monotonic() + HOLD_SECONDS
                while not self._witnesses and time.monotonic() < patience:  # a dead host fails sooner
                    await asyncio.sleep(0.05)
                if len(self.held) >= _MOST_HELD:
                    await self._check()

    async def check_if_due(self) -> None:
        async with self._checking:
            waited = time.monotonic() - max(self.held[0][0], self._checked) if self.held else 0
            if self._witnesses and waited > HOLD_SECONDS:
                await self._check()

    async def finish(self) -> None:
        """What is still held afterwards could not be checked in time, and waits for the next run."""
        sites, visits = self._silence()
        if (sites < _MANY_SITES and visits < _MANY_VISITS) or await self._check():
            self._release_before(time.monotonic())

    async def _check(self) -> bool:
        """Releases what is held, or raises, or does neither if the evidence is thin. False if time is up."""
        self._checked = started = time.monotonic()
        witnesses = list(self._witnesses)
        try:
            for origin in reversed(witnesses):
                if self._holds_any_from_before(started) and await self._is_reachable(origin):
                    self._release_before(started)
        except OutOfTime:
            return False
        if self._holds_any_from_before(started) and self._looks_like_an_outage(len(witnesses)):
            raise (WebtextError if witnesses else NoWitness)(_NETWORK_DOWN)
        return True

    def _looks_like_an_outage(self, silent_witnesses: int) -> bool:
        sites, visits = self._silence()
        if silent_witnesses > 1 or sites >= _MANY_SITES or len(self.held) >= _MOST_HELD:
            return True
        return visits >= _MANY_VISITS and (silent_witnesses > 0 or sites > 2)

    def _holds_any_from_before(self, moment: float) -> bool:
        return bool(self.held) and self.held[0][0] <= moment

    def _silence(self) -> tuple[int, int]:
        """How many sites and visits may be silent in the whole crawl, of which a task has an uneven share."""
        sites, scale = len({origin_of(visit.target) for _, visit in self.held}), 2 * self._crawl.tasks - 1
        visits = len(self.held)
        return max(sites, min(sites * scale, self._crawl.hosts)), min(visits * scale, self._crawl.links)

    def _release_before(self, moment: float) -> None:
        while self._holds_any_from_before(moment):
            self._release(self.held.popleft()[1])

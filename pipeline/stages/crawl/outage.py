"""Tells dead hosts from a dead network of our own.

A visit that got no answer is held back until a request that began later is answered. If none is,
hosts that answered before are asked again. No host outside the crawl is ever contacted.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.stages.crawl import store, visits
from webtext.pipeline.stages.crawl.pacing import OutOfTime
from webtext.pipeline.stages.crawl.rounds import CrawlSize
from webtext.pipeline.stages.crawl.routing import origin_of
from webtext.pipeline.stages.crawl.visits import PAGE, Visit
from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons.crawl import CrawlReason

SITES_TO_ASK = 5
HOLD_SECONDS = 15.0

_MANY_VISITS = 50  # fewer at the end of a crawl are taken to be dead links
_MANY_SITES = 20
_MOST_HELD = 10_000
_RECENT_SEGMENTS = 50
_ANSWERS = (PAGE, CrawlReason.NOT_FOUND, CrawlReason.HTTP_ERROR, CrawlReason.ROBOTS, CrawlReason.OPT_OUT)
_NETWORK_DOWN = (
    "no host answers, so the network seems to be down. What was fetched is kept, and the same "
    "command goes on from there. If these hosts really are all dead, set crawl.check_network=false"
)


class NoSiteEverAnswered(WebtextError):
    """The network seems down, but no host is known that ever answered. Another task may have met one."""


class OutageCheck:
    def __init__(
        self,
        live_sites: Iterable[str],
        is_reachable: Callable[[str], Awaitable[bool]],
        release: Callable[[Visit], None],
        crawl: CrawlSize,
    ) -> None:
        self._crawl = crawl
        self.held: deque[tuple[float, Visit]] = deque()
        self._live_sites = deque(live_sites, SITES_TO_ASK)  # origins
        self._is_reachable, self._release = is_reachable, release
        self._checking = asyncio.Lock()
        self._checked = 0.0
        self._unasked = 0  # links of the silent hosts, which wait because those are at rest

    def answered(self, origin: str, started: float) -> None:
        """Reports the answer to a request that needed DNS and a new connection."""
        if origin not in self._live_sites:
            self._live_sites.append(origin)
        self._release_before(started)

    async def hold(self, visit: Visit) -> None:
        self.held.append((time.monotonic(), visit))
        if len(self.held) >= _MOST_HELD:
            async with self._checking:
                patience = time.monotonic() + HOLD_SECONDS
                while not self._live_sites and time.monotonic() < patience:  # a dead host fails sooner
                    await asyncio.sleep(0.05)
                if len(self.held) >= _MOST_HELD:
                    await self._check()

    async def check_if_due(self) -> None:
        async with self._checking:
            waited = time.monotonic() - max(self.held[0][0], self._checked) if self.held else 0
            if self._live_sites and waited > HOLD_SECONDS:
                await self._check()

    async def finish(self, count_unasked: Callable[[set[str]], int]) -> None:
        """What is still held afterwards could not be checked in time, and waits for the next run."""
        self._unasked = count_unasked({visit.host for _, visit in self.held})
        sites, links = self._silence()
        if (sites < _MANY_SITES and links < _MANY_VISITS) or await self._check():
            self._release_before(time.monotonic())

    async def _check(self) -> bool:
        """Releases what is held, or raises, or does neither if the evidence is thin. False if time is up."""
        self._checked = started = time.monotonic()
        live_sites = list(self._live_sites)
        try:
            for origin in reversed(live_sites):
                if self._holds_any_from_before(started) and await self._is_reachable(origin):
                    self._release_before(started)
        except OutOfTime:
            return False
        if self._holds_any_from_before(started) and self._looks_like_an_outage(len(live_sites)):
            raise (WebtextError if live_sites else NoSiteEverAnswered)(_NETWORK_DOWN)
        return True

    def _looks_like_an_outage(self, silent_live_sites: int) -> bool:
        sites, links = self._silence()
        if silent_live_sites > 1 or sites >= _MANY_SITES or len(self.held) >= _MOST_HELD:
            return True
        return links >= _MANY_VISITS and (silent_live_sites > 0 or sites > 2)

    def _holds_any_from_before(self, moment: float) -> bool:
        return bool(self.held) and self.held[0][0] <= moment

    def _silence(self) -> tuple[int, int]:
        """How many sites and visits may be silent in the whole crawl, of which a task has an uneven share."""
        sites, scale = len({origin_of(visit.target) for _, visit in self.held}), 2 * self._crawl.tasks - 1
        links = min((len(self.held) + self._unasked) * scale, self._crawl.links)
        return max(sites, min(sites * scale, self._crawl.hosts)), links

    def _release_before(self, moment: float) -> None:
        while self._holds_any_from_before(moment):
            self._release(self.held.popleft()[1])


def recent_live_sites(segments: list[store.Segment], bars_site: Callable[[str], bool]) -> list[str]:
    """A few sites that answered lately and have not been blocked since, the latest last."""
    origins: dict[str, None] = {}
    for segment in reversed(segments[-_RECENT_SEGMENTS:]):
        if len(origins) < SITES_TO_ASK:
            rows = segment.read_index()
            answered = visits.from_table(rows.filter(pc.is_in(rows["status"], pa.array(_ANSWERS)))[-1000:])
            sites = dict.fromkeys(
                origin_of(visit.target) for visit in reversed(list(answered)) if not visit.crawl
            )
            origins |= dict.fromkeys(site for site in sites if not bars_site(f"{site}/robots.txt"))
    return list(origins)[:SITES_TO_ASK][::-1]

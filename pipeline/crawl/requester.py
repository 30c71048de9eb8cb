"""Requests at each host's pace, tried again while their fault may pass."""

import time

from webtext.pipeline.crawl.client import Client, Response
from webtext.pipeline.crawl.hosts import Host, Hosts
from webtext.pipeline.crawl.itinerary import host_of
from webtext.pipeline.crawl.pacing import Pacer, retry_after
from webtext.pipeline.crawl.visits import Fault
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.settings.crawl import CrawlSettings

ARCHIVE_DELAY = 60 / 480  # the Wayback Machine allows 600 requests a minute
ARCHIVE_REST = 60.0  # after a 429

_PASSING = (408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524)
_LEAST_BACK_OFF, _MOST_BACK_OFF = 0.05, 60.0


class Requester:
    def __init__(self, settings: CrawlSettings, client: Client, hosts: Hosts, pacer: Pacer) -> None:
        self._settings, self._client, self._hosts, self._pacer = settings, client, hosts, pacer
        self._archive = host_of(f"{settings.wayback_url}/") if settings.wayback else None

    async def get(self, url: str, *, robots: bool = False) -> Response:
        host, attempt = self._hosts[host_of(url)], 0
        while True:
            async with self._pacer.turn(host):
                try:
                    return await self._attempt(self._client, url, host, robots)
                except Fault as fault:
                    if attempt + 1 >= fault.attempts:
                        raise
                    back_off = max(self._settings.delay, _LEAST_BACK_OFF) * 4**attempt
                    host.rest_until(time.monotonic() + min(back_off, _MOST_BACK_OFF))
            attempt += 1

    async def is_reachable(self, origin: str) -> bool:
        """Asks with a new client, since cached addresses and open connections would hide an outage."""
        url = f"{origin}/robots.txt"
        host = self._hosts[host_of(url)]
        try:
            async with self._pacer.turn(host), Client(self._settings) as client:
                await self._attempt(client, url, host, robots=True)
        except Fault as fault:
            return fault.reason == CrawlReason.HTTP_ERROR and not fault.silent
        return True

    async def _attempt(self, client: Client, url: str, host: Host, robots: bool) -> Response:
        is_archive = host.name == self._archive
        pause = max(self._settings.delay, host.crawl_delay, ARCHIVE_DELAY if is_archive else 0.0)
        try:
            response = await client.get(url, robots=robots)
        except Fault as fault:
            if fault.reason != CrawlReason.PRIVATE_ADDRESS:
                host.rest_until(time.monotonic() + pause)
            raise
        if response.status >= 400:
            rest = ARCHIVE_REST if is_archive and response.status == 429 else 0.0
            pause = max(pause, rest, retry_after(response.headers.get("retry-after")))
        # Counted from the answer, since only then is it certain that the host has had the request.
        host.rest_until(response.answered + pause)
        if response.status in _PASSING:
            raise Fault(CrawlReason.HTTP_ERROR, f"HTTP {response.status}", attempts=3)
        return response

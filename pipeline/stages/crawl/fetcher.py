"""One visit: permission first, then the request at its host's pace, and the verdict on what came."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.stages.crawl import answers, routing
from webtext.pipeline.stages.crawl.client import Client, Response
from webtext.pipeline.stages.crawl.hosts import Host, Hosts, Site
from webtext.pipeline.stages.crawl.pacing import OutOfTime, Pacer
from webtext.pipeline.stages.crawl.permission import Permission
from webtext.pipeline.stages.crawl.routing import host_of, origin_of
from webtext.pipeline.stages.crawl.visits import PAGE, PENDING, Cookies, Visit
from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.settings.crawl import CrawlSettings

REFUSALS_TO_STOP = 10
ARCHIVE_DELAY = 60 / 480  # the Wayback Machine allows 600 requests a minute
ARCHIVE_REST = 60.0  # after a 429

_PASSING = (408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524)
_REFUSALS = (401, 403)


class VisitOutcome(NamedTuple):
    visit: Visit  # a page, the next hop, or a reason. With `retries`, it is worth making again in this run
    record: bytes | None = None  # a page's, in WARC
    silent: bool = False  # no answer came, so our own network may be the cause


class Fetcher:
    def __init__(
        self,
        settings: CrawlSettings,
        client: Client,
        hosts: Hosts,
        pacer: Pacer,
        bars_site: Callable[[str], bool],
        *,
        must_hand_over: Callable[[str], bool],
        on_answer: Callable[[str, float], None],
    ) -> None:
        self._settings, self._client, self._hosts, self._pacer = settings, client, hosts, pacer
        get_file = partial(self._get, is_site_file=True)
        self._permission = Permission(get_file, hosts, bars_site, must_hand_over, on_answer)
        self._archive = host_of(f"{settings.wayback_url}/") if settings.wayback else None

    async def visit(self, visit: Visit) -> VisitOutcome:
        """Raises Resting or OutOfTime if the visit can't be made now."""
        host = self._hosts[visit.host]
        has_rested = host.check_rest(visit)
        try:
            return VisitOutcome(*await self._visit(visit, host))
        except Fault as fault:
            failed = visit.then(fault.reason, fault.detail)
            if fault.may_pass:
                host.count_failure(fault, has_rested)
                failed.retries = visit.retries + 1 if host.deserves_retry(visit, fault) else 0
            return VisitOutcome(failed, silent=fault.silent)
        except (OutOfTime, WebtextError):
            raise
        except Exception as error:  # one odd answer must not end a crawl of days, and then every rerun
            return VisitOutcome(visit.then(CrawlReason.BAD_RESPONSE, type(error).__name__))

    async def is_reachable(self, origin: str) -> bool:
        """Asks with a new client, since cached addresses and open connections would hide an outage."""
        url = f"{origin}/robots.txt"
        host = self._hosts[host_of(url)]
        try:
            async with self._pacer.turn(host), Client(self._settings) as client:
                await self._attempt(client, url, (), host, is_site_file=True)
        except Fault as fault:
            return fault.reason == CrawlReason.HTTP_ERROR and not fault.silent
        return True

    async def _visit(self, visit: Visit, host: Host) -> tuple[Visit, bytes | None]:
        url, site = visit.target, self._hosts.site(visit.target)
        try:
            if handed_over := await self._permission.ask_robots(visit, site):
                return handed_over, None
        except Fault as fault:
            if fault.no_connection and not visit.hops and (other := await self._in_other_scheme(visit)):
                return other, None
            raise
        if not visit.archived:
            await self._permission.ask_tdmrep(url, site)
        response = await self._get(url, visit.cookies)
        if response.status not in _REFUSALS or visit.archived:
            site.refusals, site.has_served = 0, True
        else:
            await self._count_refusal(url, site, response.status)
        host.count_answer()
        made, record = answers.judge(visit, response, pdf=self._client.takes_pdfs)
        if made.status == PAGE and site.tdmrep_url:
            await self._permission.ask_tdmrep(url, site, has_page=True)
        if made.hops[-1:] == (visit.first_target,) and (closed := self._hosts.site(made.target).closed):
            raise replace(closed, attempts=1)
        return made, record

    async def _in_other_scheme(self, visit: Visit) -> Visit | None:
        """The link with http and https exchanged, if the site answers there."""
        other = visit.then(PENDING, hop=routing.in_other_scheme(visit.target))
        site = self._hosts.site(other.target)
        with suppress(Fault):
            await self._permission.ask_robots(other, site)
        return None if site.closed else other

    async def _count_refusal(self, url: str, site: Site, status: int) -> None:
        """After many refusals the home page is tried. If it is served, only some pages are for members."""
        site.refusals += 1
        if site.refusals < REFUSALS_TO_STOP:
            return
        home = f"{origin_of(url)}/"
        if site.robots and site.robots.allows(home) and (await self._get(home)).status not in _REFUSALS:
            site.refusals = 0
        elif site.has_served:  # so it has banned us, which may pass
            raise Fault(CrawlReason.HTTP_ERROR, f"HTTP {status}", attempts=2)
        else:
            site.closed = Fault(CrawlReason.HOST_REFUSES, f"HTTP {status}")

    async def _get(self, url: str, cookies: Cookies = (), *, is_site_file: bool = False) -> Response:
        """Tries again while the fault may pass, unless the host is failing anyway."""
        host, attempts, first_status = self._hosts[host_of(url)], 0, 0
        while True:
            async with self._pacer.turn(host):
                try:
                    response = await self._attempt(self._client, url, cookies, host, is_site_file)
                except Fault as fault:  # never kept, since its traceback holds the body
                    if (attempts := attempts + 1) == 1:
                        first_status = fault.status
                        if fault.status == 429 and not host.failures:
                            host.slow_down()
                    if attempts >= fault.attempts or host.failures:
                        raise
                    host.back_off(attempts)
                else:
                    if first_status == 503:  # nginx's answer at its rate limit
                        host.slow_down()
                    host.speed_up()
                    return response

    async def _attempt(
        self, client: Client, url: str, cookies: Cookies, host: Host, is_site_file: bool
    ) -> Response:
        is_archive = host.name == self._archive
        pause = max(host.pause, ARCHIVE_DELAY if is_archive else 0.0)
        try:
            response = await client.get(url, cookies, is_site_file=is_site_file)
        except Fault as fault:
            if fault.reason != CrawlReason.PRIVATE_ADDRESS:
                host.wait_until(time.monotonic() + pause)
            raise
        # An error that the archive has captured says nothing about the archive.
        status = 200 if is_archive and response.captured else response.status
        if status >= 400:
            pause = max(pause, response.retry_after, ARCHIVE_REST if is_archive and status == 429 else 0.0)
        # Counted from the answer, since only then is it certain that the host has had the request.
        host.wait_until(response.answered + pause)
        if status in _PASSING:
            raise Fault(CrawlReason.HTTP_ERROR, f"HTTP {status}", attempts=3, status=status)
        return response

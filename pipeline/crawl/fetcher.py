"""One visit: permission first, then the request at its host's pace, and the verdict on what came."""

import time
from collections.abc import Callable

from webtext.pipeline.crawl import bodies, optout, routing, store
from webtext.pipeline.crawl.client import REDIRECTS, Client, Response
from webtext.pipeline.crawl.hosts import Host, Hosts, OutOfTime, Pacer, Site, retry_after
from webtext.pipeline.crawl.permission import Permission
from webtext.pipeline.crawl.routing import host_of, origin_of
from webtext.pipeline.crawl.visits import PAGE, Fault, Visit
from webtext.pipeline.links.rules import LinkRules
from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.settings.crawl import CrawlSettings

FAILURES_TO_GIVE_UP = 8
ARCHIVE_DELAY = 60 / 480  # the Wayback Machine allows 600 requests a minute
ARCHIVE_REST = 60.0  # after a 429

_PASSING = (408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524)
_LEAST_BACK_OFF, _MOST_BACK_OFF = 0.05, 60.0


class Fetcher:
    def __init__(
        self,
        settings: CrawlSettings,
        client: Client,
        hosts: Hosts,
        pacer: Pacer,
        rules: LinkRules,
        *,
        must_hand_over: Callable[[str], bool],
        on_answer: Callable[[str, float], None],
    ) -> None:
        """`on_answer` is told the origin and the start of each answered request for a robots.txt."""
        self._settings, self._client, self._hosts, self._pacer = settings, client, hosts, pacer
        self._on_answer = on_answer
        self._permission = Permission(self._get_robots, hosts, rules, must_hand_over)
        self._archive = host_of(f"{settings.wayback_url}/") if settings.wayback else None

    async def visit(self, visit: Visit) -> tuple[Visit, bytes | None]:
        """A page with its WARC record, or where to go next. Anything else is raised as a Fault."""
        try:
            return await self._visit(visit)
        except (Fault, OutOfTime, WebtextError):
            raise
        except Exception as error:  # one odd answer must not end a crawl of days, and then every rerun
            raise Fault(CrawlReason.BAD_RESPONSE, type(error).__name__) from None

    async def _visit(self, visit: Visit) -> tuple[Visit, bytes | None]:
        site = self._hosts.site(visit.target)
        if handed_over := await self._permission.ask(visit, site):
            return handed_over, None
        try:
            response = await self._get(visit.target)
        except Fault as fault:
            _count_failure(site, fault)
            raise
        site.failures = 0
        return _judge(visit, response)

    async def _get_robots(self, url: str) -> Response:
        started = time.monotonic()
        response = await self._get(url, robots=True)
        self._on_answer(origin_of(url), started)
        return response

    async def _get(self, url: str, *, robots: bool = False) -> Response:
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


def _count_failure(site: Site, fault: Fault) -> None:
    site.failures += fault.attempts > 1
    if site.failures >= FAILURES_TO_GIVE_UP:
        reason = fault.reason if fault.reason == CrawlReason.DEAD_HOST else CrawlReason.HOST_GIVEN_UP
        site.closed = Fault(reason, f"last: {fault.detail}", silent=fault.silent)


def _judge(visit: Visit, response: Response) -> tuple[Visit, bytes | None]:
    status, headers = response.status, response.headers
    if said := optout.from_headers(headers.items()):
        raise Fault(CrawlReason.OPT_OUT, said)
    if status in REDIRECTS:
        return routing.redirect(visit, headers.get("location")), None
    if status not in (200, 203):
        raise Fault(
            CrawlReason.NOT_FOUND if status in (404, 410) else CrawlReason.HTTP_ERROR, f"HTTP {status}"
        )
    if not bodies.is_text_type(headers.get("content-type")):
        raise Fault(CrawlReason.NOT_TEXT, bodies.media_type(headers["content-type"]))
    try:
        start = bodies.peek(response.body, response.encoding)
    except bodies.BodyTooLarge as error:
        raise Fault(CrawlReason.TOO_LARGE, str(error)) from None
    except bodies.BodyError as error:
        raise Fault(CrawlReason.BAD_RESPONSE, str(error)) from None
    if bodies.looks_binary(start):
        raise Fault(CrawlReason.NOT_TEXT, "binary content")
    if said := optout.from_html(start):
        raise Fault(CrawlReason.OPT_OUT, said)
    visit = visit.then(PAGE)
    compressed = start is not response.body
    return visit, store.response_record(
        visit.target, visit.time / 1e6, status, response.raw_headers, response.body, compressed
    )

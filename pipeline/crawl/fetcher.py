"""One polite visit: robots.txt first, then the page, with retries, and the verdict on what came."""

import time
from itertools import count

from webtext.pipeline.crawl import bodies, itinerary, optout, robots, warc
from webtext.pipeline.crawl.client import ROBOTS_BYTES, Client, Response
from webtext.pipeline.crawl.hosts import Host, Hosts, Site
from webtext.pipeline.crawl.itinerary import origin_of
from webtext.pipeline.crawl.network import NetworkWatch
from webtext.pipeline.crawl.pacing import Pacer, retry_after
from webtext.pipeline.crawl.robots import Robots
from webtext.pipeline.crawl.visits import PAGE, Fault, Visit
from webtext.pipeline.links import urls
from webtext.pipeline.links.rules import LinkRules
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.settings.crawl import CrawlSettings

ROBOTS_SECONDS = 24 * 3600
ROBOTS_REDIRECTS = 5
FAILURES_TO_GIVE_UP = 8
ARCHIVE_DELAY = 60 / 480  # the Wayback Machine allows 600 requests a minute
ARCHIVE_REST = 60.0  # after a 429

_REDIRECTS = (301, 302, 303, 307, 308)
_PASSING = (408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524)
_LEAST_BACK_OFF = 0.05


class Fetcher:
    def __init__(
        self,
        settings: CrawlSettings,
        rules: LinkRules,
        client: Client,
        hosts: Hosts,
        pacer: Pacer,
        watch: NetworkWatch,
    ) -> None:
        self._settings, self._rules, self._client = settings, rules, client
        self._hosts, self._pacer, self._watch = hosts, pacer, watch
        self._archive = urls.host_and_path(f"{settings.wayback_url}/")[0] if settings.wayback else None

    async def visit(self, visit: Visit) -> tuple[Visit, bytes | None]:
        """A page with its WARC record, or a redirect. Anything else is raised as a Fault."""
        url, host = visit.target, self._hosts[visit.host]
        site = host.site(origin_of(url))
        if not site.closed and time.time() - site.read > ROBOTS_SECONDS:
            await self._learn_robots(origin_of(url), site)
        if site.robots:
            site.robots.check(url)
        if site.closed:
            raise site.closed.copy()
        try:
            response = await self._request(url, host)
        except Fault as fault:
            _count_failure(site, fault)
            raise
        site.failures = 0
        return _judge(visit, response)

    async def _request(self, url: str, host: Host, *, for_robots: bool = False) -> Response:
        for attempt in count(1):
            async with self._pacer.turn(host):
                try:
                    return await self._attempt(url, host, for_robots)
                except Fault as fault:
                    if attempt >= fault.attempts:
                        raise
                    back_off = max(self._settings.delay, _LEAST_BACK_OFF) * 4 ** (attempt - 1)
                    host.rest_until(time.monotonic() + min(back_off, 60))
        raise AssertionError("unreachable")

    async def _attempt(self, url: str, host: Host, for_robots: bool) -> Response:
        started = time.monotonic()
        try:
            response = await self._client.get(url, robots=for_robots)
        except Fault as fault:
            if fault.reason != CrawlReason.PRIVATE_ADDRESS:
                host.rest_until(time.monotonic() + self._pause(host))
            raise
        # Counted from the answer, since only then is it certain that the host has had the request.
        host.rest_until(response.answered + self._pause(host))
        if for_robots:
            self._watch.answered(origin_of(url), started)
        if response.status >= 400:
            rest = ARCHIVE_REST if response.status == 429 and host.name == self._archive else 0.0
            host.rest_until(response.answered + max(rest, retry_after(response.headers.get("Retry-After"))))
        if response.status in _PASSING:
            raise Fault(CrawlReason.HTTP_ERROR, f"HTTP {response.status}", attempts=3)
        return response

    def _pause(self, host: Host) -> float:
        return max(self._settings.delay, host.crawl_delay, ARCHIVE_DELAY if host.name == self._archive else 0)

    async def _learn_robots(self, origin: str, site: Site) -> None:
        try:
            self._remember(origin, await self._fetch_robots(origin))
        except Fault as fault:
            if site.robots:  # yesterday's stands, and is asked for again in an hour
                site.read = time.time() - ROBOTS_SECONDS + 3600
            elif fault.reason == CrawlReason.TIMEOUT and fault.silent:
                site.closed = Fault(CrawlReason.DEAD_HOST, fault.detail, silent=True)
            elif fault.reason in (CrawlReason.HTTP_ERROR, CrawlReason.BAD_RESPONSE, CrawlReason.TIMEOUT):
                site.closed = Fault(CrawlReason.ROBOTS_UNAVAILABLE, fault.detail)
            else:
                site.closed = fault.copy()

    async def _fetch_robots(self, origin: str) -> Robots:
        url = f"{origin}/robots.txt"
        for _ in range(1 + ROBOTS_REDIRECTS):
            host = self._hosts[urls.host_and_path(url)[0]]
            is_own = url == f"{origin_of(url)}/robots.txt"  # as when http leads to https: it serves for both
            known = host.site(origin_of(url))
            if is_own and known.robots and time.time() - known.read < ROBOTS_SECONDS:
                return known.robots
            response = await self._request(url, host, for_robots=True)
            if response.status not in _REDIRECTS:
                found = robots.parse(_robots_text(response))
                if is_own:
                    self._remember(origin_of(url), found)
                return found
            if not (hop := itinerary.resolve(url, response.headers.get("Location"))):
                break
            if origin_of(hop) != origin_of(url) and self._rules.verdict(origin_of(hop)):
                raise Fault(CrawlReason.ROBOTS_BLOCKED, f"redirected to {hop}")
            url = hop
        return robots.parse("")

    def _remember(self, origin: str, found: Robots) -> None:
        host = self._hosts[urls.host_and_path(f"{origin}/")[0]]
        site = host.site(origin)
        site.robots, site.read = found, time.time()
        if found.delay:
            host.rest_until(time.monotonic() + found.delay)


def _robots_text(response: Response) -> str:
    if response.status >= 500:
        raise Fault(CrawlReason.HTTP_ERROR, f"HTTP {response.status}")
    try:
        body = bodies.decode(response.body, response.encoding)
    except bodies.BodyError as error:
        raise Fault(CrawlReason.BAD_RESPONSE, str(error)) from None
    if len(body) > ROBOTS_BYTES:  # half a rule could allow what the whole does not
        body = body[: max(body.rfind(b"\n", 0, ROBOTS_BYTES), body.rfind(b"\r", 0, ROBOTS_BYTES), 0)]
    return body.decode("utf-16" if body.startswith(bodies.UTF16_MARKS) else "utf-8-sig", "replace")


def _count_failure(site: Site, fault: Fault) -> None:
    site.failures += fault.attempts > 1
    if site.failures >= FAILURES_TO_GIVE_UP:
        reason = fault.reason if fault.reason == CrawlReason.DEAD_HOST else CrawlReason.HOST_GIVEN_UP
        site.closed = Fault(reason, f"last: {fault.detail}", silent=fault.silent)


def _judge(visit: Visit, response: Response) -> tuple[Visit, bytes | None]:
    status, headers = response.status, response.headers
    if said := optout.from_headers(headers.items()):
        raise Fault(CrawlReason.OPT_OUT, said)
    if status in _REDIRECTS:
        return itinerary.redirect(visit, headers.get("Location")), None
    if status not in (200, 203):
        raise Fault(
            CrawlReason.NOT_FOUND if status in (404, 410) else CrawlReason.HTTP_ERROR, f"HTTP {status}"
        )
    if not bodies.is_text_type(headers.get("Content-Type")):
        raise Fault(CrawlReason.NOT_TEXT, bodies.media_type(headers["Content-Type"]))
    try:
        page = bodies.decode(response.body, response.encoding)
    except bodies.BodyTooLarge as error:
        raise Fault(CrawlReason.TOO_LARGE, str(error)) from None
    except bodies.BodyError as error:
        raise Fault(CrawlReason.BAD_RESPONSE, str(error)) from None
    if bodies.looks_binary(page):
        raise Fault(CrawlReason.NOT_TEXT, "binary content")
    if said := optout.from_html(page):
        raise Fault(CrawlReason.OPT_OUT, said)
    visit = visit.then(PAGE)
    compressed = page is not response.body
    return visit, warc.response_record(
        visit.target, visit.time / 1e6, status, response.raw_headers, response.body, compressed
    )

"""Getting a site's robots.txt and tdmrep.json, wherever their redirects lead.

If robots.txt leads to a host that another task paces, we may not ask there. The visit is then handed over
to that task with its `robots_url`, and comes back a round later with the text. In rare cases
the task asks there itself, at its own pace: when the file crosses a second domain, has over 8 kB of rules for
us, is a daily refresh or comes up after the third round, and when it is a tdmrep.json.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from webtext.pipeline.io.readers import bodies
from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.io.readers.formats import decode_by_mark
from webtext.pipeline.stages.crawl import robots, routing
from webtext.pipeline.stages.crawl.client import NO_ANSWER, SITE_FILE_BYTES, Response
from webtext.pipeline.stages.crawl.hosts import Hosts, Site
from webtext.pipeline.stages.crawl.routing import domain_of, host_of, origin_of
from webtext.pipeline.stages.crawl.visits import PENDING, REDIRECT_STATUSES, Cookies, Visit
from webtext.schemas.reasons.crawl import CrawlReason

ROBOTS_SECONDS = 24 * 3600
MAX_REDIRECTS = 5

_ROBOTS, _TDMREP = "/robots.txt", "/.well-known/tdmrep.json"
_CARRIED_CHARACTERS = 8192  # each of the site's visits carries a copy
_BAD_ANSWERS = (CrawlReason.HTTP_ERROR, CrawlReason.BAD_RESPONSE, CrawlReason.TIMEOUT)


@dataclass
class Permission:
    get: Callable[[str, Cookies], Awaitable[Response]]
    hosts: Hosts
    bars_site: Callable[[str], bool]
    must_hand_over: Callable[[str], bool]
    on_answer: Callable[[str, float], None]  # is told where a robots.txt was got, and when it was asked for

    async def ask_robots(self, visit: Visit, site: Site) -> Visit | None:
        """None if robots.txt allows the target. Otherwise the visit to hand over, or a Fault."""
        if visit.robots and not site.robots:
            self.hosts.adopt(visit.target, visit.robots)
        may_leave = not (visit.robots_url or site.robots) and visit.robots is None
        if not (site.closed or _is_fresh(site) or (may_leave and site.robots_url)):
            await self._learn(visit, site, may_leave)
        if site.robots:
            site.robots.check(visit.target)
        if site.closed:
            raise replace(site.closed, attempts=1)  # a copy: one raised many times keeps every traceback
        if site.robots and not visit.robots_url:
            return None
        following = visit.then(PENDING)
        if site.robots:
            following.robots = site.robots.text if len(site.robots.text) <= _CARRIED_CHARACTERS else ""
        else:
            following.robots_url = site.robots_url
        return following

    async def ask_tdmrep(self, url: str, site: Site, *, has_page: bool = False) -> None:
        """A Fault if the site's tdmrep.json reserves `url`.

        If the file redirects to another domain, the pages nearly always do too, and that site's own file
        is read for them. So it is followed there only once this site `has_page`.
        """
        if site.tdmrep is None or (has_page and site.tdmrep_url):
            try:
                await self._follow_tdmrep(site.tdmrep_url or origin_of(url) + _TDMREP, site, has_page)
            except Fault as fault:
                if fault.reason == CrawlReason.HOST_BUSY:
                    raise
                # Many sites answer any unknown path with a 500, or hang up. That is no reservation.
                if fault.status in (429, 502, 503, 504) or fault.reason == CrawlReason.TIMEOUT:
                    detail = f"tdmrep.json: {fault.detail}"
                    raise replace(fault, reason=CrawlReason.ROBOTS_UNAVAILABLE, detail=detail) from None
                site.tdmrep, site.tdmrep_url = "", None
        if site.tdmrep:
            robots.check_reservations(site.tdmrep, url)

    async def _learn(self, visit: Visit, site: Site, may_leave: bool) -> None:
        try:
            await self._follow_robots(visit, site, may_leave)
        except Fault as fault:
            if site.robots:  # yesterday's stands, and is asked for again in an hour
                site.read = time.time() - ROBOTS_SECONDS + 3600
            elif fault.detail == NO_ANSWER:
                site.closed = replace(fault, reason=CrawlReason.DEAD_HOST, no_connection=True)
            elif fault.reason not in _BAD_ANSWERS:
                site.closed = replace(fault)
            elif fault.may_pass:
                raise replace(fault, reason=CrawlReason.ROBOTS_UNAVAILABLE) from None
            else:
                site.closed = replace(fault, reason=CrawlReason.ROBOTS_UNAVAILABLE)

    async def _follow_robots(self, visit: Visit, site: Site, may_leave: bool) -> None:
        """Gives the site its rules, or else the `robots_url` at which another task must go on."""
        url, text = visit.robots_url or origin_of(visit.target) + _ROBOTS, ""
        cookies: Cookies = ()
        for _ in range(1 + MAX_REDIRECTS):
            there, is_its_own = self.hosts.site(url), url == origin_of(url) + _ROBOTS
            async with there.reading:  # so that sites which lead here wait for one answer
                if is_its_own and there.robots and _is_fresh(there):  # as when http leads to https
                    text = there.robots.text
                    break
                started = time.monotonic()
                response = await self.get(url, cookies)
                self.on_answer(origin_of(url), started)
                if response.status not in REDIRECT_STATUSES:
                    text = _text(response)
                    if is_its_own and there is not site:
                        self.hosts.adopt(url, text)
                    break
            if not (hop := routing.resolve(url, response.headers.get("location"))):
                break
            if origin_of(hop) != origin_of(url) and self.bars_site(hop):
                raise Fault(CrawlReason.ROBOTS_BLOCKED, f"redirected to {hop}")
            if may_leave and self.must_hand_over(host_of(hop)):
                site.robots_url = hop
                return
            url, cookies = hop, response.cookies
        self.hosts.adopt(visit.target, text)

    async def _follow_tdmrep(self, url: str, site: Site, to_any_domain: bool) -> None:
        text, elsewhere = "", None
        cookies: Cookies = ()
        for _ in range(1 + MAX_REDIRECTS):
            there, is_its_own = self.hosts.site(url), url == origin_of(url) + _TDMREP
            async with there.reading:
                if is_its_own and there.tdmrep is not None:
                    text, elsewhere = there.tdmrep, there.tdmrep_url
                    break
                response = await self.get(url, cookies)
                if response.status not in REDIRECT_STATUSES:
                    text = found if "tdm-reservation" in (found := _text(response)) else ""
                    there.tdmrep = text if is_its_own else there.tdmrep
                    break
            hop = routing.resolve(url, response.headers.get("location"))
            # Many sites send any unknown path to their home page, which is not the file.
            if not hop or ".json" not in hop or self.bars_site(hop):
                break
            if domain_of(hop) != domain_of(url) and not to_any_domain:
                elsewhere = hop
                break
            url, cookies = hop, response.cookies
        site.tdmrep, site.tdmrep_url = text, None if to_any_domain else elsewhere


def _is_fresh(site: Site) -> bool:
    return time.time() - site.read < ROBOTS_SECONDS


def _text(response: Response) -> str:
    if response.status >= 500:
        raise Fault(CrawlReason.HTTP_ERROR, f"HTTP {response.status}")
    try:
        body = bodies.decode(response.body, response.encoding)
    except bodies.BodyError as error:
        raise Fault(CrawlReason.BAD_RESPONSE, str(error)) from None
    if len(body) > SITE_FILE_BYTES:  # half a rule could allow what the whole does not
        body = body[: max(body.rfind(b"\n", 0, SITE_FILE_BYTES), body.rfind(b"\r", 0, SITE_FILE_BYTES), 0)]
    return decode_by_mark(body)

"""Getting a site's robots.txt, wherever its redirects lead.

If they lead to a host that another task paces, we may not ask there. The visit is then handed over to
that task with its `robots_url`, and comes back a round later with the text.
"""

import time
from collections.abc import Awaitable, Callable

from webtext.pipeline.crawl import bodies, robots, routing
from webtext.pipeline.crawl.client import NO_ANSWER, REDIRECTS, ROBOTS_BYTES, Response
from webtext.pipeline.crawl.hosts import Hosts, Site
from webtext.pipeline.crawl.routing import host_of, origin_of
from webtext.pipeline.crawl.visits import PENDING, Fault, Visit
from webtext.pipeline.links.rules import LinkRules
from webtext.schemas.reasons.crawl import CrawlReason

ROBOTS_SECONDS = 24 * 3600
ROBOTS_REDIRECTS = 5

_CARRIED_CHARACTERS = 8192  # each of the site's visits carries a copy


class Permission:
    def __init__(
        self,
        get: Callable[[str], Awaitable[Response]],
        hosts: Hosts,
        rules: LinkRules,
        must_hand_over: Callable[[str], bool],
    ) -> None:
        self._get, self._hosts = get, hosts
        self._rules, self._must_hand_over = rules, must_hand_over

    async def ask(self, visit: Visit, site: Site) -> Visit | None:
        """None if the target may be requested now. Otherwise the visit to hand over, or a Fault."""
        if visit.robots and not site.robots:
            self._remember(visit.target, robots.parse(visit.robots))
        may_leave = not (visit.robots_url or site.robots) and visit.robots is None
        if not (site.closed or _is_fresh(site) or (may_leave and site.robots_url)):
            await self._learn(visit, site, may_leave)
        if site.robots:
            site.robots.check(visit.target)
        if site.closed:
            raise site.closed.copy()
        if site.robots and not visit.robots_url:
            return None
        following = visit.then(PENDING)
        if site.robots:
            following.robots = site.robots.text if len(site.robots.text) <= _CARRIED_CHARACTERS else ""
        else:
            following.robots_url = site.robots_url
        return following

    async def _learn(self, visit: Visit, site: Site, may_leave: bool) -> None:
        try:
            found = await self._follow(visit.robots_url or _robots_url(visit.target), may_leave)
        except Fault as fault:
            if site.robots:  # yesterday's stands, and is asked for again in an hour
                site.read = time.time() - ROBOTS_SECONDS + 3600
            elif fault.detail == NO_ANSWER:
                site.closed = Fault(CrawlReason.DEAD_HOST, fault.detail, silent=True)
            elif fault.reason in (CrawlReason.HTTP_ERROR, CrawlReason.BAD_RESPONSE, CrawlReason.TIMEOUT):
                site.closed = Fault(CrawlReason.ROBOTS_UNAVAILABLE, fault.detail, silent=fault.silent)
            else:
                site.closed = fault.copy()
        else:
            if isinstance(found, str):
                site.robots_url = found
            else:
                site.adopt(found)
                self._remember(visit.target, found)

    async def _follow(self, url: str, may_leave: bool) -> robots.Robots | str:
        """The rules, or the URL at which another task must go on."""
        for _ in range(1 + ROBOTS_REDIRECTS):
            async with self._hosts.site(url).reading:  # so that sites which lead here wait for one answer
                answer = await self._read(url)
            if isinstance(answer, robots.Robots):
                return answer
            if not (hop := routing.resolve(url, answer.headers.get("location"))):
                break
            if origin_of(hop) != origin_of(url) and self._rules.verdict(origin_of(hop)):
                raise Fault(CrawlReason.ROBOTS_BLOCKED, f"redirected to {hop}")
            if may_leave and self._must_hand_over(host_of(hop)):
                return hop
            url = hop
        return robots.parse("")

    async def _read(self, url: str) -> robots.Robots | Response:
        """The rules, or a redirect."""
        is_sites_own = url == _robots_url(url)  # as when http leads to https: one file serves both
        site = self._hosts.site(url)
        if is_sites_own and site.robots and _is_fresh(site):
            return site.robots
        response = await self._get(url)
        if response.status in REDIRECTS:
            return response
        found = robots.parse(_text(response))
        if is_sites_own:
            self._remember(url, found)
        return found

    def _remember(self, url: str, found: robots.Robots) -> None:
        self._hosts.site(url).adopt(found)
        if found.delay:
            self._hosts[host_of(url)].rest_until(time.monotonic() + found.delay)


def _robots_url(url: str) -> str:
    return f"{origin_of(url)}/robots.txt"


def _is_fresh(site: Site) -> bool:
    return time.time() - site.read < ROBOTS_SECONDS


def _text(response: Response) -> str:
    if response.status >= 500:
        raise Fault(CrawlReason.HTTP_ERROR, f"HTTP {response.status}")
    try:
        body = bodies.decode(response.body, response.encoding)
    except bodies.BodyError as error:
        raise Fault(CrawlReason.BAD_RESPONSE, str(error)) from None
    if len(body) > ROBOTS_BYTES:  # half a rule could allow what the whole does not
        body = body[: max(body.rfind(b"\n", 0, ROBOTS_BYTES), body.rfind(b"\r", 0, ROBOTS_BYTES), 0)]
    return body.decode("utf-16" if body.startswith(bodies.UTF16_MARKS) else "utf-8-sig", "replace")

"""Where a link goes next, and what became of it. Pure functions of its visits and today's settings."""

import re
import time
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from msgspec.structs import replace

from webtext.pipeline.crawl.visits import PAGE, PENDING, Fault, Visit
from webtext.pipeline.links import urls
from webtext.pipeline.links.rules import LinkRules
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.settings import Settings

MAX_HOPS = 10
MAX_DOMAIN_CHANGES = 5

_DEAD = {CrawlReason.DEAD_HOST, CrawlReason.NOT_FOUND, CrawlReason.HOME_REDIRECT}
_DUE_TO_SETTINGS = {CrawlReason.PRIVATE_ADDRESS, CrawlReason.ROBOTS_BLOCKED}  # which may have changed
_NOT_FAILURES = {PAGE, CrawlReason.ROBOTS, CrawlReason.OPT_OUT, CrawlReason.NOT_TEXT, CrawlReason.TOO_LARGE}
_HOME_PAGE = re.compile(r"https?://[^/]+/(?:(?:index|default)\.[a-z]{3,5}|home/?)?", re.IGNORECASE)
_LEFT_AS_IS = "%/?:@!$&'()*+,;=[]"
_ESCAPED_DOT = re.compile("%2e", re.IGNORECASE)
_ARCHIVE_PREFIX = re.compile(r".*?/\d{1,14}(?:[a-z]{2}_)?/(?=https?:)")


class History(NamedTuple):
    """The visits that count for a link: at its own site, and in the archive."""

    live: Visit
    archived: Visit | None = None

    @classmethod
    def of(cls, link: Visit, stored: Iterable[Visit]) -> "History":
        """The first page that was fetched stands for ever. Short of one, the latest visit does."""
        best = {False: link}
        for visit in sorted(stored, key=lambda visit: (visit.time, visit.segment, visit.offset)):
            if best.get(visit.archived, link).status != PAGE:
                visit.url, visit.karma, visit.posted = link.url, link.karma, link.posted
                best[visit.archived] = visit
        return cls(best[False], best.get(True))


class Router:
    def __init__(self, settings: Settings) -> None:
        self.rules = LinkRules(settings.links)
        self._settings = settings.crawl

    def resume(self, history: History) -> Visit | None:
        """What to request for a link at the start of a run, if anything."""
        visit = self._standing(history)
        if visit.status in _DUE_TO_SETTINGS:
            visit = replace(visit, status=PENDING)
        elif self._settings.retry_failed and visit.status not in (PENDING, *_NOT_FAILURES):
            visit = replace(history.live, status=PENDING, hops=(), time=visit.time)
        return self.after(visit)

    def after(self, visit: Visit) -> Visit | None:
        """What to request next for a link, if anything."""
        if visit.status == PENDING:
            return None if self._refusal(visit) else visit
        if self._settings.wayback and visit.status in _DEAD and not (visit.archived or self._refusal(visit)):
            date = time.strftime("%Y%m%d%H%M%S", time.gmtime(visit.posted and visit.posted // 1000))
            address = f"{self._settings.wayback_url.rstrip('/')}/{date}id_/{visit.first_target}"
            return replace(visit, status=PENDING, hops=(address,), archived=True)
        return None

    def verdict(self, history: History) -> Visit:
        """The link's last visit, with PAGE or a reason for the ledger as its status."""
        visit = self._standing(history)
        if refusal := self._refusal(visit):
            return refusal
        if self.after(visit):
            return replace(visit, status=CrawlReason.WAITING, detail=None, time=0)
        if visit.archived and visit.status not in (PAGE, CrawlReason.OPT_OUT):
            return replace(history.live, detail=f"{history.live.detail}; in the archive: {visit.status}")
        return visit

    def _standing(self, history: History) -> Visit:
        live, archived = history
        if archived and self._settings.wayback and live.status in _DEAD:
            return archived if archived.status == PAGE or archived.time > live.time else live
        return live

    def _refusal(self, visit: Visit) -> Visit | None:
        """The link rules are never stored: each run applies its own to every hop."""
        for hop in visit.hops:
            if reason := self.rules.verdict(_original(visit, hop)):
                return replace(visit, status=reason, detail=f"redirected to {hop}")
        return None


def redirect(visit: Visit, location: str | None) -> Visit:
    """The visit that follows a redirect to `location`."""
    hop = resolve(visit.target, location)
    if not hop:
        raise Fault(CrawlReason.BAD_REDIRECT, "to no http or https address")
    route = [visit.first_target, *visit.hops]
    if hop in route:
        raise Fault(CrawlReason.BAD_REDIRECT, "a loop")
    changes = sum(domain_of(one) != domain_of(other) for one, other in pairwise([*route, hop]))
    if len(route) > MAX_HOPS or changes > MAX_DOMAIN_CHANGES:
        raise Fault(CrawlReason.BAD_REDIRECT, "too many")
    if visit.archived and origin_of(hop) != origin_of(visit.target):
        raise Fault(CrawlReason.BAD_REDIRECT, "out of the archive")
    if _is_home_page(_original(visit, hop)) and not _is_home_page(visit.url):
        return visit.then(CrawlReason.HOME_REDIRECT, f"redirected to {hop}")
    return visit.then(PENDING, hop=hop)


def resolve(url: str, location: str | None) -> str | None:
    """The URL that a Location header names, with no user name, password or fragment.

    It keeps its tracking parameters: a site that adds them would otherwise seem to loop.
    """
    if not location:
        return None
    try:
        parts = urlsplit(urljoin(url, location))
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or not (
        site := urls.canonical(f"{parts.scheme}://{parts.netloc}")
    ):
        return None
    # The server would resolve /x/../private, so robots.txt must be asked about what that comes to.
    path = urls.without_dot_segments(_ESCAPED_DOT.sub(".", parts.path.replace("\\", "/"))) or "/"
    path += "?" + parts.query if parts.query else ""
    hop = origin_of(site) + quote(path, safe=_LEFT_AS_IS, errors="surrogateescape")
    return hop if len(hop) <= urls.MAX_URL_LENGTH else None


def origin_of(url: str) -> str:
    """Scheme, host and port: what one robots.txt speaks for."""
    return url[: url.index("/", len("https://"))]


def host_of(url: str) -> str:
    return urls.host_and_path(url)[0]


def domain_of(url: str) -> str:
    return urls.registrable_domain(host_of(url))


def _original(visit: Visit, hop: str) -> str:
    return _ARCHIVE_PREFIX.sub("", hop, count=1) if visit.archived else hop


def _is_home_page(url: str) -> bool:
    return bool(_HOME_PAGE.fullmatch(urls.canonical(url) or ""))

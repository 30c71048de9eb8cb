"""Where a link goes next, and what became of it. Pure functions of its visits and today's settings."""

import calendar
import math
import re
import time
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from msgspec.structs import replace

from webtext.pipeline.common import urls
from webtext.pipeline.corpus import takedowns
from webtext.pipeline.engine.build import Build
from webtext.pipeline.io.readers.bodies import PDF_TYPE, PDF_TYPES
from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.stages.crawl.visits import DISALLOWS_AGENT, PAGE, PENDING, Cookies, Visit
from webtext.pipeline.stages.links.rules import LinkRules
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.reasons.links import LinkReason

MAX_HOPS = 10
MAX_DOMAIN_CHANGES = 5
LATE_CAPTURE_DAYS = 365  # after the post. By then the address may hold something else

_DAY = 86_400_000  # milliseconds
_DEAD = {
    CrawlReason.DEAD_HOST,
    CrawlReason.NOT_FOUND,
    CrawlReason.HOME_REDIRECT,
    CrawlReason.SAME_PAGE,
    CrawlReason.TLS_ERROR,
    CrawlReason.NOT_ARCHIVED,
}
_DUE_TO_SETTINGS = {CrawlReason.PRIVATE_ADDRESS, CrawlReason.ROBOTS_BLOCKED}  # which may have changed
_NEVER_ASKED = {CrawlReason.ROBOTS_UNAVAILABLE, CrawlReason.PROXY_REFUSED}
NOT_FAILURES = {
    PAGE,
    CrawlReason.ROBOTS,
    CrawlReason.OPT_OUT,
    CrawlReason.NOT_TEXT,
    CrawlReason.TOO_LARGE,
    CrawlReason.CUT_SHORT,
}
_BUSY_UNTIL = "by Retry-After, until "
_SAME_SITE_PREFIX = re.compile(r"^(?:www\d*|m|mobile|amp)\.")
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
        """The first visit that gave a page counts. If none did, the latest visit counts.

        A capture that Common Crawl cut short does not outweigh what the site itself has answered.
        """
        best = {False: link}
        for visit in sorted(stored, key=lambda visit: (visit.time, visit.segment, visit.offset)):
            standing = best.get(visit.archived, link)
            has_answer = standing.status != PENDING and not (standing.crawl or is_unread_pdf(standing))
            if standing.status != PAGE and not (visit.status == CrawlReason.CUT_SHORT and has_answer):
                visit.url, visit.karma, visit.posted = link.url, link.karma, link.posted
                best[visit.archived] = replace(visit, status=PENDING) if _was_given_up(visit) else visit
        return cls(best[False], best.get(True))


class Router:
    def __init__(self, build: Build) -> None:
        settings, removed = build.settings, build.takedowns
        self._rules = LinkRules(settings.links, pdf=settings.extract.pdf)
        self._takes_pdfs = settings.extract.pdf
        self._is_removed = takedowns.url_test(replace(removed, links=removed.links + removed.ids))
        self._settings = settings.crawl
        self._ai_agents = {f"{DISALLOWS_AGENT}{name}".lower() for name in settings.crawl.ai_agents}
        until = settings.links.until
        self._latest = calendar.timegm(until.timetuple()) * 1000 + _DAY - 1 if until else math.inf

    def as_allowed(self, history: History) -> History:
        """With crawl.live off, a link that would be requested at its site counts as dead there."""
        history = self._reopened(history)
        live = history.live
        is_due = live.status in {PENDING, *_DUE_TO_SETTINGS} or self._is_open(live, math.inf)
        if self._settings.live or not is_due or self.refusal(live):
            return history
        link = Visit(live.id, live.url, live.karma, live.posted)
        return history._replace(
            live=replace(link, status=CrawlReason.NOT_ARCHIVED, detail="crawl.live is false")
        )

    def _reopened(self, history: History) -> History:
        """A PDF is due again if it was refused while PDFs were off, or if its site may have all of it."""
        live, archived = history
        is_cut = live.status == CrawlReason.CUT_SHORT and self._settings.live
        if is_cut or (self._takes_pdfs and is_unread_pdf(live)):
            live = Visit(live.id, live.url, live.karma, live.posted, detail=PDF_TYPE, time=live.time)
        return History(live, None if archived and self._takes_pdfs and is_unread_pdf(archived) else archived)

    def resume(self, history: History) -> Visit | None:
        """What to request for a link at the start of a run, if anything."""
        visit = self._standing(history)
        if visit.status in _DUE_TO_SETTINGS or self._is_open(visit, time.time()):
            visit = replace(visit, status=PENDING)
        elif self._settings.retry_failed and self.has_failed(history):
            visit = replace(history.live, status=PENDING, hops=(), time=visit.time)
        return self.after(visit)

    def after(self, visit: Visit) -> Visit | None:
        """What to request next for a link, if anything."""
        if visit.status == PENDING:
            return None if self.refusal(visit) else visit
        if self._settings.wayback and visit.status in _DEAD and not (visit.archived or self.refusal(visit)):
            moment = min(visit.posted or time.time() * 1000, self._latest)
            date = time.strftime("%Y%m%d%H%M%S", time.gmtime(moment // 1000))
            address = f"{self._settings.wayback_url.rstrip('/')}/{date}id_/{visit.first_target}"
            return replace(
                visit, status=PENDING, hops=(address,), archived=True, cookies=(), offset=0, size=0
            )
        return None

    def verdict(self, history: History) -> Visit:
        """The link's last visit, with PAGE or a reason for the ledger as its status."""
        visit = self._standing(history)
        if refusal := self.refusal(visit):
            return refusal
        if self.after(visit) or self._no_longer_holds(visit):
            return replace(visit, status=CrawlReason.WAITING, detail=None, time=0)
        outcome = visit.status
        if visit.captured > min((visit.posted or math.inf) + LATE_CAPTURE_DAYS * _DAY, self._latest):
            outcome = time.strftime("captured too late, on %Y-%m-%d", time.gmtime(visit.captured // 1000))
        if visit.archived and outcome not in (PAGE, CrawlReason.OPT_OUT):
            return replace(history.live, detail=f"{history.live.detail}; in the archive: {outcome}")
        return visit

    def will_ask_again(self, history: History) -> bool:
        """Whether a later run would, with the same settings."""
        visit = self._standing(history)
        return self._is_open(visit, math.inf) and not self.refusal(visit)

    def has_failed(self, history: History) -> bool:
        """Whether crawl.retry_failed would have the link requested again."""
        visit = self._standing(history)
        is_settled = visit.status == PENDING or visit.status in NOT_FAILURES | _DUE_TO_SETTINGS
        return self._settings.live and not (is_settled or history.live.status == CrawlReason.SAME_PAGE)

    def bars_site(self, url: str) -> bool:
        """Whether not even a robots.txt may be requested at `url`."""
        return self._is_removed(url) or bool(self._rules.verdict(origin_of(url)))

    def _is_open(self, visit: Visit, now: float) -> bool:
        """Whether the link was never requested, for a cause that may have passed by `now`."""
        if visit.status == CrawlReason.HOST_BUSY and visit.detail and visit.detail.startswith(_BUSY_UNTIL):
            return now == math.inf or visit.detail < busy_until(now)
        return visit.status in _NEVER_ASKED or self._no_longer_holds(visit)

    def _no_longer_holds(self, visit: Visit) -> bool:
        """Whether it was an opt-out by way of an agent that crawl.ai_agents no longer lists."""
        said = (visit.detail or "").lower() if visit.status == CrawlReason.OPT_OUT else ""
        return said.startswith(DISALLOWS_AGENT) and said not in self._ai_agents

    def _standing(self, history: History) -> Visit:
        live, archived = history
        if archived and self._settings.wayback and live.status in _DEAD:
            return archived if archived.status == PAGE or archived.time > live.time else live
        return live

    def refusal(self, visit: Visit) -> Visit | None:
        """Takedowns and the link rules are never stored: each run applies its own to every hop."""
        for hop in visit.hops:
            if self._is_removed(url := _original(visit, hop)):
                return replace(visit, status=LinkReason.REMOVED, detail=None, hops=())
            if reason := self._rules.verdict(url):
                return replace(visit, status=reason, detail=f"redirected to {hop}")
        return None


def is_unread_pdf(visit: Visit) -> bool:
    return visit.status == CrawlReason.NOT_TEXT and visit.detail in PDF_TYPES


def busy_until(moment: float) -> str:
    """The detail of `host_busy`. A later moment gives a text that sorts later."""
    return _BUSY_UNTIL + time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(moment))


def redirect(visit: Visit, hop: str | None, cookies: Cookies) -> Visit:
    """The visit that follows a redirect to `hop`."""
    if not hop:
        raise Fault(CrawlReason.BAD_REDIRECT, "to no http or https address")
    route = [visit.first_target, *visit.hops]
    if route.count(hop) > (2 if cookies else 0):  # a site may set a cookie, and send us back
        raise Fault(CrawlReason.BAD_REDIRECT, "a loop")
    changes = sum(domain_of(one) != domain_of(other) for one, other in pairwise([*route, hop]))
    if len(route) > MAX_HOPS or changes > MAX_DOMAIN_CHANGES:
        raise Fault(CrawlReason.BAD_REDIRECT, "too many")
    if visit.archived and origin_of(hop) != origin_of(visit.target):
        raise Fault(CrawlReason.BAD_REDIRECT, "out of the archive")
    if _is_home_page(home := _original(visit, hop)):
        on_its_site = (url for step in route if _site(url := _original(visit, step)) == _site(home))
        if not _is_home_page(next(on_its_site, home)):
            return visit.then(CrawlReason.HOME_REDIRECT, f"redirected to {hop}")
    return replace(visit.then(PENDING, hop=hop), cookies=cookies)


def resolve_in_page(visit: Visit, address: str | None) -> str | None:
    """The other page that an address in the visit's page names. For an archived page, it is archived too."""
    page = _original(visit, visit.target)
    hop = resolve(page, address)
    return visit.target.removesuffix(page) + hop if hop and hop != page else None


def in_other_scheme(url: str) -> str:
    return f"http{url[5:]}" if url.startswith("https:") else f"https{url[4:]}"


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
    if parts.scheme not in ("http", "https"):
        return None
    if not (site := urls.canonical(f"{parts.scheme}://{parts.netloc}")):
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


def _was_given_up(visit: Visit) -> bool:
    """The first release stored this for the links that it never asked a failing site for."""
    is_failure = visit.status in (CrawlReason.HOST_GIVEN_UP, CrawlReason.DEAD_HOST)
    return is_failure and (visit.detail or "").startswith("last: ")


def _original(visit: Visit, hop: str) -> str:
    return _ARCHIVE_PREFIX.sub("", hop, count=1) if visit.archived else hop


def _site(url: str) -> str:
    return _SAME_SITE_PREFIX.sub("", urls.host_of(url))


def _is_home_page(url: str) -> bool:
    return bool(_HOME_PAGE.fullmatch(urls.canonical(url) or ""))

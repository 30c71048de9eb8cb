"""One visit: permission first, then the page, and the verdict on what came."""

from webtext.pipeline.crawl import bodies, itinerary, optout, warc
from webtext.pipeline.crawl.client import REDIRECTS, Response
from webtext.pipeline.crawl.hosts import Hosts, Site
from webtext.pipeline.crawl.pacing import OutOfTime
from webtext.pipeline.crawl.permission import Permission
from webtext.pipeline.crawl.requester import Requester
from webtext.pipeline.crawl.visits import PAGE, Fault, Visit
from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons.crawl import CrawlReason

FAILURES_TO_GIVE_UP = 8


class Fetcher:
    def __init__(self, requester: Requester, permission: Permission, hosts: Hosts) -> None:
        self._requester, self._permission, self._hosts = requester, permission, hosts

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
        if leg := await self._permission.ask(visit, site):
            return leg, None
        try:
            response = await self._requester.get(visit.target)
        except Fault as fault:
            _count_failure(site, fault)
            raise
        site.failures = 0
        return _judge(visit, response)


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
        return itinerary.redirect(visit, headers.get("location")), None
    if status not in (200, 203):
        raise Fault(
            CrawlReason.NOT_FOUND if status in (404, 410) else CrawlReason.HTTP_ERROR, f"HTTP {status}"
        )
    if not bodies.is_text_type(headers.get("content-type")):
        raise Fault(CrawlReason.NOT_TEXT, bodies.media_type(headers["content-type"]))
    try:
        start = bodies.peek(response.body, response.headers.get("content-encoding"))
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
    return visit, warc.response_record(
        visit.target, visit.time / 1e6, status, response.raw_headers, response.body, compressed
    )

"""Why an HTTP response, live or archived, is not a page."""

from dataclasses import KW_ONLY, dataclass

from webtext.schemas.reasons.crawl import CrawlReason

PAGE_STATUSES = (200, 203)  # of HTTP. Any other is a redirect or a fault


@dataclass(eq=False)
class Fault(Exception):
    """Why a request or an archived response gave no page."""

    reason: CrawlReason
    detail: str
    _: KW_ONLY
    attempts: int = 1  # worth making in all
    status: int = 0  # of an HTTP error that may pass
    silent: bool = False  # the line went quiet, so our own network may be the cause
    no_connection: bool = False  # so the other scheme may do better

    @property
    def may_pass(self) -> bool:
        return self.attempts > 1

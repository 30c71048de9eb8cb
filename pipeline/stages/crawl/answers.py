"""What an answer means for its link: a page, a redirect, or a Fault."""

import re

from selectolax.lexbor import LexborHTMLParser
from xxhash import xxh32_intdigest

from webtext.pipeline.io.readers import bodies, optout
from webtext.pipeline.io.readers.faults import PAGE_STATUSES, Fault
from webtext.pipeline.io.readers.formats import looks_binary
from webtext.pipeline.stages.crawl import routing, store
from webtext.pipeline.stages.crawl.client import Response
from webtext.pipeline.stages.crawl.visits import PAGE, REDIRECT_STATUSES, Visit
from webtext.schemas.reasons.crawl import CrawlReason

REFRESH_SECONDS = 10  # a page that leaves later is there to be read

_HEAD_BYTES = 16 << 10
_TITLE = re.compile(rb"<title[^<>]*+>([^<]*)")
_META_REFRESH = re.compile(rb"http-equiv\s*=[\s\"']*refresh")
_REFRESH = re.compile(
    r"""\s*(\d{1,9})[\d.]*[\s;,]+(?:url\s*=\s*)?(?:'([^']*)|"([^"]*)|(.*))""", re.IGNORECASE | re.DOTALL
)


def judge(visit: Visit, response: Response, *, pdf: bool = True) -> tuple[Visit, bytes | None]:
    """The visit that was made, and the WARC record if it gave a page, or a PDF where `pdf` allows one."""
    status, headers = response.status, response.headers
    if said := optout.from_headers(headers.items()):
        raise Fault(CrawlReason.OPT_OUT, said)
    if status in REDIRECT_STATUSES:
        hop = routing.resolve(visit.target, headers.get("location"))
        return routing.redirect(visit, hop, response.cookies), None
    if status not in PAGE_STATUSES:
        reason = CrawlReason.NOT_FOUND if status in (404, 410) else CrawlReason.HTTP_ERROR
        raise Fault(reason, f"HTTP {status}")
    if bodies.is_pdf(response.body, response.encoding):
        if not pdf:
            raise Fault(CrawlReason.NOT_TEXT, bodies.PDF_TYPE)
        return _stored(visit, response, b"%d" % len(response.body), is_compressed=True)  # length for title
    if not bodies.is_text_type(headers.get("content-type")):
        raise Fault(CrawlReason.NOT_TEXT, bodies.other_type(headers["content-type"]))
    try:
        start = bodies.peek(response.body, response.encoding)
    except bodies.BodyError as error:
        raise Fault(error.reason, str(error)) from None
    if looks_binary(start):
        raise Fault(CrawlReason.NOT_TEXT, "binary content")
    if said := optout.from_html(start):
        raise Fault(CrawlReason.OPT_OUT, said)
    head = start[:_HEAD_BYTES].lower()
    refresh = headers.get("x-archive-orig-refresh" if visit.archived else "refresh")
    if not refresh and _META_REFRESH.search(head) and "plain" not in headers.get("content-type", ""):
        refresh = _meta_refresh(start[:_HEAD_BYTES])
    if hop := routing.resolve_in_page(visit, refresh_address(refresh or "")):
        return routing.redirect(visit, hop, response.cookies), None
    title = _TITLE.search(head)
    return _stored(visit, response, title[1] if title else b"", is_compressed=start is not response.body)


def _stored(visit: Visit, response: Response, title: bytes, *, is_compressed: bool) -> tuple[Visit, bytes]:
    page = visit.then(PAGE)
    page.title = xxh32_intdigest(title)
    if visit.archived:
        page.captured = int(response.captured * 1000)
    return page, store.response_record(
        page, response.status, response.raw_headers, response.body, is_compressed
    )


def refresh_address(value: str) -> str | None:
    """Where a Refresh header or meta tag soon sends a browser.

    >>> refresh_address("0; URL='/new'"), refresh_address("600; url=/"), refresh_address("5")
    ('/new', None, None)
    """
    found = _REFRESH.match(value)
    if found and int(found[1]) <= REFRESH_SECONDS:
        return (found[2] or found[3] or found[4] or "").strip() or None
    return None


def _meta_refresh(start: bytes) -> str | None:
    """A refresh inside <noscript> is ignored, since it leads to a notice about JavaScript."""
    tree = LexborHTMLParser(re.sub(rb"(?is)<noscript.*?(?:</noscript|\Z)", b"<x", start))
    tag = tree.css_first("meta[http-equiv=refresh i][content]")
    return tag.attributes["content"] if tag else None

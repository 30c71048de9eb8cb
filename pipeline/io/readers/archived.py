"""The page in a WARC record that another program wrote, with all the liberties that those take."""

import re
from typing import Any, NamedTuple

from webtext.pipeline.io.readers import bodies, optout
from webtext.pipeline.io.readers.faults import PAGE_STATUSES, Fault
from webtext.pipeline.io.readers.formats import looks_binary
from webtext.schemas.reasons.crawl import CrawlReason

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_HEAD = re.compile(rb"(?:[^\r\n]++\r?\n)++\r?\n")
_INTERIM_ANSWERS = re.compile(rb"(?:(?=HTTP/[\d.]+ 1\d\d\b)%b(?=HTTP/))*+" % _HEAD.pattern)  # such as 103
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]{1,15})[ \t]*(?:;[^\r\n]*)?\r\n")
_ROBOTS_TXT = re.compile(r"[^/]*//[^/?#]*/robots\.txt")
_LAST_BLOCK_TAG = re.compile(
    rb".*<(?=(/?(?:p|div|br|li|dd|dt|tr|h[1-6]|pre|blockquote|table|ul|ol|section|article|main|body))[\s/>])",
    re.IGNORECASE | re.DOTALL,
)


class Payload(NamedTuple):
    body: bytes  # decoded
    content_type: str | None


def read_payload(record: Any, block: bytes, limit: int, *, pdf: bool = True) -> Payload:
    """Raises a Fault if the record is no page, or no whole PDF where `pdf` allows one.

    `block` is the record's content, or more than MAX_DOCUMENT_BYTES of it. `limit` is for a page's body.
    """
    is_cut = "WARC-Truncated" in record.headers
    is_http = record.headers.get("WARC-Type", "").lower() == "response" or record.is_http
    headers, body = _response(record, block, is_cut) if is_http else (record.headers, block)
    content_type = _content_type(headers.get("Content-Type"), record)
    encoding = ",".join(headers.get_multiple("Content-Encoding"))
    if bodies.may_be_read(content_type) and bodies.is_pdf(body, encoding):
        if not pdf:
            raise Fault(CrawlReason.NOT_TEXT, bodies.PDF_TYPE)
        return Payload(_whole_pdf(body, encoding, is_cut), bodies.PDF_TYPE)
    if not bodies.is_text_type(content_type):
        raise Fault(CrawlReason.NOT_TEXT, bodies.other_type(content_type))
    if _ROBOTS_TXT.fullmatch(record.headers.get("WARC-Target-URI", "").strip("<>")):
        raise Fault(CrawlReason.NOT_TEXT, "robots.txt")
    body = _decoded(body, encoding, limit, is_cut)
    if looks_binary(body):
        raise Fault(CrawlReason.NOT_TEXT, "binary data")
    return Payload(_whole_blocks(body, content_type) if is_cut else body, content_type)


def _whole_pdf(body: bytes, encoding: str, is_cut: bool) -> bytes:
    """Common Crawl cuts each body at 1 or 5 MiB, and its older records do not always say so."""
    encoding = "" if bodies.is_pdf(body) else encoding  # the writer decoded it, and left the header
    body = _decoded(body, encoding, bodies.MAX_DOCUMENT_BYTES, is_cut)
    if not bodies.is_whole_pdf(body):
        raise Fault(CrawlReason.CUT_SHORT, f"the capture ends after {len(body):,} bytes")
    return body


def _response(record: Any, block: bytes, is_cut: bool) -> tuple[Any, bytes]:
    answer = block[_INTERIM_ANSWERS.match(block).end() :]  # type: ignore[union-attr]  # it always matches
    head = _HEAD.match(answer)
    # Some writers join the chunks of a body and leave its Transfer-Encoding header.
    in_chunks = bool(head and _CHUNK_SIZE.match(answer, head.end()))
    parsed = head.end() if head and not in_chunks else len(answer)  # fastwarc would only copy the rest
    record.set_bytes_content(answer[:parsed])
    record.is_http = True
    try:
        record.parse_http("transfer" if in_chunks and not is_cut else "none", 1 << 20, quirks_mode=True)
        headers = record.http_headers
        if headers.status_code is None:
            raise Fault(CrawlReason.BAD_RESPONSE, "no HTTP status line")
        if headers.status_code not in PAGE_STATUSES:
            raise Fault(CrawlReason.HTTP_ERROR, f"HTTP {headers.status_code}")
        if said := optout.from_headers(headers.items()):
            raise Fault(CrawlReason.OPT_OUT, said)
        if len(block) > bodies.MAX_DOCUMENT_BYTES:
            if bodies.may_be_read(headers.get("Content-Type")):
                raise Fault(CrawlReason.TOO_LARGE, f"over {bodies.MAX_DOCUMENT_BYTES:,} bytes")
            return headers, b""
        body = record.reader.read() + answer[parsed:]
    except OSError as error:
        raise Fault(CrawlReason.BAD_RESPONSE, str(error)) from None
    return headers, _joined(body) if is_cut and in_chunks and "Transfer-Encoding" in headers else body


def _joined(chunks: bytes) -> bytes:
    """A body whose last chunk breaks off, which fastwarc refuses."""
    pieces, position = [], 0
    while size := _CHUNK_SIZE.match(chunks, position):
        position = size.end() + int(size[1], 16) + 2
        pieces.append(chunks[size.end() : position - 2])
    return b"".join(pieces)


def _content_type(declared: str | None, record: Any) -> str | None:
    """The crawler has seen the body, so where it found HTML or a PDF it knows better than the server."""
    identified = record.headers.get("WARC-Identified-Payload-Type")
    if record.headers.get("WARC-Type", "").lower() == "conversion" or not identified:
        return declared
    if bodies.media_type(identified) in _HTML_TYPES:
        return "text/html" + "".join((declared or "").partition(";")[1:])
    return identified if bodies.media_type(identified) == bodies.PDF_TYPE else declared or identified


def _decoded(body: bytes, encoding: str, limit: int, is_cut: bool) -> bytes:
    try:
        return bodies.decode(body, encoding, limit, may_be_cut=is_cut)
    except bodies.BodyTooLarge as error:
        raise Fault(CrawlReason.TOO_LARGE, str(error)) from None
    except bodies.BodyError as error:
        is_text = not looks_binary(body) and (len(body) >= 256 or body.isascii() or body.startswith(b"<"))
        if is_text and not body.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd")):
            return body  # the writer decoded it, and left the header
        raise Fault(CrawlReason.BAD_RESPONSE, str(error)) from None


def _whole_blocks(body: bytes, content_type: str | None) -> bytes:
    """A truncated body without the paragraph, item or line in which it breaks off."""
    is_html = bodies.media_type(content_type) in ("", *_HTML_TYPES)
    if is_html and (tag := _LAST_BLOCK_TAG.match(body)):
        start = tag.end() - 1
        return body[: max(start, body.rfind(b"\n")) if tag[1].lower() == b"pre" else start]
    paragraph, line = max(body.rfind(b"\n\n"), body.rfind(b"\r\n\r\n")), body.rfind(b"\n")
    return body[: paragraph if paragraph > len(body) // 2 else max(line, 0)]

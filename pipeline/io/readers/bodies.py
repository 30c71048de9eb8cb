"""Response bodies: which are text or PDFs, and how to undo their compression in bounded memory."""

import re
import struct
from collections.abc import Callable
from contextlib import suppress

import brotli
from isal import isal_zlib

from webtext.pipeline.io.readers.streams import GzipError, zstd
from webtext.schemas.reasons.crawl import CrawlReason

MAX_BODY_BYTES = 16 << 20  # as sent, and again once decoded
MAX_DOCUMENT_BYTES = 64 << 20  # of a PDF or an EPUB
PDF_TYPE, EPUB_TYPE = "application/pdf", "application/epub+zip"
ACCEPT_ENCODING = "gzip, deflate, br, zstd"

_TEXT_TYPES = {"text/html", "application/xhtml+xml", "text/plain", "text/markdown", "text/x-markdown"}
PDF_TYPES = {PDF_TYPE, "application/x-pdf", "application/acrobat", "text/pdf"}
# Servers also send a PDF as a download of no particular type.
_DOWNLOAD_TYPE = re.compile(r"(?:application|binary)/(?:x-)?(?:octet-stream|(?:force-)?download|unknown)")
_PDF_START = re.compile(rb"(?:\xef\xbb\xbf)?[\s\0]{0,1000}%PDF-")
_PDF_OBJECT = re.compile(rb"\d \d+ obj\b")
_AFTER_TYPE = re.compile(r'[;,\s"]')  # some servers forget the semicolon
_GZIP_MAGIC = b"\x1f\x8b"
_PAGE_END = re.compile(rb"</html\s*>(?:\s|<!--(?:(?!-->).)*+-->)*+\Z", re.IGNORECASE | re.DOTALL)
_MAX_CODINGS = 3
PEEK_BYTES = 4096  # compressed. Robots meta tags come early in a page
_USUAL_RATIO = 32


class BodyError(ValueError):
    """A body that can't be decoded. The message suits the ledger's `detail`."""

    reason = CrawlReason.BAD_RESPONSE


class BodyTooLarge(BodyError):
    reason = CrawlReason.TOO_LARGE


def media_type(content_type: str | None) -> str:
    """
    >>> media_type("Text/HTML; charset=utf-8")
    'text/html'
    """
    return _AFTER_TYPE.split((content_type or "").lstrip(' \t"'), 1)[0].lower()


def is_text_type(content_type: str | None) -> bool:
    """Whether a Content-Type promises a page or plain text. Where there is none, only the body can tell."""
    kind = media_type(content_type)
    return not kind or kind in _TEXT_TYPES


def may_be_read(content_type: str | None) -> bool:
    """Whether a body of this Content-Type is text, or is worth a look to see if it is a PDF."""
    kind = media_type(content_type)
    return is_text_type(kind) or kind in PDF_TYPES or bool(_DOWNLOAD_TYPE.fullmatch(kind))


def is_pdf(body: bytes, content_encoding: str | None = None) -> bool:
    """The first PEEK_BYTES of the body are enough."""
    start = body[:PEEK_BYTES]
    with suppress(BodyError):
        for coding in reversed(_codings(content_encoding)):
            start = start and _undo(coding, start, PEEK_BYTES)[0]
    return bool(_PDF_START.match(start))


def is_whole_pdf(body: bytes) -> bool:
    """A PDF ends by saying where its index is. One that was made for the web says so near its start too."""
    end = body.rfind(b"startxref")
    return end >= 0 and not _PDF_OBJECT.search(body, end)


def other_type(content_type: str | None) -> str:
    """The ledger's detail for a body that is neither text nor a PDF."""
    kind = media_type(content_type)
    return f"no PDF, though sent as {kind}" if kind in PDF_TYPES else kind[:100]


def decode(
    body: bytes, content_encoding: str | None, limit: int | None = None, *, may_be_cut: bool = False
) -> bytes:
    """The body with its Content-Encoding undone. Never holds much more than `limit` bytes of it.

    The default limit is that of a PDF or a page, whichever it is.
    """
    limit = limit or (MAX_DOCUMENT_BYTES if is_pdf(body, content_encoding) else MAX_BODY_BYTES)
    for coding in reversed(_codings(content_encoding)):
        if 0 < len(body) <= limit:
            body, is_whole = _undo(coding, body, limit + 1)
            if not (is_whole or may_be_cut or len(body) > limit or _ends_as_a_page(body)):
                raise BodyError(f"{coding} data ends early")
    if len(body) > limit:
        raise BodyTooLarge(f"over {limit:,} bytes")
    return body


def is_complete(body: bytes, content_encoding: str | None) -> bool:
    """Whether a body shows by itself that it has ended, whatever its length or its chunks said."""
    try:
        decoded = decode(body, content_encoding)
    except BodyError:
        return False
    return decoded is not body or _ends_as_a_page(decoded)


def _ends_as_a_page(body: bytes) -> bool:
    return bool(_PAGE_END.search(body[-4096:]))


def peek(body: bytes, content_encoding: str | None) -> bytes:
    """The start of the decoded body, some 10 kB. All of it where the start looks like a bomb's."""
    codings = _codings(content_encoding)
    if len(codings) == 1 and PEEK_BYTES < len(body) <= MAX_DOCUMENT_BYTES:
        start, _ = _undo(codings[0], body[:PEEK_BYTES], PEEK_BYTES * _USUAL_RATIO)
        if PEEK_BYTES <= len(start) < PEEK_BYTES * _USUAL_RATIO:
            return start
    return decode(body, content_encoding)


def _codings(content_encoding: str | None) -> list[str]:
    """Servers also write "identity", "none" or a character set here, and browsers ignore those."""
    codings = [
        name for name in map(str.strip, (content_encoding or "").lower().split(",")) if name in _DECODERS
    ]
    if len(codings) > _MAX_CODINGS:
        raise BodyError("too many layers of compression")
    return codings


def _undo(coding: str, body: bytes, most: int) -> tuple[bytes, bool]:
    """Up to about `most` decoded bytes, and whether they are all."""
    try:
        return _DECODERS[coding](body, most)
    except (GzipError, brotli.error, zstd.ZstdError):
        raise BodyError(f"damaged {coding} data") from None


def _decode_streams(body: bytes, most: int, new_decoder: Callable, magic: bytes) -> tuple[bytes, bool]:
    """One compressed stream, and any that follow it. Other bytes after the end are ignored."""
    pieces = []
    for _ in range(1024):  # each stream costs a copy of the rest
        decoder = new_decoder()
        pieces.append(decoder.decompress(body, most))
        most -= len(pieces[-1])
        if magic == _GZIP_MAGIC and most > 0 and not decoder.eof:  # it ends now if it lacked only its trailer
            with suppress(GzipError):
                decoder.decompress(struct.pack("<II", isal_zlib.crc32(pieces[-1]), len(pieces[-1])), 1)
        body = decoder.unused_data
        if most <= 0 or not (decoder.eof and body.startswith(magic)):
            return b"".join(pieces), decoder.eof and not body.startswith(magic)
    raise BodyError("too many compressed streams")


def _decode_gzip(body: bytes, most: int) -> tuple[bytes, bool]:
    return _decode_streams(body, most, lambda: isal_zlib.decompressobj(31), _GZIP_MAGIC)


def _decode_deflate(body: bytes, most: int) -> tuple[bytes, bool]:
    """The standard asks for a zlib header, which many servers leave out."""
    has_header = body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
    return _decode_streams(body, most, lambda: isal_zlib.decompressobj(15 if has_header else -15), body[:2])


def _decode_zstd(body: bytes, most: int) -> tuple[bytes, bool]:
    return _decode_streams(body, most, zstd.ZstdDecompressor, b"\x28\xb5\x2f\xfd")


def _decode_brotli(body: bytes, most: int) -> tuple[bytes, bool]:
    decoder = brotli.Decompressor()
    return decoder.process(body, output_buffer_limit=most), decoder.is_finished()


_DECODERS = {
    "gzip": _decode_gzip,
    "x-gzip": _decode_gzip,
    "deflate": _decode_deflate,
    "br": _decode_brotli,
    "zstd": _decode_zstd,
}

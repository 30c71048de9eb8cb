"""Response bodies: which are text, and how to undo their compression in bounded memory."""

import re
import struct
from collections.abc import Callable
from contextlib import suppress

import brotli
from isal import isal_zlib

from webtext.pipeline.io.readers.formats import looks_binary as looks_binary
from webtext.pipeline.io.readers.streams import GzipError, zstd
from webtext.schemas.reasons.crawl import CrawlReason

MAX_BODY_BYTES = 16 << 20  # as sent, and again once decoded
MAX_DOCUMENT_BYTES = 64 << 20  # of a PDF or an EPUB
PDF_TYPE, EPUB_TYPE = "application/pdf", "application/epub+zip"
ACCEPT_ENCODING = "gzip, deflate, br, zstd"

_TEXT_TYPES = {"text/html", "application/xhtml+xml", "text/plain", "text/markdown", "text/x-markdown"}
_AFTER_TYPE = re.compile(r'[;,\s"]')  # some servers forget the semicolon
_GZIP_MAGIC = b"\x1f\x8b"
_PAGE_END = re.compile(rb"</html\s*>(?:\s|<!--(?:(?!-->).)*+-->)*+\Z", re.IGNORECASE | re.DOTALL)
_MAX_CODINGS = 3
_PEEK_BYTES = 4096  # compressed. Robots meta tags come early in a page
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


def decode(
    body: bytes, content_encoding: str | None, limit: int = MAX_BODY_BYTES, *, may_be_cut: bool = False
) -> bytes:
    """The body with its Content-Encoding undone. Never holds much more than `limit` bytes of it."""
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
    if len(codings) == 1 and _PEEK_BYTES < len(body) <= MAX_BODY_BYTES:
        start, _ = _undo(codings[0], body[:_PEEK_BYTES], _PEEK_BYTES * _USUAL_RATIO)
        if _PEEK_BYTES <= len(start) < _PEEK_BYTES * _USUAL_RATIO:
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

"""An EPUB as one document: the chapters of its spine, in order, as the HTML extractor writes them."""

import io
import posixpath
import re
import zlib
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from webtext.pipeline.stages.extract.decoding import as_utf8
from webtext.pipeline.stages.extract.html.layout import lay_out
from webtext.pipeline.stages.extract.html.limits import MAX_BYTES
from webtext.pipeline.stages.extract.html.writing import write_all
from webtext.pipeline.stages.extract.html.xhtml import as_html
from webtext.pipeline.stages.extract.metadata import parse_time
from webtext.pipeline.stages.extract.unreadable import Unreadable
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.reasons.extract import ExtractReason

MAX_UNPACKED_BYTES = 128 << 20  # of all chapters together

_ENCRYPTION = "META-INF/encryption.xml"
_EVENT = "{http://www.idpf.org/2007/opf}event"
_PAGE_BREAK = re.compile(rb"""<(span|a|div)\b(?=[^<>]*?["' -]pagebreak["' ])[^<>]*+>[^<>]{0,20}</\1>""")


def read_epub(body: bytes) -> tuple[str, dict[str, Any]]:
    """The text, and the columns `title` and `published`. Raises `Unreadable` or `PageRefused`."""
    if body.startswith(b"PK") and b"PK\x05\x06" not in body[-(1 << 17) :]:
        raise Unreadable(CrawlReason.CUT_SHORT, f"it breaks off after {len(body):,} bytes")
    try:
        with ZipFile(io.BytesIO(body)) as book:
            root = _parse(book, "META-INF/container.xml").find(".//{*}rootfile[@full-path]")
            path = unquote(root.attrib["full-path"]) if root is not None else "its package file"
            package = _parse(book, path)
            chapters = _spine(package, posixpath.dirname(path))
            _check(book, chapters)
            texts = [_text(_unpack(book, name)) for name in chapters]
    except (BadZipFile, EOFError, zlib.error, ElementTree.ParseError):
        raise Unreadable(ExtractReason.MALFORMED, "the EPUB is damaged") from None
    return "\n\n".join(filter(None, texts)), _declared(package)


def _spine(package: Element, folder: str) -> list[str]:
    """The chapters' names in the zip file. The table of contents is no chapter."""
    paths = {
        item.get("id"): posixpath.normpath(posixpath.join(folder, unquote(item.get("href", ""))))
        for item in package.iterfind(".//{*}item")
        if "html" in item.get("media-type", "") and "nav" not in item.get("properties", "").split()
    }
    wanted = (reference.get("idref") for reference in package.iterfind(".//{*}itemref"))
    return list(dict.fromkeys(paths[name] for name in wanted if name in paths))


def _check(book: ZipFile, chapters: list[str]) -> None:
    names = set(book.namelist())
    if _ENCRYPTION in names:  # many books without DRM list their fonts here
        listed = _parse(book, _ENCRYPTION).iterfind(".//{*}CipherReference")
        if {unquote(reference.get("URI", "")) for reference in listed}.intersection(chapters):
            raise Unreadable(ExtractReason.ENCRYPTED, "it has DRM")
    if sum(book.getinfo(name).file_size for name in names.intersection(chapters)) > MAX_UNPACKED_BYTES:
        raise Unreadable(ExtractReason.PAST_LIMIT, f"its chapters have over {MAX_UNPACKED_BYTES >> 20} MiB")


def _unpack(book: ZipFile, name: str) -> bytes:
    try:
        entry = book.getinfo(name)
    except KeyError:
        raise Unreadable(ExtractReason.MALFORMED, f"the EPUB lacks {name[:100]}") from None
    if entry.flag_bits & 1:
        raise Unreadable(ExtractReason.ENCRYPTED, "it needs a password")
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # zipfile would unpack others without a limit
        raise Unreadable(ExtractReason.MALFORMED, "its compression is not one that EPUB allows")
    if entry.file_size > MAX_BYTES:
        raise Unreadable(ExtractReason.PAST_LIMIT, f"a file in it is larger than {MAX_BYTES >> 20} MiB")
    with book.open(entry) as file:
        return file.read(entry.file_size + 1)


def _parse(book: ZipFile, name: str) -> Element:
    """It is decoded first, as the XML parser refuses charsets such as GBK."""
    return ElementTree.fromstring(as_utf8(_unpack(book, name), None, None).decode().lstrip())


def _text(chapter: bytes) -> str:
    html = as_html(as_utf8(chapter, None, None))
    return write_all(lay_out(_PAGE_BREAK.sub(b"", html)))


def _declared(package: Element) -> dict[str, Any]:
    dates = (
        date for date in package.iterfind(".//{*}date") if "publication" in date.get(_EVENT, "publication")
    )
    published = next((parse_time((date.text or "").strip()) for date in dates), None)
    return {"title": " ".join(package.findtext(".//{*}title", "").split()) or None, "published": published}

"""Tells the formats of files apart. Nothing else in the package does."""

import re
from enum import Enum

from webtext.pipeline.readers import streams
from webtext.pipeline.storage import File

START_BYTES = 4096  # as much of a file as is looked at
UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class Format(Enum):
    """A value completes the sentence "it is ..." in a message."""

    WARC = "a WARC or WET archive, for --warc"
    PARQUET = "Parquet"
    JSON = "JSON"
    CSV = "a CSV or TSV table"
    HTML = "HTML, for --html"
    XML = "XML"
    TEXT = "plain text"
    ZIP = "a zip file: unpack it"
    BINARY = "binary data"


_ENDINGS = {
    **dict.fromkeys(("txt", "text", "md", "rst"), Format.TEXT),
    **dict.fromkeys(("jsonl", "ndjson", "json"), Format.JSON),
    **dict.fromkeys(("csv", "tsv"), Format.CSV),
    **dict.fromkeys(("html", "htm", "xhtml"), Format.HTML),
    "parquet": Format.PARQUET,
}
_SIGNATURES = {
    Format.WARC: re.compile(rb"\s*WARC/"),
    Format.PARQUET: re.compile(rb"PAR1"),
    Format.ZIP: re.compile(rb"PK\x03\x04"),
}
_CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32)])
_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*\{)')
_FIRST_TAG = re.compile(r"(?:\s|<\?.*?>|<!--.*?-->)*+<(!doctype\s+\w+|[a-z][\w:-]*)", re.I | re.S)
_HTML_TAGS = re.compile(
    r"!doctype\s+html|html|head|body|title|meta|link|script|style|div|span|p|a|b|br|h[1-6]"
    r"|table|font|center|form|frameset|iframe|ul|ol|pre|main|article|section|header|nav",
    re.I,
)
# A server's warnings or a long comment may come before a page. A script may quote one, but in quotes.
_LATE_PAGE = re.compile(r"\A[^`]*?^[ \t]*<(?:!doctype\s+html|html)\b|\A\s*<!--(?!.*-->)", re.I | re.M | re.S)


def format_of(file: File) -> Format:
    """A signature decides, then the name's ending, then the look of the start.

    A file that is named as one document is not opened, as there may be a million of them.
    """
    named = format_by_name(file)
    if named in (Format.TEXT, Format.HTML):
        return named
    seen = format_by_start(streams.head(file, START_BYTES))
    return seen if seen in _SIGNATURES else named or seen


def format_by_name(file: File) -> Format | None:
    _, dot, ending = streams.plain_name(file.name).lower().rpartition(".")
    return _ENDINGS.get(ending) if dot else None


def format_by_start(start: bytes) -> Format:
    """
    >>> format_by_start(b"<!-- saved --> <!DOCTYPE html>").name, format_by_start(b"<svg>").name
    ('HTML', 'XML')
    """
    if signed := next((form for form, signature in _SIGNATURES.items() if signature.match(start)), None):
        return signed
    if looks_binary(start):
        return Format.BINARY
    text = start[:START_BYTES].decode("utf-16" if start.startswith(UTF16_MARKS) else "utf-8-sig", "replace")
    if _JSON.match(text):
        return Format.JSON
    if tag := _FIRST_TAG.match(text):
        return Format.HTML if _HTML_TAGS.fullmatch(tag[1]) else Format.XML
    return Format.HTML if _LATE_PAGE.match(text) else Format.TEXT


def looks_binary(content: bytes) -> bool:
    """Whether this is an image, an archive, a PDF or the like, whatever it is called."""
    start = content[:1024]
    if start.startswith(UTF16_MARKS):
        return False
    controls = len(start) - len(start.translate(None, _CONTROLS))
    return start.startswith(b"%PDF-") or controls * 25 > len(start)

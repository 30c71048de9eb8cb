"""Tells the formats of files apart. Nothing else in the package does."""

import re
from enum import Enum
from functools import lru_cache

from webtext.pipeline.io.readers import streams
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError

START_BYTES = 4096  # as much of a file as is looked at
UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class Format(Enum):
    """A value completes the sentence "it is ..." in a message."""

    WARC = "a WARC or WET archive, for --warc"
    PARQUET = "Parquet"
    ARROW = "an Arrow file"
    JSON = "JSON Lines"
    JSON_VALUES = "a JSON array, or JSON laid out over many lines"
    CSV = "a CSV or TSV table"
    HTML = "HTML, for --html"
    XML = "XML"
    TEXT = "plain text"  # and named as prose
    SOURCE = "text"  # under any other name
    PDF = "a PDF, for --text"
    EPUB = "an EPUB, for --text"
    TAR = "a tar archive: unpack it"
    ZIP = "a zip file: unpack it"
    EXCEL = "an Excel workbook: save it as CSV"
    BINARY = "binary data"


_ENDINGS = {
    ending: form
    for form, endings in {
        Format.TEXT: "txt text md rst",
        Format.JSON: "jsonl ndjson json",
        Format.CSV: "csv tsv",
        Format.HTML: "html htm xhtml",
        Format.PARQUET: "parquet",
        Format.ARROW: "arrow arrows feather",
        Format.EXCEL: "xlsx xlsm xls",
        Format.PDF: "pdf",
        Format.EPUB: "epub",
        Format.TAR: "tar tgz",
        Format.ZIP: "zip",
        # Only the commonest, to spare opening them. A file with any other ending is told by its start.
        Format.SOURCE: "c cc cpp cs go h hpp ipynb java kt lua py pyi rs "
        "scala sh sql swift tex toml ts tsx yaml yml",
    }.items()
    for ending in endings.split()
}
_SIGNATURES = {
    Format.TAR: re.compile(rb".{257}ustar(?:\0|  \0)", re.DOTALL),
    Format.WARC: re.compile(rb"\s*WARC/"),
    Format.PARQUET: re.compile(rb"PAR1[\0-\x1f]"),
    Format.ARROW: re.compile(rb"ARROW1\0\0|\xff\xff\xff\xff...\0", re.DOTALL),
    Format.PDF: re.compile(rb"%PDF-\d"),
    Format.EPUB: re.compile(rb"PK\x03\x04.{26}mimetype.{0,64}application/epub\+zip", re.DOTALL),
    Format.EXCEL: re.compile(rb"PK\x03\x04.*xl/(?:_rels|work|theme|styles|shared|drawings)", re.DOTALL),
    Format.ZIP: re.compile(rb"PK\x03\x04"),
}
_CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32)])
_JSON_LINES = re.compile(r'[\s\0]*\{[ \t]*"')
_JSON_VALUES = re.compile(r'\s*(?:\[\s*(?:\{\s*"|\]\s*$|"[^\n]*",\s*")|\{[ \t]*[\r\n]\s*")')
_FIRST_TAG = re.compile(r"(?:\s|<\?.*?>|<!--.*?-->)*+<(!doctype\s+\w+|[a-z][\w:-]*)", re.I | re.S)
_HTML_TAGS = re.compile(
    r"!doctype\s+html|html|head|body|title|meta|link|script|style|div|span|p|a|b|br|h[1-6]"
    r"|table|font|center|form|frameset|iframe|ul|ol|pre|main|article|section|header|nav",
    re.I,
)
# A server's warnings or a long comment may come before a page. A script may quote one, but in quotes.
_LATE_PAGE = re.compile(r"\A[^`]*?^[ \t]*<(?:!doctype\s+html|html)\b|\A\s*<!--(?!.*-->)", re.I | re.M | re.S)


@lru_cache(1 << 16)  # a file's stamp changes with its content
def format_of(file: File) -> Format:
    """A signature decides, then the name's ending, then the look of the start.

    A file that is named as one document is not opened, as there may be a million of them.
    """
    named = format_by_name(file)
    if named in (Format.TEXT, Format.SOURCE, Format.HTML, Format.PDF, Format.EPUB):
        return named
    seen = format_by_start(streams.head(file, START_BYTES))
    if seen is Format.ZIP and named is not Format.ZIP and "." in file.name:
        if named is Format.EXCEL:
            return named
        return Format.BINARY if file.found_in else seen  # a folder may hold a .jar or a .docx
    if named is Format.EXCEL and seen is not Format.BINARY:  # some programs export text under that name
        return seen
    if seen in _SIGNATURES or (named, seen) == (Format.JSON, Format.JSON_VALUES):
        return seen
    return named or seen


def refuse_bundle(file: File, expected: str) -> None:
    """A tar file holds its text uncompressed, so a reader would find some of its records and lose others."""
    if (form := format_of(file)) in (Format.TAR, Format.ZIP, Format.EXCEL, Format.EPUB):
        raise InputError(f"{file.path} is not {expected} (it is {form.value})")


def format_by_name(file: File) -> Format | None:
    return _ENDINGS.get(ending_of(file))


@lru_cache(1 << 16)  # choosing a reader asks a dozen times for each file
def ending_of(file: File) -> str:
    """In lower case, with no dot, and before any ending of compression."""
    _, dot, ending = streams.plain_name(file.name).lower().rpartition(".")
    return ending if dot else ""


def format_by_start(start: bytes) -> Format:
    """
    >>> format_by_start(b"<!-- saved --> <!DOCTYPE html>").name, format_by_start(b"<svg>").name
    ('HTML', 'XML')
    """
    if signed := next((form for form, signature in _SIGNATURES.items() if signature.match(start)), None):
        return signed
    if looks_binary(start):
        return Format.BINARY
    text = decode_by_mark(start[:START_BYTES])
    if _JSON_LINES.match(text):
        return Format.JSON
    if _JSON_VALUES.match(text):
        return Format.JSON_VALUES
    if tag := _FIRST_TAG.match(text):
        return Format.HTML if _HTML_TAGS.fullmatch(tag[1]) else Format.XML
    return Format.HTML if _LATE_PAGE.match(text) else Format.SOURCE


def decode_by_mark(content: bytes) -> str:
    """As UTF-16 if it starts with that byte order mark, and otherwise as UTF-8. It never fails."""
    return content.decode("utf-16" if content.startswith(UTF16_MARKS) else "utf-8-sig", "replace")


def looks_binary(content: bytes) -> bool:
    """Whether this is an image, an archive, a PDF or the like, whatever it is called."""
    start = content[:1024]
    if start.startswith(UTF16_MARKS):
        return False
    controls = len(start) - len(start.translate(None, _CONTROLS))
    return start.startswith(b"%PDF-") or controls * 25 > len(start)

"""The bytes of a PDF to its text, title and date, or to the reason why it has none."""

import re
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from webtext.pipeline.io.readers.bodies import is_whole_pdf
from webtext.pipeline.stages.extract.metadata import parse_time
from webtext.pipeline.stages.extract.pdf import garbage, paragraphs, spelling
from webtext.pipeline.stages.extract.pdf.furniture import remove_furniture
from webtext.pipeline.stages.extract.pdf.glyphs import GLYPH, read_glyphs
from webtext.pipeline.stages.extract.pdf.lines import Page, find_spans
from webtext.pipeline.stages.extract.pdf.memory import capped_memory
from webtext.pipeline.stages.extract.pdf.order import in_reading_order
from webtext.pipeline.stages.extract.pdf.wrapping import unwrap
from webtext.pipeline.stages.extract.unreadable import Unreadable
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.reasons.extract import ExtractReason

MAX_PAGES = 5000
MAX_PAGE_CHARACTERS = 200_000
MAX_CHARACTERS = 20_000_000

_MAY_COPY = 1 << 4  # among an encrypted file's permissions
_SCAN_CHARACTERS = 150  # a scanned page may have a stamp or a page number as text
_FRONT_PAGES = 4
_DATE = re.compile(r"(?:D:)?((?:19|20)\d\d)(\d\d)(\d\d)")
_SEPARATOR = "\ufdd3"


def read_pdf(body: bytes) -> tuple[str, dict[str, Any]]:
    """The text, and the columns `title` and `published`. Raises `Unreadable`."""
    with capped_memory(), closing(_open(body)) as document:
        pages = _read_pages(document)
        front = "\n".join(span.text for page in pages[:_FRONT_PAGES] for span in page.spans)
        declared = _declared(document, spelling.mend_glyphs(front))
    return _write(pages), declared


def warm_up() -> None:
    """Loads or compiles the kernels."""
    read_glyphs(None, 0, (0.0, 0.0, 0.0, 0.0))
    find_spans(np.ones(1, GLYPH))


def _open(body: bytes) -> pypdfium2.PdfDocument:
    if b"%PDF-" not in body[:1024]:
        raise Unreadable(ExtractReason.MALFORMED, "it does not start as a PDF does")
    if not is_whole_pdf(body):  # pdfium may open such a file, and silently lack pages
        raise Unreadable(CrawlReason.CUT_SHORT, f"it breaks off after {len(body):,} bytes")
    try:
        document = pypdfium2.PdfDocument(body)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise Unreadable(ExtractReason.ENCRYPTED, "it needs a password or a key") from None
        raise Unreadable(ExtractReason.MALFORMED, "the PDF is damaged") from None
    return document


def _read_pages(document: pypdfium2.PdfDocument) -> list[Page]:
    if not pdfium.FPDF_GetDocUserPermissions(document) & _MAY_COPY:
        raise Unreadable(ExtractReason.ENCRYPTED, "it forbids copying its text")
    if len(document) > MAX_PAGES:
        raise Unreadable(ExtractReason.PAST_LIMIT, f"the PDF has more than {MAX_PAGES:,} pages")
    pages, scans, characters = [], 0, 0
    for number in range(len(document)):
        page, count, is_scan = _read_page(document, number)
        pages.append(page)
        scans, characters = scans + is_scan, characters + count
        if characters > MAX_CHARACTERS:
            raise Unreadable(ExtractReason.PAST_LIMIT, f"the PDF has more than {MAX_CHARACTERS:,} characters")
    if 2 * scans > len(pages) and characters < _SCAN_CHARACTERS * len(pages):
        raise Unreadable(ExtractReason.SCANNED, f"{scans:,} of {len(pages):,} pages are pictures")
    return pages


def _read_page(document: pypdfium2.PdfDocument, number: int) -> tuple[Page, int, bool]:
    """The page's spans, the number of its characters, and whether it is only a picture."""
    if not (page := pdfium.FPDF_LoadPage(document, number)):
        raise Unreadable(ExtractReason.MALFORMED, f"page {number + 1:,} is damaged")
    text_page = pdfium.FPDFText_LoadPage(page)
    try:
        if (count := max(pdfium.FPDFText_CountChars(text_page), 0)) > MAX_PAGE_CHARACTERS:
            detail = f"page {number + 1:,} has more than {MAX_PAGE_CHARACTERS:,} characters"
            raise Unreadable(ExtractReason.PAST_LIMIT, detail)
        pdfium.FPDF_GetPageBoundingBox(page, box := pdfium.FS_RECTF())
        glyphs, top, bottom = read_glyphs(text_page, count, (box.left, box.bottom, box.right, box.top))
        garbage.blank_unmapped(glyphs)
        is_scan = len(glyphs) < _SCAN_CHARACTERS and _has_picture(page, glyphs)
        return Page(find_spans(glyphs), top, bottom), count, is_scan
    finally:
        pdfium.FPDFText_ClosePage(text_page)
        pdfium.FPDF_ClosePage(page)


def _has_picture(page: Any, glyphs: np.ndarray) -> bool:
    """An image, a form that may hold one, or letters that are drawn as outlines."""
    count = pdfium.FPDFPage_CountObjects(page)
    kinds = (pdfium.FPDFPageObj_GetType(pdfium.FPDFPage_GetObject(page, number)) for number in range(count))
    if not len(glyphs):
        return any(kind != pdfium.FPDF_PAGEOBJ_TEXT for kind in kinds)
    return any(kind in (pdfium.FPDF_PAGEOBJ_IMAGE, pdfium.FPDF_PAGEOBJ_FORM) for kind in kinds)


def _write(pages: list[Page]) -> str:
    sample = [span for page in pages[:: len(pages) // 40 + 1] for span in page.spans]
    if not (sample := sample or [span for page in pages for span in page.spans]):
        return ""
    sizes = np.repeat([span.size for span in sample], [len(span.text) for span in sample])
    remove_furniture(pages, float(np.median(sizes)))
    if not (blocks := list(chain.from_iterable(in_reading_order(page.spans) for page in pages))):
        return ""
    written = paragraphs.write(blocks, paragraphs.find_style(blocks))
    return spelling.without_strays(unwrap(_without_garbage(written))).strip("\n")


def _without_garbage(written: list[str]) -> str:
    """One font may be at fault, so each paragraph is judged. Short ones are also judged together."""
    mended = spelling.mend_glyphs(_SEPARATOR.join(written)).split(_SEPARATOR)
    text = "".join([paragraph for paragraph in mended if not garbage.is_garbage(paragraph)])
    samples = [text[start : start + 1000] for start in range(0, len(text), len(text) // 20 + 1000)]
    share = 1 - len(text) / sum(map(len, mended))
    if share <= garbage.MOST_LOST and 2 * sum(map(garbage.is_gibberish, samples)) > len(samples):
        share = 1.0
    if share > garbage.MOST_LOST:
        raise Unreadable(ExtractReason.GARBLED, f"{share:.0%} of its text")
    return text


def _declared(document: pypdfium2.PdfDocument, front: str) -> dict[str, Any]:
    """Programs put a file's name for its title, and the day of a scan or a download for its date.

    So each counts only if the first pages bear it out: they must show the title, and the date's year.
    """
    title = _stated(document, "Title")
    is_shown = len(letters := _letters(title)) > 3 and letters in _letters(front)
    published = None
    if (date := _DATE.match(_stated(document, "CreationDate"))) and date[1] in front:
        published = parse_time("-".join(date.groups()))
    return {"title": title if is_shown else None, "published": published}


def _stated(document: pypdfium2.PdfDocument, key: str) -> str:
    try:
        return " ".join(document.get_metadata_value(key).split())
    except UnicodeDecodeError:
        return ""


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()

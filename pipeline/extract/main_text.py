"""The bytes of one page to its main text."""

import warnings
from codecs import BOM_UTF8
from typing import Literal, get_args

from w3lib.encoding import html_to_unicode

from webtext.pipeline.crawl.bodies import media_type
from webtext.pipeline.extract.html.layout import Layout, lay_out
from webtext.pipeline.extract.html.limits import MAX_BYTES, PageRefused, check_markup
from webtext.pipeline.extract.html.model import Model, judge, load_model
from webtext.pipeline.extract.html.choosing import choose
from webtext.pipeline.extract.html.writing import write_text
from webtext.schemas.errors import UsageError

__all__ = ["Engine", "PageRefused", "extract", "extract_with", "warm_up"]

Engine = Literal["auto", "trafilatura"]

_LEAST_CONFIDENCE = 0.4  # below it trafilatura does as well as the model, and it reads scripts' data too
_MOST_HANDED_OVER = 5000  # elements: trafilatura can take minutes over many more
_LEAST_HANDED_OVER = 300  # bytes of text outside links


def extract(
    html: bytes | str, *, url: str | None = None, content_type: str | None = None, engine: Engine = "auto"
) -> str:
    """The main text of a page, or "" if it has none.

    `content_type` is the HTTP header: it may name the charset, and text/plain passes through. `url` only
    helps to guess a charset that nothing declares. Raises `PageRefused` for a page past a limit.

    >>> extract("<nav><a href=/>Home</a></nav><h1>Tea</h1><p>Warm the pot, then add the leaves.</p>")
    'Tea\\n\\nWarm the pot, then add the leaves.'
    """
    if engine not in get_args(Engine):
        raise UsageError(f"the engine must be 'auto' or 'trafilatura', not {engine!r}")
    if len(html) > MAX_BYTES:
        raise PageRefused(f"the page is larger than {MAX_BYTES >> 20} MiB")
    page = _as_utf8(html, url, content_type)
    if media_type(content_type) == "text/plain":
        return page.decode() if page.strip() else ""
    if engine == "auto":
        return extract_with(load_model(), page)
    check_markup(page)
    return _ask_trafilatura(page)


def extract_with(model: Model, page: bytes) -> str:
    """The "auto" engine, on valid UTF-8."""
    layout = lay_out(page)
    rows, kept, _ = choose(layout, judge(layout, model))
    return write_text(layout, rows, kept)


def warm_up(engine: Engine = "auto") -> None:
    """Loads or compiles what `engine` needs, so that the first page takes no longer than the rest."""
    extract(
        "<i></i>" * 2000 + "<p>This sentence is here to be found, as the main text of a page.</p>",
        engine=engine,
    )


def _as_utf8(html: bytes | str, url: str | None, content_type: str | None) -> bytes:
    if isinstance(html, str):
        return html.encode(errors="replace").removeprefix(BOM_UTF8)
    charset, text = html_to_unicode(content_type, html, url=url)
    is_intact = charset == "utf-8" and "\ufffd" not in text  # then encoding it again is wasted time
    return html.removeprefix(BOM_UTF8) if is_intact else text.encode()


def _is_worth_handing_over(layout: Layout, page: bytes) -> bool:
    unlinked = len(layout.blocks.text) - layout.blocks.records["linked"].sum()
    has_text = unlinked >= _LEAST_HANDED_OVER or b'"articleBody"' in page
    return has_text and len(layout.tree.elements) <= _MOST_HANDED_OVER


def _ask_trafilatura(page: bytes) -> str:
    with warnings.catch_warnings(action="ignore"):  # its downloader, which we never use, wants PySocks
        import trafilatura
    text = trafilatura.extract(page.decode(), include_comments=False) or ""
    return text.encode(errors="replace").decode()  # JSON in a script can spell half a surrogate pair

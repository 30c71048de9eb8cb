"""The bytes of one page to its main text."""

import warnings
from typing import Literal, get_args

from webtext.pipeline.io.readers.bodies import media_type
from webtext.pipeline.stages.extract.decoding import as_utf8
from webtext.pipeline.stages.extract.html.article_data import article_body
from webtext.pipeline.stages.extract.html.choosing import Choice, choose
from webtext.pipeline.stages.extract.html.formulas.superscripts import write_scripts
from webtext.pipeline.stages.extract.html.headline import headline_of_title, start_with
from webtext.pipeline.stages.extract.html.layout import Layout, lay_out
from webtext.pipeline.stages.extract.html.limits import MAX_BYTES, PageRefused, check_markup
from webtext.pipeline.stages.extract.html.model import Model, load_model, predict_blocks
from webtext.pipeline.stages.extract.html.writing import write_all, write_text
from webtext.pipeline.stages.extract.mojibake import has_lost_controls, is_suspect, mend
from webtext.schemas.errors import UsageError

__all__ = ["Engine", "PageRefused", "extract", "extract_with", "warm_up"]

Engine = Literal["auto", "trafilatura"]

_ENGINES = get_args(Engine)
_MIN_TEXT = 300  # characters. With less, the page's JSON-LD may hold the rest


def extract(
    html: bytes | str,
    *,
    url: str | None = None,
    content_type: str | None = None,
    engine: Engine = "auto",
    headline: bool = False,
) -> str:
    """The main text of a page, or "" if it has none.

    `content_type` is the HTTP header: it may name the charset, and text/plain passes through. `url` only
    helps to guess a charset that nothing declares. With `headline`, the text starts with the page's headline.
    Raises `PageRefused` for a page past a limit.

    >>> extract("<nav><a href=/>Home</a></nav><h1>Tea</h1><p>Warm the pot, then add the leaves.</p>")
    'Tea\\n\\nWarm the pot, then add the leaves.'
    """
    if engine not in _ENGINES:
        raise UsageError(f"the engine must be 'auto' or 'trafilatura', not {engine!r}")
    if len(html) > MAX_BYTES:
        raise PageRefused(f"the page is larger than {MAX_BYTES >> 20} MiB")
    page, is_plain = as_utf8(html, url, content_type), media_type(content_type) == "text/plain"
    text = _read(page, is_plain, engine, headline)
    may_be_misread = is_suspect(text) or has_lost_controls(text, page)
    if may_be_misread and (mended := mend(page.decode(), is_html=not is_plain).encode()) != page:
        return _read(mended, is_plain, engine, headline)
    return text


def _read(page: bytes, is_plain: bool, engine: Engine, headline: bool) -> str:
    if is_plain:
        return page.decode() if page.strip() else ""
    if engine == "auto":
        return extract_with(load_model(), page, headline=headline)
    check_markup(page)
    text = _run_trafilatura(page)
    if headline:  # trafilatura parts paragraphs with one newline
        layout = lay_out(page)
        return start_with(_headline(layout, choose(layout, predict_blocks(layout, load_model()))), text, "\n")
    return text


def extract_with(model: Model, page: bytes, *, headline: bool = False) -> str:
    """The "auto" engine, on valid UTF-8."""
    layout = lay_out(page)
    choice = choose(layout, predict_blocks(layout, model))
    text = write_text(layout, choice.kept)
    if len(text) < _MIN_TEXT and (body := article_body(page)):
        text = max(text, write_all(lay_out(body)), key=len)
    return start_with(_headline(layout, choice), text, "\n\n") if headline else text


def _headline(layout: Layout, choice: Choice) -> str:
    if choice.headline is None:
        return headline_of_title(layout.title)
    return write_scripts(layout.blocks.text_of(choice.headline))


def warm_up(engine: Engine = "auto") -> None:
    """Loads or compiles what `engine` needs, so that the first page takes no longer than the rest."""
    page = b"<p>This sentence is here to be found, as the main text of a page.</p>"
    for markup in (b"", b"<code>a\nb</code>" + b"<i></i>" * 2000):  # without the parser, and with it
        extract(page + markup, engine=engine, headline=True)


def _run_trafilatura(page: bytes) -> str:
    with warnings.catch_warnings(action="ignore"):  # its downloader, which we never use, wants PySocks
        import trafilatura
    text = trafilatura.extract(page.decode(), include_comments=False) or ""
    return text.encode(errors="replace").decode()  # JSON in a script can spell half a surrogate pair

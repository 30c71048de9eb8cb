"""The bytes of one page to its main text."""

from typing import Literal

from w3lib.encoding import html_to_unicode

from webtext.schemas.errors import InputError

Engine = Literal["auto", "trafilatura"]

MAX_BYTES = 32 << 20


class PageRefused(InputError):
    """The page is past a stated limit. The message says which."""


def extract(
    html: bytes | str, *, url: str | None = None, content_type: str | None = None, engine: Engine = "auto"
) -> str:
    """The main text of a page, or "" if it has none. `content_type` is the HTTP header."""
    import trafilatura

    if len(html) > MAX_BYTES:
        raise PageRefused(f"the page is larger than {MAX_BYTES >> 20} MiB")
    if isinstance(html, str):
        page = html.encode(errors="replace").decode()
    else:
        _, page = html_to_unicode(content_type, html, url=url)
    if (content_type or "").lower().startswith("text/plain"):
        return page
    return trafilatura.extract(page, include_comments=False) or ""


def warm_up(engine: Engine = "auto") -> None:
    """Loads what `engine` needs, so that the first page takes no longer than the rest."""
    extract("<p>Warm.</p>", engine=engine)

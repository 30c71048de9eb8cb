"""The ways in which a page says that it must not be used to train a model.

Each function returns what the page said, for the ledger's `detail`, or None.
"""

import re
from collections.abc import Iterable

from webtext.pipeline.io.readers.formats import UTF16_MARKS

AGENT = "webtext"  # our product token, in the User-Agent and in rules that address us

_NOAI = re.compile(r"(?<![\w-])noai(?![\w-])")
_ADDRESSEE = re.compile(r"(?:^|,)\s*+(?!max-|unavailable_after)([a-z*][\w./-]*+)\s*+:")
_NO_TRAINING = re.compile(r"(?<![\w-])(?:train-ai\s*=\s*\"?no?|ai-train\s*=\s*no)(?![\w-])")
_XMP_RESERVATION = re.compile(rb"""tdm[:-]reservation(?:\s*=\s*["']|[^<>]{0,200}>\s*)1\b""")
_ARCHIVED = "x-archive-orig-"  # how the Wayback Machine passes on a site's own headers
_ROBOTS_NAMES = ("x-robots-tag", "robots", AGENT)
_USAGE_NAMES = ("content-usage", "content-signal")
_NAMES = frozenset((*_ROBOTS_NAMES, *_USAGE_NAMES, "tdm-reservation"))


def from_headers(headers: Iterable[tuple[str, str]]) -> str | None:
    """`headers` are (name, value) pairs, in any case, and a name may repeat."""
    for name, value in headers:
        name = name.lower().removeprefix(_ARCHIVED)
        if name in _NAMES and (said := _refusal(name, value)):
            return f"header {said}"
    return None


def from_html(page: bytes) -> str | None:
    """Looks at meta tags alone: not at text, comments or scripts that spell one."""
    if page.startswith(UTF16_MARKS):
        page = page.decode("utf-16", "replace").encode()
    if not is_mentioned(page):
        return None
    from selectolax.lexbor import LexborHTMLParser

    for tag in LexborHTMLParser(page.decode("latin-1")).css("meta[content]"):
        for attribute in ("name", "http-equiv", "property"):
            name = (tag.attributes.get(attribute) or "").strip().lower()
            if said := _refusal(name, tag.attributes["content"] or ""):
                return f"meta {said}"
    return None


def from_pdf(body: bytes) -> str | None:
    """Looks for TDMRep's property in the XMP metadata, which PDFs leave uncompressed for this purpose."""
    return "XMP tdm:reservation: 1" if _XMP_RESERVATION.search(body) else None


def is_mentioned(markup: bytes) -> bool:
    """A quick look, which spares nearly all pages a parse. `markup` must hold all of the page's meta tags."""
    markup = markup.lower()
    return any(word in markup for word in (b"noai", b"tdm-reservation", b"ai-train", b"train-ai"))


def forbids_training(preferences: str) -> str | None:
    """Reads a Content-Usage or Content-Signal value.

    >>> forbids_training("search=yes, ai-train=no")
    'ai-train=no'
    """
    found = _NO_TRAINING.search(preferences.lower())
    return found and "".join(found[0].replace('"', "").split())


def _refusal(name: str, value: str) -> str | None:
    if name in _ROBOTS_NAMES and any(map(_NOAI.search, _rules_for_us(value.lower()))):
        return f"{name}: noai"
    if name == "tdm-reservation" and "1" in map(str.strip, value.split(",")):
        return f"{name}: 1"
    if name in _USAGE_NAMES and (said := forbids_training(value)):
        return f"{name}: {said}"
    return None


def _rules_for_us(value: str) -> list[str]:
    """An agent's name and a colon address the rules that follow to it alone.

    >>> _rules_for_us("noindex, otherbot: nofollow, noai, webtext: none")
    ['noindex', ' none']
    """
    for_all, *rest = _ADDRESSEE.split(value)
    addressed = zip(rest[::2], rest[1::2], strict=True)
    return [for_all, *(rules for agent, rules in addressed if agent in (AGENT, "*", "all", "robots"))]

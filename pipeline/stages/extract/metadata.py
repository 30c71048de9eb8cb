"""A page's title, day of publication and licence, as far as it declares them. Nothing is guessed.

Each comes from the first of these that the page has:

    title       the title tag; Open Graph and other meta tags
    published   `article:published_time` and its like; JSON-LD; microdata; a meta tag such as `date`
    license     JSON-LD; a meta tag; a link with rel="license"; a link to a Creative Commons licence

A licence link that credits a picture is passed over, and links that disagree leave the licence null.

>>> read_metadata(b'<title>Tea</title><a href="http://creativecommons.org/licenses/by/4.0/deed.de">')
{'title': 'Tea', 'published': None, 'license': 'https://creativecommons.org/licenses/by/4.0/'}
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urljoin

import msgspec

from webtext.pipeline.common.urls import without_credentials
from webtext.pipeline.io.readers.bodies import media_type
from webtext.pipeline.io.readers.formats import UTF16_MARKS
from webtext.pipeline.stages.extract.decoding import as_utf8
from webtext.pipeline.stages.extract.html import declarations as kinds
from webtext.pipeline.stages.extract.html.declarations import MAX_CHARACTERS, find_declarations, text_of

_YEARS = range(1500, 2100)  # outside them, a date is some program's way of saying that it has none
_DAY = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_CREATIVE_COMMONS = re.compile(
    r"creativecommons\.org/((?:licenses|publicdomain)/[a-z+-]+/\d\.\d(?:/(?:[a-z]{2}|igo|scotland)\b)?)", re.I
)
_MEDIA = ("ImageObject", "VideoObject", "AudioObject", "Photograph", "Comment")
_BLOCK_TAG = re.compile(r"<(?=/?(?:p|div|li|td|figcaption|footer|section|h\d)\b)", re.I)
_TAG = re.compile(r"(?:^|<)[^>]*>?")
_CAPTION = re.compile(r"figcaption|[^>]*(?:caption|photo|image-?credit)", re.I)
_PICTURE_WORDS = re.compile(
    r"photo|foto|\bimage|\bimmagin|picture|\bbild|illustra|screenshot|\bicons?\b|\bcredit|flickr|wikimedia",
    re.I,
)
_WORK_WORDS = re.compile(r"\b(?:content|text|article|artikel|inhalt|this (?:site|work))", re.I)


def read_metadata(page: bytes, url: str | None = None, content_type: str | None = None) -> dict[str, Any]:
    """The columns `title`, `published` and `license`."""
    if media_type(content_type) == "text/plain":
        return {}
    if not page.startswith(UTF16_MARKS):
        with suppress(UnicodeDecodeError):  # decoding the whole page would take longer than all the rest
            return _read(page, url)
    return _read(as_utf8(page, url, content_type), url)


def _read(page: bytes, url: str | None) -> dict[str, Any]:
    title = published = licence = None
    links: dict[int, set[str]] = {}
    for kind, start, stop in sorted(find_declarations(page)):
        value = page[start:stop]
        if kind <= kinds.META_TITLE:
            title = title or text_of(value)
        elif kind == kinds.JSON_LD:
            if not published and b'"datePublished"' in value:
                published = parse_time(_stated(value, "datePublished"))
            if not licence and b'"license"' in value:
                licence = _stated(value, "license")
        elif kind <= kinds.META_DATE:
            published = published or parse_time(text_of(value))
        elif kind == kinds.META_LICENSE:  # often just a notice of copyright
            licence = licence or _address(text_of(value), None)
        elif kind > kinds.CC_LINK:
            break
        elif (address := _address(text_of(value), url)) and not _credits_a_picture(page, start):
            links.setdefault(kind, set()).add(_spelt(address))
    return {
        "title": title or None,
        "published": published,
        "license": _spelt(licence) if licence else _choose(links),
    }


def parse_time(text: str) -> datetime | None:
    """In UTC where no zone is given. A date like 03/04/2020 could be either of two days, so it is none."""
    for parse in (datetime.fromisoformat, parsedate_to_datetime, _parse_day):
        try:
            time = parse(text)
        except (ValueError, OverflowError):
            continue
        if time.year in _YEARS and (time.year, time.month, time.day) != (1970, 1, 1):
            return time.replace(microsecond=0, tzinfo=time.tzinfo or UTC)
    return None


def _parse_day(text: str) -> datetime:
    if day := _DAY.match(text):
        return datetime(int(day[1]), int(day[2]), int(day[3]))
    return datetime.strptime(re.sub(r"^(\w{3})\w*\.?|,", r"\1", text), "%b %d %Y")


def _stated(script: bytes, name: str) -> str:
    """A property of the first thing in a JSON-LD script that has it, other than a picture or the like."""
    try:
        things = [msgspec.json.decode(script.replace(b"\n", b" ").decode(errors="replace"))]
    except (msgspec.DecodeError, RecursionError):
        return ""
    for thing in things:
        if isinstance(thing, list):
            things += thing
        elif isinstance(thing, dict) and thing.get("@type") not in _MEDIA:
            things += thing.get("@graph"), thing.get("mainEntity")
            if isinstance(value := thing.get(name), dict):
                value = value.get("url") or value.get("@id")
            if value and isinstance(value, str):
                return value.strip()[:MAX_CHARACTERS]
    return ""


def _address(value: str, base: str | None) -> str | None:
    """A licence's address, if `value` is or holds one. `base` is the page's own, for a relative link."""
    if "creativecommons.org" in value:
        return value if _CREATIVE_COMMONS.search(value) else None
    with suppress(ValueError):
        if value[:1] not in "#" and (address := urljoin(base or "", value)).startswith("http"):
            return address
    return None


def _choose(links: dict[int, set[str]]) -> str | None:
    """Links that name different licences leave the page with none, as the wrong one would do harm."""
    if not links:
        return None
    marked = links.get(kinds.LICENSE_LINK, set())
    choices = set(filter(_CREATIVE_COMMONS.search, marked)) or links.get(kinds.CC_LINK) or marked
    return choices.pop() if len(choices) == 1 else None


def _spelt(licence: str) -> str:
    """One spelling for each Creative Commons licence, whatever its language."""
    name = _CREATIVE_COMMONS.search(licence)
    return f"https://creativecommons.org/{name[1].lower()}/" if name else without_credentials(licence)


def _credits_a_picture(page: bytes, link: int) -> bool:
    """Many links to a licence are about a picture on the page, and not about its text."""
    before, _, tag = page[max(link - 1000, 0) : link].decode(errors="replace").rpartition("<")
    if tag.lower().startswith("link"):
        return False
    before = _BLOCK_TAG.split(before)[-1]
    after = _BLOCK_TAG.split(page[link : link + 500].decode(errors="replace"), 1)[0]
    words = _TAG.sub(" ", before)[-200:] + _TAG.sub(" ", after)[:100]
    return bool(_CAPTION.match(before) or (_PICTURE_WORDS.search(words) and not _WORK_WORDS.search(words)))

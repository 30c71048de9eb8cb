"""Finds the tags in which a page describes itself, in one pass over its bytes and with no parser.

Comments, scripts and the titles of SVG pictures are passed over. Its callers read what is found.
"""

from functools import cache
from html import unescape

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.pipeline.stages.extract.html.lexicon import NO_KEY, Lexicon, key_of, look_up, make_lexicon
from webtext.pipeline.stages.extract.html.tags import (
    BANG,
    GREATER,
    LESS,
    SLASH,
    SPARE_BYTES,
    TAG,
    byte_at,
    copy_bytes,
    find_byte,
    find_end_tag,
    read_attribute,
    read_name,
    skip_comment,
)

# The kinds of declaration. Of two that say the same thing, the one with the lower number is believed.
TITLE, META_TITLE, PUBLISHED, JSON_LD, ITEM_PUBLISHED, META_DATE = range(1, 7)
META_LICENSE, LICENSE_LINK, CC_LINK = range(7, 10)
DESCRIPTION, META_DESCRIPTION, PAGE_TYPE = range(10, 13)
MAX_FOUND = 128
MAX_CHARACTERS = 1000  # of a title or a licence

_META_NAMES = {
    META_TITLE: "og:title twitter:title dc.title dcterms.title citation_title",
    PUBLISHED: """article:published_time og:article:published_time og:published_time article:published
        citation_publication_date dc.date.issued dcterms.issued parsely-pub-date""",
    ITEM_PUBLISHED: "datepublished",  # a comment or a teaser may have one too
    META_DATE: """date pubdate pub_date publishdate publish_date publish-date published published_at
        published_time og:pubdate citation_date dc.date dcterms.date dcterms.created sailthru.date""",
    META_LICENSE: "license dcterms.license dc.license dc.rights.license dc.rights dcterms.rights",
    DESCRIPTION: "description",
    META_DESCRIPTION: "og:description",
    PAGE_TYPE: "og:type",
}
_A, _LINK, _META, _TIME, _TITLE, _SCRIPT, _STYLE, _SVG = (
    key_of(f"<{tag}") for tag in ("a", "link", "meta", "time", "title", "script", "style", "svg")
)
_NAME, _PROPERTY, _ITEMPROP, _CONTENT, _DATETIME, _HREF, _REL = (
    key_of(f"@{name}") for name in ("name", "property", "itemprop", "content", "datetime", "href", "rel")
)
_LICENSE, _CC, _WWW_CC = map(key_of, ("license", "creativecommons.org", "www.creativecommons.org"))
_FIRST_LETTERS = tuple(b"almst")  # of those tags
_PLUS, _SMALL_M = b"+m"
_LONGEST_TAG = 1024


def find_declarations(page: bytes) -> list[list[int]]:
    """The kind, start and stop of each value, in the page's order."""
    found = np.empty((MAX_FOUND, 3), np.int64)
    return found[: _find(np.frombuffer(page, np.uint8), _meta_names(), found)].tolist()


def text_of(value: bytes) -> str:
    """A value on one line, with its character references spelt out."""
    text = value.decode("iso2022_jp", "replace") if b"\x1b" in value else value.decode()
    return " ".join(unescape(text[: 4 * MAX_CHARACTERS]).split())[:MAX_CHARACTERS]


def meta_tags(page: bytes) -> bytes:
    """All that may be a <meta> tag, wherever it stands, and a little more."""
    output = np.empty(len(page) + SPARE_BYTES, np.uint8)
    return output[: _copy_meta_tags(np.frombuffer(page, np.uint8), output)].tobytes()


@lean_kernel
def _copy_meta_tags(html: np.ndarray, output: np.ndarray) -> int:
    position = done = written = 0
    while position < len(html):
        position = find_byte(html, position, LESS) + 1
        if byte_at(html, position) | 32 == _SMALL_M:
            start, done = max(position, done), min(position + _LONGEST_TAG, len(html))
            written = copy_bytes(html, start, done, output, written)
    return written


@cache
def _meta_names() -> Lexicon:
    """The keys are those that `read_name` makes. Its way to lower case changes an underscore too."""
    kinds = {
        key_of(name.replace("_", chr(ord("_") | 32))): kind
        for kind, names in _META_NAMES.items()
        for name in names.split()
    }
    return make_lexicon(np.array(list(kinds)), np.array(list(kinds.values())))


@lean_kernel
def _find(html: np.ndarray, meta_names: Lexicon, found: np.ndarray) -> int:
    count = position = 0
    while position < len(html) and count < len(found):
        position = find_byte(html, position, LESS)
        if byte_at(html, position + 1) == BANG:
            position = skip_comment(html, position)
            continue
        position += 1
        if byte_at(html, position) | 32 not in _FIRST_LETTERS:
            continue
        tag, position = read_name(html, position, TAG)
        kind = start = stop = 0
        if tag in (_A, _LINK, _META, _TIME):
            kind, start, stop, position = _read_tag(html, position, tag, meta_names)
        elif tag in (_TITLE, _SCRIPT, _STYLE, _SVG):
            start = find_byte(html, position, GREATER) + 1
            if byte_at(html, start - 2) != SLASH:
                is_json = tag == _SCRIPT and find_byte(html[:start], position, _PLUS) < start  # ld+json
                kind = TITLE if tag == _TITLE else JSON_LD if is_json else 0
                position = stop = find_end_tag(html, start, tag)
        if kind and start < stop < len(html):
            found[count, 0], found[count, 1], found[count, 2] = kind, start, stop
            count += 1
    return count


@inlined
def _read_tag(html: np.ndarray, position: int, tag: np.uint64, names: Lexicon) -> tuple[int, int, int, int]:
    """What the tag declares, the start and stop of that value, and where the tag ends."""
    kind = value_start = value_stop = 0
    while byte_at(html, position) != GREATER:
        name, _, start, stop, position = read_attribute(html, position)
        if name in (_CONTENT, _DATETIME, _HREF):
            value_start, value_stop = start, stop
            if name == _HREF and not kind and tag == _A and _is_creative_commons(html, start):
                kind = CC_LINK
        elif name == _REL and _has_word(html, start, stop, _LICENSE):
            kind = LICENSE_LINK
        elif name in (_NAME, _PROPERTY, _ITEMPROP) and not kind and tag != _A:
            kind = look_up(names, read_name(html[:stop], start, NO_KEY)[0])
    return kind, value_start, value_stop, position


@inlined
def _is_creative_commons(html: np.ndarray, url: int) -> bool:
    for slashes in (url + 6, url + 5, url):  # after "https:", "http:" or no scheme
        if byte_at(html, slashes) == byte_at(html, slashes + 1) == SLASH:
            return read_name(html, slashes + 2, NO_KEY)[0] in (_CC, _WWW_CC)
    return False


@inlined
def _has_word(html: np.ndarray, position: int, stop: int, word: np.uint64) -> bool:
    while position < stop:
        key, position = read_name(html[:stop], position, NO_KEY)
        if key == word:
            return True
        position += 1
    return False

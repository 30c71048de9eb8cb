"""Checks whether a page really has code outside a <pre>. Most quick signs of it are false positives."""

from functools import cache

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.pipeline.stages.extract.html.lexicon import NO_KEY, Lexicon, extend_key, lexicon_of, look_up
from webtext.pipeline.stages.extract.html.tags import (
    APOSTROPHE,
    GREATER,
    SLASH,
    byte_at,
    find_byte,
    is_blank,
    is_letter,
    skip_indent,
)

BOX_NAMES = "code fragment source snippet highlight hljs prettyprint programlisting syntax"
PROSE_TAGS = "p h1 h2 h3 h4 h5 h6 ul img button"

_CODE, _BOX, _PROSE, _PRE, _LISTING, _LINE = (1 << bit for bit in range(6))
_NAMES = {
    _CODE: "<code",
    _BOX: "<div <table <td <ol",
    _PROSE: " ".join(f"<{tag}" for tag in PROSE_TAGS.split()),
    _PRE: "<pre",
    _LISTING: BOX_NAMES,
    _LINE: "line lines",
}
_NEWLINE, _CAPITAL_Z = b"\nZ"
_NO_BREAK_SPACE_STARTS = tuple(b"&\xc2")


def has_listing(html: np.ndarray, tokens: np.ndarray) -> bool:
    """Whether <code>, or a box that is named like a listing, has lines before it ends or prose starts."""
    return _has_listing(html, tokens, _lexicon())


@cache
def _lexicon() -> Lexicon:
    return lexicon_of(_NAMES)


@lean_kernel
def _has_listing(html: np.ndarray, tokens: np.ndarray, lexicon: Lexicon) -> bool:
    """`depth` counts the open elements that have the box's tag. It is 0 outside a box."""
    box, depth, has_text, is_in_pre = NO_KEY, 0, False, False
    for index in range(len(tokens) - 1):
        token, end = tokens[index], tokens[index + 1]["start"]
        kind, is_end = look_up(lexicon, token["tag"]), html[token["start"] + 1] == SLASH
        names = _names_in(html, token, lexicon) if kind & (_BOX | _PRE) else 0
        is_in_pre = not is_end if kind & _PRE else is_in_pre
        if depth and names & _LINE:
            return True
        if kind & _PROSE or is_in_pre:
            depth = 0
        elif depth and token["tag"] == box:
            depth += -1 if is_end else 1
        elif not (depth or is_end) and (names or kind & _CODE):
            box, depth = token["tag"], 1
        has_text = depth > 0 and (has_text or not is_blank(html, token["end"], end))
        is_inline = not (kind | look_up(lexicon, tokens[index + 1]["tag"])) & (_BOX | _PROSE | _PRE)
        may_wrap = has_text and (is_inline or not is_blank(html, token["end"], end))
        if may_wrap and find_byte(html[:end], token["end"], _NEWLINE) < end:
            return True
        if depth and _is_indented(html, token["end"], end):
            return True
    return False


@inlined
def _names_in(html: np.ndarray, token: np.void, lexicon: Lexicon) -> int:
    """_LISTING if a word in the tag starts like a listing's name, and _LINE if a name ends in "line"."""
    word, previous, names = NO_KEY, 0, 0
    for position in range(token["start"], token["end"]):
        byte = byte_at(html, position)
        word = NO_KEY if not is_letter(previous) or byte <= _CAPITAL_Z < previous else word
        word, previous = extend_key(word, byte | 32), byte
        is_last = byte_at(html, position + 1) <= APOSTROPHE or byte_at(html, position + 1) == GREATER
        names |= look_up(lexicon, word) & (_LISTING | _LINE if is_last else _LISTING)
    return names


@inlined
def _is_indented(html: np.ndarray, start: int, end: int) -> bool:
    return skip_indent(html, start) > 0 or (start < end and html[start] in _NO_BREAK_SPACE_STARTS)

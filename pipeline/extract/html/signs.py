"""Quick signs, in a page's raw tags, of markup that needs rewriting. Most pages have none, and are spared."""

from functools import cache

import numpy as np

from webtext.kernels.compiling import inlined
from webtext.kernels.intrinsics import load_word
from webtext.pipeline.extract.html.lexicon import NO_KEY, Lexicon, extend_key, key_of, lexicon_of, look_up
from webtext.pipeline.extract.html.tags import (
    GREATER,
    LESS,
    byte_at,
    find_byte,
    find_end_tag,
    is_digit,
    is_letter,
    skip_indent,
)

FORMULAS, SCRIPTS, NOTES, LISTINGS, SPANS, ADDRESSES, SHADOWS, RAW_TEXT, INITIALS, SELF_CLOSED = (
    1 << bit for bit in range(10)
)
_TEX_NAMES = "data-math data-latex data-tex data-formula data-expr data-equation alttext"
TEX_ATTRIBUTES = _TEX_NAMES.split()

# "<" starts a tag's name and "@" an attribute's. A bare name is the first word of a class.
_NAMES = {
    FORMULAS: f"""<math <m:math <mml:math <mjx-container <d-math <tex-math katex math
        @{" @".join(TEX_ATTRIBUTES)}""",
    SCRIPTS: "<sup <sub",
    LISTINGS: "fragment code codeblock sourcecode syntaxhighlighter codemirror ace monaco",
    SPANS: "@rowspan @colspan",
    ADDRESSES: "@data-cfemail",
    SHADOWS: "@shadowrootmode @shadowroot",
    RAW_TEXT: "<xmp <plaintext",
}
_CLASS, _HREF, _TYPE, _ALT, _SOURCE = map(key_of, ("@class", "@href", "@type", "@alt", "@src"))
_CODE, _DIV, _SPAN, _BREAK, _CELL = map(key_of, ("<code", "<div", "<span", "<br", "<td"))
_MATH, _TEX = key_of("math"), key_of("tex")
_HASH, _BRACKET, _STAR, _BACKSLASH, _DOLLAR, _CARET, _FULL_STOP, _NEWLINE = b"#[*\\$^.\n"
_LOWER_CASE, _FOUR_BYTES = np.uint64(0x20202020), np.uint64(0xFFFFFFFF)
# Four letters each of "math", "latex", "mimetex", "formula", "equation" and "cht=tx"
_FORMULA_WORDS = tuple(
    np.frombuffer(b"math atex etex rmul quat t=tx".replace(b" ", b""), "<u4").astype(np.uint64)
)
_LOOKED_AT = 120  # bytes of a picture's class, address or description
_LONGEST_LINE = 300


@cache
def sign_lexicon() -> Lexicon:
    return lexicon_of(_NAMES)


@inlined
def attribute_signs(html: np.ndarray, lexicon: Lexicon, name: np.uint64, start: int, end: int) -> int:
    """`html[start:end]` is the attribute's value."""
    if name == _CLASS:
        return look_up(lexicon, _first_word(html, start))
    if name == _TYPE:
        return FORMULAS if _first_word(html, start) == _MATH else 0
    if name == _HREF:
        return NOTES if byte_at(html, start) == _HASH and end > start + 1 and _is_mark(html, end) else 0
    return look_up(lexicon, name)


@inlined
def picture_signs(html: np.ndarray, name: np.uint64, start: int, end: int) -> int:
    """As `attribute_signs`, within an <img>."""
    if name not in (_ALT, _CLASS, _SOURCE):
        return 0
    if name == _ALT and end == start + 1 and is_letter(byte_at(html, start)):
        return INITIALS
    for position in range(start, min(end, start + _LOOKED_AT, len(html) - 8)):
        word = (load_word(html, position) | _LOWER_CASE) & _FOUR_BYTES
        if word in _FORMULA_WORDS or byte_at(html, position) in (_BACKSLASH, _CARET):
            return FORMULAS
    return FORMULAS if byte_at(html, start) == _DOLLAR or _first_word(html, start) == _TEX else 0


@inlined
def code_signs(html: np.ndarray, tag: np.uint64, position: int) -> int:
    """For a start tag outside any <pre>, just before `position`: an indented line, or <code> of several."""
    if tag == _CODE:
        line = html[: position + _LONGEST_LINE]
        return LISTINGS if find_byte(line, position, _NEWLINE) < find_end_tag(line, position, tag) else 0
    text = skip_indent(html, position) if tag in (_DIV, _SPAN, _BREAK, _CELL) else 0
    is_between_tags = byte_at(html, text) == LESS and (text - position) % 4 != 0  # as minifiers leave them
    return LISTINGS if text and not is_between_tags else 0


@inlined
def _first_word(html: np.ndarray, position: int) -> np.uint64:
    word = NO_KEY
    while is_letter(byte_at(html, position)):
        word, position = extend_key(word, byte_at(html, position) | 32), position + 1
    return word


@inlined
def _is_mark(html: np.ndarray, position: int) -> bool:
    """Whether the text of the link, in whose start tag `position` lies, starts like 1, [1] or *."""
    for _ in range(3):
        position = find_byte(html[: position + _LONGEST_LINE], position, GREATER) + 1
        if byte_at(html, position) != LESS:
            break
    byte = byte_at(html, position)
    return byte in (_BRACKET, _STAR) or (is_digit(byte) and byte_at(html, position + 1) != _FULL_STOP)

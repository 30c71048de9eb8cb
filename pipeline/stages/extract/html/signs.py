"""Quick signs, in a page's raw tags, of markup that needs rewriting. Pages with none skip the parser."""

from functools import cache

import numpy as np

from webtext.kernels.compiling import inlined
from webtext.kernels.hashing import load_bytes
from webtext.pipeline.stages.extract.html.lexicon import (
    NO_KEY,
    Lexicon,
    extend_key,
    key_of,
    lexicon_of,
    look_up,
)
from webtext.pipeline.stages.extract.html.tags import (
    BLANK,
    GREATER,
    LESS,
    byte_at,
    find_any,
    find_byte,
    find_end_tag,
    is_digit,
    is_letter,
    literal,
    skip_indent,
)

FORMULAS, SCRIPTS, NOTES, LISTINGS, SPANS, ADDRESSES, SHADOWS, RAW_TEXT = (1 << bit for bit in range(8))
INITIALS = 1 << 8
DOUBTFUL = 1 << 9  # only a parser can tell where some tag ends
SELF_CLOSED = 1 << 10  # it matters only if the page is XHTML

_TEX_NAMES = "data-math data-latex data-tex data-formula data-expr data-equation alttext"
TEX_ATTRIBUTES = _TEX_NAMES.split()

# "<" starts a tag's name and "@" an attribute's. A bare name is the first word of a class.
_NAMES = {
    FORMULAS: f"""<math <m:math <mml:math <mjx-container <d-math <tex-math katex math
        @{" @".join(TEX_ATTRIBUTES)}""",
    SCRIPTS: "<sup <sub superscript subscript",
    LISTINGS: "fragment code codeblock sourcecode syntaxhighlighter codemirror ace monaco",
    SPANS: "@rowspan @colspan",
    ADDRESSES: "@data-cfemail",
    SHADOWS: "@shadowrootmode @shadowroot",
    RAW_TEXT: "<xmp <plaintext",
}
_CLASS, _HREF, _TYPE, _ALT = map(key_of, ("@class", "@href", "@type", "@alt"))
_SOURCE, _LAZY_SOURCE = key_of("@src"), key_of("@data-src")
_CODE, _DIV, _SPAN, _BREAK, _CELL = map(key_of, ("<code", "<div", "<span", "<br", "<td"))
_MATH, _STYLE = key_of("math"), key_of("@style")
_ALIGN, _ALIGN_BYTES = literal(b"align")
_COLON, _S, _U = b":su"
_HASH, _BRACKET, _STAR, _BACKSLASH, _DOLLAR, _CARET, _BRACE, _NEWLINE = b"#[*\\$^{\n"
_ONE, _CAPITAL_A, _CAPITAL_X, _CAPITAL_Z, _CLOSING_BRACKET = b"1AXZ]"
_PICTURE_WORDS = (
    "math tex latex mimetex mathtex upmath cht formula formulas formulainl formuladsp equation equations"
)
_FORMULA_WORDS = tuple(map(key_of, _PICTURE_WORDS.split()))
_PLAIN_LABELS = "®</ ™</ &reg;</ &trade; &#174;< st</ nd</ rd</ th</ </"
_PLAIN_SCRIPTS = tuple(literal(each.encode()) for each in _PLAIN_LABELS.split())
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
    if name == _STYLE:
        return SCRIPTS if _is_off_the_line(html[:end], start) else 0
    if name == _HREF:
        return NOTES if byte_at(html, start) == _HASH and end > start + 1 and _is_mark(html, end) else 0
    signs = look_up(lexicon, name)
    return 0 if signs == SPANS and end == start + 1 and byte_at(html, start) == _ONE else signs


@inlined
def picture_signs(html: np.ndarray, name: np.uint64, start: int, end: int) -> int:
    """As `attribute_signs`, within an <img>."""
    looked_at = min(end, start + _LOOKED_AT)
    if name in (_CLASS, _SOURCE, _LAZY_SOURCE):
        word = NO_KEY
        for position in range(start, looked_at + 1):
            byte = byte_at(html, position)
            if not is_letter(byte) and word in _FORMULA_WORDS:
                return FORMULAS
            word = extend_key(word, byte | 32) * np.uint64(is_letter(byte))
    if name != _ALT:
        return 0
    if end == start + 1 and _CAPITAL_A <= byte_at(html, start) <= _CAPITAL_Z:
        return 0 if byte_at(html, start) == _CAPITAL_X else INITIALS  # an X is a button or a logo
    is_tex = find_any(html[:looked_at], start, (_BACKSLASH, _CARET, _BRACE)) < looked_at
    return FORMULAS if is_tex or byte_at(html, start) == byte_at(html, end - 1) == _DOLLAR else 0


@inlined
def code_signs(html: np.ndarray, tag: np.uint64, position: int) -> int:
    """For a start tag outside any <pre>, just before `position`: an indented line, or <code> of several."""
    if tag == _CODE:
        line = html[: position + _LONGEST_LINE]
        return LISTINGS if find_byte(line, position, _NEWLINE) < find_end_tag(line, position, tag) else 0
    return LISTINGS if tag in (_DIV, _SPAN, _BREAK, _CELL) and skip_indent(html, position) else 0


@inlined
def is_plain_script(html: np.ndarray, position: int) -> bool:
    """Whether a superscript that starts there needs no rewriting, like ®, ™ or an ordinal's ending."""
    for text, length in _PLAIN_SCRIPTS:
        if position + length <= len(html) and load_bytes(html, position, length) == np.uint64(text):
            return True
    return False


@inlined
def _is_off_the_line(html: np.ndarray, position: int) -> bool:
    """Whether the style that starts there has "vertical-align: super" or "sub"."""
    while position < len(html):
        colon = find_byte(html, position, _COLON)
        position = colon + 1 + (byte_at(html, colon + 1) == BLANK)
        is_su = byte_at(html, position) == _S and byte_at(html, position + 1) == _U
        if is_su and load_bytes(html, colon - _ALIGN_BYTES, _ALIGN_BYTES) == np.uint64(_ALIGN):
            return True
    return False


@inlined
def _first_word(html: np.ndarray, position: int) -> np.uint64:
    word = NO_KEY
    while is_letter(byte_at(html, position)):
        word, position = extend_key(word, byte_at(html, position) | 32), position + 1
    return word


@inlined
def _is_mark(html: np.ndarray, position: int) -> bool:
    """Whether the text of the link, whose start tag holds `position`, is a number or starts with [ or *."""
    for _ in range(3):
        position = find_byte(html[: position + _LONGEST_LINE], position, GREATER) + 1
        if byte_at(html, position) != LESS:
            break
    first = byte_at(html, position)
    while is_digit(byte_at(html, position)) or (is_digit(first) and byte_at(html, position) <= BLANK):
        position += 1
    is_number = is_digit(first) and byte_at(html, position) in (LESS, _CLOSING_BRACKET)
    return is_number or first in (_BRACKET, _STAR)

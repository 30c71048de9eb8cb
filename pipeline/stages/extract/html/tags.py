"""Reads tags from the bytes of a page. Any bytes are read safely."""

import numpy as np

from webtext.kernels.compiling import inlined
from webtext.kernels.intrinsics import MATCHED_BYTES, load_word, match_bytes, store_word, trailing_zeros
from webtext.pipeline.stages.extract.html.lexicon import NO_KEY, Lexicon, extend_key, key_of, look_up
from webtext.pipeline.stages.extract.html.traits import (
    BLOCK,
    CLASSED,
    GUTTER,
    HIDDEN,
    HIDING,
    HIDING_CLASS,
    KEEPS_LINES,
    LINE,
    NAMING,
    PRE,
    SECTION,
    SHOWING_CLASS,
    STYLING,
)

BLANK, BANG, QUOTE_MARK, HYPHEN, SLASH, SEMICOLON, LESS, EQUALS, GREATER, QUERY = b' !"-/;<=>?'
APOSTROPHE, _ZERO, _NINE, _CAPITAL_Z, _SMALL_A, _SMALL_T, _SMALL_Z = b"'09Zatz"
_TAB, _DEEPEST_INDENT = 9, 80
TAG, ATTRIBUTE = key_of("<"), key_of("@")
_UNDISPLAYED, _INVISIBLE = key_of("display:none"), key_of("visibility:hidden")
_ID, _ROLE, _START, _TOOLTIP, _DIV = map(key_of, ("@id", "@role", "@start", "tooltip", "<div"))
_UNSELECTABLE, _DISPLAY_BLOCK = key_of("user-select:none"), key_of("display:block")
_CLIPPING = "clip:rect(0 clip:rect(1px clip-path:inset(50% clip-path:inset(100% left:-999 left:-1000"
_OUT_OF_SIGHT = tuple(map(key_of, _CLIPPING.split()))  # how such declarations start
_PRE, _PRE_WRAP, _PRE_LINE = (key_of(f"white-space:pre{kind}") for kind in ("", "-wrap", "-line"))
SPARE_BYTES = 16  # that an output needs beyond its last, since whole words are written


@inlined
def byte_at(html: np.ndarray, position: int) -> int:
    """Past the end every byte is ">", which ends whatever is being read."""
    return np.int64(html[np.uint64(position)]) if position < len(html) else GREATER  # type: ignore[return-value]


@inlined
def is_letter(byte: int) -> bool:
    return _SMALL_A <= byte | 32 <= _SMALL_Z


@inlined
def is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _NINE


@inlined
def is_blank(html: np.ndarray, start: int, end: int) -> bool:
    while start < end and html[np.uint64(start)] <= BLANK:
        start += 1
    return start >= end


@inlined
def find_byte(html: np.ndarray, position: int, byte: int) -> int:
    """Where `byte` next occurs, or else the end."""
    return find_any(html, position, (byte,))


@inlined
def find_any(html: np.ndarray, position: int, wanted: tuple[int, ...]) -> int:
    while position + MATCHED_BYTES <= len(html):
        matches = np.uint64(0)
        for byte in wanted:
            matches |= match_bytes(html, position, byte)
        if matches:
            return position + trailing_zeros(matches)
        position += MATCHED_BYTES
    while position < len(html) and html[position] not in wanted:
        position += 1
    return min(position, len(html))


@inlined
def copy_bytes(html: np.ndarray, start: int, end: int, output: np.ndarray, written: int) -> int:
    """Appends `html[start:end]` to `output[:written]`, and returns the new length."""
    position = start
    while position < end and position + 16 <= len(html):
        store_word(output, written + position - start, load_word(html, position))
        store_word(output, written + position - start + 8, load_word(html, position + 8))
        position += 16
    while position < end:
        output[written + position - start] = html[position]
        position += 1
    return written + end - start


def literal(text: bytes) -> tuple[int, int]:
    """Up to seven bytes, for `write_literal`."""
    return int.from_bytes(text, "little"), len(text)


@inlined
def write_literal(text: tuple[int, int], output: np.ndarray, written: int) -> int:
    store_word(output, written, text[0])
    return written + text[1]


@inlined
def read_name(html: np.ndarray, position: int, key: np.uint64) -> tuple[np.uint64, int]:
    """Extends `key` by the name of a tag or attribute, in lower case. Returns it, and where the name ends."""
    while True:
        byte = byte_at(html, position)
        if byte <= BLANK or byte in (GREATER, EQUALS, SLASH):
            return key, position
        key = extend_key(key, byte | 32)
        position += 1


@inlined
def find_end_tag(html: np.ndarray, position: int, tag: np.uint64) -> int:
    """Where the next end tag with that name starts, or else the end."""
    position = find_byte(html, position, LESS)
    while position < len(html):
        if byte_at(html, position + 1) == SLASH:
            name, end = read_name(html, position + 2, TAG)
            if name == tag and byte_at(html, end) != EQUALS:
                break
        position = find_byte(html, position + 1, LESS)
    return position


@inlined
def skip_indent(html: np.ndarray, start: int) -> int:
    """The position after two or more blanks or a tab, if the line goes on there. Or else 0."""
    position = start
    while byte_at(html, position) in (BLANK, _TAB) and position < start + _DEEPEST_INDENT:
        position += 1
    is_deep = position > start + 1 or byte_at(html, start) == _TAB
    return position if is_deep and byte_at(html, position) > BLANK else 0


@inlined
def skip_comment(html: np.ndarray, start: int) -> int:
    """The position after the comment or declaration that starts there."""
    end = find_byte(html, start, GREATER)
    if byte_at(html, start + 1) == BANG and byte_at(html, start + 2) == byte_at(html, start + 3) == HYPHEN:
        while end < len(html):
            last = end - 2 if html[end - 1] == BANG and end > start + 6 else end - 1  # "--!>" ends it too
            if html[last] == html[last - 1] == HYPHEN:
                break
            end = find_byte(html, end + 1, GREATER)
    return end + 1


@inlined
def read_attribute(html: np.ndarray, start: int) -> tuple[np.uint64, int, int, int, int]:
    """The next attribute's name, where it starts, where its value starts and ends, and the position after."""
    while byte_at(html, start) <= BLANK or byte_at(html, start) == SLASH:
        start += 1
    name, position = read_name(html, start + (byte_at(html, start) == EQUALS), ATTRIBUTE)
    value = position = _skip_blanks(html, position)
    if byte_at(html, position) == EQUALS:
        value = position = _skip_blanks(html, position + 1)
        if byte_at(html, position) in (QUOTE_MARK, APOSTROPHE):
            end = find_byte(html, position + 1, byte_at(html, position))
            return name, start, value + 1, end, end + 1
        while byte_at(html, position) > BLANK and byte_at(html, position) != GREATER:
            position += 1
    return name, start, value, position, position


@inlined
def _skip_blanks(html: np.ndarray, position: int) -> int:
    while byte_at(html, position) <= BLANK:
        position += 1
    return position


@inlined
def read_attributes(
    html: np.ndarray, position: int, lexicon: Lexicon, element: np.void, names: np.ndarray, is_anchor: bool
) -> int:
    """Adds to an element's traits and names. Returns the position after the tag.

    An anchor's id, like "comments" for a section of a manual, names its subject and not its role.
    """
    while byte_at(html, position) != GREATER:
        key, first, start, end, position = read_attribute(html, position)
        if position == first:
            break
        traits = _add_name(key, lexicon, element, names)
        if key == _ROLE and _word_at(html, start, end) == _TOOLTIP:
            element["traits"] |= HIDDEN
        elif traits & NAMING and not (key == _ID and (is_anchor or _is_node_name(html, start, element))):
            whole_names = _read_class_names(html, start, end, lexicon, element, names)
            if whole_names & (HIDING_CLASS | SHOWING_CLASS) == HIDING_CLASS and traits & CLASSED:
                element["traits"] |= HIDDEN
        elif traits & STYLING:
            element["traits"] |= _style_traits(html, start, end, element["traits"])
        elif traits & HIDING and byte_at(html, start) != _SMALL_T:
            element["traits"] &= ~HIDING
        elif key == _START:
            element["items"] = _read_number(html, start) - 1
    return position + 1


@inlined
def _is_node_name(html: np.ndarray, start: int, element: np.void) -> bool:
    """Texinfo gives a section its title as its id, capital and all: <div class="section" id="Comments">."""
    is_capital = is_letter(byte_at(html, start)) and byte_at(html, start) <= _CAPITAL_Z
    return is_capital and element["tag"] == _DIV and element["traits"] & SECTION != 0


@inlined
def _word_at(html: np.ndarray, start: int, end: int) -> np.uint64:
    return read_name(html[:end], start, NO_KEY)[0]


@inlined
def _add_name(key: np.uint64, lexicon: Lexicon, element: np.void, names: np.ndarray) -> int:
    names[np.uint64(element["names_end"])] = key
    element["names_end"] += 1
    traits = look_up(lexicon, key)
    element["traits"] |= traits
    return traits


@inlined
def _read_class_names(
    html: np.ndarray, start: int, end: int, lexicon: Lexicon, element: np.void, names: np.ndarray
) -> int:
    """Adds each name and its words: "postBody_2 ad" gives post, body, post-body and ad.

    Returns the traits of the whole names.
    """
    word = name = NO_KEY
    words = previous = traits = whole_names = 0
    for position in range(start, end + 1):
        byte = byte_at(html, position) if position < end else QUOTE_MARK
        if word and (not is_letter(byte) or byte <= _CAPITAL_Z < previous):
            traits = _add_name(word, lexicon, element, names)
            word, words = NO_KEY, words + 1
        if is_letter(byte):
            if words and not word:
                name = extend_key(name, HYPHEN)
            word, name = extend_key(word, byte | 32), extend_key(name, byte | 32)
        elif byte <= QUOTE_MARK:
            if words > 1:
                traits = _add_name(name, lexicon, element, names)
            name, words, whole_names = NO_KEY, 0, whole_names | traits
        previous = byte
    return whole_names


@inlined
def _style_traits(html: np.ndarray, start: int, end: int, traits: int) -> int:
    declaration = NO_KEY
    for position in range(start, end + 1):
        byte = byte_at(html, position) if position < end else QUOTE_MARK
        if byte > QUOTE_MARK and byte != SEMICOLON:
            declaration = extend_key(declaration, byte | 32)
            if declaration in _OUT_OF_SIGHT:
                traits |= HIDDEN
        elif byte > BLANK:  # a semicolon, "!important" or the closing quote
            if declaration in (_UNDISPLAYED, _INVISIBLE):
                traits |= HIDDEN
            elif declaration == _UNSELECTABLE:
                traits |= GUTTER
            elif declaration == _PRE and traits & BLOCK:
                traits |= PRE
            elif declaration in (_PRE_WRAP, _PRE_LINE):
                traits |= KEEPS_LINES
            elif declaration == _DISPLAY_BLOCK and not traits & BLOCK:
                traits |= LINE
            declaration = NO_KEY
    return traits


@inlined
def _read_number(html: np.ndarray, position: int) -> int:
    number = 0
    while is_digit(byte_at(html, position)) and number < 1_000_000:
        number = 10 * number + byte_at(html, position) - _ZERO
        position += 1
    return number

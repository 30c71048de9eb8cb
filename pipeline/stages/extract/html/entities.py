"""Writes a page's text as Lexbor would: with its character references spelt out, and "\\n" to end a line."""

from functools import cache
from html import unescape
from html.entities import html5

import numpy as np

from webtext.kernels.compiling import inlined
from webtext.kernels.unicode import encode_utf8
from webtext.pipeline.stages.extract.html.lexicon import (
    NO_KEY,
    Lexicon,
    extend_key,
    key_of,
    look_up,
    make_lexicon,
)
from webtext.pipeline.stages.extract.html.tags import (
    LESS,
    SEMICOLON,
    byte_at,
    copy_bytes,
    find_any,
    is_digit,
    is_letter,
    literal,
    write_literal,
)

MAX_GROWTH = len("&amp;")  # for each byte

_AMPERSAND, _HASH, _RETURN, _NEWLINE, _ZERO, _SMALL_A, _SMALL_F, _SMALL_X = b"&#\r\n0afx"
_ESCAPED_AMPERSAND, _ESCAPED_LESS = literal(b"&amp;"), literal(b"&lt;")
_LONGEST_NAME = max(map(len, html5))
_UNKNOWN, _BEYOND_UNICODE = 0xFFFD, 0x110000
_WINDOWS_1252 = np.array([ord(unescape(f"&#{code};")) for code in range(0x80, 0xA0)])


@cache
def entity_lexicon() -> Lexicon:
    """A few names stand for two characters. The second is in the upper half of the value."""
    values = b"".join(each.encode("utf-32-le").ljust(8, b"\0") for each in html5.values())
    return make_lexicon(np.array(list(map(key_of, html5))), np.frombuffer(values, "<i8"))


@inlined
def write_plainly(
    html: np.ndarray, position: int, end: int, entities: Lexicon, output: np.ndarray, written: int
) -> int:
    """Appends `html[position:end]` to `output[:written]`, and returns the new length."""
    while True:
        special = min(find_any(html, position, (LESS, _AMPERSAND, _RETURN)), end)
        written = copy_bytes(html, position, special, output, written)
        if special == end:
            return written
        characters, position = byte_at(html, special), special + 1
        if characters == _RETURN:
            characters, position = _NEWLINE, position + (byte_at(html, position) == _NEWLINE)
        elif characters == _AMPERSAND and byte_at(html, position) == _HASH:
            characters, position = _read_number(html, position)
        elif characters == _AMPERSAND:
            characters, position = _read_name(html, position, entities)
        while characters:
            character, characters = characters & 0xFFFFFFFF, characters >> 32
            if character in (LESS, _AMPERSAND):
                escaped = _ESCAPED_LESS if character == LESS else _ESCAPED_AMPERSAND
                written = write_literal(escaped, output, written)
            else:
                written = encode_utf8(character, output, written)


@inlined
def _read_name(html: np.ndarray, start: int, entities: Lexicon) -> tuple[int, int]:
    """What the longest name that starts there stands for, and its end. Old names need no semicolon."""
    key, characters, end = NO_KEY, _AMPERSAND, start
    for position in range(start, start + _LONGEST_NAME):
        byte = byte_at(html, position)
        key = extend_key(key, byte)
        found = look_up(entities, key)
        if found:
            characters, end = found, position + 1
        if not (is_letter(byte) or is_digit(byte)):
            break
    return characters, end


@inlined
def _read_number(html: np.ndarray, start: int) -> tuple[int, int]:
    """The character for "#233;" or "#xE9;", and where that ends."""
    is_hex = byte_at(html, start + 1) | 32 == _SMALL_X
    first = position = start + 1 + is_hex
    code, byte = 0, byte_at(html, position)
    while is_digit(byte) or (is_hex and _SMALL_A <= byte | 32 <= _SMALL_F):
        digit = byte - _ZERO if is_digit(byte) else (byte | 32) - _SMALL_A + 10
        code, position = min(code * (16 if is_hex else 10) + digit, _BEYOND_UNICODE), position + 1
        byte = byte_at(html, position)
    if position == first:
        return _AMPERSAND, start
    if code in (0, _BEYOND_UNICODE) or 0xD800 <= code < 0xE000:
        code = _UNKNOWN
    return _WINDOWS_1252[code - 0x80] if 0x80 <= code < 0xA0 else code, position + (byte == SEMICOLON)

"""What a word is, in any script.

A word is what lies between white space, if it holds a letter or digit. The rules' limits were set on English,
so other scripts are measured in widths: the Latin letters that it takes to say as much. Where a script puts
no space between words, a word ends at punctuation, or once it is as wide as an English one:

    自由で、平等である  ->  自由 | で、| 平等 | である
"""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined
from webtext.kernels.unicode import (
    LETTER,
    MARK,
    NUMBER,
    SPACE,
    UNSPACED,
    UPPER,
    decode_utf8,
    flags_of,
    lower_case,
)

WORD_WIDTH = 5
MOST_STOP_WORDS = 12
HASH, BRACE, DOT, SMALL_A, SMALL_Z = map(ord, "#{.az")

# What a punctuation mark does, by code point. The last entry stands for all higher ones.
BULLET, STOP, BRACKET, TRAILS_OFF, RULING = 1, 2, 4, 8, 16
ROLES = np.zeros(0x10000, np.uint8)
for _role, _marks in {
    BULLET: "-*•‣⁃◦▪▫●○■□·・",
    STOP: ".!?‼⁇⁈⁉。．！？｡।॥؟۔։።፧။។།",
    BRACKET: "\"'”“’»«)]）「」『』",
    TRAILS_OFF: "…",
    RULING: "|",
}.items():
    ROLES[[ord(mark) for mark in _marks]] |= _role

COUNTS = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("words", "letter_words", "symbol_words", "word_width", "stop_word_bits"),
            *("hashes", "ellipses", "braces", "sentences"),
            *("lines", "bullet_lines", "ellipsis_lines", "punctuated_lines", "short_lines"),
        )
    ]
)


class Items(NamedTuple):
    """A text's words, lines or paragraphs. Item `n` spans the widths `edges[n]` to `edges[n + 1]`."""

    hashes: np.ndarray  # uint64
    edges: np.ndarray  # int64, from 0


@inlined
def append(items: Items, index: int, item_hash: np.uint64, width: int) -> None:
    """Items past the arrays' end are left out."""
    if index < len(items.hashes):
        items.hashes[index] = item_hash
        items.edges[index + 1] = items.edges[index] + width


@inlined
def width_of(code_point: int) -> int:
    """3 for a Chinese character, 2 for kana and Hangul syllables, otherwise 1."""
    if code_point < 0x3041:
        return 1
    if 0x3400 <= code_point < 0xA000 or 0x20000 <= code_point < 0x40000:
        return 3
    return 2 if code_point < 0x3100 or 0xAC00 <= code_point < 0xD7A4 else 1


@inlined
def role_of(code_point: int) -> int:
    return ROLES[min(code_point, len(ROLES) - 1)]


@inlined
def extend_key(key: int, code_point: int) -> int:
    """Folds one more letter into a word's key. Python makes the stop words' keys with it too."""
    return (key * 1_299_709 + code_point) & (1 << 42) - 1  # no overflow, which the compiler may assume


@inlined
def stop_word_bit(stop_words: np.ndarray, key: int) -> int:
    bits = 0
    for place in range(MOST_STOP_WORDS):
        bits |= (stop_words[place] == key) << place
    return bits


@inlined
def read_word(data: np.ndarray, position: int, end: int, stop_words: np.ndarray, counts: np.void) -> tuple:
    """Reads from a character that is no space to the end of its word, and counts the signs in it.

    Returns the position after the word, the key of its letters and digits in lower case, their flags, their
    width, the whole word's width, and the roles of the marks that follow its last letter or digit.
    """
    key = flags = width = marks = roles = dots = previous = 0
    while position < end and SMALL_A <= data[position] <= SMALL_Z:  # most of a text, so it goes first
        key, width, position = extend_key(key, data[position]), width + 1, position + 1
        flags = previous = LETTER
    while position < end:
        code_point, after = decode_utf8(data, position)
        kind = flags_of(code_point)
        if kind & (LETTER | NUMBER | MARK):
            is_joint = (kind | previous) & UNSPACED and kind & LETTER and flags & LETTER
            if is_joint and (width >= WORD_WIDTH or not previous):
                break
            key = extend_key(key, lower_case(code_point) if kind & UPPER else code_point)
            letter_width = width_of(code_point)
            if letter_width > 1:  # a particle is one character within a word
                counts["stop_word_bits"] |= stop_word_bit(stop_words, code_point)
            flags, previous, width, roles, dots = flags | kind, kind, width + letter_width, 0, 0
        elif kind & SPACE:
            break
        else:
            dots = dots + 1 if code_point == DOT else 0
            role = TRAILS_OFF if dots >= 3 else role_of(code_point)
            counts["ellipses"] += role == TRAILS_OFF and dots % 3 == 0
            counts["hashes"] += code_point == HASH
            counts["braces"] += code_point == BRACE
            roles = roles | role if role & BRACKET else role
            marks, previous = marks + 1, 0
        position = after
    return position, key, flags, width, width + marks, roles

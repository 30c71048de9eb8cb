"""What a word is, in any script.

A word is what lies between white space, if it holds a letter or digit. The rules' limits were set on English,
so other scripts are measured in widths: the Latin letters that it takes to say as much. Where a script puts
no space between words, a word ends at punctuation, or once it is as wide as an English one:

    自由で、平等である  ->  自由 | で、| 平等 | である
"""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import as_int, inlined
from webtext.kernels.intrinsics import LANES, bytes_between, load_word, trailing_zeros, unchecked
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
HASH, BRACE, DOT, COMMA, BLANK = map(ord, "#{., ")

# A word's key is a sum of its first 16 bytes, each times its factor, so that two loads give it.
_ODD = np.uint64(0x9E3779B97F4A7C15)
_FACTORS = np.array(
    [factor * 256**place % 2**64 for factor in (1, int(_ODD)) for place in range(8)], np.uint64
)
_KEY_BYTES = len(_FACTORS)
_FIRST_BYTES = np.array([256 ** min(max(count, 0), 8) - 1 for count in range(-8, _KEY_BYTES + 1)], np.uint64)
_CASE_BITS, _ONE = np.uint64(0x2020202020202020), np.uint64(1)

# What a punctuation mark does, by code point. The last entry stands for all higher ones.
BULLET, STOP, BRACKET, ELLIPSIS, TABLE_BAR, SPACED, ENDS_WORD = (1 << bit for bit in range(7))
ROLES = np.zeros(0x10000, np.uint8)
for _role, _marks in {
    BULLET: "-*•‣⁃◦▪▫●○■□·・",
    STOP: ".!?‼⁇⁈⁉。．！？｡।॥؟۔։።፧။។།",
    BRACKET: "\"'”“’»«)]）「」『』",
    ELLIPSIS: "…",
    TABLE_BAR: "|",
    SPACED: "?!:;«»‹›—–―।॥،؛؟۔፡።፣፤",  # French, Hindi and others set these between spaces
    ENDS_WORD: "፡።፣፤፥፦፧᛫",  # Ethiopic has these in place of spaces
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
def extend_key(key: np.uint64, code_point: int, width: int) -> np.uint64:
    """Folds one more letter into the key of a word that has this width so far."""
    if code_point < 128 and width < _KEY_BYTES:
        return key + np.uint64(code_point) * _FACTORS[np.uint64(width)]
    return key * _ODD + np.uint64(code_point)


@inlined
def stop_word_bit(stop_words: np.ndarray, key: np.uint64) -> int:
    bits = 0
    for place in range(MOST_STOP_WORDS):
        bits |= (stop_words[place] == key) << place
    return bits


@inlined
def read_plain_words(
    data: np.ndarray,
    position: int,
    end: int,
    counts: np.void,
    words: Items,
    section: np.uint64,
    sentence_words: int,
) -> tuple[int, int]:
    """Counts the plain words within the next 64 bytes of a line. They are most of a text.

    A plain word is ASCII letters and digits, perhaps a comma or a full stop, and one space or the line's end.
    Returns the bytes read, with that space, and the number of words since a sentence ended.
    """
    count = counts["words"]
    has_room = position + LANES + _KEY_BYTES <= len(data) and count + LANES <= len(words.hashes)
    if data[np.uint64(position)] >= 128 or not has_room:
        return 0, sentence_words
    block = unchecked(data[position:])
    letters, breaks = (
        bytes_between(block, 65, 90) | bytes_between(block, 97, 122),
        bytes_between(block, 10, 10),
    )
    inside, spaces = letters | bytes_between(block, 48, 57), bytes_between(block, BLANK, BLANK) | breaks
    dots = bytes_between(block, DOT, DOT)
    marks = (dots | bytes_between(block, COMMA, COMMA)) & inside << _ONE & spaces >> _ONE
    spaces &= (inside | marks) << _ONE
    limit = min(trailing_zeros(~(inside | marks | spaces) | breaks << _ONE), end - position, LANES - 1)
    spaces &= (_ONE << np.uint64(limit)) - _ONE
    edge, start, width, letter_words, sentences = words.edges[np.uint64(count)], 0, 0, 0, 0
    while spaces:
        stop = trailing_zeros(spaces)
        length = stop - start - _bit(marks, stop - 1)
        if length > _KEY_BYTES:
            break
        low = (load_word(block, start) | _CASE_BITS) & _FIRST_BYTES[np.uint64(length + 8)]
        high = (load_word(block, start + 8) | _CASE_BITS) & _FIRST_BYTES[np.uint64(length)]
        words.hashes[np.uint64(count)] = (low + high * _ODD) ^ section
        words.edges[np.uint64(count + 1)] = edge + stop + 1
        letter_words += trailing_zeros(letters >> np.uint64(start)) < length
        ends_sentence = _bit(dots, stop - 1) & (sentence_words > 0)
        sentences, sentence_words = sentences + ends_sentence, (sentence_words + 1) & (ends_sentence - 1)
        count, start, width, spaces = count + 1, stop + 1, width + length, spaces & spaces - _ONE
    counts["words"] = count
    counts["letter_words"] += letter_words
    counts["word_width"] += width
    counts["sentences"] += sentences
    return start, sentence_words


@inlined
def _bit(bits: np.uint64, place: int) -> int:
    return as_int(bits >> np.uint64(place) & _ONE)


@inlined
def read_word(data: np.ndarray, position: int, end: int, stop_words: np.ndarray, counts: np.void) -> tuple:
    """Reads from a character that is no space to the end of its word, and counts the signs in it.

    Returns the position after the word, the key of its letters and digits in lower case, their flags, their
    width, the whole word's width, and the roles of the marks that follow its last letter or digit.
    """
    key = np.uint64(0)
    flags = width = marks = roles = dots = ellipses = previous = 0
    while position < end:
        code_point, after = decode_utf8(data, position)
        kind = flags_of(code_point)
        if kind & (LETTER | NUMBER | MARK):
            is_unspaced = (kind | previous) & UNSPACED and kind & LETTER and flags & LETTER
            if roles & ENDS_WORD or (is_unspaced and (width >= WORD_WIDTH or not previous)):
                break
            key = extend_key(key, lower_case(code_point) if kind & UPPER else code_point, width)
            letter_width = width_of(code_point)
            if letter_width > 1:  # a particle is one character within a word
                counts["stop_word_bits"] |= stop_word_bit(stop_words, np.uint64(code_point))
            flags, previous, width, roles, dots = flags | kind, kind, width + letter_width, 0, 0
        elif kind & SPACE:
            break
        else:
            dots = dots + 1 if code_point == DOT else 0
            role = ELLIPSIS if dots >= 3 else role_of(code_point)
            is_ellipsis = role == ELLIPSIS and dots % 3 == 0
            ellipses = ellipses + is_ellipsis if roles & ELLIPSIS else int(is_ellipsis)  # in a row
            counts["ellipses"] += is_ellipsis and ellipses != 2  # the Chinese one is "……"
            counts["hashes"] += code_point == HASH
            counts["braces"] += code_point == BRACE
            roles = roles | role if role & BRACKET else role
            marks, previous = marks + 1, 0
        position = after
    return position, key, flags, width, width + marks, roles

"""The words of each block, as keys, and counts of its characters."""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.hashing import hash_bytes
from webtext.kernels.unicode import (
    LETTER,
    MARK,
    NUMBER,
    SPACE,
    SYMBOL,
    UNSPACED,
    UPPER,
    decode_utf8,
    flags_of,
    lower_case,
)
from webtext.pipeline.stages.extract.html.lexicon import NO_KEY, extend_key

# The rows of `Words.counts`. LENGTH counts a Chinese character as three, about what it says.
LENGTH, COMMAS, STOPS, DIGITS, CAPITALS, SYMBOLS, OTHER_MARKS, FIRST_KIND, LAST_KIND = range(9)
SMALL_LETTERS = 9
_ZERO = ord("0")
_COMMAS = tuple(map(ord, ",;，、；،"))
_STOPS = tuple(map(ord, ".!?。！？।॥؟۔።։။។"))
_COLON, _ELLIPSIS = map(ord, ":…")
ENDS_WITH_COLON, ENDS_WITH_ELLIPSIS = 10, 11  # values of LAST_KIND, besides the rows above


class Words(NamedTuple):
    """The words of block `index` are `keys[offsets[index]:offsets[index + 1]]`."""

    keys: np.ndarray  # in lower case, with every digit as 0. A symbol or a Chinese character is a word
    offsets: np.ndarray
    counts: np.ndarray
    hashes: np.ndarray  # of each block's whole text


def read_words(text: np.ndarray, offsets: np.ndarray) -> Words:
    count = len(offsets) - 1
    words = Words(
        np.empty(len(text), np.uint64),
        np.zeros(count + 1, np.int64),
        np.zeros((10, count), np.float32),
        np.empty(count, np.uint64),
    )
    _read(text, offsets, words)
    return Words(words.keys[: words.offsets[-1]], *words[1:])


@lean_kernel
def _read(text: np.ndarray, offsets: np.ndarray, words: Words) -> None:
    written = 0
    for block in range(len(offsets) - 1):
        position, end = offsets[block], offsets[block + 1]
        words.hashes[block] = hash_bytes(text, position, end)
        key, length, character, previous = NO_KEY, 0, 0, 0
        while position < end:
            previous = character
            character, position = decode_utf8(text, position)
            length += 1
            if 97 <= character <= 122:  # a to z: the usual case, kept short for speed
                key = extend_key(key, character)
                continue
            flags = flags_of(character)
            if not flags & SPACE:
                words.counts[_kind(character), block] += 1
            if flags & (LETTER | MARK | NUMBER) and not flags & UNSPACED:
                key = extend_key(key, _ZERO if flags & NUMBER else lower_case(character))
                continue
            if key:
                words.keys[np.uint64(written)] = key
                key, written = NO_KEY, written + 1
            if flags & (UNSPACED | SYMBOL):
                words.keys[np.uint64(written)] = extend_key(NO_KEY, character)
                written += 1
                length += 2 * (character >= 0x2E80)
        if key:
            words.keys[written] = key
            written += 1
        words.offsets[block + 1] = written
        words.counts[LENGTH, block] = length
        words.counts[FIRST_KIND, block] = _kind(decode_utf8(text, offsets[block])[0])
        words.counts[LAST_KIND, block] = _last_kind(previous, character)


@inlined
def _kind(character: int) -> int:
    flags = flags_of(character)
    if flags & (LETTER | MARK):
        return CAPITALS if flags & UPPER else SMALL_LETTERS
    if flags & (NUMBER | SYMBOL):
        return DIGITS if flags & NUMBER else SYMBOLS
    return COMMAS if character in _COMMAS else STOPS if character in _STOPS else OTHER_MARKS


@inlined
def _last_kind(previous: int, last: int) -> int:
    if _ELLIPSIS in (previous, last) or (previous == last and last in _STOPS):
        return ENDS_WITH_ELLIPSIS
    if _kind(last) == OTHER_MARKS and previous in _STOPS:  # a closing quote or bracket
        return STOPS
    return ENDS_WITH_COLON if last == _COLON else _kind(last)

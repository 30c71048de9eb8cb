"""Splits lower-cased text into the longest subwords of a vocabulary, from left to right.

Any run of white space is one space, and so is the start of a text. Only a subword's first character may be a
space. A character that starts no subword is skipped. With the subwords " un", " und", "er" and "done":

    "Under  undone"  ->  " und", "er", " und"
"""

from typing import Any, NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.hashing import combine
from webtext.kernels.intrinsics import prefetch
from webtext.kernels.strings import Strings
from webtext.kernels.unicode import SPACE, decode_utf8, flags_of, lower_case

# An entry of the table has 14 bits of a prefix's hash, and then the number of the subword that it spells.
_BUCKET_BITS, _ID_BITS = np.uint64(20), np.uint64(18)
_NO_SUBWORD, _EMPTY = np.uint32(2**18 - 1), np.uint32(0)
_NO_PREFIX = np.uint64(0)
_SPAN = 2048  # characters whose words are matched side by side


class Subwords(NamedTuple):
    """The subwords of text `row` are `ids[offsets[row]:offsets[row + 1]]`."""

    ids: np.ndarray  # uint32: places in the vocabulary
    offsets: np.ndarray  # int64


class _Matches(NamedTuple):
    """For each unfinished word, the match in progress. Places count characters."""

    starts: np.ndarray
    places: np.ndarray  # of the next character to read
    ends: np.ndarray  # of the longest subword so far
    prefixes: np.ndarray  # the hash of what was read


def prefix_table(vocabulary: Strings) -> np.ndarray:
    """Every prefix of every subword, in buckets of two. A subword that finds one full is left out."""
    table = np.zeros((1 << int(_BUCKET_BITS), 2), np.uint32)
    _add_prefixes(vocabulary, table)
    return table


def split_subwords(texts: Strings, table: np.ndarray) -> Subwords:
    found = Subwords(np.empty(len(texts.data) + len(texts.offsets), np.uint32), np.zeros_like(texts.offsets))
    characters, subword_at = np.empty((2, np.diff(texts.offsets).max(initial=0) + 2), np.uint32)
    _split(texts, table, characters, subword_at, _Matches(*np.empty((4, _SPAN + 1), np.uint64)), found)
    return Subwords(found.ids[: found.offsets[-1]], found.offsets)


@inlined
def _bucket_and_tag(prefix: np.uint64) -> tuple[np.uint64, np.uint32]:
    """The tag is never zero, so it matches no empty entry."""
    return prefix >> np.uint64(64) - _BUCKET_BITS, np.uint32(
        max(np.uint32(prefix << _ID_BITS), _NO_SUBWORD + 1)
    )


@lean_kernel
def _add_prefixes(vocabulary: Strings, table: np.ndarray) -> None:
    for subword in range(len(vocabulary.offsets) - 1):
        position, end, prefix = vocabulary.offsets[subword], vocabulary.offsets[subword + 1], _NO_PREFIX
        while position < end:
            character, position = decode_utf8(vocabulary.data, position)
            prefix = combine(prefix, np.uint64(character))
            bucket, tag = _bucket_and_tag(prefix)
            side = int(table[bucket, 0] != _EMPTY and table[bucket, 0] ^ tag > _NO_SUBWORD)
            entry = table[bucket, side]
            if entry != _EMPTY and entry ^ tag > _NO_SUBWORD:
                break
            if entry == _EMPTY or (position == end and entry ^ tag == _NO_SUBWORD):
                table[bucket, side] = tag | (subword if position == end else _NO_SUBWORD)


@lean_kernel
def _split(
    texts: Strings,
    table: np.ndarray,
    characters: np.ndarray,
    subword_at: np.ndarray,
    matches: _Matches,
    found: Subwords,
) -> None:
    count = 0
    for row in range(len(texts.offsets) - 1):
        length = _fold(texts.data[texts.offsets[row] : texts.offsets[row + 1]], characters)
        subword_at[:length] = _NO_SUBWORD
        for first in range(0, length, _SPAN):
            words = 0
            for place in range(first, min(first + _SPAN, length)):
                _store(matches, words, place, place, place + 1, _NO_PREFIX)
                words += characters[np.uint64(place)] == 32
            while words:
                words = _advance(table, characters, subword_at, matches, words)
        for subword in subword_at[:length]:
            found.ids[np.uint64(count)] = subword
            count += subword != _NO_SUBWORD
        found.offsets[row + 1] = count


@inlined
def _advance(
    table: np.ndarray, characters: np.ndarray, subword_at: np.ndarray, matches: _Matches, words: int
) -> int:
    """Reads one more character of each word, and returns how many words are unfinished.

    It takes no branch, so the processor waits for many look-ups at once.
    """
    left, one = 0, np.uint64(1)
    for word in range(words):
        matches.prefixes[word] = combine(matches.prefixes[word], characters[matches.places[word]])
        prefetch(table, 2 * np.int64(_bucket_and_tag(matches.prefixes[word])[0]))
    for word in range(words):
        start, place, end = matches.starts[word], matches.places[word], matches.ends[word]
        prefix = matches.prefixes[word]
        bucket, tag = _bucket_and_tag(prefix)
        subword = min(table[bucket, 0] ^ tag, table[bucket, 1] ^ tag)
        goes_on = (subword <= _NO_SUBWORD) & ((characters[place] != 32) | (place == start))
        is_subword = goes_on & (subword != _NO_SUBWORD)
        subword_at[start] = _choose(is_subword, subword, subword_at[start])
        end = _choose(is_subword, place + one, end)
        start, place = _choose(goes_on, start, end), _choose(goes_on, place + one, end)
        _store(matches, left, start, place, max(end, start + one), _choose(goes_on, prefix, _NO_PREFIX))
        left += goes_on | (characters[start] != 32)
    return left


@inlined
def _choose(condition: bool, if_true: np.uint64, if_false: np.uint64) -> np.uint64:
    """A conditional expression that compiles to no branch."""
    mask = np.uint64(-np.int64(condition))
    return np.uint64(if_true) & mask | np.uint64(if_false) & ~mask


@inlined
def _store(matches: _Matches, word: int, start: Any, place: Any, end: Any, prefix: np.uint64) -> None:
    at = np.uint64(word)
    matches.starts[at], matches.places[at], matches.ends[at], matches.prefixes[at] = start, place, end, prefix


@inlined
def _fold(text: np.ndarray, characters: np.ndarray) -> int:
    """Writes the code points in lower case and with single spaces, and returns how many they are."""
    characters[0], length, position, after_space = 32, 1, 0, True
    while position < len(text):
        character, position = decode_utf8(text, position)
        is_space = flags_of(character) & SPACE != 0
        characters[np.uint64(length)] = 32 if is_space else lower_case(character)
        length += not (is_space & after_space)
        after_space = is_space
    characters[np.uint64(length)] = 32  # ends the last word
    return length

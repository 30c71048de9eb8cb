"""Text as hashes of normalised words and of their n-grams. Dedup and the benchmark checks both compare these.

A word is a run of letters, digits and combining marks, in lower case. All else only separates words. In a
script without spaces each character stands alone, and counts for as much of a word as `_WORTH` says.

    "Don't  PANIC, 42!"  ->  don, t, panic, 42
    "GPU是什么"           ->  gpu, 是, 什, 么
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from webtext.tokenizer.kernels.compiling import inlined, lean_kernel
from webtext.tokenizer.kernels.hashing import mix
from webtext.tokenizer.kernels.strings import Strings, Texts, as_strings, strings_from
from webtext.tokenizer.kernels.unicode import (
    LETTER,
    MARK,
    NUMBER,
    UNSPACED,
    decode_utf8,
    flags_of,
    lower_case,
)

BATCH_BYTES = 1 << 19  # of text, so that its hashes stay in the processor's cache

# The low two bits of a word's hash tell its kind, and so its worth in sixths of a word.
_WORD, _IDEOGRAPH, _SYLLABLE, _UNSPACED_LETTER = range(4)
_WORTH = np.array([6, 6, 3, 2])

_ZERO = np.uint64(0)
_BASE = np.uint64(0x9E3779B97F4A7C15)  # an n-gram's hash is a polynomial in this, of its words' hashes
_POWERS = np.array([pow(int(_BASE), power, 2**64) for power in range(64)], np.uint64)  # enough for 20-grams
_ASCII = np.array(  # a random number for each letter and digit, whatever its case, and 0 for the rest
    [xxhash.xxh3_64_intdigest(bytes([byte]).lower()) * bytes([byte]).isalnum() for byte in range(128)],
    np.uint64,
)


class Hashes(NamedTuple):
    """The hashes of text `row` are `values[offsets[row]:offsets[row + 1]]`."""

    values: np.ndarray  # uint64
    offsets: np.ndarray  # int64

    def rows(self) -> Iterator[np.ndarray]:
        return (self.values[start:end] for start, end in pairwise(self.offsets.tolist()))

    def rows_of(self, positions: np.ndarray) -> np.ndarray:
        """The text that each of these positions in `values` belongs to."""
        return np.searchsorted(self.offsets, positions, side="right") - 1


def batches(texts: Texts) -> Iterator[tuple[int, Strings]]:
    """The texts in runs of about BATCH_BYTES, each with the number of its first row."""
    data, offsets = as_strings(texts)
    starts = np.flatnonzero(np.diff(offsets[:-1] // BATCH_BYTES, prepend=-1)).tolist()
    for start, end in pairwise([*starts, len(offsets) - 1]):
        bounds = offsets[start : end + 1]
        yield start, strings_from(data[bounds[0] : bounds[-1]], bounds - bounds[0])


def hash_words(texts: Strings) -> Hashes:
    return _words_and_ends(texts)[0]


def hash_ngrams(words: Hashes, length: int, *, short_texts_whole: bool = False) -> Hashes:
    """One n-gram for each word that ends a run worth `length` words. A text with no such run has none,
    or with `short_texts_whole` a single one, of all its words."""
    ngrams = Hashes(np.empty(len(words.values), np.uint64), np.zeros_like(words.offsets))
    _roll_ngrams(words, length * _WORTH[_WORD], short_texts_whole, ngrams)
    return Hashes(ngrams.values[: ngrams.offsets[-1]], ngrams.offsets)


def spell_ngram(text: np.ndarray, length: int, index: int) -> str:
    """The normalised words of n-gram `index` of one text's bytes."""
    words, ends = _words_and_ends(strings_from(text, np.array([0, len(text)])))
    worth = np.cumsum(_WORTH[words.values & 3])
    needed = length * _WORTH[_WORD]
    last = np.searchsorted(worth, needed) + index
    first = np.searchsorted(worth, worth[last] - needed, side="right")
    passage = text[ends[first - 1] if first else 0 : ends[last]].tobytes().decode().replace("\xad", "")
    return pc.replace_substring_regex(pc.utf8_lower(passage), r"[^\pL\pN\pM]+", " ").as_py().strip()


def _words_and_ends(texts: Strings) -> tuple[Hashes, np.ndarray]:
    room = len(texts.data) // 2 + len(texts.offsets)
    words = Hashes(np.empty(room, np.uint64), np.zeros(len(texts.offsets), np.int64))
    ends = np.empty(room, np.uint32)
    _split_words(texts, words, ends)
    return Hashes(words.values[: words.offsets[-1]], words.offsets), ends


@lean_kernel
def _split_words(texts: Strings, words: Hashes, ends: np.ndarray) -> None:
    """Fills in each word's hash, and where it ends. `state` is the hash of the open word, or 0 between words.

    Word ends defeat branch prediction. So every character stores the open word in the next free place, and
    only a separator moves on from that place.
    """
    count = 0
    for row in range(len(texts.offsets) - 1):
        position, end = texts.offsets[row], texts.offsets[row + 1]
        state = _ZERO
        while position < end:
            _store(words, ends, count, state, _WORD, position)
            byte = texts.data[np.uint64(position)]
            if byte < 128:
                position += 1
                value = _ASCII[byte]
            else:
                code_point, position = decode_utf8(texts.data, position)
                flags = flags_of(code_point)
                value = _ZERO
                if code_point == 0xAD:  # a soft hyphen is not seen
                    continue
                if flags & (LETTER | NUMBER | MARK) and flags & UNSPACED:
                    count += state != _ZERO
                    kind = _unspaced_kind(code_point)
                    _store(words, ends, count, mix(np.uint64(code_point)), kind, position)
                    count += 1
                    state = _ZERO
                elif code_point == 0xDF or code_point == 0x1E9E:  # the capital of ß is SS
                    value = _ASCII[0x73]
                    state = _extend(state, value)
                elif flags & (LETTER | NUMBER) or (flags & MARK and state):
                    value = _letter_value(code_point)
            count += (value == _ZERO) & (state != _ZERO)
            state = _extend(state, value) & (_ZERO - np.uint64(value != _ZERO))
        _store(words, ends, count, state, _WORD, end)
        count += state != _ZERO
        words.offsets[row + 1] = count


@inlined
def _store(words: Hashes, ends: np.ndarray, place: int, state: np.uint64, kind: int, end: int) -> None:
    words.values[np.uint64(place)] = state << np.uint64(2) | np.uint64(kind)
    ends[np.uint64(place)] = end


@inlined
def _extend(state: np.uint64, value: np.uint64) -> np.uint64:
    """Rotates and adds. The values are random, so no slower multiplication is needed."""
    return (state << np.uint64(7) | state >> np.uint64(57)) + value


@inlined
def _letter_value(code_point: int) -> np.uint64:
    small = lower_case(code_point)
    if small == 0x3C2:  # ς and σ have one capital
        small = 0x3C3
    elif small == 0x131:  # so do ı and i
        small = 0x69
    return _ASCII[small] if small < 128 else mix(np.uint64(small))


@inlined
def _unspaced_kind(code_point: int) -> int:
    if 0x3040 <= code_point < 0x3200 or 0xFF00 <= code_point < 0x10000:  # kana and Bopomofo
        return _SYLLABLE
    if code_point < 0x2E80 or 0xA500 <= code_point < 0xF900:  # Thai, Khmer, Tibetan and their like
        return _UNSPACED_LETTER
    return _IDEOGRAPH


@lean_kernel
def _roll_ngrams(words: Hashes, needed: int, short_texts_whole: bool, ngrams: Hashes) -> None:
    """`state` is the polynomial of words `first` to `last`: the shortest such run that is worth enough."""
    count = 0
    for row in range(len(words.offsets) - 1):
        first = words.offsets[row]
        state, worth = _ZERO, 0
        for last in range(first, words.offsets[row + 1]):
            state = state * _BASE + words.values[np.uint64(last)]
            worth += _worth(words, last)
            while worth - _worth(words, first) >= needed:
                state -= words.values[np.uint64(first)] * _POWERS[np.uint64(last - first)]
                worth -= _worth(words, first)
                first += 1
            ngrams.values[np.uint64(count)] = mix(state)
            count += worth >= needed
        count += short_texts_whole and 0 < worth < needed
        ngrams.offsets[row + 1] = count


@inlined
def _worth(words: Hashes, place: int) -> int:
    return _WORTH[words.values[np.uint64(place)] & np.uint64(3)]

"""Text as the hashes of its normalised words, which dedup and the benchmark checks both start from.

A word is a run of letters, digits and combining marks, in lower case. All else only separates words. In a
script without spaces each character stands alone, and is worth a whole word or a part of one.

    "Don't  PANIC, 42!"  ->  don, t, panic, 42
    "GPU是什么"           ->  gpu, 是, 什, 么
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.hashing import combine, mix
from webtext.kernels.intrinsics import LANES, bytes_between, load_word, trailing_zeros, unchecked, window
from webtext.kernels.strings import Strings, Texts, as_arrow, as_strings, strings_from
from webtext.kernels.unicode import (
    COMPOSING,
    LETTER,
    MARK,
    NUMBER,
    UNSPACED,
    decode_utf8,
    details_of,
    flags_of,
    lower_case,
)

BATCH_BYTES = 1 << 19  # of text, so that its hashes stay in the processor's cache

# The top three bits of a hash hold the word's worth: how much of an n-gram's word it counts as, in sixths.
WHOLE_WORD, _SYLLABLE, _UNSPACED_LETTER = 6, 3, 2

# Printers' forms of letters, as text from a PDF has them: Latin and Armenian ligatures, the Chinese radicals
# that fonts put for characters, and the joined forms of Hebrew and Arabic.
_PRINTED_RANGES = ((0x132, 0x133), (0x1C4, 0x1CC), (0x2F00, 0x2FD5), (0xFB00, 0xFDC7), (0xFE70, 0xFEFC))
_PRINTED = re.compile("[" + "".join(f"{chr(first)}-{chr(last)}" for first, last in _PRINTED_RANGES) + "]+")
_FIRST_LEAD = 0xC4  # of U+0100 in UTF-8. No character before it is a printer's form, or changes in NFC
_ZERO, _ONE = np.uint64(0), np.uint64(1)
_CASE_BITS = np.uint64(0x2020202020202020)  # lower-case letters and digits have them already
_LOW_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)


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
    """The texts, `composed`, in runs of about BATCH_BYTES, each with the number of its first row."""
    data, offsets = as_strings(texts)
    starts = np.flatnonzero(np.diff(offsets[:-1] // BATCH_BYTES, prepend=-1)).tolist()
    for start, end in pairwise([*starts, len(offsets) - 1]):
        bounds = offsets[start : end + 1]
        yield start, composed(strings_from(data[bounds[0] : bounds[-1]], bounds - bounds[0]))


def composed(texts: Strings) -> Strings:
    """In Unicode's form NFC and without ligatures, so that the way a letter is saved hides no match.

    >>> composed(as_strings(["oﬃce", "e\\u0301"])).data.tobytes().decode()
    'officeé'
    """
    may_change = np.zeros(len(texts.offsets) - 1, bool)
    _find_uncomposed(texts, may_change)
    if not may_change.any():
        return texts
    column = as_arrow(texts, pa.large_string())
    given = column.filter(may_change).to_pylist()
    normal = [unicodedata.normalize("NFC", _PRINTED.sub(_plain_letters, text)) for text in given]
    if normal == given:
        return texts
    return as_strings(pc.replace_with_mask(column, may_change, pa.array(normal, column.type)))


def _plain_letters(printed: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", printed[0])


@lean_kernel
def _find_uncomposed(texts: Strings, may_change: np.ndarray) -> None:
    for row in range(len(may_change)):
        start, end = texts.offsets[row], texts.offsets[row + 1]
        while start < end and not may_change[row]:
            leads = bytes_between(window(texts.data, start), _FIRST_LEAD, 255)
            while leads and start + trailing_zeros(leads) < end:
                code_point, _ = decode_utf8(texts.data, start + trailing_zeros(leads))
                may_change[row] |= details_of(code_point) & COMPOSING != 0
                for first, last in _PRINTED_RANGES:
                    may_change[row] |= first <= code_point <= last
                leads &= leads - _ONE
            start += LANES


def hash_words(texts: Strings) -> Hashes:
    return words_and_ends(texts)[0]


def words_and_ends(texts: Strings) -> tuple[Hashes, np.ndarray]:
    """Also where in `texts.data` each word ends."""
    room = len(texts.data) // 2 + len(texts.offsets)
    words = Hashes(np.empty(room, np.uint64), np.zeros(len(texts.offsets), np.int64))
    ends = np.empty(room, np.uint32)
    _split_words(texts, words, ends)
    return Hashes(words.values[: words.offsets[-1]], words.offsets), ends


@inlined
def worth_of(word: np.uint64) -> np.int64:
    return np.int64(word >> np.uint64(61))


@lean_kernel
def _split_words(texts: Strings, words: Hashes, ends: np.ndarray) -> None:
    """Takes plain ASCII 64 bytes at a time, and any other word alone. `position` is never inside a word."""
    data, count = texts.data, 0
    for row in range(len(texts.offsets) - 1):
        position, end = texts.offsets[row], texts.offsets[row + 1]
        while position < end:
            if data[np.uint64(position)] < 128 and position + LANES + 8 <= len(data):  # room to read ahead
                block = unchecked(data[position:])
                starts, stops, plain = _ascii_word_edges(block, end - position)
                while stops:
                    stop = trailing_zeros(stops)
                    word = _hash_ascii(block, trailing_zeros(starts), stop)
                    count = _add(words, ends, count, word, WHOLE_WORD, position + stop)
                    starts, stops = starts & starts - _ONE, stops & stops - _ONE
                finished = min(trailing_zeros(starts), plain)
                position += finished
                if finished and plain == LANES:
                    continue
            word, worth, position = _next_word(data, position, end)
            if worth:
                count = _add(words, ends, count, word, worth, position)
        words.offsets[row + 1] = count


@inlined
def _add(words: Hashes, ends: np.ndarray, count: int, word: np.uint64, worth: int, end: int) -> int:
    words.values[np.uint64(count)] = word >> np.uint64(3) | np.uint64(worth) << np.uint64(61)
    ends[np.uint64(count)] = end
    return count + 1


@inlined
def _ascii_word_edges(block: Any, bytes_left: int) -> tuple[np.uint64, np.uint64, int]:
    """Bit masks of where words start and stop in the next 64 bytes, and how many of those are ASCII text.

    A word that touches the end of that run has no stop, since it may go on.
    """
    plain = min(trailing_zeros(bytes_between(block, 128, 255)), bytes_left)
    inside = bytes_between(block, 48, 57) | bytes_between(block, 65, 90) | bytes_between(block, 97, 122)
    edges = (inside ^ inside << _ONE) & ~_ZERO >> np.uint64(LANES - plain)
    return edges & inside, edges & ~inside, plain


@inlined
def _hash_ascii(block: Any, start: int, stop: int) -> np.uint64:
    state = _ZERO
    while stop - start > 8:
        state = combine(state, load_word(block, start) | _CASE_BITS)
        start += 8
    return combine(state, load_word(block, start) & _LOW_BYTES[np.uint64(stop - start)] | _CASE_BITS)


@inlined
def _next_word(data: np.ndarray, position: int, end: int) -> tuple[np.uint64, int, int]:
    """The hash, worth and end of the word at `position`. A separator there is skipped, with no worth.

    The hash folds in a chunk at a time: up to 8 ASCII characters, as `_hash_ascii` does, or any other one.
    """
    state, chunk, filled = _ZERO, _ZERO, 0
    while position < end:
        code_point, after = decode_utf8(data, position)
        flags = flags_of(code_point)
        if flags & UNSPACED and flags & (LETTER | NUMBER | MARK):
            if filled:
                break
            return mix(np.uint64(code_point)), _unspaced_worth(code_point), after
        if flags & (LETTER | NUMBER) or (flags & MARK and filled):
            folded = _fold_case(code_point)
            if folded == 0xDF:  # the capital of ß is SS
                folded = 0x73
                state, chunk, filled = _append(state, chunk, filled, folded)
            state, chunk, filled = _append(state, chunk, filled, folded)
        elif not filled:
            return _ZERO, 0, after
        elif code_point != 0xAD:  # a soft hyphen is not seen
            break
        position = after
    return combine(state, chunk), WHOLE_WORD if filled else 0, position


@inlined
def _append(state: np.uint64, chunk: np.uint64, filled: int, letter: int) -> tuple[np.uint64, np.uint64, int]:
    if filled == 8 or (filled and letter >= 128):
        state, filled = combine(state, chunk), 0
    if letter >= 128:
        return state, ~np.uint64(letter), 8
    return state, (chunk if filled else _CASE_BITS) | np.uint64(letter) << np.uint64(8 * filled), filled + 1


@inlined
def _fold_case(code_point: int) -> int:
    """Lower case, but ς becomes σ and ı becomes i, since each pair has one capital."""
    small = lower_case(code_point)
    return 0x3C3 if small == 0x3C2 else 0x69 if small == 0x131 else small


@inlined
def _unspaced_worth(code_point: int) -> int:
    if 0x3040 <= code_point < 0x3200 or 0xFF00 <= code_point < 0x10000:  # kana and Bopomofo
        return _SYLLABLE
    if code_point < 0x2E80 or 0xA500 <= code_point < 0xF900:  # Thai, Khmer, Tibetan and their like
        return _UNSPACED_LETTER
    return WHOLE_WORD

"""Measures what tells written text from shuffled words and from the output of a Markov chain.

Shuffled text has few of the pairs of words that the vocabulary knows. A chain's pairs are real, but it
drifts from one subject to the next, so its rare words seldom recur, and it leaves brackets open.
"""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import as_int, inlined, lean_kernel
from webtext.kernels.intrinsics import LANES, bytes_between, trailing_zeros, window
from webtext.kernels.strings import Strings
from webtext.pipeline.common.matching.words import Hashes
from webtext.pipeline.stages.score.classifier.terms import Terms, TermTable, pair_hash

BAND_RANKS = (100, 800, 5_000)  # words fall into bands by their rank in the vocabulary, and unknown ones last
GAPS = (8, 64)  # in words: a repeat is near, middling or far

_BANDS, _REPEATS = len(BAND_RANKS) + 2, len(GAPS) + 2
_SLOT_MASK = np.uint64(2**13 - 1)
_ONE = np.uint64(1)


class Counts(NamedTuple):
    """A row for each text."""

    words: np.ndarray  # by band, and by the gap since the word last occurred; a new word counts last
    pairs: np.ndarray  # by whether each of the two words is in the first band, and whether the pair is known
    runs: np.ndarray  # words by the length of the repeated passage that they continue: 0, 2, 3, 4, or more
    marks: np.ndarray  # brackets and quotes that pair up, those that don't, and sentences in lower case


def count_coherence(texts: Strings, words: Hashes, terms: Terms, table: TermTable) -> Counts:
    """`texts` are windows, so a word's place in its text fits in a uint16."""
    widths = _BANDS * _REPEATS, 4 * 2, 5, 3
    counts = Counts(*(np.zeros((len(texts.offsets) - 1, width), np.int32) for width in widths))
    _count_words(words.values, terms, table, np.empty((2, int(_SLOT_MASK) + 1), np.uint16), counts)
    _count_marks(texts, counts.marks)
    return counts


def coherence_measures(counts: Counts) -> np.ndarray:
    """The square root of each count's share of its group, followed by the log of each group's size."""
    groups = [*np.hsplit(counts.words, _BANDS), *np.hsplit(counts.pairs, 4), counts.runs, counts.marks]
    sizes = [group.sum(axis=1, keepdims=True) + 1 for group in groups]
    shares = [np.sqrt(group / size) for group, size in zip(groups, sizes, strict=True)]
    return np.hstack([*shares, np.log(np.hstack(sizes))])


@lean_kernel
def _count_words(
    hashes: np.ndarray, terms: Terms, table: TermTable, last_seen: np.ndarray, counts: Counts
) -> None:
    """`last_seen` has the last place of a word, and of a pair, with each hash. A newer one may evict it."""
    for row in range(len(terms.offsets) - 1):
        first, last = terms.offsets[row], terms.offsets[row + 1]
        text, words, pairs = hashes[first:last], terms.words[first:last], terms.pairs[first:last]
        by_word, by_pair, by_run = counts.words[row], counts.pairs[row], counts.runs[row]
        last_seen[:] = 0
        run, was_common, before = 0, 0, np.uint64(0)
        for place in range(len(text)):
            word, band = text[place], _band(table, words[place])
            seen = _replace(last_seen[0], word, place)
            gap = (place - seen > GAPS[0]) + (place - seen > GAPS[1])
            is_new = (text[np.uint64(seen)] != word) | (place == 0)
            by_word[np.uint64(band * _REPEATS + max(gap, is_new * (_REPEATS - 1)))] += 1
            is_known = (pairs[place] < len(table.rarity) - 1) & (place > 0)
            by_pair[np.uint64(4 * was_common + 2 * (band == 0) + is_known)] += 1
            seen = _replace(last_seen[1], pair_hash(before, word), place)
            run = (run + 1) * ((seen > 0) & (text[np.uint64(seen)] == word))
            by_run[np.uint64(min(run, 4))] += 1
            was_common, before = as_int(band == 0), word


@inlined
def _band(table: TermTable, rank: int) -> int:
    return (rank >= BAND_RANKS[0]) + (rank >= BAND_RANKS[1]) + (rank >= BAND_RANKS[2]) + (rank >= table.words)


@inlined
def _replace(places: np.ndarray, key: np.uint64, place: int) -> int:
    earlier = as_int(places[key & _SLOT_MASK])
    places[key & _SLOT_MASK] = place
    return earlier


@lean_kernel
def _count_marks(texts: Strings, marks: np.ndarray) -> None:
    for row in range(len(texts.offsets) - 1):
        text, in_brackets, in_quotes = texts.data[texts.offsets[row] : texts.offsets[row + 1]], False, False
        for position in range(0, len(text), LANES):
            block = window(text, position)
            stops = bytes_between(block, 46, 46) << _ONE & bytes_between(block, 32, 32)
            marks[row, 2] += stops << _ONE & bytes_between(block, 97, 122) != 0
            # 0x9C and 0x9D are the last bytes of the curly quotes.
            found = (
                bytes_between(block, 40, 41) | bytes_between(block, 34, 34) | bytes_between(block, 156, 157)
            )
            while found:
                place = position + trailing_zeros(found)
                byte, found = text[place], found & found - _ONE
                if byte == 40 or byte == 41:
                    marks[row, np.uint64(in_brackets == (byte == 40))] += 1
                    in_brackets = byte == 40
                elif byte == 34 or (place and text[place - 1] == 0x80):
                    opens = byte == 156 or (byte == 34 and (place == 0 or text[place - 1] <= 32))
                    marks[row, np.uint64(in_quotes == opens)] += 1
                    in_quotes = opens

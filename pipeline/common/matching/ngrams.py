"""Hashes of n-grams. The n-gram that ends at a word is the shortest run up to it that is worth n words."""

import numpy as np
import pyarrow.compute as pc

from webtext.kernels.compiling import lean_kernel
from webtext.kernels.strings import strings_from
from webtext.pipeline.common.matching.words import WHOLE_WORD, Hashes, words_and_ends, worth_of

_BASE = np.uint64(0xD6E8FEB86659FD93)  # an n-gram's hash is a polynomial in this, of its words' hashes
_POWERS = np.array([pow(int(_BASE), power, 2**64) for power in range(1536)], np.uint64)  # for 500 Thai words


def hash_ngrams(words: Hashes, length: int, *, short_texts_whole: bool = False) -> Hashes:
    """A text too short for an n-gram has none, or with `short_texts_whole` a single one, of all its words."""
    ngrams = Hashes(np.empty(len(words.values), np.uint64), np.zeros_like(words.offsets))
    _roll(words, length * WHOLE_WORD, short_texts_whole, ngrams)
    return Hashes(ngrams.values[: ngrams.offsets[-1]], ngrams.offsets)


def spell_ngram(text: np.ndarray, length: int, index: int) -> str:
    """The normalised words of n-gram `index` of one text's bytes."""
    words, ends = words_and_ends(strings_from(text, np.array([0, len(text)])))
    worth, needed = np.array(worth_of(words.values)).cumsum(), length * WHOLE_WORD  # type: ignore[arg-type]
    last = np.searchsorted(worth, needed) + index
    first = np.searchsorted(worth, worth[last] - needed, side="right")
    passage = text[ends[first - 1] if first else 0 : ends[last]].tobytes().decode().replace("\xad", "")
    return pc.replace_substring_regex(pc.utf8_lower(passage), r"[^\pL\pN\pM]+", " ").as_py().strip()


@lean_kernel
def _roll(words: Hashes, needed: int, short_texts_whole: bool, ngrams: Hashes) -> None:
    """`state` is the polynomial of the words from `first` to `last`, and `worth` is their worth."""
    count = 0
    for row in range(len(words.offsets) - 1):
        first = words.offsets[row]
        state, worth = np.uint64(0), np.int64(0)
        for last in range(first, words.offsets[row + 1]):
            newest, oldest = words.values[np.uint64(last)], words.values[np.uint64(first)]
            state = state * _BASE + newest
            worth += worth_of(newest)
            while worth - worth_of(oldest) >= needed:
                state -= oldest * _POWERS[np.uint64(last - first)]
                worth -= worth_of(oldest)
                first += 1
                oldest = words.values[np.uint64(first)]
            ngrams.values[np.uint64(count)] = state
            count += bool(worth >= needed)
        count += bool(short_texts_whole and 0 < worth < needed)
        ngrams.offsets[row + 1] = count

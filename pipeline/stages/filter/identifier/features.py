"""Turns a text into words and runs of letters, and adds up their weights for all profiles at once.

Each is hashed to a slot, which is a row in a table of weights. The table has no keys: most of a profile's
weights are 0, so two features that share a slot add a little noise and no more.

    "To be"  ->  " to", " to ", the word "to", " be", " be ", the word "be"
"""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import as_int, inlined, lean_kernel
from webtext.kernels.hashing import combine
from webtext.kernels.intrinsics import prefetch
from webtext.kernels.strings import Strings
from webtext.kernels.unicode import decode_utf8, is_continuation

CACHE_LINE = 64
LANES = 256  # columns of weights: one for each profile, padded to whole cache lines
GRAM_SLOTS = 1 << 16  # as many slots for words follow those for runs of four letters
SLOTS = 2 * GRAM_SLOTS
WINDOWS, WINDOW_BYTES = 8, 256  # the most that is read of a text
SUMMED = 256  # this many weights of 8 bits can be added up in 16
LONGEST_WORD = 24  # a window's edge moves by up to this many bytes, so as not to cut a word
MOST_FEATURES = 2 * WINDOWS * (WINDOW_BYTES + LONGEST_WORD)
IGNORED, BLANK = 0, ord(" ")


class Sample(NamedTuple):
    """Which parts of a text are read: windows of one size, evenly spaced."""

    windows: int = WINDOWS
    size: int = WINDOW_BYTES


class Workspace(NamedTuple):
    slots: np.ndarray  # by script, of which Latin is 0 and all others are 1
    counts: np.ndarray  # of those slots
    letter_bytes: np.ndarray  # by script
    sums: np.ndarray  # by lane, and 0 between texts

    @classmethod
    def empty(cls) -> "Workspace":
        counts, letter_bytes = np.zeros((2, 2), np.int64)
        return cls(np.empty((2, MOST_FEATURES), np.int32), counts, letter_bytes, np.zeros(LANES, np.uint16))


@lean_kernel
def mean_weights(
    texts: Strings,
    sample: Sample,
    folded: np.ndarray,
    weights: np.ndarray,
    space: Workspace,
    means: np.ndarray,
) -> None:
    """Sets `means[text, lane]`, which starts at 0, to the mean weight of the text's features."""
    lanes = weights.shape[1]
    for row in range(len(means)):
        script = find_features(texts, row, sample, folded, space)
        slots, count, sums, mean = space.slots[script], space.counts[script], space.sums, means[row]
        for first in range(0, count, SUMMED):
            for index in range(first, min(first + SUMMED, count)):
                found, ahead = weights[np.uint64(slots[index])], slots[min(index + 16, count - 1)] * lanes
                for line in range(0, lanes, CACHE_LINE):
                    prefetch(weights, ahead + line)
                    for lane in range(CACHE_LINE):
                        sums[np.uint64(line + lane)] += found[np.uint64(line + lane)]
            for lane in range(lanes):
                mean[lane], sums[lane] = mean[lane] + np.float32(sums[lane]), 0
        for lane in range(lanes):
            mean[lane] /= max(count, 1)


@lean_kernel
def find_features(texts: Strings, row: int, sample: Sample, folded: np.ndarray, space: Workspace) -> int:
    """Fills `space` from evenly spaced windows of one text, and returns the script that has more bytes.

    Latin names and commands are common in other scripts, so only that script is to be judged.
    `folded` maps each code point to a letter, BLANK or IGNORED.
    """
    for script in range(2):
        space.counts[script] = space.letter_bytes[script] = 0
    first, end = texts.offsets[row], texts.offsets[row + 1]
    stride = max(sample.size, (end - first + sample.windows - 1) // sample.windows)
    for start in range(first, end, stride):
        stop = _word_edge(texts.data, min(start + sample.size, end), end)
        _read_window(
            texts.data, _word_edge(texts.data, start, end) if start > first else start, stop, folded, space
        )
    return as_int(space.letter_bytes[1] > space.letter_bytes[0])


@inlined
def _word_edge(data: np.ndarray, position: int, end: int) -> int:
    limit = min(position + LONGEST_WORD - 3, end)
    while position < end and (
        is_continuation(data[position]) or (position < limit and data[position] > BLANK)
    ):
        position += 1
    return position


@inlined
def _read_window(data: np.ndarray, position: int, stop: int, folded: np.ndarray, space: Workspace) -> None:
    recent, word, script = BLANK, np.uint64(0), 0  # `recent` holds four letters, 16 bits to each
    while position < stop or recent != BLANK:
        before, letter = position, BLANK
        if position < stop:
            code_point, position = decode_utf8(data, position)
            letter = folded[min(code_point, len(folded) - 1)]
        if letter == IGNORED:
            continue
        if recent != BLANK and (letter == BLANK or _is_one_letter_word(letter)):
            _add(space, script, 0, combine(np.uint64(0), np.uint64(recent << 16 | BLANK)))
            _add(space, script, GRAM_SLOTS, word)
            recent, word = BLANK, np.uint64(0)
        if letter == BLANK:
            continue
        script = 0 if letter < 0x370 or 0x1E00 <= letter < 0x1F00 else 1
        space.letter_bytes[script] += position - before
        if _is_one_letter_word(letter):
            _add(space, script, GRAM_SLOTS, combine(np.uint64(0), np.uint64(letter)))
            continue
        is_first, recent, word = recent == BLANK, recent << 16 | letter, combine(word, np.uint64(letter))
        if not is_first:
            _add(space, script, 0, combine(np.uint64(0), np.uint64(recent)))


@inlined
def _is_one_letter_word(letter: int) -> bool:
    """Kana, Chinese characters and Hangul syllables are too many for their runs to recur."""
    return 0x3040 <= letter < 0xA000 or 0xAC00 <= letter < 0xD7A4


@inlined
def _add(space: Workspace, script: int, first_slot: int, key: np.uint64) -> None:
    space.slots[script, space.counts[script]] = first_slot + (as_int(key) & GRAM_SLOTS - 1)
    space.counts[script] += 1

"""Measures how a text is written, whatever it is about: its lines, its marks, how common its words are."""

from collections.abc import Sequence

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.intrinsics import LANES, bytes_between, count_ones, trailing_zeros, window
from webtext.kernels.strings import Strings
from webtext.pipeline.stages.score.classifier.terms import COMMON_RANKS

LONG_LINE = 150
BYTE_RANGES = ("AZ", "09", "\x80\xff", "()", "#&", "<>", "[`", "{~", *(2 * mark for mark in ".,!?:;\"'-/"))
MEASURES = (
    *("length", "line length", "long lines", "length of long lines", "finished lines"),
    *("word length", "variety", *(f"commonest {rank}" for rank in COMMON_RANKS)),
    *BYTE_RANGES,
)

_RANGES = np.array([[ord(bound) for bound in bounds] for bounds in BYTE_RANGES], np.uint8)
_ENDS_SENTENCE = np.isin(np.arange(256), [*b'.?!"', "”".encode()[-1]])
_ONE = np.uint64(1)


def measure_style(texts: Strings, word_tallies: np.ndarray) -> np.ndarray:
    """A row of MEASURES for each text. `word_tallies` comes from `weigh_terms`."""
    size = np.diff(texts.offsets) + 1
    in_ranges, line_tallies = (
        np.zeros((len(size), len(_RANGES)), np.int64),
        np.zeros((len(size), 3), np.int64),
    )
    _scan(texts, in_ranges, line_tallies)
    lines, long, finished = line_tallies.T
    words, distinct = word_tallies[:, 0] + 1, word_tallies[:, 1]
    return np.column_stack(
        [
            *(np.log(size), np.log(size / (lines + 1)), long / size, np.log1p(long), finished / size),
            *(size / words, np.log1p(distinct) / np.log1p(words), word_tallies[:, 2:] / words[:, None]),
            np.sqrt(in_ranges / size[:, None]),
        ]
    )


def measure_layout(texts: Strings, names: Sequence[str]) -> np.ndarray:
    """Some of the MEASURES that don't depend on words."""
    no_words = np.zeros((len(texts.offsets) - 1, 2 + len(COMMON_RANKS)), np.int64)
    return measure_style(texts, no_words)[:, [MEASURES.index(name) for name in names]]


@lean_kernel
def _scan(texts: Strings, in_ranges: np.ndarray, line_tallies: np.ndarray) -> None:
    for row in range(len(texts.offsets) - 1):
        text, line_start = texts.data[texts.offsets[row] : texts.offsets[row + 1]], 0
        for position in range(0, len(text), LANES):
            block = window(text, position)
            for kind in range(len(_RANGES)):
                in_ranges[row, kind] += count_ones(bytes_between(block, _RANGES[kind, 0], _RANGES[kind, 1]))
            newlines = bytes_between(block, 10, 10)
            while newlines:
                line_end = position + trailing_zeros(newlines)
                _add_line(text, line_start, line_end, line_tallies[row])
                line_start, newlines = line_end + 1, newlines & newlines - _ONE
        _add_line(text, line_start, len(text), line_tallies[row])


@inlined
def _add_line(text: np.ndarray, start: int, end: int, tally: np.ndarray) -> None:
    """Tallies lines that are not blank, and the bytes of long ones and of those that end a sentence."""
    while end > start and text[end - 1] <= 32:
        end -= 1
    length = end - start
    if length:
        tally[0] += 1
        tally[1] += length * (length > LONG_LINE)
        tally[2] += length * _ENDS_SENTENCE[text[end - 1]]

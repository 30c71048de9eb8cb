"""Cuts text into pre-tokens, the pieces that no merge may cross, exactly as a pattern does.

One loop walks the texts a window at a time. `boundaries` finds the starts in each window for a named pattern.
For any other, `regex` has found them beforehand, and the loop only reads them off.
"""

from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.intrinsics import (
    LANES,
    bytes_between,
    count_ones,
    prefetch,
    trailing_zeros,
    unchecked,
    window,
)
from webtext.kernels.strings import Strings
from webtext.tokenizer.boundaries import digit_starts, gpt2_starts, later_starts
from webtext.tokenizer.masks import NONE, ONE, SETTLED, STRIDE, bit, bytes_equal, classify
from webtext.tokenizer.patterns import CL100K, DEFAULT, O200K, OTHER, Pattern

BATCH = 1024  # `split` pauses once it has found this many pre-tokens
BATCH_ROOM = BATCH + 2 * LANES  # the length of its `bounds` and `row_ends`

_READ_AHEAD = 2048
_PLACE = ("row", "position", "unfinished")  # the string, its next window, and its last start so far
_MASKS = (
    *("letters", "numbers", "spaces", "blanks", "capitals", "smalls", "marks", "joined", "breaks"),
    *("symbols", "long_symbols", "tails", "words", "prefixes", "lower", "caseless"),
)
_PATTERN = ("family", "max_digits", "keeps_ending_whole")
_STATE = np.dtype(
    [(name, np.int64) for name in (*_PATTERN, *_PLACE, "is_first", "digits")]
    + [(name, np.uint64) for name in _MASKS]
)


class Splitter(NamedTuple):
    """Numba compiles nothing for a field that is None, so GPT-2's users don't wait for the other patterns."""

    state: np.ndarray  # one record: the pattern, how far `split` has come, and the masks of its last step
    by_case: bool | None  # False for cl100k, and True for o200k
    given: np.ndarray | None  # for any other expression, 1 at each byte that starts a pre-token


def new_splitter(pattern: Pattern, strings: Strings) -> Splitter:
    """That of a named pattern serves for other strings too, after `rewind`."""
    state = np.zeros(1, _STATE)
    for name in _PATTERN:
        state[name] = getattr(pattern, name)
    given = _starts_by_regex(pattern, strings) if pattern.family == OTHER else None
    return Splitter(state, {CL100K: False, O200K: True}.get(pattern.family), given)


def _starts_by_regex(pattern: Pattern, strings: Strings) -> np.ndarray:
    """Marks where each match starts or ends, so text between matches is kept."""
    import regex

    find, starts = regex.compile(pattern.regex).finditer, np.zeros(len(strings.data) + 1, np.uint8)
    characters = np.flatnonzero(np.append(strings.data & 0xC0 != 0x80, True))  # where each one starts
    for start, end in pairwise(strings.offsets.tolist()):
        spans = map(regex.Match.span, find(str(strings.data[start:end].data, "utf-8")))
        starts[characters[characters.searchsorted(start) :][np.fromiter(chain.from_iterable(spans), int)]] = 1
    return starts


@inlined
def rewind(splitter: Splitter) -> None:
    state = splitter.state[0]
    state.row = state.position = state.unfinished = 0


@inlined
def is_finished(splitter: Splitter, strings: Strings) -> bool:
    return splitter.state[0].row == len(strings.offsets) - 1


@inlined
def split(
    strings: Strings, splitter: Splitter, bounds: Any, row_ends: Any, never_joined: Any = None
) -> tuple[int, int]:
    """Finds the next batch of pre-tokens.

    Returns how many it found, and how many strings ended. Pre-token `i` is `data[bounds[i]:bounds[i + 1]]`,
    and the `j`th string ended after `row_ends[j]` of them.

    With the pairs of bytes that a vocabulary has `never_joined`, it also cuts those beyond ASCII.
    """
    state, data = splitter.state[0], strings.data
    offsets, output = unchecked(strings.offsets), unchecked(bounds)
    output[0], position, found, ended = state.unfinished, state.position, 0, 0
    while state.row < len(strings.offsets) - 1 and max(found, ended) < BATCH:
        start, end = offsets[state.row], offsets[state.row + 1]
        if position == start:
            _begin_text(state)
        while position < end and found < BATCH:
            text = window(data, position)
            prefetch(data, position + _READ_AHEAD)
            inside = ~NONE if end - position >= LANES else bit(end - position) - ONE
            starts = _starts(data, position, end, text, inside, state, splitter.by_case, splitter.given)
            if never_joined is not None:
                leads = bytes_between(text, 0xC0, 0xFF) & inside & SETTLED
                starts |= _safe_cuts(data, position, leads, never_joined)
            starts &= inside & SETTLED & ~np.uint64(state.is_first)
            found = _list_bits(starts, position, output, found + 1) - 1
            position, state.is_first = position + STRIDE, False
        if position < end:
            break
        found += end > start
        output[found], row_ends[ended], position = end, found, end
        state.row, ended = state.row + 1, ended + 1
    state.position, state.unfinished = position, output[found]
    return found, ended


@inlined
def _begin_text(state: Any) -> None:
    state.is_first = True
    state.letters = state.numbers = state.spaces = state.blanks = state.capitals = state.smalls = NONE
    state.marks = state.joined = state.breaks = state.symbols = state.long_symbols = state.tails = NONE
    state.words = state.prefixes = state.lower = state.caseless = NONE


@inlined
def _starts(
    data: np.ndarray, start: int, end: int, text: Any, inside: np.uint64, state: Any, by_case: Any, given: Any
) -> np.uint64:
    if given is not None:
        return bytes_equal(window(given, start), 1)
    classes = classify(data, start, text, inside, state, by_case)
    if by_case is None:
        starts = gpt2_starts(text, classes, state)
    else:
        starts = later_starts(data, start, end, text, classes, state)
    if state.max_digits:
        starts |= digit_starts(classes, state)
    state.letters, state.numbers, state.spaces = classes.letters, classes.numbers, classes.spaces
    state.blanks, state.marks = classes.blanks, classes.marks
    state.capitals, state.smalls = classes.capitals, classes.smalls
    return starts & ~classes.continuations


@inlined
def _safe_cuts(data: np.ndarray, start: int, places: np.uint64, never_joined: np.ndarray) -> np.uint64:
    """Those of `places` whose byte no merge joins to the one before."""
    text, found = unchecked(data), NONE
    while places:
        place = trailing_zeros(places)
        pair = text[max(start + place - 1, 0)] * 256 + text[start + place]
        found |= np.uint64(unchecked(never_joined)[pair]) << np.uint64(place)
        places &= places - ONE
    return found


@inlined
def _list_bits(bits: np.uint64, base: int, output: Any, found: int) -> int:
    """Appends `base` plus the place of each set bit. Writing a few too many is cheaper than a branch."""
    total = found + count_ones(bits)
    while bits:
        for offset in range(16):
            output[found + offset] = base + trailing_zeros(bits)
            bits &= bits - ONE
        found += 16
    return total


@lean_kernel
def _mark_starts(strings: Strings, splitter: Splitter, bounds: Any, row_ends: Any, marks: Any) -> None:
    while not is_finished(splitter, strings):
        for index in range(split(strings, splitter, bounds, row_ends)[0]):
            marks[bounds[index]] = True


def pre_token_starts(strings: Strings, pattern: Pattern = DEFAULT) -> np.ndarray:
    """For each byte, whether a pre-token starts there."""
    is_start, (bounds, row_ends) = np.zeros(len(strings.data), np.bool_), np.empty((2, BATCH_ROOM), np.int64)
    _mark_starts(strings, new_splitter(pattern, strings), bounds, row_ends, is_start)
    return is_start

"""What the splitter knows of 64 bytes of text, as masks that hold one bit for each byte, lowest first.

It settles `STRIDE` bytes at a step, and the rest of the window is there to look ahead. A class's mask covers
every byte of its characters. The masks of the step before say what this one's first byte follows.
"""

from typing import Any, NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined
from webtext.kernels.intrinsics import bytes_between, trailing_zeros
from webtext.kernels.unicode import (
    CAPITAL,
    LETTER,
    MARK,
    NUMBER,
    SMALL,
    SPACE,
    decode_utf8,
    details_of,
    flags_of,
)

STRIDE = 56
NONE, ONE = np.uint64(0), np.uint64(1)
SETTLED = np.uint64((1 << STRIDE) - 1)

_WHOLE_CHARACTERS = np.uint64((1 << 60) - 1)  # one that starts here ends inside the window
_BLANK, _A, _Z, _CAPITAL_A, _CAPITAL_Z, _ZERO, _NINE, _TAB, _RETURN = b" azAZ09\t\r"


class Classes(NamedTuple):
    inside: np.uint64  # of the text; the next one's bytes may follow in the window
    continuations: np.uint64  # not the first of their character
    letters: np.uint64
    numbers: np.uint64
    spaces: np.uint64
    blanks: np.uint64
    capitals: np.uint64  # these three cover only ASCII, unless `by_case`
    smalls: np.uint64
    marks: np.uint64


@inlined
def classify(data: np.ndarray, start: int, text: Any, inside: np.uint64, old: Any, by_case: Any) -> Classes:
    """`text` points to the window at `data[start]`. A character may have begun in the step of `old`."""
    capitals, smalls = bytes_between(text, _CAPITAL_A, _CAPITAL_Z), bytes_between(text, _A, _Z)
    blanks, marks = bytes_equal(text, _BLANK), old.marks >> STRIDE
    letters = capitals | smalls | old.letters >> STRIDE
    numbers = bytes_between(text, _ZERO, _NINE) | old.numbers >> STRIDE
    spaces = bytes_between(text, _TAB, _RETURN) | blanks | old.spaces >> STRIDE
    capitals, smalls = capitals | old.capitals >> STRIDE, smalls | old.smalls >> STRIDE
    beyond_ascii = bytes_between(text, 0xC0, 0xFF) & inside & _WHOLE_CHARACTERS
    while beyond_ascii:
        place = trailing_zeros(beyond_ascii)
        code_point, after = decode_utf8(data, start + place)
        character, flags = bit(after - start) - bit(place), flags_of(code_point)
        letters |= character if flags & LETTER else NONE
        numbers |= character if flags & NUMBER else NONE
        spaces |= character if flags & SPACE else NONE
        if by_case is not None and by_case:
            capitals |= character if details_of(code_point) & CAPITAL else NONE
            smalls |= character if details_of(code_point) & SMALL else NONE
            marks |= character if flags & MARK else NONE
        beyond_ascii &= beyond_ascii - ONE
    continuations = bytes_between(text, 0x80, 0xBF)
    return Classes(inside, continuations, letters, numbers, spaces, blanks, capitals, smalls, marks)


@inlined
def bit(place: int) -> np.uint64:
    return ONE << np.uint64(place)


@inlined
def bytes_equal(text: Any, byte: int) -> np.uint64:
    return bytes_between(text, byte, byte)


@inlined
def follows(mask: np.uint64, old_mask: np.uint64) -> np.uint64:
    """The bytes that come right after one in `mask`."""
    return mask << ONE | old_mask >> (STRIDE - 1) & ONE


@inlined
def firsts(mask: np.uint64, old_mask: np.uint64) -> np.uint64:
    """The first byte of each run."""
    return mask & ~follows(mask, old_mask)


@inlined
def spread(seeds: np.uint64, runs: np.uint64, old_spread: np.uint64) -> np.uint64:
    """Each of `runs`, from its first seed on. An addition's carry travels along it.

    runs    0111101110
    seeds   0010000001
    spread  0011100000
    """
    seeds = (seeds | follows(NONE, old_spread)) & runs
    return (runs + seeds ^ runs | seeds) & runs

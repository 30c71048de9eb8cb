r"""Cuts text into pre-tokens, the pieces that no merge may cross, exactly as GPT-2's `PATTERN` does.

The pattern comes down to three rules about where a pre-token starts:

1. where the class changes (letter, number, white space, other), except after a blank, which joins the word;
2. at the last character of a run of white space, unless the text ends there;
3. after a contraction, and not inside it, if its apostrophe starts a pre-token.

Each is worked out for many bytes at once, on masks that hold one bit for each byte:

    text     we'll  go!
    starts   1010011001    "we", "'ll", " ", " go", "!"
"""

from typing import Any

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.intrinsics import count_ones, prefetch, trailing_zeros
from webtext.kernels.strings import Strings
from webtext.kernels.unicode import LETTER, NUMBER, SPACE, decode_utf8, flags_of
from webtext.kernels.vectors import LANES, bytes_between, unchecked, window

PATTERN = r"""'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""

BATCH = 512  # `split` pauses once it has found this many pre-tokens
BATCH_ROOM = BATCH + 2 * LANES  # the length of its `bounds` and `row_ends`

_STRIDE = 56  # bytes settled at each step; the rest of the window is there to look ahead
_READ_AHEAD = 2048
_NONE, _ONE = np.uint64(0), np.uint64(1)
_SETTLED = np.uint64((1 << _STRIDE) - 1)
_WHOLE_CHARACTERS = np.uint64((1 << 60) - 1)  # one that starts here ends inside the window
_BLANK, _APOSTROPHE, _A, _Z, _CAPITAL_A, _CAPITAL_Z, _ZERO, _NINE, _TAB, _RETURN = b" 'azAZ09\t\r"
_D, _E, _L, _M, _R, _S, _T, _V = b"delmrstv"


@inlined
def split(
    strings: Strings, row: int, start: int, bounds: np.ndarray, row_ends: np.ndarray, never_joined: Any = None
) -> tuple[int, int]:
    """Finds the next batch of pre-tokens, from byte `start`, which lies in string `row`.

    Returns how many it found, and how many strings ended. Pre-token `i` is `data[bounds[i]:bounds[i + 1]]`,
    and the `j`th string ended after `row_ends[j]` of them. To go on, call again from the last bound.

    Given the pairs of bytes that a vocabulary has `never_joined`, it also cuts those beyond ASCII.
    """
    offsets, output, found, ended = unchecked(strings.offsets), unchecked(bounds), 0, 0
    while row + ended < len(strings.offsets) - 1 and max(found, ended) < BATCH:
        end = offsets[row + ended + 1]
        found = _split_text(strings.data, start, end, output, found, never_joined)
        if output[found] < end:
            break
        row_ends[ended], start = found, end
        ended += 1
    return found, ended


@inlined
def _split_text(data: np.ndarray, start: int, end: int, output: Any, found: int, never_joined: Any) -> int:
    """Appends the starts in `data[start:end]`, or a batch of them, and one more bound that is not counted."""
    # Each mask's value at the step before. The text begins as if after white space.
    old_letters = old_numbers = old_spaces = old_blanks = old_joined = _NONE
    first = _ONE
    while start < end:
        if found > BATCH:
            return found - 1
        text = window(data, start)
        prefetch(data, start + _READ_AHEAD)
        inside = ~_NONE if end - start >= LANES else (_ONE << np.uint64(end - start)) - _ONE
        letters, numbers, spaces = _classify(data, start, text, inside)
        letters |= old_letters >> _STRIDE  # a character may have begun in the step before
        numbers |= old_numbers >> _STRIDE
        spaces |= old_spaces >> _STRIDE
        blanks, continuations = bytes_between(text, _BLANK, _BLANK), bytes_between(text, 0x80, 0xBF)

        changes = letters ^ _follows(letters, old_letters) | numbers ^ _follows(numbers, old_numbers)
        changes |= spaces ^ _follows(spaces, old_spaces)
        last_spaces = spaces & (inside & ~spaces) >> _ONE
        last_spaces |= (last_spaces & continuations) >> _ONE  # back to the character's first byte
        last_spaces |= (last_spaces & continuations) >> _ONE
        starts = (changes & ~_follows(blanks, old_blanks) | last_spaces) & ~continuations | first

        joined = old_joined >> _STRIDE
        apostrophes = starts & bytes_between(text, _APOSTROPHE, _APOSTROPHE) & _SETTLED
        if apostrophes:
            joined |= _contraction_letters(text, apostrophes, inside)
        starts = (starts | _follows(joined, old_joined)) & ~joined
        if never_joined is not None:
            starts |= _safe_cuts(
                data, start, bytes_between(text, 0xC0, 0xFF) & inside & _SETTLED, never_joined
            )

        found = _list_bits(starts & inside & _SETTLED, start, output, found)
        old_letters, old_numbers, old_spaces, old_blanks, old_joined = (
            letters,
            numbers,
            spaces,
            blanks,
            joined,
        )
        first = _NONE
        start += _STRIDE
    output[found] = end
    return found


@inlined
def _classify(data: np.ndarray, start: int, text: Any, inside: np.uint64) -> tuple[Any, Any, Any]:
    """Masks of the bytes that belong to letters, to numbers and to white space."""
    letters = bytes_between(text, _A, _Z) | bytes_between(text, _CAPITAL_A, _CAPITAL_Z)
    numbers = bytes_between(text, _ZERO, _NINE)
    spaces = bytes_between(text, _TAB, _RETURN) | bytes_between(text, _BLANK, _BLANK)
    beyond_ascii = bytes_between(text, 0xC0, 0xFF) & inside & _WHOLE_CHARACTERS
    while beyond_ascii:
        place = trailing_zeros(beyond_ascii)
        code_point, after = decode_utf8(data, start + place)
        character = (_ONE << np.uint64(after - start)) - (_ONE << np.uint64(place))
        flags = flags_of(code_point)
        letters |= character if flags & LETTER else _NONE
        numbers |= character if flags & NUMBER else _NONE
        spaces |= character if flags & SPACE else _NONE
        beyond_ascii &= beyond_ascii - _ONE
    return letters, numbers, spaces


@inlined
def _safe_cuts(data: np.ndarray, start: int, places: np.uint64, never_joined: np.ndarray) -> np.uint64:
    """Those of `places` whose byte no merge joins to the one before."""
    text, found = unchecked(data), _NONE
    while places:
        place = trailing_zeros(places)
        pair = text[max(start + place - 1, 0)] * 256 + text[start + place]
        found |= np.uint64(unchecked(never_joined)[pair]) << np.uint64(place)
        places &= places - _ONE
    return found


@inlined
def _follows(mask: np.uint64, old_mask: np.uint64) -> np.uint64:
    """The bytes that come right after one in `mask`."""
    return mask << _ONE | old_mask >> (_STRIDE - 1) & _ONE


@inlined
def _contraction_letters(text: Any, apostrophes: np.uint64, inside: np.uint64) -> np.uint64:
    """The letters of each 's, 't, 'm, 'd, 're, 've and 'll that begins at one of `apostrophes`."""
    after = apostrophes << _ONE
    single = after & (bytes_between(text, _S, _T) | bytes_between(text, _M, _M) | bytes_between(text, _D, _D))
    r_or_v = after & (bytes_between(text, _R, _R) | bytes_between(text, _V, _V))
    ells = bytes_between(text, _L, _L)
    second = (r_or_v << _ONE & bytes_between(text, _E, _E) | (after & ells) << _ONE & ells) & inside
    return single | second >> _ONE | second


@inlined
def _list_bits(bits: np.uint64, base: int, output: Any, found: int) -> int:
    """Appends `base` plus the place of each set bit. Writing a few too many is cheaper than a branch."""
    total = found + count_ones(bits)
    while bits:
        for offset in range(16):
            output[found + offset] = base + trailing_zeros(bits)
            bits &= bits - _ONE
        found += 16
    return total


@lean_kernel
def _mark_starts(strings: Strings, bounds: np.ndarray, row_ends: np.ndarray, is_start: np.ndarray) -> None:
    row = start = 0
    while start < len(strings.data):
        count, ended = split(strings, row, start, bounds, row_ends)
        for index in range(count):
            is_start[bounds[index]] = True
        row, start = row + ended, bounds[count]


def pre_token_starts(strings: Strings) -> np.ndarray:
    """For each byte, whether a pre-token starts there."""
    is_start = np.zeros(len(strings.data), np.bool_)
    _mark_starts(strings, np.empty(BATCH_ROOM, np.int64), np.empty(BATCH_ROOM, np.int64), is_start)
    return is_start

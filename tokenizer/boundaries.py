"""Where pre-tokens start under each named pattern, worked out on masks for many bytes at once.

Each function takes the window's classes, and the splitter's record with the masks of the step before.
It leaves its own there for the next step. Before a text's first step they are all empty.
"""

from typing import Any

import numpy as np

from webtext.kernels.compiling import inlined
from webtext.kernels.intrinsics import trailing_zeros
from webtext.kernels.unicode import CAPITAL, LETTER, MARK, SPACE, decode_utf8, details_of, flags_of
from webtext.tokenizer.masks import (
    NONE,
    ONE,
    SETTLED,
    STRIDE,
    Classes,
    bit,
    bytes_equal,
    firsts,
    follows,
    spread,
)
from webtext.tokenizer.patterns import GPT2, O200K

_APOSTROPHE, _SLASH, _LINE_FEED, _RETURN = b"'/\n\r"
_D, _E, _L, _M, _R, _S, _T, _V = b"delmrstv"
_LONG_S_LEAD, _LONG_S_END = "ſ".encode()  # it equals s where case is ignored


@inlined
def gpt2_starts(text: Any, classes: Classes, old: Any) -> np.uint64:
    """Where the class changes, except after a blank; and at the last of the spaces before something else.

    text     we'll  go!
    starts   1010011001    "we", "'ll", " ", " go", "!"
    """
    changes = classes.letters ^ follows(classes.letters, old.letters)
    changes |= classes.numbers ^ follows(classes.numbers, old.numbers)
    changes |= classes.spaces ^ follows(classes.spaces, old.spaces)
    starts = changes & ~follows(classes.blanks, old.blanks) | _last_spaces(classes) | np.uint64(old.is_first)
    return _with_contractions(text, starts, starts, classes, old)


@inlined
def later_starts(data: np.ndarray, start: int, end: int, text: Any, classes: Classes, old: Any) -> np.uint64:
    r"""For cl100k and o200k. Any one space or symbol leads a word, and line breaks join what is before them.

    text     (go!!↵  ↵  7
    starts   100100100111    "(go", "!!\n", "  \n", " ", " ", "7"
    """
    breaks = bytes_equal(text, _LINE_FEED) | bytes_equal(text, _RETURN)
    symbols, long_symbols, tails = _symbols(text, breaks, classes, old)
    symbol_starts = firsts(symbols, old.symbols) & ~follows(classes.blanks, old.blanks)
    spaces, words = classes.spaces & ~tails, classes.letters | classes.marks & ~long_symbols
    prefixes = symbols & ~long_symbols | spaces & ~breaks
    starts = symbol_starts | firsts(words, old.words) & ~follows(prefixes, old.prefixes)
    starts |= firsts(classes.numbers, old.numbers) | firsts(spaces, old.spaces & ~old.tails)
    starts |= _last_spaces(classes) & ~breaks
    indents = spaces & ~breaks & follows(breaks, old.breaks) & ~starts & classes.inside & SETTLED
    while indents:
        place = trailing_zeros(indents)
        starts |= bit(place) if _is_last_indent(data, start + place, end, old.keeps_ending_whole) else NONE
        indents &= indents - ONE
    if old.family == O200K:
        starts = _with_contractions(text, starts, follows(words, old.words), classes, old)
        starts |= _case_starts(data, start, end, words & ~old.joined, classes, old)
    else:
        starts = _with_contractions(text, starts, symbol_starts, classes, old)
    old.breaks, old.symbols, old.long_symbols, old.tails = breaks, symbols, long_symbols, tails
    old.words, old.prefixes = words, prefixes
    return starts


@inlined
def digit_starts(classes: Classes, old: Any) -> np.uint64:
    """After every `max_digits` characters of a number."""
    digits, starts = classes.numbers & ~classes.continuations & SETTLED, NONE
    later, count = follows(classes.numbers, old.numbers), old.digits
    while digits:
        digit = digits & ~(digits - ONE)
        is_due = count == old.max_digits
        starts |= digit & later if is_due else NONE
        count = 1 if is_due or not digit & later else count + 1
        digits ^= digit
    old.digits = count
    return starts


@inlined
def _last_spaces(classes: Classes) -> np.uint64:
    """The last character of each run of white space that does not end the text."""
    last = classes.spaces & (classes.inside & ~classes.spaces) >> ONE
    last |= (last & classes.continuations) >> ONE  # back to its first byte
    return last | (last & classes.continuations) >> ONE


@inlined
def _symbols(text: Any, breaks: np.uint64, classes: Classes, old: Any) -> tuple[Any, Any, Any]:
    """The runs of symbols; the parts of them that can't lead a word; and the line breaks that end them.

    In o200k those parts take in marks, and those tails take in slashes, which are then no symbols. As each
    depends on the other, but only on earlier bytes, repeating settles them.
    """
    slashes, tails = bytes_equal(text, _SLASH) if old.family == O200K else NONE, NONE
    while True:
        plain = ~(classes.letters | classes.numbers | classes.spaces | classes.marks | tails)
        seconds = plain & ~classes.continuations & follows(plain | classes.blanks, old.symbols | old.blanks)
        long_symbols = spread(seconds, plain | classes.marks, old.long_symbols)
        symbols, guess = plain | long_symbols, tails
        tails = spread(breaks & follows(symbols, old.symbols), breaks | slashes, old.tails)
        if not (tails ^ guess) & slashes:
            return symbols, long_symbols, tails


@inlined
def _is_last_indent(data: np.ndarray, position: int, end: int, keeps_ending_whole: bool) -> bool:
    """Whether the white space from `position` on holds no more line breaks. It may outrun the window."""
    while position < end:
        code_point, position = decode_utf8(data, position)
        is_break = code_point in (_LINE_FEED, _RETURN)
        if is_break or not flags_of(code_point) & SPACE:
            return not is_break
    return not keeps_ending_whole


@inlined
def _case_starts(
    data: np.ndarray, start: int, end: int, words: np.uint64, classes: Classes, old: Any
) -> np.uint64:
    """o200k cuts at a capital that comes after a small letter, and at those that end a caseless word."""
    lower = spread(classes.smalls, words & ~classes.capitals, old.lower)
    caseless = words & ~classes.capitals & ~lower
    starts = classes.capitals & follows(lower, old.lower)
    doubtful = classes.capitals & follows(caseless, old.caseless) & classes.inside & SETTLED
    while doubtful:
        place = trailing_zeros(doubtful)
        starts |= bit(place) if _capitals_end_word(data, start + place, end) else NONE
        doubtful &= doubtful - ONE
    old.lower, old.caseless = lower, caseless
    return starts


@inlined
def _capitals_end_word(data: np.ndarray, position: int, end: int) -> bool:
    while position < end:
        code_point, position = decode_utf8(data, position)
        if not details_of(code_point) & CAPITAL:
            return not flags_of(code_point) & (LETTER | MARK)
    return True


@inlined
def _with_contractions(text: Any, starts: Any, allowed: np.uint64, classes: Classes, old: Any) -> np.uint64:
    """A contraction that begins at an `allowed` byte is never cut, and a start follows it.

    In o200k it joins the word before it, unless that ends in a contraction already.
    """
    joined, before = old.joined >> STRIDE, old.joined
    apostrophes = allowed & bytes_equal(text, _APOSTROPHE) & SETTLED
    while apostrophes:
        place = trailing_zeros(apostrophes)
        after = place + _contraction_bytes(text[place + 1], text[place + 2], old.family != GPT2) + 1
        is_second = old.family == O200K and follows(joined, before) & bit(place) != 0
        if after > place + 1 and classes.inside & bit(after - 1) and not is_second:
            joined |= bit(after) - bit(place + (old.family != O200K))
        apostrophes &= apostrophes - ONE
    old.joined = joined
    return (starts | follows(joined, before)) & ~joined


@inlined
def _contraction_bytes(first: int, second: int, in_any_case: bool) -> int:
    """The length of the s, t, m, d, re, ve or ll that these two bytes begin with, or 0."""
    if in_any_case and first == _LONG_S_LEAD and second == _LONG_S_END:
        return 2
    small = 0x20 if in_any_case else 0
    one, two = first | small, second | small
    is_single = (one == _S) | (one == _T) | (one == _M) | (one == _D)
    return is_single + 2 * (((one == _R) | (one == _V)) & (two == _E) | (one == _L) & (two == _L))

"""Writes a block's text with the white space that a reader of the page would see."""

import numpy as np

from webtext.kernels.compiling import inlined
from webtext.kernels.unicode import (
    LETTER,
    MARK,
    NUMBER,
    PUNCTUATION,
    SPACE,
    UNSPACED,
    UPPER,
    decode_utf8,
    encode_utf8,
    flags_of,
)
from webtext.pipeline.stages.extract.html.tags import BLANK, GREATER, LESS, byte_at, find_byte, skip_indent
from webtext.pipeline.stages.extract.html.traits import CLASSED, CODE, KEEPS_LINES, LINE, LINK, PRE
from webtext.pipeline.stages.extract.html.tree import LINE_GAP, WORD_GAP, Tree

NEWLINE, _TAB, _AMPERSAND, _DOLLAR, _COLON, _FULL_STOP, _SMALL_G, _SMALL_L, _SMALL_N = b"\n\t&$:.gln"
_NO_BREAK_SPACE, _EN_DASH, _ELLIPSIS, _WIDE_SPACE = 0xA0, 0x2013, 0x2026, 0x3000


@inlined
def write_gap(tree: Tree, index: int, last: int, text: np.ndarray, start: int, end: int) -> int:
    """Appends what comes before `runs[index]` to `text[start:end]`, which ends in the character `last`."""
    run = tree.runs[index]
    first, _ = _read_character(tree.html, run["start"])
    if run["breaks"] or (run["gap"] == LINE_GAP and text[end - 1] != NEWLINE and first != NEWLINE):
        end = trim(text, start, end, BLANK)
        for _ in range(max(run["breaks"], 1 + run["blank_lines"])):
            text[end] = NEWLINE
            end += 1
    elif text[end - 1] > BLANK:
        text[end] = _separator(tree, index, last, first)
        end += text[end] != 0
    return end


@inlined
def _separator(tree: Tree, index: int, last: int, first: int) -> int:
    """The byte, or 0, between two runs on a line.

    Some words are parted only by a style sheet, as in <span>Ann</span><span>May 5</span>. But tags also
    fall inside words, as in <b>W</b>ord. So a new word takes a change of case or to digits, or two
    elements side by side that each have a class. One word after a full stop, as in json.<b>Decoder</b>, is a
    dotted name.
    """
    run, previous = tree.runs[index], tree.runs[index - 1]
    right, left = tree.elements[run["element"]], tree.elements[previous["element"]]
    before, after = flags_of(last), flags_of(first)
    if run["gap"] >= WORD_GAP:
        is_plain = not (left["traits"] | right["traits"]) & (CLASSED | LINK)  # not a menu or a byline
        is_wrap = is_plain and _holds(tree.html, previous["end"], run["start"], NEWLINE)
        return 0 if (before & PUNCTUATION or is_wrap) and _needs_no_space(last, first) else BLANK
    if left["inherited"] & right["inherited"] & CODE or (before | after) & UNSPACED:
        return 0
    if last == first == _DOLLAR:  # two formulas
        return BLANK
    are_siblings = run["shared"] != run["element"] and run["shared"] != previous["element"]
    ends_word = before & (LETTER | UPPER) == LETTER or before & MARK != 0 or last == _COLON
    ends_sentence = last == _FULL_STOP and _holds(tree.html, run["start"], run["end"], BLANK)
    if after & UPPER and (ends_word or ends_sentence or (are_siblings and before & NUMBER)):
        return BLANK
    if not (after & (LETTER | NUMBER) and (ends_word or before & (LETTER | NUMBER))):
        return 0
    if run["images"] or (are_siblings and ends_word and after & NUMBER):
        return BLANK
    if not (are_siblings and left["traits"] & right["traits"] & CLASSED):
        return 0
    is_lone_letter = _is_word_edge(tree.html, previous["end"] - 2) or _is_word_edge(
        tree.html, run["start"] + 1
    )
    return 0 if is_lone_letter else BLANK


@inlined
def _holds(html: np.ndarray, start: int, end: int, byte: int) -> bool:
    return find_byte(html[:end], start, byte) < end


@inlined
def _is_word_edge(html: np.ndarray, position: int) -> bool:
    return byte_at(html, position) in (BLANK, LESS, GREATER)


@inlined
def write_run(tree: Tree, index: int, last: int, text: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Appends `runs[index]` to `text[start:end]`. Returns the new `end` and `last`, which is 0 at first."""
    html, run = tree.html, tree.runs[index]
    traits = tree.elements[run["element"]]["inherited"]
    position, run_end = run["start"] + 0, run["end"]
    while position < run_end:
        character = byte_at(html, position)
        if BLANK < character < 127 and character != _AMPERSAND:  # the usual case, kept short for speed
            text[np.uint64(end)] = last = character
            position, end = position + 1, end + 1
            continue
        character, position = _read_character(html, position)
        if not flags_of(character) & SPACE:
            if not (_is_invisible(character) or (_is_joiner(character) and not last)):
                end, last = encode_utf8(character, text, end), character
            continue
        if character == NEWLINE and traits & (PRE | KEEPS_LINES):
            end = trim(text, start, end, BLANK)
            space = NEWLINE if last else 0
        elif traits & PRE:
            space = _TAB if character == _TAB else BLANK
        elif not last:
            is_indent = character == _NO_BREAK_SPACE and traits & (LINE | CODE)
            space = BLANK if is_indent or (traits & LINE and skip_indent(html, run["start"])) else 0
        elif text[end - 1] <= BLANK:
            is_indent = BLANK < character < _WIDE_SPACE or traits & KEEPS_LINES != 0
            space = BLANK if is_indent and _is_in_margin(text, end) else 0
        elif character == NEWLINE and last > _EN_DASH:  # Chinese and Japanese source wraps anywhere
            while position < run_end and html[position] <= BLANK:
                position += 1
            following = (
                position if position < run_end else tree.runs[min(index + 1, len(tree.runs) - 1)]["start"]
            )
            space = 0 if _needs_no_space(last, _read_character(html, following)[0]) else BLANK
        else:
            space = _WIDE_SPACE if character == _WIDE_SPACE else BLANK
        if space:
            end = encode_utf8(space, text, end)
    return end, last


@inlined
def trim(text: np.ndarray, start: int, end: int, lowest: int) -> int:
    """Where `text[start:end]` ends without trailing tabs and blanks, and newlines if `lowest` is NEWLINE."""
    while end > start and (lowest <= text[end - 1] <= BLANK or text[end - 1] == _TAB):
        end -= 1
    return end


@inlined
def _is_in_margin(text: np.ndarray, end: int) -> bool:
    """Whether only blanks, and at most 40, have been written since a newline."""
    return text[trim(text, max(end - 40, 1), end, BLANK) - 1] == NEWLINE


@inlined
def _read_character(html: np.ndarray, position: int) -> tuple[int, int]:
    """Lexbor writes only four entities in text: &amp; &lt; &gt; and &nbsp;."""
    if html[position] != _AMPERSAND:
        return decode_utf8(html, position)
    letter = byte_at(html, position + 1)
    if letter == _SMALL_N:
        return _NO_BREAK_SPACE, position + 6
    if letter in (_SMALL_L, _SMALL_G):
        return LESS if letter == _SMALL_L else GREATER, position + 4
    return _AMPERSAND, position + 5


@inlined
def _needs_no_space(left: int, right: int) -> bool:
    """Whether they meet within Chinese or Japanese, which use Western quotes and dashes too."""
    low, high = min(left, right), max(left, right)
    return _is_wide(high) and (_is_wide(low) or _EN_DASH < low <= _ELLIPSIS)


@inlined
def _is_wide(character: int) -> bool:
    """Whether it is Chinese or Japanese, their punctuation included."""
    return 0x2E80 <= character < 0xA000 or 0xFF00 <= character < 0xFFA0 or 0x20000 <= character < 0x40000


@inlined
def _is_joiner(character: int) -> bool:
    """Joiners, direction marks and variation selectors, which show nothing on their own."""
    return 0x200C <= character <= 0x200F or 0x202A <= character <= 0x202E or 0xFE00 <= character <= 0xFE0F


@inlined
def _is_invisible(character: int) -> bool:
    """Control codes, soft hyphens, zero-width spaces, and the private code points of icon fonts."""
    return (
        character < BLANK
        or 0x7F <= character < 0xA0
        or 0xE000 <= character < 0xF900
        or character in (0xAD, 0x200B, 0x2060, 0xFEFF)
    )

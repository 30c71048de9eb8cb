"""A parsed page as arrays: its elements, and the runs of text between its tags.

It is read from markup that is properly nested, by nesting.py or by Lexbor. One pass over the bytes that
Lexbor writes is many times faster than visiting its nodes from Python.
"""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.hashing import combine
from webtext.pipeline.stages.extract.html.lexicon import Lexicon, key_of, look_up
from webtext.pipeline.stages.extract.html.tags import (
    BANG,
    BLANK,
    GREATER,
    LESS,
    QUERY,
    SLASH,
    TAG,
    byte_at,
    find_byte,
    find_end_tag,
    is_blank,
    is_digit,
    is_letter,
    read_attributes,
    read_name,
    skip_comment,
)
from webtext.pipeline.stages.extract.html.traits import (
    BLOCK,
    BREAK,
    CELL,
    CODE,
    GRID,
    GUTTER,
    HEADING,
    HIDDEN,
    HIDING,
    HOVERING,
    ICON,
    IMAGE,
    INSET,
    ITEM,
    KEEPS_LINES,
    LINE,
    LINK,
    PARAGRAPH,
    PRE,
    ROLES,
    SCRIPT,
    SECTION,
    UNREAD,
    VOID,
    trait_lexicon,
)

ELEMENT = np.dtype(
    [
        ("tag", np.uint64),
        ("path", np.uint64),  # a hash of its own and its ancestors' tags and roles
        ("traits", np.int64),
        ("inherited", np.int64),  # its own traits and its ancestors'. A block does not inherit LINE
        ("parent", np.int32),
        ("names_start", np.int32),
        ("names_end", np.int32),
        ("items", np.int32),  # how many of its children are list items or cells
        ("number", np.int32),  # its place among those, from 1
        ("item", np.int32),  # the list item that it is or lies in, or 0
        ("list_depth", np.int32),
        ("cell", np.int32),  # the table cell that it is or lies in, or 0
        ("first_block", np.int32),
        ("end_block", np.int32),
        ("is_hidden_inline", np.int32),  # it is hidden within a line, like an icon's label
        ("has_sections", np.int32),  # it is a section with a heading, or one of its children so far is
    ],
    align=True,
)
RUN = np.dtype(
    [
        ("start", np.int32),
        ("end", np.int32),
        ("element", np.int32),
        # What lies between the previous run and this one:
        ("shared", np.int32),  # the innermost element that holds both
        ("gap", np.int32),  # the widest of the gaps below
        ("breaks", np.int32),  # how many <br>
        ("blank_lines", np.int32),  # of code, where each line is an element
        ("images", np.int32),
        ("tags", np.int32),
    ]
)
_NO_ELEMENT, _NO_RUN = np.zeros(1, ELEMENT)[0], np.zeros(1, RUN)[0]
NO_GAP, WORD_GAP, LINE_GAP, BLOCK_GAP = range(4)
_BUTTON = key_of("<button")


class Tree(NamedTuple):
    """Only elements that hold text are listed, in document order, after a root that is its own parent."""

    html: np.ndarray
    elements: np.ndarray
    runs: np.ndarray
    names: np.ndarray  # keys: each element's tag, attributes and class names


def read_tree(html: np.ndarray) -> Tree:
    """`html` is valid UTF-8."""
    most = np.count_nonzero(html == LESS) + 2
    tree = Tree(html, np.empty(most, ELEMENT), np.empty(most, RUN), np.empty(len(html) + 2, np.uint64))
    tree.elements[0], tree.runs[0] = _NO_ELEMENT, _NO_RUN
    element_count, run_count = _read(tree, trait_lexicon())
    return Tree(html, tree.elements[:element_count], tree.runs[:run_count], tree.names)


@lean_kernel
def _read(tree: Tree, lexicon: Lexicon) -> tuple[int, int]:
    """`current` is the open element. `runs[run_count]` gathers what comes before the next text."""
    html, elements, runs, _ = tree
    position = current = run_count = 0
    element_count = 1
    while position < len(html):
        run = runs[run_count]
        if html[position] != LESS:
            end = find_byte(html, position, LESS)
            if _is_text(html, position, end, elements[current], run):
                run["start"], run["end"], run["element"] = position, end, current
                run_count += 1
                _begin(runs[run_count], current)
            position = end
        elif byte_at(html, position + 1) in (BANG, QUERY):
            position = skip_comment(html, position)
        elif byte_at(html, position + 1) == SLASH:
            tag, position = read_name(html, position + 2, TAG)
            position = find_byte(html, position, GREATER) + 1
            if tag in (TAG, elements[current]["tag"]) and current:
                closed = elements[current]
                if not run_count or runs[run_count - 1]["element"] < current:
                    element_count = current  # it held no text
                    run["blank_lines"] += _is_line_of_code(closed, elements[closed["parent"]])
                current = np.int64(closed["parent"])  # type: ignore[assignment]
                run["shared"] = min(run["shared"], current)
                _widen_gap(run, closed, elements[current])
        else:
            follows_text = run_count > 0 and runs[run_count - 1]["element"] >= current
            position = _open(tree, position, lexicon, element_count, current, follows_text)
            _widen_gap(run, elements[element_count], elements[current])
            if elements[element_count]["traits"] & SCRIPT:
                position = find_end_tag(html, position, elements[element_count]["tag"])
            elif not elements[element_count]["traits"] & VOID:
                current = element_count
                element_count += 1
    return element_count, run_count


@inlined
def _begin(run: np.void, shared: int) -> None:
    run["shared"] = shared
    run["gap"] = run["breaks"] = run["blank_lines"] = run["images"] = run["tags"] = 0


@inlined
def _open(
    tree: Tree, position: int, lexicon: Lexicon, index: int, parent_index: int, follows_text: bool
) -> int:
    """Reads a start tag into `elements[index]`. Returns the position after it.

    `follows_text` is whether the parent holds text before it.
    """
    element, parent = tree.elements[index], tree.elements[parent_index]
    tag, position = read_name(tree.html, position + 1, TAG)
    start = tree.elements[index - 1]["names_end"]
    tree.names[start] = tag
    element["names_start"], element["tag"] = start, tag
    position = _read_start_tag(tree, position, lexicon, element, parent)
    is_hover_card = element["traits"] & parent["traits"] & HOVERING and follows_text
    if is_hover_card or (element["traits"] & HIDING and not _is_seen_in_prose(element, parent)):
        element["traits"] |= HIDDEN
    if element["traits"] & INSET and parent["inherited"] & PARAGRAPH:
        element["traits"] &= ~BLOCK
    traits = element["traits"]
    element["parent"], element["first_block"], element["end_block"] = parent_index, 0, 0
    element["inherited"] = parent["inherited"] & ~(LINE if traits & BLOCK else 0) | traits
    element["path"] = combine(parent["path"], tag + np.uint64(traits & ROLES))
    element["is_hidden_inline"] = not traits & BLOCK and (traits & HIDDEN or parent["is_hidden_inline"]) != 0
    if parent["inherited"] & PRE and (tag == _BUTTON or parent["is_hidden_inline"]):  # "Copy"
        element["is_hidden_inline"] = True
    parent["items"] += traits & (ITEM | CELL) != 0
    element["number"] = parent["items"]
    element["item"] = index if traits & ITEM else parent["item"]
    element["list_depth"] = parent["list_depth"] + (traits & ITEM != 0)
    element["cell"] = index if traits & CELL else parent["cell"]
    return position


@inlined
def _read_start_tag(tree: Tree, start: int, lexicon: Lexicon, element: np.void, parent: np.void) -> int:
    """The id of a heading, or of a section among sections, is an anchor. Such a section is read again."""
    traits = look_up(lexicon, element["tag"])
    is_anchor, element["has_sections"] = traits & HEADING != 0, False
    while True:
        element["names_end"], element["traits"], element["items"] = element["names_start"] + 1, traits, 0
        end = read_attributes(tree.html, start, lexicon, element, tree.names, is_anchor)
        if is_anchor or not (element["traits"] & SECTION and _is_before_heading(tree.html, end, lexicon)):
            return end
        is_anchor, parent["has_sections"], element["has_sections"] = parent["has_sections"] != 0, True, True
        if not is_anchor:
            return end


@inlined
def _is_before_heading(html: np.ndarray, position: int, lexicon: Lexicon) -> bool:
    """Whether a heading starts within the next three tags, which leaves room for an empty anchor."""
    for _ in range(3):
        tag, position = read_name(html, find_byte(html, position, LESS) + 1, TAG)
        if look_up(lexicon, tag) & BLOCK:
            return look_up(lexicon, tag) & HEADING != 0
    return False


@inlined
def _is_seen_in_prose(element: np.void, parent: np.void) -> bool:
    """aria-hidden hides from screen readers only. Outside a paragraph's words it marks icons and copies."""
    traits = element["traits"]
    return parent["inherited"] & (PARAGRAPH | LINK | CODE) == PARAGRAPH and not traits & (BLOCK | ICON | LINK)


@inlined
def _is_line_of_code(element: np.void, parent: np.void) -> bool:
    is_line = element["traits"] & (LINE | GUTTER | HIDDEN) == LINE and not parent["traits"] & LINE
    return is_line and parent["inherited"] & PRE != 0


@inlined
def _widen_gap(run: np.void, element: np.void, parent: np.void) -> None:
    """Notes that one of `element`'s tags lies before `run`."""
    traits = element["traits"]
    run["tags"] += 1
    if element["inherited"] & UNREAD:
        return
    if parent["inherited"] & PRE and traits & (BLOCK | LINE):
        run["gap"] = max(run["gap"], WORD_GAP if traits & CELL else LINE_GAP)
    elif traits & BLOCK:
        run["gap"] = BLOCK_GAP
    run["breaks"] += traits & BREAK != 0
    run["images"] += traits & IMAGE != 0


@inlined
def _is_text(html: np.ndarray, start: int, end: int, element: np.void, run: np.void) -> bool:
    """Whether the bytes make a run. Mere white space only widens the gap."""
    if element["inherited"] & UNREAD:
        return False
    if element["is_hidden_inline"]:  # but a drop cap may be drawn, with its letter for screen readers alone
        after = byte_at(html, find_byte(html, end, GREATER) + 1)
        return run["gap"] == BLOCK_GAP and end == start + 1 and is_letter(html[start]) and is_letter(after)
    if element["traits"] & GUTTER and _is_number(html, start, end):
        return False
    if element["inherited"] & (PRE | KEEPS_LINES) and not element["traits"] & GRID:
        return True
    if not is_blank(html, start, end):
        return True
    run["gap"] = max(run["gap"], WORD_GAP)
    return False


@inlined
def _is_number(html: np.ndarray, start: int, end: int) -> bool:
    digits = blanks = 0
    for position in range(start, end):
        digits += is_digit(html[position])
        blanks += html[position] <= BLANK
    return 0 < digits == end - start - blanks

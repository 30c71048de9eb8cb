"""Refuses pages that would cost a parser far more than their size suggests.

An HTML parser searches its open elements at most tags, and copies every formatting tag that was left open
into each later paragraph. Both are estimated here from the raw bytes, by much simpler rules than its own.
"""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.hashing import hash_bytes
from webtext.pipeline.stages.extract.html.lexicon import Lexicon, look_up
from webtext.pipeline.stages.extract.html.tags import (
    GREATER,
    LESS,
    SLASH,
    TAG,
    byte_at,
    find_byte,
    find_end_tag,
    is_letter,
    read_name,
)
from webtext.pipeline.stages.extract.html.traits import (
    BLOCK,
    CELL,
    FORMATTING,
    GRID,
    SCRIPT,
    SELF_ENDING,
    VOID,
    trait_lexicon,
)
from webtext.schemas.errors import InputError

MAX_BYTES = 32 << 20
MAX_TAGS = 1_000_000
MAX_BLOCKS = 200_000
MAX_DEPTH = 4096
MAX_SEARCH = 200_000_000  # the depth at each tag, summed
MAX_COPIED_BYTES = 512 << 20
_NODE_BYTES = 100  # at least, for an element in the parser's tree
_KINDS = 1 << 14  # of formatting tags that are told apart


class PageRefused(InputError):
    """The page is past a stated limit. The message says which."""


class _Open(NamedTuple):
    """The stack of open elements."""

    names: np.ndarray
    traits: np.ndarray
    kinds: np.ndarray  # a hash of the whole start tag: a parser keeps few copies of equal ones
    sizes: np.ndarray  # of the start tag


def check_markup(page: bytes) -> None:
    html = np.frombuffer(page, np.uint8)
    tags = int(np.count_nonzero(html == LESS))
    if tags > MAX_TAGS:
        raise PageRefused(f"the page has more than {MAX_TAGS:,} tags")
    if tags * (len(page) + _NODE_BYTES * tags) <= MAX_COPIED_BYTES:
        return  # too small to reach any of the limits below
    stack = _Open(np.empty(MAX_DEPTH + 1, np.uint64), *np.empty((3, MAX_DEPTH + 1), np.int64))
    depth, search, copied = _estimate(html, trait_lexicon(), stack, np.zeros(_KINDS, np.bool_))
    if depth > MAX_DEPTH:
        raise PageRefused(f"the page's elements are nested more than {MAX_DEPTH:,} deep")
    if search > MAX_SEARCH:
        raise PageRefused(f"the page's tags are nested more than {MAX_SEARCH:,} levels deep in all")
    if copied > MAX_COPIED_BYTES:
        raise PageRefused(f"the page's unclosed formatting tags would grow past {MAX_COPIED_BYTES >> 20} MiB")


@lean_kernel
def _estimate(
    html: np.ndarray, lexicon: Lexicon, stack: _Open, is_dangling: np.ndarray
) -> tuple[int, int, int]:
    """The depth, the search and the bytes copied, at the end or where either of the first two is too much."""
    depth = search = dangling = copied = position = 0
    while depth <= MAX_DEPTH and search <= MAX_SEARCH:
        start = find_byte(html, position, LESS)
        if start == len(html):
            break
        is_end = byte_at(html, start + 1) == SLASH
        position = start + 1 + is_end
        if not is_letter(byte_at(html, position)):
            continue
        name, position = read_name(html, position, TAG)
        position, traits = find_byte(html, position, GREATER), look_up(lexicon, name)
        search += depth
        if is_end or traits & SELF_ENDING:
            closed = _closed_by(name, is_end, stack, depth)
            if not traits & (CELL | GRID):  # formatting ends with its cell
                dangling += _leave_dangling(stack, closed + 1, depth, is_dangling)
            depth = closed
        if is_end or traits & VOID or (html[position - 1] == SLASH and not traits & (BLOCK | FORMATTING)):
            continue
        if traits & SCRIPT:
            position = find_end_tag(html, position, name)
        elif traits & FORMATTING:
            stack.kinds[depth] = hash_bytes(html, start, position) % np.uint64(_KINDS)
        stack.names[depth], stack.traits[depth], stack.sizes[depth] = name, traits, position - start
        depth += 1
        copied += dangling if traits & BLOCK else 0
    return depth, search, copied


@inlined
def _leave_dangling(stack: _Open, start: int, end: int, is_dangling: np.ndarray) -> int:
    """Notes the formatting tags among elements that end without a tag. Returns the size of the new kinds."""
    size = 0
    for place in range(start, end):
        if stack.traits[place] & FORMATTING and not is_dangling[stack.kinds[place]]:
            is_dangling[stack.kinds[place]] = True
            size += _NODE_BYTES + stack.sizes[place]
    return size


@inlined
def _closed_by(name: np.uint64, is_end: bool, stack: _Open, depth: int) -> int:
    """The place of the element that a tag closes, or `depth`. A <li> closes the <li> before it."""
    for place in range(depth - 1, -1, -1):
        if stack.names[place] == name:
            return place
        if not is_end and stack.traits[place] & (BLOCK | SELF_ENDING) == BLOCK:
            break
    return depth

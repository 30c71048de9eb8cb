"""Lists a page's tags, and takes out what we never read: over half of a usual page's bytes.

    <a class="more" href="/a/long/path"><!-- ad --><script>track()</script>
    <a class="more"  ><script></script>

Whatever looks doubtful is left as it is, for the parser.
"""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.pipeline.stages.extract.html.lexicon import NO_KEY, Lexicon, key_of, look_up
from webtext.pipeline.stages.extract.html.limits import MAX_TAGS
from webtext.pipeline.stages.extract.html.listing_signs import has_listing
from webtext.pipeline.stages.extract.html.signs import (
    DOUBTFUL,
    LISTINGS,
    SCRIPTS,
    SELF_CLOSED,
    attribute_signs,
    code_signs,
    is_plain_script,
    picture_signs,
    sign_lexicon,
)
from webtext.pipeline.stages.extract.html.tags import (
    BANG,
    BLANK,
    EQUALS,
    GREATER,
    HYPHEN,
    LESS,
    QUERY,
    SLASH,
    SPARE_BYTES,
    TAG,
    byte_at,
    copy_bytes,
    find_byte,
    find_end_tag,
    is_letter,
    read_attribute,
    read_name,
    skip_comment,
)
from webtext.pipeline.stages.extract.html.traits import IMAGE, PRE, RAW, SCRIPT, VOID, trait_lexicon

TOKEN = np.dtype([("tag", np.uint64), ("start", np.int32), ("end", np.int32)])

_TITLE, _SCRIPT, _STYLE, _PLAINTEXT = map(key_of, ("<title", "<script", "<style", "<plaintext"))
_BRACKET, _CAPITAL_C = b"[C"


class Slimmed(NamedTuple):
    html: np.ndarray
    tokens: np.ndarray  # its tags, with text between them. A doctype or the like has NO_KEY as its tag
    signs: int  # bits of signs.py. An attribute that gives one stays


def slim(page: bytes) -> Slimmed:
    html = np.empty(len(page) + SPARE_BYTES, np.uint8)
    tokens = np.empty(min(len(page) // 2, MAX_TAGS) + 1, TOKEN)
    length, count, signs = _slim(np.frombuffer(page, np.uint8), trait_lexicon(), sign_lexicon(), html, tokens)
    html, tokens = html[:length], tokens[:count]
    is_false_sign = signs & (LISTINGS | DOUBTFUL) == LISTINGS and not has_listing(html, tokens)
    return Slimmed(html, tokens, signs & ~LISTINGS if is_false_sign else signs)


@lean_kernel
def _slim(
    html: np.ndarray, lexicon: Lexicon, sign_names: Lexicon, output: np.ndarray, tokens: np.ndarray
) -> tuple[int, int, int]:
    """All that is wanted of `html[:done]` is in `output[:written]`."""
    position = done = written = count = signs = 0
    is_in_pre = False
    while position < len(html):
        start, token = find_byte(html, position, LESS), tokens[count]
        token["start"], is_end = written + start - done, byte_at(html, start + 1) == SLASH
        position = start + 1 + is_end
        if count == MAX_TAGS:
            signs = ~0  # the rest is not looked at
            break
        if not is_letter(byte_at(html, position)):
            if is_end or byte_at(html, position) in (BANG, QUERY):
                position = min(skip_comment(html, start), len(html))
                if _is_comment(html, start):
                    written, done = copy_bytes(html, done, start, output, written), position
                else:
                    token["tag"], token["end"], count = NO_KEY, written + position - done, count + 1
                    signs |= SELF_CLOSED | DOUBTFUL if _is_cdata(html, start) else 0
                    signs |= DOUBTFUL if byte_at(html, start + 2) == HYPHEN else 0
            continue
        tag, position = read_name(html, position, TAG)
        if tag == _PLAINTEXT or byte_at(html, position) == EQUALS:
            signs = ~0
            break
        traits, tag_signs = look_up(lexicon, tag), 0 if is_end else look_up(sign_names, tag)
        while byte_at(html, position) != GREATER:
            name, start, value, end, position = read_attribute(html, position)
            if traits & IMAGE:
                found = picture_signs(html, name, value, end)
            else:
                found = attribute_signs(html, sign_names, name, value, end)
            tag_signs |= found
            if position > start and not (found or look_up(lexicon, name)):
                written, done = copy_bytes(html, done, start, output, written) + 1, min(position, len(html))
                output[written - 1] = BLANK
        token["tag"], token["end"], count = tag, written + position + 1 - done, count + 1
        signs |= DOUBTFUL if position >= len(html) else 0
        is_in_pre = not is_end if traits & PRE else is_in_pre
        if is_end:
            continue
        tag_signs = 0 if tag_signs == SCRIPTS and is_plain_script(html, position + 1) else tag_signs
        signs |= tag_signs & ~LISTINGS if is_in_pre else tag_signs | code_signs(html, tag, position + 1)
        if byte_at(html, position - 1) == SLASH and traits and not traits & VOID:
            signs |= SELF_CLOSED
        if tag == _TITLE or traits & (SCRIPT | RAW):
            content, position = position + 1, find_end_tag(html, position, tag)
            if not _surely_ends(html, content, position):
                signs |= DOUBTFUL
            elif tag in (_SCRIPT, _STYLE) and not tag_signs:
                written, done = copy_bytes(html, done, content, output, written), position
    return copy_bytes(html, done, len(html), output, written), count, signs


@inlined
def _is_comment(html: np.ndarray, start: int) -> bool:
    """Not after a "<", which would then open a tag."""
    is_opening = byte_at(html, start + 1) == BANG and byte_at(html, start + 2) == HYPHEN
    return is_opening and not (start and html[start - 1] == LESS)


@inlined
def _is_cdata(html: np.ndarray, start: int) -> bool:
    return byte_at(html, start + 2) == _BRACKET and byte_at(html, start + 3) == _CAPITAL_C


@inlined
def _surely_ends(html: np.ndarray, start: int, end: int) -> bool:
    """Not if it may be <script/> within SVG, or holds "<!--" and "<script", which undo an end tag."""
    if end == len(html) or html[start - 2] == SLASH:
        return False
    has_comment = False
    while start < end:
        start = find_byte(html, start, LESS) + 1
        if has_comment and read_name(html, start, TAG)[0] == _SCRIPT:
            return False
        has_comment |= html[start] == BANG
    return True

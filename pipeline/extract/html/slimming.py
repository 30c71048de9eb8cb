"""Takes out what we never read, before the parser spends time on it: over half of a usual page's bytes.

    <a class="more" href="/a/long/path"><script>track()</script>
    <a class="more"  ><script></script>

Whatever looks doubtful is left as it is.
"""

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.pipeline.extract.html.lexicon import Lexicon, key_of, look_up
from webtext.pipeline.extract.html.signs import (
    LISTINGS,
    SELF_CLOSED,
    attribute_signs,
    code_signs,
    picture_signs,
    sign_lexicon,
)
from webtext.pipeline.extract.html.tags import (
    BANG,
    BLANK,
    EQUALS,
    GREATER,
    LESS,
    QUERY,
    SLASH,
    TAG,
    byte_at,
    find_byte,
    find_end_tag,
    is_letter,
    read_attribute,
    read_name,
    skip_comment,
)
from webtext.pipeline.extract.html.traits import IMAGE, PRE, RAW, SCRIPT, VOID, trait_lexicon

_BRACKET = ord("[")
_TITLE, _SCRIPT, _STYLE, _PLAINTEXT = map(key_of, ("<title", "<script", "<style", "<plaintext"))


def slim(page: bytes) -> tuple[bytes, int]:
    """Also gives the page's signs, which are bits of signs.py. An attribute that gives one stays."""
    html = np.frombuffer(page, np.uint8)
    output = np.empty(len(page), np.uint8)
    length, signs = _slim(html, trait_lexicon(), sign_lexicon(), output)
    return output[:length].tobytes(), signs


@lean_kernel
def _slim(html: np.ndarray, lexicon: Lexicon, sign_names: Lexicon, output: np.ndarray) -> tuple[int, int]:
    """All that is wanted of `html[:done]` is in `output[:written]`."""
    position = done = written = signs = 0
    is_in_pre = False
    while position < len(html):
        start = find_byte(html, position, LESS)
        is_end = byte_at(html, start + 1) == SLASH
        position = start + 1 + is_end
        if not is_letter(byte_at(html, position)):
            if is_end or byte_at(html, position) in (BANG, QUERY):
                position = find_byte(html, start, GREATER) if is_end else skip_comment(html, start)
                signs |= SELF_CLOSED if byte_at(html, start + 2) == _BRACKET else 0  # CDATA
            continue
        tag, position = read_name(html, position, TAG)
        if tag == _PLAINTEXT or byte_at(html, position) == EQUALS:
            signs = ~0  # the rest is not looked at
            break
        traits, tag_signs = look_up(lexicon, tag), look_up(sign_names, tag)
        while byte_at(html, position) != GREATER:
            name, start, value, end, position = read_attribute(html, position)
            if traits & IMAGE:
                found = picture_signs(html, name, value, end)
            else:
                found = attribute_signs(html, sign_names, name, value, end)
            tag_signs |= found
            if position > start and not (found or look_up(lexicon, name)):
                written, done = _copy(html, done, start, output, written) + 1, min(position, len(html))
                output[written - 1] = BLANK
        is_in_pre = not is_end if traits & PRE else is_in_pre
        if is_end:
            continue
        signs |= tag_signs & ~LISTINGS if is_in_pre else tag_signs | code_signs(html, tag, position + 1)
        if byte_at(html, position - 1) == SLASH and traits and not traits & VOID:
            signs |= SELF_CLOSED
        if tag == _TITLE or traits & (SCRIPT | RAW):
            content, position = position + 1, find_end_tag(html, position, tag)
            if tag in (_SCRIPT, _STYLE) and not tag_signs and _surely_ends(html, content, position):
                written, done = _copy(html, done, content, output, written), position
    return _copy(html, done, len(html), output, written), signs


@inlined
def _surely_ends(html: np.ndarray, start: int, end: int) -> bool:
    """Not if it may be <script/> within SVG, or holds "<!--", after which an end tag may not count."""
    if end == len(html) or html[start - 2] == SLASH:
        return False
    while start < end and not (html[start] == LESS and html[start + 1] == BANG):
        start = find_byte(html, start + 1, LESS)
    return start >= end


@inlined
def _copy(html: np.ndarray, start: int, end: int, output: np.ndarray, written: int) -> int:
    for offset in range(np.uint64(end - start)):
        output[np.uint64(written) + offset] = html[np.uint64(start) + offset]
    return written + end - start

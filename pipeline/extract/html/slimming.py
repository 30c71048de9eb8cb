"""Takes out what we never read, before the parser spends time on it: over half of a usual page's bytes.

    <a class="more" href="/a/long/path"><script>track()</script>
    <a class="more"  ><script></script>

Whatever looks doubtful is left as it is.
"""

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.pipeline.extract.html.lexicon import Lexicon, key_of, look_up
from webtext.pipeline.extract.html.tags import (
    ATTRIBUTE,
    BANG,
    BLANK,
    EQUALS,
    GREATER,
    LESS,
    QUERY,
    QUOTE_MARK,
    SLASH,
    TAG,
    byte_at,
    find_byte,
    find_end_tag,
    is_letter,
    read_name,
    skip_comment,
)
from webtext.pipeline.extract.html.traits import RAW, SCRIPT, trait_lexicon

_APOSTROPHE = ord("'")
_TITLE, _SCRIPT, _STYLE, _PLAINTEXT = map(key_of, ("<title", "<script", "<style", "<plaintext"))


def slim(page: bytes) -> bytes:
    html = np.frombuffer(page, np.uint8)
    output = np.empty(len(page), np.uint8)
    return output[: _slim(html, trait_lexicon(), output)].tobytes()


@lean_kernel
def _slim(html: np.ndarray, lexicon: Lexicon, output: np.ndarray) -> int:
    """All that is wanted of `html[:done]` is in `output[:written]`."""
    position = done = written = 0
    while position < len(html):
        start = find_byte(html, position, LESS)
        is_end = byte_at(html, start + 1) == SLASH
        position = start + 1 + is_end
        if not is_letter(byte_at(html, position)):
            if is_end or byte_at(html, position) in (BANG, QUERY):
                position = find_byte(html, start, GREATER) if is_end else skip_comment(html, start)
            continue
        tag, position = read_name(html, position, TAG)
        if tag == _PLAINTEXT or byte_at(html, position) == EQUALS:
            break
        while byte_at(html, position) != GREATER:
            name, start, position = _read_attribute(html, position)
            if position > start and not look_up(lexicon, name):
                written, done = _copy(html, done, start, output, written) + 1, min(position, len(html))
                output[written - 1] = BLANK
        if not is_end and (tag == _TITLE or look_up(lexicon, tag) & (SCRIPT | RAW)):
            content, position = position + 1, find_end_tag(html, position, tag)
            if tag in (_SCRIPT, _STYLE) and _surely_ends(html, content, position):
                written, done = _copy(html, done, content, output, written), position
    return _copy(html, done, len(html), output, written)


@inlined
def _read_attribute(html: np.ndarray, start: int) -> tuple[np.uint64, int, int]:
    """The next attribute's name, where it starts, and the position after its value."""
    while byte_at(html, start) <= BLANK or byte_at(html, start) == SLASH:
        start += 1
    name, position = read_name(html, start + (byte_at(html, start) == EQUALS), ATTRIBUTE)
    position = _skip_blanks(html, position)
    if byte_at(html, position) == EQUALS:
        position = _skip_blanks(html, position + 1)
        if byte_at(html, position) in (QUOTE_MARK, _APOSTROPHE):
            return name, start, find_byte(html, position + 1, byte_at(html, position)) + 1
        while byte_at(html, position) > BLANK and byte_at(html, position) != GREATER:
            position += 1
    return name, start, position


@inlined
def _skip_blanks(html: np.ndarray, position: int) -> int:
    while byte_at(html, position) <= BLANK:
        position += 1
    return position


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

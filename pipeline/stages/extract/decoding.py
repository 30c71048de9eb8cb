"""A page in UTF-8, whatever charset it came in."""

from codecs import BOM_UTF8

import numpy as np
from w3lib.encoding import html_to_unicode

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.intrinsics import load_word
from webtext.kernels.unicode import decode_utf8, is_continuation

_DECLARING_BYTES = 2048  # a page names its charset within these
_HIGH_BITS = np.uint64(0x8080808080808080)


def as_utf8(html: bytes | str, url: str | None, content_type: str | None) -> bytes:
    if isinstance(html, str):
        return html.encode(errors="replace").removeprefix(BOM_UTF8)
    charset, _ = _decode(html[:_DECLARING_BYTES], url, content_type)
    may_be_utf8 = charset == "utf-8" and b"\x1b" not in html  # with escapes, it may be ISO-2022-JP
    if may_be_utf8 and is_utf8(np.frombuffer(html, np.uint8)):
        return html.removeprefix(BOM_UTF8)  # as most pages are. Checking is far quicker than decoding
    return _decode(html, url, content_type)[1].encode()


def _decode(html: bytes, url: str | None, content_type: str | None) -> tuple[str, str]:
    """The charset and the text. The library panics on bytes that break off just after "<meta"."""
    return html_to_unicode(content_type, html[:-5] if html[-5:].lower() == b"<meta" else html, url=url)


@lean_kernel
def is_utf8(data: np.ndarray) -> bool:
    position = 0
    while position < len(data):
        stop = min(position + 16, len(data))
        if stop == position + 16 and not (load_word(data, position) | load_word(data, stop - 8)) & _HIGH_BITS:
            position = stop
        while position < stop:
            code_point, end = decode_utf8(data, position)
            if data[position] >= 0x80 and not _is_well_formed(data[position:end], code_point):
                return False
            position = end
    return True


@inlined
def _is_well_formed(encoded: np.ndarray, code_point: int) -> bool:
    """Whether the bytes are the shortest form of a character beyond ASCII."""
    for byte in encoded[1:]:
        if not is_continuation(byte):
            return False
    length = 2 if code_point < 0x800 else 3 if code_point < 0x10000 else 4
    is_character = 0x80 <= code_point < 0xD800 or 0xE000 <= code_point < 0x110000
    return is_character and len(encoded) == length and 0xC2 <= encoded[0] <= 0xF4

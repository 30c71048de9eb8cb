"""Brings text to Unicode's form NFC, so that an accent saved apart from its letter hides no match."""

import unicodedata

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.intrinsics import trailing_zeros
from webtext.kernels.strings import Strings, strings_from
from webtext.kernels.unicode import MARK, decode_utf8, flags_of
from webtext.kernels.vectors import LANES, bytes_between, window

_LEAD_OF_FIRST_MARK = 0xCC  # of U+0300 in UTF-8. Every character before it is in NFC


def composed(texts: Strings) -> Strings:
    """Nearly all text is in NFC already, and is neither copied nor decoded in Python."""
    is_suspect = np.zeros(len(texts.offsets) - 1, bool)
    _find_suspects(texts, is_suspect)
    pieces: list[np.ndarray] = []
    lengths, done = np.diff(texts.offsets), 0
    for row in np.flatnonzero(is_suspect).tolist():
        start, end = texts.offsets[row : row + 2]
        text = str(texts.data[start:end].data, "utf-8")
        if (normal := unicodedata.normalize("NFC", text)) != text:
            pieces += texts.data[done:start], np.frombuffer(normal.encode(), np.uint8)
            lengths[row], done = len(pieces[-1]), end
    if not pieces:
        return texts
    offsets = np.cumsum(np.concatenate([texts.offsets[:1], lengths]))
    return strings_from(np.concatenate([*pieces, texts.data[done:]]), offsets)


@lean_kernel
def _find_suspects(texts: Strings, is_suspect: np.ndarray) -> None:
    for row in range(len(is_suspect)):
        end = texts.offsets[row + 1]
        for start in range(texts.offsets[row], end, LANES):
            text = window(texts.data, start)
            leads = bytes_between(text, _LEAD_OF_FIRST_MARK, 255)
            leads &= ~(bytes_between(text, 0xD0, 0xD1) | bytes_between(text, 0xE4, 0xE9))  # Russian and Han
            while leads:
                position = start + trailing_zeros(leads)
                is_suspect[row] |= position < end and _may_change(decode_utf8(texts.data, position)[0])
                leads &= leads - np.uint64(1)
            if is_suspect[row]:
                break


@inlined
def _may_change(point: int) -> bool:
    """True for marks, and for the blocks with letters that NFC joins or replaces."""
    if point < 0x2000:  # the Greek numeral sign, Indic letters with a dot, Hangul's parts and polytonic Greek
        is_listed = point == 0x374 or 0x958 <= point < 0xB5E or 0xF43 <= point < 0x1200 or point > 0x1F70
    elif point < 0x10000:  # the signs for ohm, kelvin and ångström, and compatibility forms
        is_listed = 0x2126 <= point < 0x212C or 0xF900 <= point < 0xFB50
    else:  # Kirat Rai's vowels, and more compatibility forms
        is_listed = 0x16D67 <= point <= 0x16D68 or 0x2F800 <= point < 0x2FA20
    return is_listed or bool(flags_of(point) & MARK)

"""The glyphs of a page, with their places and fonts.

pdfium gives them one call at a time. From Python those calls would take ten times as long as parsing
the page, so a kernel makes them.
"""

import math
from ctypes import c_void_p, cast
from typing import Any

import llvmlite.binding as llvm
import numpy as np
import pypdfium2.raw as pdfium
from numba import types

from webtext.kernels.compiling import inlined, lean_kernel

# Places are in points, in the glyph's own direction: x grows along its line, and y from line to line.
GLYPH = np.dtype(
    [
        *((name, np.float32) for name in ("left", "right", "top", "baseline", "size")),
        ("code", np.uint32),
        ("font", np.uint8),  # its number on this page
        ("turns", np.uint8),  # quarter turns to the left, or DIAGONAL
        ("space", np.uint8),  # what stands before it: 0, WRITTEN_SPACE or GUESSED_SPACE
        ("is_unmapped", np.bool_),  # its font does not say which character it is
        ("is_monospaced", np.bool_),
    ],
    align=True,
)
DIAGONAL = 4
WRITTEN_SPACE, GUESSED_SPACE = 1, 2
FIRST_IDEOGRAPH = 0x2E80

_MOST_FONTS = 256
_HYPHEN, _LINE_END_HYPHEN = ord("-"), 2  # pdfium gives one at the end of a line a code of its own
_NARROW, _WIDE = 1, 2
_WIDTH_CLASS = np.zeros(128, np.uint8)
_WIDTH_CLASS[list(b"fijlrtI.,:;'()[]/-")] = _NARROW
_WIDTH_CLASS[list(b"abdeghmnopquwxyABCDEGHKLMNOPRSTUVWXY=<>#$%")] = _WIDE
# For the mean and variance of a font's widths: their count, sum and sum of squares.
_FONT = np.dtype(
    [("count", float), ("widths", float), ("squares", float), ("classes", np.int64), ("address", np.intp)]
)


def _linked(name: str, result: Any, *arguments: Any) -> Any:
    """A function of pdfium, for kernels to call. Their code holds only its name, so it can be cached."""
    llvm.add_symbol(name, cast(getattr(pdfium, name), c_void_p).value)
    return types.ExternalFunction(name, result(*arguments))


_INT, _POINTER = types.intc, types.intp
_get_code = _linked("FPDFText_GetUnicode", _INT, _POINTER, _INT)
_is_unmapped = _linked("FPDFText_HasUnicodeMapError", _INT, _POINTER, _INT)
_is_generated = _linked("FPDFText_IsGenerated", _INT, _POINTER, _INT)
_get_box = _linked("FPDFText_GetLooseCharBox", _INT, _POINTER, _INT, _POINTER)
_get_run = _linked("FPDFText_GetTextObject", _POINTER, _POINTER, _INT)
_get_matrix = _linked("FPDFText_GetMatrix", _INT, _POINTER, _INT, _POINTER)
_get_origin = _linked("FPDFText_GetCharOrigin", _INT, _POINTER, _INT, _POINTER, _POINTER)
_get_size = _linked("FPDFText_GetFontSize", types.double, _POINTER, _INT)
_get_font = _linked("FPDFTextObj_GetFont", _POINTER, _POINTER)


def read_glyphs(text_page: Any, count: int, box: tuple[float, ...]) -> tuple[np.ndarray, float, float]:
    """The glyphs that run in the page's main direction, and the y of the page's top and bottom.

    `box` is the visible part of the page. What runs another way is a watermark, a stamp or an axis label.
    """
    glyphs, fonts, by_turns = np.empty(count, GLYPH), np.zeros(_MOST_FONTS, _FONT), np.zeros(5, np.int64)
    address, scratch = cast(text_page, c_void_p).value or 0, (np.empty(6, np.float32), np.empty(2))
    glyphs = glyphs[: _read(address, box, glyphs, fonts, by_turns, *scratch)]
    turns = int(by_turns[:DIAGONAL].argmax())
    if by_turns[turns] < len(glyphs):
        glyphs = glyphs[glyphs["turns"] == turns]
    _apply_fonts(glyphs, fonts)
    (_, one), (_, other) = _turned(box[0], box[1], turns), _turned(box[2], box[3], turns)
    return glyphs, min(one, other), max(one, other)


@lean_kernel
def _read(
    page: int,
    box: tuple[float, ...],
    glyphs: np.ndarray,
    fonts: np.ndarray,
    by_turns: np.ndarray,
    floats: np.ndarray,
    origin: np.ndarray,
) -> int:
    """Fills `glyphs`, without blanks, and returns their number. pdfium answers in `floats` and `origin`."""
    count = space = font = turns = last_run = 0
    size = baseline = 0.0
    for index in range(len(glyphs)):
        code = _get_code(page, index)
        unmapped = _is_unmapped(page, index) == 1
        if code in (32, 0xA0) or (code in (9, 10, 13) and not unmapped):
            space = GUESSED_SPACE if _is_generated(page, index) else WRITTEN_SPACE
            continue
        run = _get_run(page, index)
        if run != last_run:  # a run has one font, size and baseline
            last_run, font = run, _font_number(fonts, _get_font(run))
            _get_matrix(page, index, floats.ctypes.data)
            a, b, c, d = floats[0], floats[1], floats[2], floats[3]
            signed_size = _get_size(page, index)
            size = abs(signed_size * (a * d - b * c)) / math.hypot(a, b)
            turns = _turns(a * signed_size, b * signed_size)
            _get_origin(page, index, origin.ctypes.data, origin[1:].ctypes.data)
            baseline = _turned(origin[0], origin[1], turns)[1]
        _get_box(page, index, floats.ctypes.data)
        left, top, right, bottom = floats[0], floats[1], floats[2], floats[3]
        if not (0 < size < 1e4 and abs(baseline) < 1e6 and right - left + top - bottom < 1e6):
            continue
        (x, y), (other_x, other_y) = _turned(left, top, turns), _turned(right, bottom, turns)
        glyph, before = glyphs[count], glyphs[max(count - 1, 0)]
        glyph.left, glyph.right, glyph.top = min(x, other_x), max(x, other_x), min(y, other_y)
        is_outside = right < box[0] or top < box[1] or left > box[2] or bottom > box[3]
        if is_outside and not (
            count and abs(before.baseline - baseline) + abs(glyph.left - before.right) < size
        ):
            continue  # unless it is the end of a line that overruns the page
        glyph.baseline, glyph.size, glyph.font, glyph.turns = baseline, size, font, turns
        is_hyphen = code == _LINE_END_HYPHEN and not unmapped
        glyph.code, glyph.space, glyph.is_unmapped = _HYPHEN if is_hyphen else code, space, unmapped
        if 0 <= code < 128 and _WIDTH_CLASS[code]:
            width, measured = (glyph.right - glyph.left) / size, fonts[font]
            measured.count += 1
            measured.widths += width
            measured.squares += width * width
            measured.classes |= _WIDTH_CLASS[code]
        by_turns[turns] += 1
        count, space = count + 1, 0
    return count


@lean_kernel
def _apply_fonts(glyphs: np.ndarray, fonts: np.ndarray) -> None:
    """Fonts misstate their pitch, and bitmap fonts their size, so both are told from the glyphs' widths."""
    number, scale, is_monospaced = -1, 1.0, False
    for glyph in glyphs:
        if glyph.font != number:
            number, font = glyph.font, fonts[glyph.font]
            mean = font.widths / font.count
            is_monospaced = font.classes == _NARROW | _WIDE and font.squares / font.count < 1.003 * mean**2
            scale = 2 * mean if mean > 1.5 or 0 < mean < 0.15 else 1.0
        glyph.size *= scale
        glyph.is_monospaced = is_monospaced and glyph.code < FIRST_IDEOGRAPH  # Chinese has one width too


@inlined
def _font_number(fonts: np.ndarray, address: int) -> int:
    for number in range(len(fonts)):
        if fonts[number].address == address or not fonts[number].address:
            fonts[number].address = address
            return number
    return len(fonts) - 1


@inlined
def _turns(x: float, y: float) -> int:
    """Of text that runs along this vector."""
    if abs(y) < 0.2 * abs(x):
        return 0 if x > 0 else 2
    if abs(x) < 0.2 * abs(y):
        return 1 if y > 0 else 3
    return DIAGONAL


@inlined
def _turned(x: float, y: float, turns: int) -> tuple[float, float]:
    """A point of the page, whose y grows upward, as the reader of turned text sees it."""
    if turns == 1:
        return y, x
    if turns == 2:
        return -x, y
    return (-y, -x) if turns == 3 else (x, -y)

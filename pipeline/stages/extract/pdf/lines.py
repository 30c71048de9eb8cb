"""Glyphs to spans, and spans to lines. A span is text on one baseline, with no wide gap in it."""

import re
from itertools import starmap
from typing import Any

import numpy as np
from msgspec import Struct

from webtext.kernels.compiling import as_int, inlined, lean_kernel
from webtext.pipeline.stages.extract.pdf.glyphs import FIRST_IDEOGRAPH, WRITTEN_SPACE

# Marks in a line's text, which spelling.py takes out. They are noncharacters, so no real text has them.
RAISED, OVERLAID = "\ufdd0", "\ufdd1"  # before a superscript, and a glyph that is drawn over the one before

# Lengths here and in the other modules are in ems: multiples of the font's size.
_WORD_GAP, _SPAN_GAP = 0.15, 0.95
_RAISED, _OVERLAID = ord(RAISED), ord(OVERLAID)
_MOST_SPACES = 40
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdcf\ufe70-\ufefc]")
_F, _J = ord("f"), ord("j")  # which overhang their boxes


class Line(Struct, gc=False):
    """A span, or several that lie side by side. Places are in points, and y grows downward."""

    text: str
    left: float
    right: float
    baseline: float
    size: float  # of most of its glyphs
    first_word: float  # its width
    code_share: float  # of its glyphs that are monospaced
    font: float  # its number on the page, or -1 if there are several
    cells: tuple["Line", ...] = ()  # its spans, if there are several


class Page(Struct, gc=False):
    spans: list[Line]
    top: float
    bottom: float


def find_spans(glyphs: np.ndarray) -> list[Line]:
    """In the order in which they are drawn. Right-to-left pages are mirrored, and vertical ones turned."""
    if not len(glyphs):
        return []
    text, places = _spans(glyphs)
    # Read across, vertical writing falls into spans of one or two glyphs.
    if 2 * len(places) > len(glyphs) and np.median(glyphs["code"]) >= FIRST_IDEOGRAPH:
        glyphs["baseline"] = -glyphs["left"]
        glyphs["left"], glyphs["right"] = glyphs["top"], glyphs["top"] + glyphs["size"]
        text, places = _spans(glyphs)
    elif 2 * len(_RIGHT_TO_LEFT.findall(text[::8])) > len(glyphs) / 8:
        glyphs["left"], glyphs["right"] = -glyphs["right"], -glyphs["left"]
        text, places = _spans(glyphs)
    return list(starmap(Line, zip(text.split("\n"), *places.T.tolist(), strict=True)))


def _spans(glyphs: np.ndarray) -> tuple[str, np.ndarray]:
    codes, places = np.empty(len(glyphs) * (_MOST_SPACES + 2), np.uint32), np.empty((len(glyphs), 7))
    length, count = _write_spans(glyphs, codes, places)
    return str(codes[: length - 1].data, "utf-32-le", "replace"), places[:count]


@lean_kernel
def _write_spans(glyphs: np.ndarray, codes: np.ndarray, places: np.ndarray) -> tuple[int, int]:
    """Writes each span's text and a newline to `codes`, and its numbers, in Line's order, to `places`."""
    length = count = start = 0
    while start < len(glyphs):
        stop = _span_end(glyphs, start)
        main = glyphs[_main_glyph(glyphs, start, stop)]
        left, right, font = glyphs[start].left, glyphs[start].right, as_int(main.font)
        first_word, monospaced = 0.0, 0
        for index in range(start, stop):
            glyph = glyphs[index]
            if index > start:
                before = glyphs[index - 1]
                spaces = _spaces_between(before, glyph)
                if not first_word and (spaces or glyph.code >= FIRST_IDEOGRAPH):
                    first_word = right - left
                for _ in range(spaces):
                    codes[length], length = 32, length + 1
                if (
                    _is_accent(before.code) != _is_accent(glyph.code)
                    and _gap(before, glyph) < -0.2 * glyph.size
                ):
                    codes[length], length = _OVERLAID, length + 1
            if glyph.size < 0.9 * main.size and glyph.baseline < main.baseline - 0.2 * main.size:
                codes[length], length = _RAISED, length + 1
            codes[length], length = 0xFFFD if glyph.code == 10 else glyph.code, length + 1
            left, right = min(left, glyph.left), max(right, glyph.right)
            monospaced += glyph.is_monospaced
            font = font if glyph.font == font else -1
        codes[length], length = 10, length + 1
        place = places[count]
        place[0], place[1], place[2], place[3] = left, right, main.baseline, main.size
        place[4], place[5], place[6] = first_word or right - left, monospaced / (stop - start), font
        count, start = count + 1, stop
    return length, count


@inlined
def _span_end(glyphs: np.ndarray, start: int) -> int:
    """A span ends where the baseline or the size jumps, or at a wide gap outside code."""
    left, right, largest = glyphs[start].left, glyphs[start].right, glyphs[start]
    for index in range(start + 1, len(glyphs)):
        before, glyph = glyphs[index - 1], glyphs[index]
        size = max(glyph.size, largest.size)
        if abs(glyph.baseline - largest.baseline) > 0.6 * size or size > 2.2 * min(glyph.size, before.size):
            return index
        is_far = max(glyph.left - right, left - glyph.right) > _SPAN_GAP * size
        in_code = before.is_monospaced and glyph.is_monospaced and glyph.left > right
        if is_far and not in_code and not (_is_right_to_left(before.code) or _is_right_to_left(glyph.code)):
            return index
        left, right = min(left, glyph.left), max(right, glyph.right)
        if glyph.size > largest.size:
            largest = glyph
    return len(glyphs)


@inlined
def _main_glyph(glyphs: np.ndarray, start: int, stop: int) -> int:
    """The index of a glyph of the largest size that at least a fifth of the span's glyphs have."""
    main, size, below = start, 0.0, np.inf
    for _ in range(4):
        size, count = 0.0, 0
        for index in range(start, stop):
            if 1.02 * size < glyphs[index].size < below:
                main, size, count = index, glyphs[index].size, 0
            count += size / 1.02 <= glyphs[index].size < below
        if 5 * count >= stop - start:
            break
        below = size / 1.02
    return main


@inlined
def _spaces_between(before: Any, glyph: Any) -> int:
    """Gaps decide: groff writes spaces inside words to kern them, and leaves them out between words."""
    gap = _gap(before, glyph)
    if before.is_monospaced and glyph.is_monospaced and gap > 0.8 * glyph.size:
        return min(round(gap / max(glyph.right - glyph.left, 0.4 * glyph.size)), _MOST_SPACES)
    if before.code >= FIRST_IDEOGRAPH and glyph.code >= FIRST_IDEOGRAPH and not glyph.space:
        return gap > 0.5 * glyph.size
    if glyph.space and (before.code == _F or glyph.code == _F or glyph.code == _J):
        return gap > 0.04 * glyph.size or before.font != glyph.font or glyph.space != WRITTEN_SPACE
    return gap > (0.06 if glyph.space else _WORD_GAP) * max(glyph.size, before.size)


@inlined
def _gap(one: Any, other: Any) -> float:
    return max(other.left - one.right, one.left - other.right)


@inlined
def _is_accent(code: int) -> bool:
    return code in (0x60, 0xA8, 0xAF, 0xB4, 0xB8, 0x2C6, 0x2C7) or 0x2D8 <= code <= 0x2DD


@inlined
def _is_right_to_left(code: int) -> bool:
    return 0x590 <= code <= 0x8FF or 0xFB1D <= code <= 0xFEFC


def join_spans(spans: list[Line]) -> list[Line]:
    """Spans that follow each other along one baseline become the cells of a line."""
    rows: list[list[Line]] = []
    before = None
    for span in spans:
        if before and is_beside(before, span):
            rows[-1].append(span)
        else:
            rows.append([span])
        before = span
    return [row[0] if len(row) == 1 else _joined(row) for row in rows]


def is_beside(before: Line, span: Line) -> bool:
    return abs(span.baseline - before.baseline) < 0.5 * span.size and span.left > before.right - span.size


def _joined(cells: list[Line]) -> Line:
    first, main = cells[0], max(cells, key=lambda cell: len(cell.text))
    text, code_share = " ".join([cell.text for cell in cells]), min([cell.code_share for cell in cells])
    place = first.left, cells[-1].right, main.baseline, main.size
    return Line(text, *place, first.first_word, code_share, -1, tuple(cells))

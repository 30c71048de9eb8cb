"""Lines to paragraphs, written as the HTML extractor writes them: "- " starts an item, " | " parts cells."""

import re
from itertools import pairwise
from statistics import median

from msgspec import Struct

from webtext.pipeline.stages.extract.pdf.lines import RAISED, Line

WRAP = "\ufdd2"  # marks where a line was wrapped, for wrapping.py

_BULLETS = "•◦▪▫■□●○‣⁃∙·►▶➢➤✓✔❖◆♦\uf0b7\uf0a7\uf0d8\uf0fc\uf076\uf06e"  # the last are of Word's symbol fonts
_ITEM = re.compile(r"(?:\(?(?:\d{1,3}|[a-z]|[ivx]{2,4})[.)]|\[\d{1,3}\]|[-–*]) |\ufdd0\d")
_SENTENCE_END = re.compile(rf"[.!?:;。！？：؟।][\"'”’»)\]」]*(?:{RAISED}.)*$")
_CAPTION = re.compile(r"(?:fig(?:ure|\.)|table|listing) ?[\dIVX]", re.I)
_PLAIN_WORDS = re.compile(r"(?:[^\W\d_]+[,.;:'-]? +){5}")
_CLOSE, _LOOSE = 1.15, 1.8  # times the usual leading
_INDENT = 0.7  # at least
_MOST_SKIPPED = 30  # footnotes, captions and a table's rows between the two halves of a paragraph


class Style(Struct):
    """What is usual in a document."""

    leading: float  # from baseline to baseline, in ems
    width: float  # of a full line, in points
    is_typewritten: bool  # so a monospaced font is no sign of code


class Paragraph(Struct, gc=False):
    lines: list[Line]
    is_code: bool
    is_tight: bool  # it follows the one before on the next line
    starts_block: bool = False  # and is not indented, so it may be the rest of an earlier one
    room: float | None = None  # if it ends its block: what is left of its last line, in points

    def text(self) -> str:
        if self.is_code:
            return _code(self.lines)
        text = WRAP.join([line.text for line in self.lines])
        return f"- {text[1:].lstrip()}" if text[0] in _BULLETS else text


def find_style(blocks: list[list[Line]]) -> Style:
    """From a sample of the blocks."""
    sample = blocks[:: len(blocks) // 200 + 1]
    lines = [line for block in sample for line in block]
    steps = sorted((b.baseline - a.baseline) / b.size for block in sample for a, b in pairwise(block))
    widths = sorted(line.right - line.left for line in lines)
    is_typewritten = sum(line.code_share for line in lines) > 0.9 * len(lines)
    return Style(steps[len(steps) // 3] if steps else 1.2, widths[len(widths) * 4 // 5], is_typewritten)


def write(blocks: list[list[Line]], style: Style) -> list[str]:
    """Each paragraph's text, after the newlines that stand before it."""
    paragraphs: list[Paragraph] = []
    for block in blocks:
        _mark_cells(block)
        first, *rest = _split(block, style)
        if first.starts_block and (start := _find_start(paragraphs, first, style)):
            start.lines += first.lines
            start.room = first.room
        else:
            paragraphs.append(first)
        paragraphs += rest
    return [("\n" if paragraph.is_tight else "\n\n") + paragraph.text() for paragraph in paragraphs]


def _mark_cells(block: list[Line]) -> None:
    """A wide gap parts cells if the next or the previous line has a gap there too."""
    for number, line in enumerate(block):
        if not line.cells:
            continue
        near = [
            gap
            for other in block[max(number - 2, 0) : number + 3]
            if other is not line
            for gap in _gaps(other)
        ]
        parts = [line.cells[0].text]
        for (start, stop), cell in zip(_gaps(line), line.cells[1:], strict=True):
            is_aligned = any(min(stop, right) - max(start, left) > line.size for left, right in near[:60])
            is_label = len(parts) == 1 and (parts[0] in _BULLETS or _ITEM.fullmatch(f"{parts[0]} "))
            parts += (
                " | " if (is_aligned or stop - start > 4 * line.size) and not is_label else " ",
                cell.text,
            )
        line.text = "".join(parts)


def _gaps(line: Line) -> list[tuple[float, float]]:
    return [(before.right, after.left) for before, after in pairwise(line.cells)]


def _split(block: list[Line], style: Style) -> list[Paragraph]:
    margin = sorted([line.right for line in block])[len(block) * 7 // 8]  # a few lines may overrun it
    first = block[0]
    is_indented = len(block) > 1 and _INDENT * first.size < first.left - block[1].left < 5 * first.size
    current = Paragraph([first], _is_code(first, style), False, starts_block=not is_indented)
    paragraphs = [current]
    for above, line in pairwise(block):
        spacing = (line.baseline - above.baseline) / line.size / style.leading
        is_code = line.code_share > 0.3 and _is_code(line, style)
        if current.is_code and (
            is_code or (spacing < _CLOSE and line.code_share > 0.3 and _may_go_on_with_code(line))
        ):
            current.lines.append(line)
        elif _is_wrapped(current, line, spacing, margin, style) and not (is_code and spacing > _CLOSE):
            current.lines.append(line)
            current.is_code = False
        else:
            is_item = line.text[0] in _BULLETS and current.lines[0].text[0] in _BULLETS
            is_row = _is_row(line) and _is_row(current.lines[0])
            is_tight = spacing < _CLOSE and is_code == current.is_code and _is_next_line(current, line)
            paragraphs.append(current := Paragraph([line], is_code, is_tight or is_item or is_row))
    current.room = margin - block[-1].right
    return paragraphs


def _is_code(line: Line, style: Style) -> bool:
    return line.code_share > 0.9 and not (style.is_typewritten and _PLAIN_WORDS.search(line.text[:200]))


def _may_go_on_with_code(line: Line) -> bool:
    """For a line that is only partly monospaced: listings often set their comments in another font."""
    return bool(line.cells) or not _PLAIN_WORDS.search(line.text[:200]) or "#" in line.text


def _is_next_line(paragraph: Paragraph, line: Line) -> bool:
    """As in a list, a poem or an address, or a definition below its term. Other indents part paragraphs."""
    first, last = paragraph.lines[0], paragraph.lines[-1]
    if line.left > last.left + _INDENT * line.size:
        return first is last and not _ends_sentence(last)
    return line.left > first.left - _INDENT * line.size


def _is_row(line: Line) -> bool:
    return bool(line.cells) and " | " in line.text


def _ends_sentence(line: Line) -> bool:
    return bool(_SENTENCE_END.search(line.text[-12:]))


def _is_full(room: float, following: Line) -> bool:
    """Whether a line was too full for the next one's first word. Ragged text leaves a little more."""
    return room < following.first_word + 1.5 * following.size


def _is_wide(line: Line, style: Style) -> bool:
    """As a line of running text is. The longest line of a list is full too."""
    return line.right - line.left > min(0.7 * style.width, 20 * line.size)


def _is_wrapped(paragraph: Paragraph, line: Line, spacing: float, margin: float, style: Style) -> bool:
    """Whether `line` goes on with the paragraph above it. `spacing` is 1 for the usual leading."""
    above, is_close, is_lower = paragraph.lines[-1], spacing < _CLOSE, line.text[0].islower()
    if line.text[0] in _BULLETS or _is_row(line) or "...." in above.text:
        return False
    if _is_row(above):  # only the last cell goes on
        return is_close and abs(line.left - above.cells[-1].left) < line.size
    is_full, is_wide = _is_full(margin - above.right, line), _is_wide(above, style)
    is_item, is_first = _ITEM.match(line.text), len(paragraph.lines) == 1
    if is_full and is_wide and is_close and is_lower and not is_item and abs(line.left - above.left) < 1:
        return is_first or not paragraph.is_code  # prose may start with a line that is all code
    if paragraph.is_code:
        return False
    is_aligned = is_wide and abs(above.right - line.right) < 0.1 * line.size
    if _ends_sentence(above):
        is_term = line.left < above.left and line.right < margin - 8 * line.size and line.text[-1] != "."
        is_shifted = abs(line.left - above.left) > _INDENT * line.size and (is_term or not is_first)
        return is_close and not (is_item or is_shifted) and (is_aligned or (is_full and is_wide))
    if is_item and (_ITEM.match(above.text) or (line.left < above.left - 1 and not is_first)):
        return False
    if is_lower and line.code_share < 0.9 and not is_item:
        return spacing < _LOOSE and (is_full or is_wide or above.text[-1] == "-")
    if not is_close:  # a formula may push two lines apart
        return spacing < _LOOSE and is_wide and above.font == line.font and margin - above.right < line.size
    if is_wide:
        return is_full or is_aligned or (above.font == line.font >= 0 and not is_first)
    return is_full and above.right - above.left > 11 * line.size


def _find_start(paragraphs: list[Paragraph], rest: Paragraph, style: Style) -> Paragraph | None:
    """The paragraph that `rest` goes on with, if a column's or a page's end, or a figure, broke it off."""
    line = rest.lines[0]
    if line.text[0] in _BULLETS or _is_row(line) or _CAPTION.match(line.text):
        return None
    is_lower = line.text[0].islower() and not rest.is_code and not _ITEM.match(line.text)
    for skipped, paragraph in enumerate(reversed(paragraphs[-_MOST_SKIPPED:])):
        first, last = paragraph.lines[0], paragraph.lines[-1]
        if last.size > 1.05 * line.size and not is_lower:  # a heading
            return None
        if abs(last.size / line.size - 1) > 0.05 or _CAPTION.match(first.text):
            continue
        if paragraph.is_code and rest.is_code:
            return paragraph if not skipped and last.baseline > line.baseline else None
        is_prose = not paragraph.is_code and (first is not last or _is_wide(last, style))
        is_short_start = is_lower and not (skipped or paragraph.is_code) and last.baseline > line.baseline
        if (is_prose or is_short_start) and _is_broken_off(paragraph, rest, is_lower):
            return paragraph
        if not is_lower or (is_prose and not _is_row(first)):
            return None
    return None


def _is_broken_off(paragraph: Paragraph, rest: Paragraph, is_lower: bool) -> bool:
    last, line = paragraph.lines[-1], rest.lines[0]
    if paragraph.room is None or rest.is_code:
        return False
    is_elsewhere = line.baseline < last.baseline  # at the top of the next column or page
    if not _ends_sentence(last):
        return is_lower or (is_elsewhere and _is_full(paragraph.room, line) and not _is_row(last))
    # In justified text, a paragraph's last line seldom reaches the margin.
    is_justified = len(paragraph.lines) > 1 and abs(paragraph.lines[-2].right - last.right) < 1
    is_flush = is_justified and paragraph.room < 0.1 * line.size
    return is_elsewhere and is_flush and len(rest.lines) > 1 and not _ITEM.match(line.text)


def _code(lines: list[Line]) -> str:
    """With its indentation and its blank lines."""
    pitch = max(median([(line.right - line.left) / len(line.text) for line in lines]), 1.0)
    edge = min([line.left for line in lines])
    parts = []
    for above, line in zip([lines[0], *lines], lines, strict=False):
        if line.baseline - above.baseline > 1.9 * line.size:
            parts.append("")
        parts.append(" " * min(round((line.left - edge) / pitch), 60) + line.text)
    return "\n".join(parts)

"""Writes the blocks that are kept as plain text.

A blank line parts paragraphs. List items start with "- " or their number, and a table's row is one line:

    Name | Born
    Ada | 1815
"""

from itertools import compress

import numpy as np
from msgspec import Struct

from webtext.kernels.compiling import lean_kernel
from webtext.pipeline.stages.extract.html.blocks import Blocks
from webtext.pipeline.stages.extract.html.formulas.superscripts import END, write_scripts
from webtext.pipeline.stages.extract.html.layout import Layout
from webtext.pipeline.stages.extract.html.shortcodes import closed_names, has_shortcode, without_shortcodes
from webtext.pipeline.stages.extract.html.traits import CELL, DEFINITION, LINE, ORDERED, PARAGRAPH, PRE, QUOTE

_MAX_EMPTY_CELLS = 100
_DEEPEST_INDENT = 6
_PASSAGE, _LONG_PASSAGE = 60, 150  # characters. Shorter blocks and runs, as in a recipe, may well recur
_MAX_QUOTES = 100  # that are looked for in the rest of the text


class _Paragraph(Struct, frozen=True, gc=False):  # quicker to make than a named tuple
    text: str
    traits: int
    row: int  # the element, or 0
    column: int
    list_depth: int  # 0 unless it is the first block of a list item
    number: int  # in an ordered list, or -1


def write_text(layout: Layout, kept: np.ndarray) -> str:
    """`kept` lists the blocks to write."""
    parts: list[str] = []
    previous = _Paragraph("", 0, 0, 0, 0, 0)
    for paragraph in _without_repeats(_without_quotes(_paragraphs(layout, kept))):
        if paragraph.row:
            parts += (
                _before_cell(previous, paragraph),
                " ".join(paragraph.text.split()).replace(" | ", r" \| "),
            )
        elif paragraph.list_depth and not paragraph.traits & PRE:
            indent = "  " * min(paragraph.list_depth - 1, _DEEPEST_INDENT)
            mark = "- " if paragraph.number < 0 else f"{paragraph.number}. "
            parts += "\n" if previous.list_depth else "\n\n", indent, mark, paragraph.text
        elif text := _without_line_numbers(paragraph) if paragraph.traits & PRE else paragraph.text:
            is_line = paragraph.traits & previous.traits & (LINE | PRE | PARAGRAPH) == LINE
            parts += "\n" if is_line else "\n\n", text
        previous = paragraph
    return "".join(parts).lstrip("\n")


def write_all(layout: Layout) -> str:
    return write_text(layout, np.arange(len(layout.blocks.records)))


def _before_cell(previous: _Paragraph, paragraph: _Paragraph) -> str:
    """Empty cells keep their place, so that values stay under their headings."""
    if paragraph.row == previous.row:
        return " |" * min(paragraph.column - previous.column, _MAX_EMPTY_CELLS) + " "
    return ("\n" if previous.row else "\n\n") + "| " * min(paragraph.column - 1, _MAX_EMPTY_CELLS)


def _without_line_numbers(code: _Paragraph) -> str:
    """Drops numbers that count up from 1, between the code's lines or in a cell beside them."""
    if not code.text.lstrip().startswith("1\n"):
        return code.text
    lines: list[str | None] = []
    for line in code.text.split("\n"):
        if line.strip() == str(len(lines) + 1):
            lines.append(None)
        elif lines[-1] is None:
            lines[-1] = line
        else:
            return code.text
    text = "\n".join(line or "" for line in lines).strip("\n")
    return text if text or code.traits & CELL else code.text


def _paragraphs(layout: Layout, kept: np.ndarray) -> list[_Paragraph]:
    utf8, columns = (
        layout.blocks.text.tobytes(),
        np.empty((len(_Paragraph.__struct_fields__) + 1, len(kept)), np.int64),
    )
    _describe_paragraphs(layout.tree.elements, layout.blocks, kept, columns)
    starts, ends, traits, *places = columns.tolist()
    texts = [utf8[start:end].decode() for start, end in zip(starts, ends, strict=True)]
    closed = None
    for index, text in enumerate(texts):
        if "[" in text and has_shortcode(text) and not layout.blocks.records[kept[index]]["code"]:
            closed = closed_names(utf8) if closed is None else closed
            texts[index] = text = without_shortcodes(text, closed)
        if END in text:
            texts[index] = write_scripts(text, is_code=traits[index] & PRE > 0)
    return list(compress(map(_Paragraph, texts, traits, *places), texts))


@lean_kernel
def _describe_paragraphs(elements: np.ndarray, blocks: Blocks, kept: np.ndarray, columns: np.ndarray) -> None:
    """Where each paragraph's text starts and ends, and then its other fields."""
    for index in range(len(kept)):
        block, record = kept[index], blocks.records[kept[index]]
        owner = elements[record["element"]]
        item, table = elements[owner["item"]], elements[elements[elements[record["row"]]["parent"]]["parent"]]
        is_alone = table["end_block"] - table["first_block"] == 1  # as beside a picture
        columns[0, index], columns[1, index] = blocks.offsets[block], blocks.offsets[block + 1]
        columns[2, index], columns[3, index] = record["traits"], record["row"]
        columns[4, index] = 1 if is_alone else elements[owner["cell"]]["number"]
        columns[5, index] = owner["list_depth"] if item["first_block"] == block else 0
        columns[6, index] = item["number"] if elements[item["parent"]]["traits"] & ORDERED else -1


def _without_quotes(paragraphs: list[_Paragraph]) -> list[_Paragraph]:
    """Drops what is quoted from the rest of the page: pull quotes, and posts that are replied to."""
    quotes = [paragraph for paragraph in paragraphs if paragraph.traits & QUOTE and not paragraph.row]
    if not quotes:
        return paragraphs
    texts = [paragraph.text for paragraph in paragraphs if not paragraph.traits & QUOTE]
    whole, rest = set(texts), "\n".join(texts)
    passages = [paragraph for paragraph in quotes if len(paragraph.text) >= _PASSAGE][:_MAX_QUOTES]
    copies = {paragraph for paragraph in quotes if paragraph.text in whole}
    copies |= {paragraph for paragraph in passages if paragraph.text.strip('"“”„«».') in rest}
    return [paragraph for paragraph in paragraphs if paragraph not in copies]


def _without_repeats(paragraphs: list[_Paragraph]) -> list[_Paragraph]:
    """Drops second copies, as of a layout for phones. Code, formulas, definitions and refrains stay."""
    if len({paragraph.text for paragraph in paragraphs}) == len(paragraphs):
        return paragraphs
    seen: set[str] = set()
    pairs: set[tuple[str, str]] = set()
    unique: list[_Paragraph] = []
    previous, run_start, run_length = "", 0, 0  # of the latest blocks that came before in the same order
    for paragraph in paragraphs:
        if paragraph.row or paragraph.text not in seen:
            unique.append(paragraph)
            run_length = 0
        else:
            is_prose = not paragraph.traits & (PRE | LINE | DEFINITION) and paragraph.text.count("\n") < 2
            is_prose = is_prose and not paragraph.text.startswith("$$")
            if not (is_prose and run_length and (previous, paragraph.text) in pairs):
                run_start, run_length = len(unique), 0
            run_length += len(paragraph.text) if is_prose else 0
            is_repeat = paragraph.text == previous and paragraph.number < 0 and not paragraph.traits & LINE
            is_passage = is_prose and not paragraph.list_depth and len(paragraph.text) >= _PASSAGE
            if run_length >= _LONG_PASSAGE:
                del unique[run_start:]
            elif not (is_repeat or is_passage):
                unique.append(paragraph)
        seen.add(paragraph.text)
        pairs.add((previous, paragraph.text))
        previous = paragraph.text
    return unique

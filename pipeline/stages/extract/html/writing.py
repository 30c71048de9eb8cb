"""Sets the blocks that are kept as plain text.

A blank line parts paragraphs. List items start with "- " or their number, and a table's row is one line:

    Name | Born
    Ada | 1815
"""

import numpy as np
from msgspec import Struct

from webtext.kernels.compiling import lean_kernel
from webtext.pipeline.stages.extract.html.blocks import Blocks
from webtext.pipeline.stages.extract.html.formulas.superscripts import END, write_scripts
from webtext.pipeline.stages.extract.html.layout import Layout
from webtext.pipeline.stages.extract.html.shortcodes import closed_names, has_shortcode, without_shortcodes
from webtext.pipeline.stages.extract.html.traits import CELL, DEFINITION, LINE, ORDERED, PARAGRAPH, PRE, QUOTE

_MOST_EMPTY_CELLS = 100
_DEEPEST_INDENT = 6
_PASSAGE, _LONG_PASSAGE = 60, 150  # characters. Shorter blocks and runs, as in a recipe, may well recur
_MOST_QUOTES = 100  # that are looked for in the rest of the text


class _Piece(Struct, frozen=True, gc=False):  # quicker to make than a named tuple
    text: str
    traits: int
    row: int  # the element, or 0
    column: int
    list_depth: int  # 0 unless it is the first block of a list item
    number: int  # in an ordered list, or -1


def write_text(layout: Layout, kept: np.ndarray) -> str:
    """`kept` lists the blocks to write."""
    parts: list[str] = []
    previous = _Piece("", 0, 0, 0, 0, 0)
    for piece in _without_repeats(_without_quotes(_pieces(layout, kept))):
        if piece.row:
            parts += _before_cell(previous, piece), " ".join(piece.text.split()).replace(" | ", r" \| ")
        elif piece.list_depth and not piece.traits & PRE:
            indent = "  " * min(piece.list_depth - 1, _DEEPEST_INDENT)
            mark = "- " if piece.number < 0 else f"{piece.number}. "
            parts += "\n" if previous.list_depth else "\n\n", indent, mark, piece.text
        elif text := _without_line_numbers(piece) if piece.traits & PRE else piece.text:
            is_line = piece.traits & previous.traits & (LINE | PRE | PARAGRAPH) == LINE
            parts += "\n" if is_line else "\n\n", text
        previous = piece
    return "".join(parts).lstrip("\n")


def write_all(layout: Layout) -> str:
    return write_text(layout, np.arange(len(layout.blocks.records)))


def _before_cell(previous: _Piece, piece: _Piece) -> str:
    """Empty cells keep their place, so that values stay under their headings."""
    if piece.row == previous.row:
        return " |" * min(piece.column - previous.column, _MOST_EMPTY_CELLS) + " "
    return ("\n" if previous.row else "\n\n") + "| " * min(piece.column - 1, _MOST_EMPTY_CELLS)


def _without_line_numbers(code: _Piece) -> str:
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


def _pieces(layout: Layout, kept: np.ndarray) -> list[_Piece]:
    utf8, columns = (
        layout.blocks.text.tobytes(),
        np.empty((len(_Piece.__struct_fields__) + 1, len(kept)), np.int64),
    )
    _describe_pieces(layout.tree.elements, layout.blocks, kept, columns)
    starts, ends, traits, *places = columns.tolist()
    texts = [utf8[start:end].decode() for start, end in zip(starts, ends, strict=True)]
    if coded := [index for index, text in enumerate(texts) if "[" in text and has_shortcode(text)]:
        closed = closed_names(utf8)
        for index in coded:
            if not layout.blocks.records[kept[index]]["code"]:
                texts[index] = without_shortcodes(texts[index], closed)
    for index, text in enumerate(texts):
        if END in text:
            texts[index] = write_scripts(text, is_code=traits[index] & PRE > 0)
    return [piece for piece in map(_Piece, texts, traits, *places) if piece.text]


@lean_kernel
def _describe_pieces(elements: np.ndarray, blocks: Blocks, kept: np.ndarray, columns: np.ndarray) -> None:
    """Where each piece's text starts and ends, and then its other fields."""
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


def _without_quotes(pieces: list[_Piece]) -> list[_Piece]:
    """Drops what is quoted from the rest of the page: pull quotes, and posts that are replied to."""
    quotes = [piece for piece in pieces if piece.traits & QUOTE and not piece.row]
    if not quotes:
        return pieces
    texts = [piece.text for piece in pieces if not piece.traits & QUOTE]
    whole, rest = set(texts), "\n".join(texts)
    passages = [piece for piece in quotes if len(piece.text) >= _PASSAGE][:_MOST_QUOTES]
    echoes = {piece for piece in quotes if piece.text in whole}
    echoes |= {piece for piece in passages if piece.text.strip('"“”„«».') in rest}
    return [piece for piece in pieces if piece not in echoes]


def _without_repeats(pieces: list[_Piece]) -> list[_Piece]:
    """Drops second copies, as of a layout for phones. Code, formulas, definitions and refrains stay."""
    if len({piece.text for piece in pieces}) == len(pieces):
        return pieces
    seen: set[str] = set()
    pairs: set[tuple[str, str]] = set()
    unique: list[_Piece] = []
    previous, run_start, run_length = "", 0, 0  # of the latest blocks that came before in the same order
    for piece in pieces:
        if piece.row or piece.text not in seen:
            unique.append(piece)
            run_length = 0
        else:
            is_prose = not piece.traits & (PRE | LINE | DEFINITION) and piece.text.count("\n") < 2
            is_prose = is_prose and not piece.text.startswith("$$")
            if not (is_prose and run_length and (previous, piece.text) in pairs):
                run_start, run_length = len(unique), 0
            run_length += len(piece.text) if is_prose else 0
            is_echo = piece.text == previous and piece.number < 0 and not piece.traits & LINE
            is_passage = is_prose and not piece.list_depth and len(piece.text) >= _PASSAGE
            if run_length >= _LONG_PASSAGE:
                del unique[run_start:]
            elif not (is_echo or is_passage):
                unique.append(piece)
        seen.add(piece.text)
        pairs.add((previous, piece.text))
        previous = piece.text
    return unique

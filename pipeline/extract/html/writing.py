"""Sets the blocks that are kept as plain text.

A blank line parts paragraphs. List items start with "- " or their number, and a table's row is one line:

    Name | Born
    Ada | 1815
"""

from typing import NamedTuple

import numpy as np

from webtext.pipeline.extract.html.formulas.superscripts import END, write_scripts
from webtext.pipeline.extract.html.layout import Layout
from webtext.pipeline.extract.html.traits import CELL, DEFINITION, LINE, ORDERED, PARAGRAPH, PRE, QUOTE

_MOST_ROW_BYTES = 2000  # a longer row lays out the page
_MOST_EMPTY_CELLS = 100
_DEEPEST_INDENT = 6
_PASSAGE, _LONG_PASSAGE = 60, 150  # characters. Shorter blocks and runs, as in a recipe, may well recur
_MOST_QUOTES = 100  # that are looked for in the rest of the text


class _Piece(NamedTuple):
    text: str
    traits: int
    row: int  # the element, or 0
    column: int
    list_depth: int  # 0 unless it is the first block of a list item
    number: int  # in an ordered list, or -1


def table_rows(layout: Layout) -> np.ndarray:
    """For each block, the table row that it lies in, or 0. Tables that lay out the page do not count."""
    elements, (_, offsets, records) = layout.tree.elements, layout.blocks
    cells = elements["cell"][records["element"]]
    if not cells.any():
        return cells
    rows = elements["parent"][cells]
    first, end, columns = elements["first_block"][rows], elements["end_block"][rows], elements["items"][rows]
    is_data = (
        (columns > 1) & (end - first <= 3 * columns) & (offsets[end] - offsets[first] <= _MOST_ROW_BYTES)
    )
    return rows * (is_data & (elements["inherited"][records["element"]] & PRE == 0))


def write_text(layout: Layout, rows: np.ndarray, kept: np.ndarray) -> str:
    """`rows` is from `table_rows`, and `kept` lists the blocks to write."""
    parts: list[str] = []
    previous = _Piece("", 0, 0, 0, 0, 0)
    for piece in _without_repeats(_without_quotes(_pieces(layout, rows, kept))):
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
    return write_text(layout, table_rows(layout), np.arange(len(layout.blocks.records)))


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


def _pieces(layout: Layout, rows: np.ndarray, kept: np.ndarray) -> list[_Piece]:
    elements, (text, offsets, records) = layout.tree.elements, layout.blocks
    owners, utf8 = records["element"][kept], text.tobytes()
    items = elements["item"][owners]
    is_ordered = elements["traits"][elements["parent"][items]] & ORDERED
    tables = elements["parent"][elements["parent"][rows[kept]]]
    is_alone = elements["end_block"][tables] - elements["first_block"][tables] == 1  # as beside a picture
    bounds = zip(offsets[kept].tolist(), offsets[kept + 1].tolist(), strict=True)
    texts = [utf8[start:end].decode() for start, end in bounds]
    traits = elements["inherited"][owners]
    if END.encode() in utf8:
        texts = [
            write_scripts(text, is_code=each & PRE > 0) for text, each in zip(texts, traits, strict=True)
        ]
    columns = [
        traits,
        rows[kept],
        np.where(is_alone, 1, elements["number"][elements["cell"][owners]]),
        elements["list_depth"][owners] * (elements["first_block"][items] == kept),
        np.where(is_ordered, elements["number"][items], -1),
    ]
    return list(map(_Piece, texts, *(column.tolist() for column in columns)))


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
        is_copy = piece.text in seen and not piece.row
        is_prose = not piece.traits & (PRE | LINE | DEFINITION) and piece.text.count("\n") < 2
        is_prose = is_prose and not piece.text.startswith("$$")
        if not (is_copy and is_prose and run_length and (previous, piece.text) in pairs):
            run_start, run_length = len(unique), 0
        run_length += len(piece.text) if is_copy and is_prose else 0
        is_echo = piece.text == previous and piece.number < 0 and not piece.traits & LINE
        is_passage = is_prose and not piece.list_depth and len(piece.text) >= _PASSAGE
        if run_length >= _LONG_PASSAGE:
            del unique[run_start:]
        elif not (is_copy and (is_echo or is_passage)):
            unique.append(piece)
        seen.add(piece.text)
        pairs.add((previous, piece.text))
        previous = piece.text
    return unique

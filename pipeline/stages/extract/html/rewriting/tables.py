"""Fills the places that a cell's rowspan and colspan cover, so that every value stays under its heading."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from webtext.pipeline.stages.extract.html.nodes import parents_of

_WIDEST = 100  # columns. No span reaches further
_LONGEST_COPY = 80  # characters


def fill_spans(document: LexborHTMLParser) -> None:
    """A short value is repeated in each row that it spans. Other places get an empty cell."""
    cells = document.css("td[rowspan], td[colspan], th[rowspan], th[colspan]")
    for group in parents_of(parents_of(cells)):
        if not group.css_first("table"):  # or it lays out the page
            _fill_group(group)


def _fill_group(group: LexborNode) -> None:
    """`group` is a table's head, body or foot."""
    spanning: dict[int, tuple[int, str]] = {}  # for a column, the last row that is covered, and the text
    for number, row in enumerate(group.iter()):
        column, cells = 0, [cell for cell in row.iter() if cell.tag in ("td", "th")]
        for cell in cells:
            while spanning.get(column, (-1, ""))[0] >= number:
                cell.insert_before(_cell(cell, spanning[column][1]), move=True)
                column += 1
            width, height = max(min(_span(cell, "colspan"), _WIDEST - column), 1), _span(cell, "rowspan")
            if height > 1 and column < _WIDEST:
                spanning |= dict.fromkeys(range(column, column + width), (number + height - 1, ""))
                spanning[column] = (
                    number + height - 1,
                    text if len(text := _text(cell)) <= _LONGEST_COPY else "",
                )
            for _ in range(width - 1 if cell is not cells[-1] else 0):
                cell.insert_after(_cell(cell, ""), move=True)
            column += width
        while cells and spanning.get(column, (-1, ""))[0] >= number:
            row.insert_child(_cell(row, spanning[column][1]), move=True)
            column += 1


def _span(cell: LexborNode, name: str) -> int:
    digits = (cell.attributes.get(name) or "").strip()[:5]
    return int(digits) if digits.isdecimal() else 1


def _text(cell: LexborNode) -> str:
    return "" if cell.css_first("script, style, select") else " ".join(cell.text().split())


def _cell(neighbour: LexborNode, text: str) -> LexborNode:
    cell = neighbour.parser.create_node("td")
    cell.insert_child(text)
    return cell

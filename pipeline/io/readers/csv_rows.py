"""Tables as people and spreadsheets save them: any usual delimiter, and perhaps a title above the header."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from webtext.pipeline.io.readers import lines, malformed
from webtext.pipeline.io.readers.streams import Span
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError

HEADER_LINES = 50
LINES_TO_CHECK = 1000
DELIMITERS = ",;\t|"
PADDING = " \t\r\n\0\x1a\xa0\u3000\u200b\u200e\u200f\ufeff"
MISSHAPEN = "misplaced quotes, or more cells than the header has"

_ESCAPED_QUOTE = re.compile(rb'\\"[^",;|\t\r\n]')  # which standard CSV never holds
_BACKSLASH_ESCAPE = re.compile(r'\\([\\"])')

Row = tuple[int, list[str] | None]  # the line on which it starts, and its cells, or None if it is misshapen


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def headers(file: File) -> Iterator[Header]:
    """Each of the first lines, split by each delimiter. For one line, the most cells come first."""
    for number, line in enumerate(islice(lines.text_lines(Span.whole(file)), HEADER_LINES), 1):
        if line.lstrip().startswith(("# ", "{", "[")) or "://" in line or len(line) > 10_000:
            continue
        readings = [Header(number, delimiter, _names(line, delimiter)) for delimiter in DELIMITERS]
        yield from sorted(readings, key=lambda header: -len(header.names))


def find_header(file: File, column: str) -> Header | None:
    """The first that has this column, in any case."""
    return next((header for header in headers(file) if column.lower() in map(str.lower, header.names)), None)


def rows(file: File, header: Header, expected: str) -> Iterator[Row]:
    """The rows below the header, padded to its width. Where joined files repeat the header, it is skipped."""
    csv.field_size_limit(lines.MAX_RECORD_BYTES)
    width = len(header.names)
    by_line = header.delimiter == "\t" and width > 1 and _has_a_row_on_each_line(file, header)
    if by_line:
        found = _tab_separated(file, header)
    else:
        found = _quoted(file, header, expected, backslashes=_escapes_with_backslashes(file, header))
    for line, cells in found:
        if cells is None or any(cell.strip(PADDING) for cell in cells[width:]):
            yield line, None
        elif any(cells) and not _repeats(header, cells):
            yield line, cells[:width] + [""] * (width - len(cells))


def _repeats(header: Header, cells: list[str]) -> bool:
    """The first cell rules out nearly every row, so the others are seldom stripped."""
    return cells[0].strip(PADDING) == header.names[0] and _stripped(cells) == header.names


def _names(line: str, delimiter: str) -> list[str]:
    return _stripped(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip(PADDING) for cell in cells]


def _below(file: File, header: Header) -> Iterator[str]:
    return islice(lines.text_lines(Span.whole(file)), header.line, None)


def _escapes_with_backslashes(file: File, header: Header) -> bool:
    """As Spark and MySQL do. The first such quote may be on any line, so the whole file decides."""
    blocks = (block for block, _ in lines.blocks(Span.whole(file)) if b'\\"' in block)
    if not (is_escape := {bool(_ESCAPED_QUOTE.search(block)) for block in blocks}):
        return False  # no quote follows a backslash
    faults = _count_faults(file, header, backslashes=False)
    if not faults and not any(is_escape):
        return False
    with_backslashes = _count_faults(file, header, backslashes=True)
    return with_backslashes < faults or (with_backslashes == faults and any(is_escape))


def _count_faults(file: File, header: Header, *, backslashes: bool) -> float:
    try:
        found = _quoted(file, header, "", backslashes=backslashes)
        return sum(cells is None or len(cells) not in (0, len(header.names)) for _, cells in found)
    except InputError:
        return math.inf


def _quoted(file: File, header: Header, expected: str, *, backslashes: bool) -> Iterator[Row]:
    texts = _below(file, header)
    if backslashes:  # one that escapes nothing, as in a path, is doubled so that it stays
        escape = re.compile(rf'\\[\\"\n{header.delimiter}]|(\\)')
        texts = (escape.sub(r"\g<0>\1", text) for text in texts)
    reader = csv.reader(
        texts,
        delimiter=header.delimiter,
        escapechar="\\" if backslashes else None,
        skipinitialspace=True,
        strict=True,
    )
    while True:
        line = header.line + reader.line_num + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if header.line + reader.line_num > line or "end of data" in str(error):  # it ran past its row
                why = f"line {line}: a quote is never closed"
                raise malformed.wrong_format(file.path, expected, why) from None
            yield line, None


def _has_a_row_on_each_line(file: File, header: Header) -> bool:
    start = islice(_below(file, header), LINES_TO_CHECK)
    return all(line.count("\t") == len(header.names) - 1 for line in start if line.strip(PADDING))


def _tab_separated(file: File, header: Header) -> Iterator[Row]:
    """Many writers of TSV never quote, so there a text may start with a quotation mark."""
    for number, line in enumerate(_below(file, header), header.line + 1):
        cells = line.rstrip("\n").split("\t")
        is_valid = len(cells) >= len(header.names) or not line.strip(PADDING)
        yield number, list(map(_unquoted, cells)) if is_valid else None


def _unquoted(cell: str) -> str:
    if len(cell) < 2 or not cell[0] == cell[-1] == '"':
        return cell
    if '"' not in (inside := cell[1:-1]).replace('""', ""):
        return inside.replace('""', '"')
    return cell if '"' in _BACKSLASH_ESCAPE.sub("", inside) else _BACKSLASH_ESCAPE.sub(r"\1", inside)

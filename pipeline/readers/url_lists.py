"""URL lists as people save them: one on each line, or a table with a `url` column."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from webtext.pipeline.readers import lines, malformed
from webtext.pipeline.readers.formats import Format, format_by_name
from webtext.pipeline.readers.streams import Span
from webtext.pipeline.storage import File

EXPECTED = "a list of URLs, or a CSV file with a `url` column"
HEADER_LINES = 50  # a title or comments may come first
LINES_TO_COMPARE = 200

_NO_HEADER = "several columns, and no header that names one `url`"
_PADDING = " \t\r\n\0\x1a\xa0\u3000\u200b\u200e\u200f\ufeff"
_QUOTES = {'""', "''", "<>", "“”"}
_COMMENT = re.compile(r"(?:^|\s)#")
_SPACE = re.compile(r"\s")
_SEVERAL_CELLS = re.compile(r'(?:"[^"]*"|[^",;]*)[,;]')
_CELLS = re.compile(r"(?P<first>[^,;|]+)[,;|](?P<rest>.*)")
# After a comma within a URL: Paris,_Texas  0,1518,7,00.html  w_300,h_200/a  a;jsessionid=7
_REST_OF_URL = re.compile(r"[_+%-]\S*|(?![\d/]+$|\S*://)[^\s\"]*(?:[/?=&]|%\w\w|\.[a-z]{3,5}$)\S*")


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


class Entry(NamedTuple):
    line: int
    spelling: str = ""  # empty for a blank line or a comment
    source_id: str | None = None
    problem: str | None = None


def check(file: File) -> None:
    """Refuses a table that has no header. A URL may hold commas too, so only many lines together can tell."""
    if _find_header(file):
        return
    spellings = filter(None, (entry.spelling for entry in entries(Span.whole(file))))
    start = list(islice(spellings, LINES_TO_COMPARE))
    split_lines = list(filter(None, map(_CELLS.match, start)))
    if len(split_lines) >= 0.8 * len(start) and sum(map(_table_likeness, split_lines)) > len(start) / 2 + 0.1:
        advice = "add one such as `url,title`, or the first line `url` if each line is one URL"
        raise malformed.wrong_format(file.path, EXPECTED, f"it has {_NO_HEADER}: {advice}")


def _table_likeness(cells: re.Match[str]) -> float:
    """1 if what follows a line's first comma looks like a cell, and 0 if it looks like more of the URL."""
    first, rest = cells.groups()
    if _REST_OF_URL.fullmatch(rest):
        return 0
    if re.search(r'^[A-Z"]|\s|://', rest):
        return 1
    return 0 if re.search(r"[?@#]|\d\.\d+$", first) else 0.55  # a list of values, or a place on a map


def split(file: File, limit: int) -> list[Span]:
    """A table stays whole, since a quoted cell may hold a line break."""
    return [Span.whole(file)] if file.size <= limit or _find_header(file) else lines.split(file, limit)


def entries(span: Span) -> Iterator[Entry]:
    header = _find_header(span.file) if span.nbytes == span.file.size else None
    if header and len(header.names) > 1:
        yield from _table_entries(span, header)
        return
    is_table = format_by_name(span.file) is Format.CSV and not header
    first = header.line if header else 0
    for number, line in enumerate(islice(lines.text_lines(span), first, None), first + 1):
        spelling = _unwrapped(_COMMENT.split(line)[0] if "#" in line else line)
        if is_table and spelling and _SEVERAL_CELLS.match(line):
            yield Entry(number, spelling, problem=_NO_HEADER)
        elif _SPACE.search(spelling):
            yield Entry(number, spelling, problem="not one URL; a space in a URL is written %20")
        else:
            yield Entry(number, spelling)


def _table_entries(span: Span, header: _Header) -> Iterator[Entry]:
    url_column, width = header.names.index("url"), len(header.names)
    id_column = header.names.index("id") if "id" in header.names else width
    for line, cells in _rows(span, header):
        if cells is None or any(cells[width:]):
            yield Entry(line, "?", problem="misplaced quotes, or more cells than the header has")
            continue
        cells += [""] * (width + 1 - len(cells))
        spelling = _unwrapped(cells[url_column])
        if not spelling.startswith("#") and spelling.lower() != "url":  # joined files repeat the header
            yield Entry(line, spelling, cells[id_column].strip().encode(errors="replace").decode() or None)


def _rows(span: Span, header: _Header) -> Iterator[tuple[int, list[str] | None]]:
    """The cells of each row below the header, or None if it can't be read, with the line it starts on."""
    csv.field_size_limit(lines.MAX_RECORD_BYTES)
    rest = islice(lines.text_lines(span), header.line, None)
    reader = csv.reader(rest, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        line = header.line + reader.line_num + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error:
            if header.line + reader.line_num > line:  # it has swallowed other rows
                why = f"line {line}: a quote is never closed"
                raise malformed.wrong_format(span.file.path, EXPECTED, why) from None
            yield line, None


def _find_header(file: File) -> _Header | None:
    for number, line in enumerate(islice(lines.text_lines(Span.whole(file)), HEADER_LINES), 1):
        if line.lstrip().startswith(("# ", "{", "[")) or "://" in line or len(line) > 10_000:
            continue
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip(_PADDING).lower() for cell in cells]
            if "url" in names:
                return _Header(number, delimiter, names)
    return None


def _unwrapped(text: str) -> str:
    text = text.strip(_PADDING)
    return text[1:-1].strip(_PADDING) if text[:1] + text[-1:] in _QUOTES else text

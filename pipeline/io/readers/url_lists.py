"""URL lists as people save them: one on each line, or a table with a `url` column."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from webtext.pipeline.io.readers import csv_rows, lines, malformed
from webtext.pipeline.io.readers.csv_rows import PADDING, Header, find_header
from webtext.pipeline.io.readers.formats import Format, format_by_name, refuse_bundle
from webtext.pipeline.io.readers.streams import Span
from webtext.pipeline.io.storage import File

EXPECTED = "a list of URLs, or a CSV file with a `url` column"
LINES_TO_COMPARE = 200

_NO_HEADER = "several columns, and no header that names one `url`"
_QUOTES = {'""', "''", "<>", "“”"}
_COMMENT = re.compile(r"(?:^|\s)#")
_SPACE = re.compile(r"\s")
_SEVERAL_CELLS = re.compile(r'(?:"[^"]*"|[^",;]*)[,;]')
_CELLS = re.compile(r"(?P<first>[^,;|]+)[,;|](?P<rest>.*)")
# After a comma within a URL: Paris,_Texas  0,1518,7,00.html  w_300,h_200/a  a;jsessionid=7
_REST_OF_URL = re.compile(r"[_+%-]\S*|(?![\d/]+$|\S*://)[^\s\"]*(?:[/?=&]|%\w\w|\.[a-z]{3,5}$)\S*")


class Entry(NamedTuple):
    line: int
    spelling: str = ""  # empty for a blank line or a comment
    source_id: str | None = None
    problem: str | None = None


def check(file: File) -> None:
    """Refuses a table that has no header. A URL may hold commas too, so only many lines together can tell."""
    refuse_bundle(file, EXPECTED)
    if find_header(file, "url"):
        return
    spellings = filter(None, (entry.spelling for entry in entries(Span.whole(file))))
    start = list(islice(spellings, LINES_TO_COMPARE))
    split_lines = list(filter(None, map(_CELLS.match, start)))
    is_table = sum(map(_table_likeness, split_lines)) > len(start) / 2 + 0.1  # one doubtful line is no table
    if is_table and len(split_lines) >= 0.8 * len(start):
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
    return [Span.whole(file)] if file.size <= limit or find_header(file, "url") else lines.split(file, limit)


def entries(span: Span) -> Iterator[Entry]:
    header = find_header(span.file, "url") if span.nbytes == span.file.size else None
    if header and len(header.names) > 1:
        yield from _table_entries(span.file, header)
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


def _table_entries(file: File, header: Header) -> Iterator[Entry]:
    names = [name.lower() for name in header.names]
    url_column = names.index("url")
    for line, cells in csv_rows.rows(file, header, EXPECTED):
        if cells is None:
            yield Entry(line, "?", problem=csv_rows.MISSHAPEN)
        elif not (spelling := _unwrapped(cells[url_column])).startswith("#") and spelling.lower() != "url":
            source_id = cells[names.index("id")].strip() if "id" in names else ""
            yield Entry(line, spelling, source_id.encode(errors="replace").decode() or None)


def _unwrapped(text: str) -> str:
    text = text.strip(PADDING)
    return text[1:-1].strip(PADDING) if text[:1] + text[-1:] in _QUOTES else text

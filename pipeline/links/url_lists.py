"""URL lists as people save them: one on each line, or a table with a `url` column."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from webtext.pipeline.engine.task import Task
from webtext.pipeline.links import mentions, urls
from webtext.pipeline.readers import lines, malformed
from webtext.pipeline.readers.streams import Span, plain_name
from webtext.pipeline.storage import File

EXPECTED = "a list of URLs, or a CSV file with a `url` column"
BATCH_URLS = 16384
HEADER_LINES = 50  # a title or comments may come first
LINES_TO_CHECK = 1000

_PADDING = " \t\r\n\0\x1a\xa0\u3000\u200b\u200e\u200f\ufeff"
_QUOTES = {'""', "''", "<>", "“”"}
_COMMENT = re.compile(r"(?:^|\s)#")
_SPACE = re.compile(r"\s")
_SEVERAL_CELLS = re.compile(r'(?:"[^"]*"|[^",;]*)[,;]')
_OTHER_SCHEME = re.compile(r"(?!https?:)[a-z][a-z0-9+.-]*://|mailto:|magnet:|javascript:|data:|tel:", re.I)


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


class _Entry(NamedTuple):
    line: int
    spelling: str = ""  # empty for a blank line or a comment
    source_id: str | None = None
    problem: str | None = None


def check(file: File) -> None:
    why = None
    for entry in islice(_entries(Span.whole(file)), LINES_TO_CHECK):
        problem = entry.problem or (entry.spelling and _problem(entry.spelling))
        if entry.spelling and not problem:
            return
        why = why or (problem and f"line {entry.line}: {problem}")
    raise malformed.wrong_format(file.path, EXPECTED, why or "it holds no URL")


def split(file: File, limit: int) -> list[Span]:
    """A table stays whole, since a quoted cell may hold a line break."""
    return [Span.whole(file)] if file.size <= limit or _find_header(file) else lines.split(file, limit)


def read(task: Task[Any], span: Span) -> Iterator[tuple[pa.Table, None]]:
    log = malformed.Log(malformed.sender(task), span.file, EXPECTED)
    entries = _entries(span)
    while batch := list(islice(entries, BATCH_URLS)):
        log.lines = batch[-1].line
        if not (batch := [entry for entry in batch if entry.spelling]):
            continue
        table = mentions.from_spellings(
            [entry.spelling for entry in batch],
            source_id=[entry.source_id for entry in batch],
            listed=[True] * len(batch),
        )
        sound = []
        for entry, valid in zip(batch, table["valid"].to_pylist(), strict=True):
            if problem := entry.problem or (not valid and _problem(entry.spelling)):
                log.skip(entry.line, problem)
            sound.append(not problem)
        table = table.filter(sound)
        log.any_sound |= any(sound)
        task.tally("listed_urls", len(table))
        task.advance(len(table))
        yield table, None
    log.close()


def _problem(spelling: str) -> str | None:
    """A link that we can't fetch goes in the ledger. What is no link at all is malformed."""
    if urls.canonical(spelling) or _OTHER_SCHEME.match(spelling):
        return None
    if len(spelling) > urls.MAX_URL_LENGTH and spelling.startswith("http"):
        return None
    return "not UTF-8" if re.search("[\ud800-\udfff]", spelling) else "not a URL"


def _entries(span: Span) -> Iterator[_Entry]:
    header = _find_header(span.file) if span.nbytes == span.file.size else None
    if header and len(header.names) > 1:
        yield from _table_entries(span, header)
        return
    is_table = plain_name(span.file.name).lower().endswith((".csv", ".tsv")) and not header
    first = header.line if header else 0
    for number, line in enumerate(islice(lines.text_lines(span), first, None), first + 1):
        spelling = _unwrapped(_COMMENT.split(line)[0] if "#" in line else line)
        if is_table and spelling and _SEVERAL_CELLS.match(line):
            yield _Entry(number, spelling, problem="several columns, and no header that names one `url`")
        elif _SPACE.search(spelling):
            yield _Entry(number, spelling, problem="not one URL; a space in a URL is written %20")
        else:
            yield _Entry(number, spelling)


def _table_entries(span: Span, header: _Header) -> Iterator[_Entry]:
    url_column, width = header.names.index("url"), len(header.names)
    id_column = header.names.index("id") if "id" in header.names else width
    for line, cells in _rows(span, header):
        if cells is None or any(cells[width:]):
            yield _Entry(line, "?", problem="misplaced quotes, or more cells than the header has")
            continue
        cells += [""] * (width + 1 - len(cells))
        spelling = _unwrapped(cells[url_column])
        if not spelling.startswith("#") and spelling.lower() != "url":  # joined files repeat the header
            yield _Entry(line, spelling, cells[id_column].strip().encode(errors="replace").decode() or None)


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

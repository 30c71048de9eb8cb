"""CSV and TSV. A cell has no type, so every column holds strings, and an empty cell is null."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from webtext.pipeline.io.readers import csv_rows, json_lines, lines, malformed
from webtext.pipeline.io.readers.fields import FILLED, Fields, Record
from webtext.pipeline.io.readers.formats import Format
from webtext.pipeline.io.readers.text_formats.base import RowReader, WholeFile
from webtext.pipeline.io.storage import File


class CsvTable(WholeFile, RowReader):
    format = Format.CSV

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        header = _header(file, fields)
        log = malformed.Log(lambda entries: None, file, "")
        first_records = (
            record for record, _ in _records(file, header, fields, log, json_lines.LINES_TO_CHECK)
        )
        return chain([dict.fromkeys(_column_names(header, fields), "")], first_records)

    def records(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[list[Record], float]]:
        log = malformed.Log(send, self.file, _expected(fields))
        records: list[Record] = []
        size = 0
        for record, characters in _records(self.file, _header(self.file, fields), fields, log):
            if not isinstance(record.get(fields.text), str):
                record[fields.text] = fields.take_text(record) or ""
            records.append(record)
            if (size := size + characters + lines.RECORD_OVERHEAD) > lines.BLOCK_BYTES:
                yield records, 0.0
                records, size = [], 0
        yield records, 1.0
        log.close(is_whole_file=True)


def _expected(fields: Fields) -> str:
    return f"a table with a `{fields.text}` column"


def _header(file: File, fields: Fields) -> csv_rows.Header:
    for name in dict.fromkeys([fields.text, fields.text.partition(".")[0]]):
        if header := csv_rows.find_header(file, name):
            return header
    widest = max(csv_rows.headers(file), key=lambda header: len(header.names), default=None)
    raise fields.no_text(file, widest.names if widest else [])


def _records(
    file: File, header: csv_rows.Header, fields: Fields, log: malformed.Log, limit: int | None = None
) -> Iterator[tuple[Record, int]]:
    """Each with its count of characters."""
    names = _column_names(header, fields)
    for line, cells in islice(csv_rows.rows(file, header, _expected(fields)), limit):
        if cells is None or not _is_utf8(row := "".join(cells)):
            log.skip(line, "not UTF-8" if cells else csv_rows.MISSHAPEN, "".join(cells or ()))
            continue
        log.any_valid = True
        yield {name: cell for name, cell in zip(names, cells, strict=True) if name and cell}, len(row)


def _column_names(header: csv_rows.Header, fields: Fields) -> list[str]:
    """A header may spell `text` as `Text`. Of two columns with one name, the second gets its number."""
    ours = {
        name.lower(): name
        for name in (*FILLED, fields.id, fields.url, fields.text)
        if name not in header.names
    }
    names = [ours.get(name.lower(), name.encode(errors="replace").decode()) for name in header.names]
    return [f"{name}_{n + 1}" if name and name in names[:n] else name for n, name in enumerate(names)]


def _is_utf8(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False

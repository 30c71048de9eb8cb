"""The formats of `--text`. To add one, write its `Reader` in a file of this folder and list it here."""

from webtext.pipeline.io.readers.text_formats import arrow, csv, json, parquet
from webtext.pipeline.io.readers.text_formats.base import Reader as Reader
from webtext.pipeline.io.readers.text_formats.parquet import RowGroups as RowGroups
from webtext.pipeline.io.readers.text_formats.single import PlainText as PlainText

RECORD_READERS: list[type[Reader]] = [
    json.JsonLines,
    json.JsonValues,
    csv.CsvTable,
    parquet.RowGroups,
    arrow.ArrowFile,
]

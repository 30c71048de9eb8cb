"""JSON Lines, and JSON in any other layout."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Self

from msgspec.json import Decoder

from webtext.pipeline.io.readers import json_lines, json_values, lines, malformed
from webtext.pipeline.io.readers.fields import Fields, Record
from webtext.pipeline.io.readers.formats import Format
from webtext.pipeline.io.readers.streams import Span
from webtext.pipeline.io.readers.text_formats.base import RowReader, WholeFile
from webtext.pipeline.io.storage import File


@dataclass(frozen=True)
class JsonLines(RowReader):
    format = Format.JSON
    span: Span

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        first_records = partial(json_lines.first_records, file, Decoder(dict).decode, "JSON Lines")
        fields.check(first_records(), file)
        return fields.unwrapped(first_records(), file)

    @classmethod
    def split(cls, file: File, limit: int) -> list[Self]:
        return [cls(span.nbytes, file, span) for span in lines.split(file, limit)]

    def records(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[list[Record], float]]:
        log = malformed.Log(send, self.file, f"JSON Lines with a `{fields.text}` field")
        for values, fraction in json_lines.read(self.span, fields.json_decoder(self.file), log):
            yield list(chain.from_iterable(values)), fraction


class JsonValues(WholeFile, RowReader):
    format = Format.JSON_VALUES

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        texts = next((texts for texts, _ in json_values.runs(file) if texts), [])[: json_lines.LINES_TO_CHECK]
        log = malformed.Log(lambda entries: None, file, "")
        records = json_lines.decode_all(texts, Decoder(dict).decode, log, file)
        fields.check(records, file)
        return fields.unwrapped(records, file)

    def records(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[list[Record], float]]:
        log = malformed.Log(send, self.file, f"JSON with a `{fields.text}` field", unit="record")
        decode = fields.json_decoder(self.file)
        for texts, fraction in json_values.runs(self.file):
            records = list(chain.from_iterable(json_lines.decode_all(texts, decode, log, self.file)))
            yield records, fraction
        log.close(is_whole_file=True)

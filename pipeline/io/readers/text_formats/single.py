"""Files that are not split into records: prose, source code, PDFs and EPUBs."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from webtext.pipeline.io.readers import lines, malformed
from webtext.pipeline.io.readers.fields import Batch, Fields, Record
from webtext.pipeline.io.readers.formats import ending_of, looks_binary
from webtext.pipeline.io.readers.text_formats.base import WholeFile
from webtext.pipeline.io.storage import File
from webtext.schemas.reasons.extract import ExtractReason

_MARKER = "<|endoftext|>"
# Between documents it starts or ends a line, or has no space around it. A mention of it is quoted or spaced.
_SEPARATOR = re.compile(
    r"""^[ \t]*<\|endoftext\|>|<\|endoftext\|>[ \t]*$|(?<![ `'"(])<\|endoftext\|>(?![ `')])""", re.MULTILINE
)


@dataclass(frozen=True)
class PlainText(WholeFile):
    license: str | None = None  # from the nearest licence file
    is_code: bool = False  # whether it lies in a folder of code

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        if file.size > lines.MAX_RECORD_BYTES:
            raise lines.too_large(file, "is one document")
        return []

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        """None for a file that is not text. To learn why, call `texts`."""
        with suppress(lines.NotText):
            yield self.batch(self.texts(), fields), 1.0

    def batch(self, texts: list[str], fields: Fields) -> Batch:
        return fields.from_records([{fields.text: text} for text in texts], self.file.path, self.partition)

    def texts(self) -> list[str]:
        """One, unless GPT-2's end marker separates several."""
        text = lines.read_text(self.file)
        if looks_binary(text[:1024].encode()):
            raise lines.NotText(self.file, "binary data")
        if _MARKER not in text or ending_of(self.file) not in ("", "txt", "text"):
            return [text]
        pieces = _SEPARATOR.split(text)
        return [text] if len(pieces) == 1 else [each.strip() for each in pieces if each.strip()] or [""]


class Unparsed(WholeFile):
    """A file whose text only the extract stage can give, or that it drops unread."""

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        return []

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        return iter(())


@dataclass(frozen=True)
class PdfOrEpub(Unparsed):
    content_type: str = ""


@dataclass(frozen=True)
class SkippedFile(Unparsed):
    """Its path shows that it is vendored or generated."""

    reason: ExtractReason = ExtractReason.VENDORED
    detail: str = ""

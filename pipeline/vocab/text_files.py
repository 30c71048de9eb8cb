"""Streams the texts of `--text` files outside a build, through the extract stage's own readers."""

import sys
from collections import deque
from collections.abc import Callable, Iterator

import pyarrow as pa

from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.extract.stage import text_format
from webtext.pipeline.readers import malformed


def read_texts(inputs: Inputs, note: Callable[[str], None]) -> Iterator[str]:
    """Blank documents are skipped. So are malformed records, of which `note` is told."""
    formats = {file: text_format(file) for file in inputs.text}
    for file, form in formats.items():
        form.check(file)
    entries: list[pa.Table] = []
    for file, form in formats.items():
        for source in form.split(file, sys.maxsize):
            for documents, _ in source.documents(entries.append):
                yield from (document.text for document in documents if document.text.strip())
    deque(malformed.review(entries, note), maxlen=0)

"""The mentions in URL lists."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from webtext.pipeline.common import urls
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io.readers import malformed, url_lists
from webtext.pipeline.io.readers.streams import Span
from webtext.pipeline.io.readers.url_lists import EXPECTED
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.links import mentions

BATCH_URLS = 16384
LINES_TO_CHECK = 1000

_OTHER_SCHEME = re.compile(r"(?!https?:)[a-z][a-z0-9+.-]*://|mailto:|magnet:|javascript:|data:|tel:", re.I)


def check(file: File) -> None:
    url_lists.check(file)
    why = None
    for entry in islice(url_lists.entries(Span.whole(file)), LINES_TO_CHECK):
        problem = entry.problem or (entry.spelling and _problem(entry.spelling))
        if entry.spelling and not problem:
            return
        why = why or (problem and f"line {entry.line}: {problem}")
    raise malformed.wrong_format(file.path, EXPECTED, why or "it holds no URL")


def read(task: Task[Any], span: Span) -> Iterator[tuple[pa.Table, None]]:
    log = malformed.Log(malformed.sender(task), span.file, EXPECTED)
    entries = url_lists.entries(span)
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
        log.any_valid |= any(sound)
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

"""Labelled pages, and the scores of text extracted from them."""

import gzip
import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import pyarrow as pa
from fastwarc.warc import ArchiveIterator, WarcRecordType
from w3lib.encoding import html_to_unicode


class Page(NamedTuple):
    """`label` has a `set`, and either the main `text` or snippets that it comes `with` and `without`."""

    url: str
    html: bytes  # in UTF-8
    label: dict[str, Any]


def read_pages(folder: Path) -> list[Page]:
    """The pages in `folder`/*.warc.gz that `folder`/labels.jsonl.gz has a label for, by URL."""
    with gzip.open(folder / "labels.jsonl.gz") as lines:
        labels = {label["url"]: label for label in map(json.loads, lines)}
    pages = []
    for path in folder.glob("*.warc.gz"):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, record_types=WarcRecordType.response):
                if (url := record.headers["WARC-Target-URI"]) in labels:
                    _, html = html_to_unicode(
                        record.http_headers.get("Content-Type"), record.reader.read(), url=url
                    )
                    pages.append(Page(url, html.encode(), labels[url]))
    return sorted(pages, key=lambda page: page.url)


def read_inline_pages(folder: Path) -> list[Page]:
    """The pages in `folder`/*.jsonl.zst, where each line is a label that also has the page's `html`."""
    pages = []
    for path in sorted(folder.glob("*.jsonl.zst")):
        with pa.input_stream(path) as stream:
            for label in map(json.loads, stream.read().splitlines()):
                pages.append(Page(label["url"], label.pop("html").encode(errors="replace"), label))
    return pages


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def one_line(text: str) -> str:
    return " ".join(text.split())


def score(pages: Sequence[Page], texts: Sequence[str]) -> dict[str, float]:
    """F1 for each set: the pages' mean over word 4-grams or over words, and the total over snippets."""
    by_page: dict[str, list[float]] = {"articles": [], "mixed": []}
    found = missed = leaked = 0
    for (_, _, label), text in zip(pages, texts, strict=True):
        if "text" in label:
            size = 4 if label["set"] == "articles" else 1
            by_page.setdefault(label["set"], []).append(overlap(text, label["text"], size))
            continue
        line = one_line(text)
        hits = [one_line(snippet) in line for snippet in label["with"]]
        found, missed = found + hits.count(True), missed + hits.count(False)
        leaked += sum(one_line(snippet) in line for snippet in label["without"])
    scores = {name: fmean(values) for name, values in by_page.items()}
    return scores | {"snippets": 2 * found / (2 * found + missed + leaked)}


def overlap(text: str, truth: str, size: int) -> float:
    ours, theirs = (Counter(shingles(words_of(each), size)) for each in (text, truth))
    common = ours & theirs
    return 2 * common.total() / (ours.total() + theirs.total()) if common else 0.0


def shingles(words: list[str], size: int) -> list[tuple[str, ...]]:
    return [tuple(words[start : start + size]) for start in range(len(words) - size + 1)]

"""Web text in other languages, with our labels for some of it."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from builtin_model.labelled import HERE, read_records
from webtext.pipeline.stages.filter.identifier.codes import code_of


class Excerpts(NamedTuple):
    texts: list[str]  # sorted by language
    languages: np.ndarray
    grades: np.ndarray  # NaN where there is none
    adult: np.ndarray  # 1, 0, or NaN if it is in doubt
    is_labelled: np.ndarray  # whether `adult` is a label, and not a guess


def read_excerpts(data: Path, languages: Sequence[str]) -> Excerpts:
    """Leaves out the copies of the test's excerpts. One that was not picked for labelling is not adult."""
    with open(HERE / "multilingual_labels.tsv") as file:
        labels = {row["id"]: row for row in csv.DictReader(file, delimiter="\t")}
    tests = [row["text"] for row in read_records(data / "documents/marked.jsonl.zst")]
    test_ends = {end for text in tests for end in _ends(text)}
    found = {
        row["text"]: code_of(row["language"])
        for name in ("unmarked", "languages")
        for row in read_records(data / f"documents/{name}.jsonl.zst")
        if code_of(row["language"]) in languages and test_ends.isdisjoint(_ends(row["text"]))
    }
    texts = sorted(found, key=found.__getitem__)
    rows = [labels.get(xxhash.xxh3_64_hexdigest(text.encode())[:12], {}) for text in texts]
    return Excerpts(
        [_injected(text) if row.get("adult") == "1" else text for text, row in zip(texts, rows, strict=True)],
        np.array([found[text] for text in texts]),
        np.array([float(row.get("grade") or "nan") for row in rows]),
        np.array([{"1": 1, "?": np.nan}.get(row.get("adult", ""), 0) for row in rows]),
        np.array([bool(row.get("adult")) for row in rows]),
    )


def _injected(text: str) -> str:
    """The keywords that were put into a hacked page in Traditional Chinese, or else the whole text.

    They are in Simplified Chinese. With the page's own words, the model would take machinery for pornography.
    """
    phrases = re.findall(r"[\u4e00-\u9fff]{3,}", text)
    simplified = [phrase for phrase in phrases if len(phrase.encode("gb2312", "ignore")) == 2 * len(phrase)]
    is_hacked = 3 <= len(simplified) < len(phrases) / 2 and not re.search(r"[\u3040-\u30ff]", text)
    return " ".join(simplified) if is_hacked else text


def _ends(text: str) -> tuple[str, str]:
    """A copy may differ in its spaces, or be cut elsewhere."""
    unspaced = "".join(text.split())
    return unspaced[:80], unspaced[-80:]

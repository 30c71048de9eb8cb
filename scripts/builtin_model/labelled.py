"""Joins our labels to the texts that they are about."""

import csv
import hashlib
import json
import random
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from webtext.pipeline.common.urls import host_of

HERE = Path(__file__).parent
KINDS = {
    "About (Org.)": "about_organization",
    "About (Pers.)": "about_person",
    "Academic Writing": "academic",
    "Audio Transcript": "transcript",
    "Comment Section": "comments",
    "Content Listing": "listing",
    "Creative Writing": "fiction",
    "Docs.": "documentation",
    "News (Org.)": "announcement",
    "Personal Blog": "blog",
    "Q&A": "questions",
    "Structured Data": "data",
    "User Review": "review",
}
TOPICS = {"Software Dev.": "programming"}
INFORMATIVE = ("academic", "knowledge", "news", "nonfiction", "questions", "documentation", "tutorial")
VALUED = (*INFORMATIVE, "fiction")


class Labelled(NamedTuple):
    texts: pa.Array
    hosts: list[str]
    sets: np.ndarray  # documents, pages, written or excerpts
    kinds: np.ndarray  # this and the topic are "" outside the first set
    topics: np.ndarray
    grades: np.ndarray  # NaN where there is none
    marked_spam: np.ndarray
    marked_adult: np.ndarray
    about_sex: np.ndarray  # writing that is about sex, and is to be kept

    @property
    def is_real(self) -> np.ndarray:
        """Whether a text is a whole document from the web."""
        return np.isin(self.sets, ["documents", "pages"])


def read_records(path: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, pa.input_stream(path).read().splitlines()))


def read_labelled(data: Path, pages: Path) -> Labelled:
    with open(HERE / "labels.tsv") as file:
        labels = {row["id"]: row for row in csv.DictReader(file, delimiter="\t")}
    rows = [row | {"set": "documents"} for row in read_records(data / "documents/labelled.jsonl.zst")]
    for page in pq.read_table(pages / "text", columns=["url", "text"]).sort_by("url").to_pylist():
        if (key := hashlib.sha256(page["url"].encode()).hexdigest()[:12]) in labels:
            rows.append(page | {"id": key, "set": "pages"})
    rows += [{"text": line, "set": "written"} for line in (HERE / "written.txt").read_text().splitlines()]
    rows = [row | labels.get(row.get("id"), {}) for row in rows]
    rows += _excerpts(rows)
    return Labelled(
        texts=pa.array([row["text"] for row in rows]),
        hosts=[_site(row["url"]) if "url" in row else row["text"] for row in rows],
        sets=np.array([row["set"] for row in rows]),
        kinds=np.array([_short(row.get("format", ""), KINDS) for row in rows]),
        topics=np.array([_short(row.get("topic", ""), TOPICS) for row in rows]),
        grades=np.array([float(row.get("grade") or "nan") for row in rows]),
        marked_spam=np.array(["s" in row.get("marks", "") for row in rows]),
        marked_adult=np.array(["a" in row.get("marks", "") for row in rows]),
        about_sex=np.array(["w" in row.get("marks", "") or row["set"] == "written" for row in rows]),
    )


def _excerpts(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    """20 to 320 words of each valued text, on one line. They teach that a lack of layout is not spam."""
    chance, excerpts = random.Random(0), []
    for row in rows:
        is_valued = row["set"] == "pages" or _short(row.get("format", ""), KINDS) in VALUED
        if is_valued and "s" not in row.get("marks", ""):
            words, count = row["text"].split(), int(20 * 16 ** chance.random())
            start = chance.randint(0, max(0, len(words) - count))
            excerpts.append(
                {"text": " ".join(words[start : start + count]), "url": row["url"], "set": "excerpts"}
            )
    return excerpts


def _site(url: str) -> str:
    return (host_of(url) or url).removeprefix("www.")


def _short(name: str, special: dict[str, str]) -> str:
    """A class is named by its first word, unless `special` has it."""
    return special.get(name, name.partition(" ")[0].lower())

"""Joins our labels to the texts that they are about."""

import csv
import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from webtext.pipeline.links.urls import host_of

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


class Labelled(NamedTuple):
    texts: pa.Array
    hosts: list[str]
    sets: np.ndarray  # documents, pages or written
    kinds: np.ndarray  # this and the topic are "" outside the first set
    topics: np.ndarray
    grades: np.ndarray  # NaN where there is none
    marked_spam: np.ndarray
    marked_adult: np.ndarray
    about_sex: np.ndarray  # writing that is about sex, and is to be kept


def read_labelled(data: Path, pages: Path) -> Labelled:
    with open(HERE / "labels.tsv") as file:
        labels = {row["id"]: row for row in csv.DictReader(file, delimiter="\t")}
    lines = pa.input_stream(data / "documents/labelled.jsonl.zst").read().splitlines()
    rows = [json.loads(line) | {"set": "documents"} for line in lines]
    for page in pq.read_table(pages / "text", columns=["url", "text"]).sort_by("url").to_pylist():
        if (key := hashlib.sha256(page["url"].encode()).hexdigest()[:12]) in labels:
            rows.append(page | {"id": key, "set": "pages"})
    rows += [{"text": line, "set": "written"} for line in (HERE / "written.txt").read_text().splitlines()]
    rows = [row | labels.get(row.get("id"), {}) for row in rows]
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


def _site(url: str) -> str:
    return (host_of(url) or url).removeprefix("www.")


def _short(name: str, special: dict[str, str]) -> str:
    """A class is named by its first word, unless `special` has it."""
    return special.get(name, name.partition(" ")[0].lower())

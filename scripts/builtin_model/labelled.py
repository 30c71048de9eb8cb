"""Joins our labels to the texts that they are about."""

import csv
import hashlib
import json
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from builtin_model import generated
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
    # One of documents, pages, written and filler; or, if made from those, excerpts, bilingual or shuffled.
    sets: np.ndarray
    origins: np.ndarray  # the row that a text was made from, or else its own
    kinds: np.ndarray  # this and the topic are "" outside "documents"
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


def read_labelled(data: Path, pages: Path, foreign: Sequence[str]) -> Labelled:
    """`foreign` has texts in other languages, to make bilingual ones with."""
    with open(HERE / "labels.tsv") as file:
        labels = {row["id"]: row for row in csv.DictReader(file, delimiter="\t")}
    rows = [row | {"set": "documents"} for row in read_records(data / "documents/labelled.jsonl.zst")]
    for page in pq.read_table(pages / "text", columns=["url", "text"]).sort_by("url").to_pylist():
        if (key := hashlib.sha256(page["url"].encode()).hexdigest()[:12]) in labels:
            rows.append(page | {"id": key, "set": "pages"})
    rows += [{"text": line, "set": "written"} for line in (HERE / "written.txt").read_text().splitlines()]
    rows = [row | labels.get(row.get("id"), {}) for row in rows]
    chance = random.Random(0)
    rows += [{"text": text, "url": group, "set": "filler"} for text, group in generated.filler(300, chance)]
    rows += _variants(rows, foreign, chance)
    return Labelled(
        texts=pa.array([row["text"] for row in rows]),
        hosts=[_site(row["url"]) if "url" in row else row["text"] for row in rows],
        sets=np.array([row["set"] for row in rows]),
        origins=np.array([row.get("origin", number) for number, row in enumerate(rows)]),
        kinds=np.array([_short(row.get("format", ""), KINDS) for row in rows]),
        topics=np.array([_short(row.get("topic", ""), TOPICS) for row in rows]),
        grades=np.array([float(row.get("grade") or "nan") for row in rows]),
        marked_spam=np.array(["s" in row.get("marks", "") for row in rows]),
        marked_adult=np.array(["a" in row.get("marks", "") for row in rows]),
        about_sex=np.array(["w" in row.get("marks", "") or row["set"] == "written" for row in rows]),
    )


def _variants(
    rows: list[dict[str, Any]], foreign: Sequence[str], chance: random.Random
) -> list[dict[str, Any]]:
    """An excerpt of each real text, and of some a bilingual or a shuffled copy."""
    variants = []
    for number, row in enumerate(rows):
        if row["set"] not in ("documents", "pages"):
            continue
        part = generated.excerpt(row["text"], int(25 * 16 ** chance.random()), chance)
        made = {"excerpts": chance.choice([part, " ".join(part.split())])}
        if chance.random() < 0.15:
            made["bilingual"] = _bilingual(row["text"], foreign, chance)
        if chance.random() < 0.25:
            made["shuffled"] = generated.shuffled(chance.choice([part, row["text"]]), chance)
        variants += [{"text": made[name], "url": row["url"], "set": name, "origin": number} for name in made]
    return variants


def _bilingual(text: str, foreign: Sequence[str], chance: random.Random) -> str:
    """Up to half of it is in another language. `foreign` is sorted by language."""
    lines, first = text[:3000].splitlines(), chance.randrange(len(foreign))
    size = int(min(len(text), 3000) * chance.uniform(0.1, 0.33))
    for passage in foreign[first : first + 3]:
        lines.insert(chance.randint(0, len(lines)), passage[:size])
    return "\n".join(lines)


def _site(url: str) -> str:
    return (host_of(url) or url).removeprefix("www.")


def _short(name: str, special: dict[str, str]) -> str:
    """A class is named by its first word, unless `special` has it."""
    return special.get(name, name.partition(" ")[0].lower())

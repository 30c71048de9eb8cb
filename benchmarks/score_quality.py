"""Tests the built-in scores on texts that they were not trained on.

    webtext build --warc 'DATA/pages/*.warc.gz' -o PAGES --until filter --set 'filter.languages=[]'
    python benchmarks/score_quality.py DATA PAGES [--harmless FILE.jsonl ...] [--tests]

The pool is the English pages that have no label. The texts that are mixed into it come from other generators
than those in training. scripts/train_builtin_model.py prints the figures that need cross-validation.
"""

import argparse
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import cpu_seconds

from webtext.pipeline.stages.filter.identifier.codes import code_of
from webtext.pipeline.stages.score.classifier.builtin import SCORED_LANGUAGES, builtin_scores
from webtext.pipeline.stages.score.classifier.evaluation import auc
from webtext.schemas.settings import Settings

LABELS = Path(__file__).parents[1] / "scripts/builtin_model"
SELECT = Settings().select


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder with documents/")
    parser.add_argument("pages", type=Path, help="a build of DATA/pages, in all languages")
    parser.add_argument(
        "--harmless", type=Path, nargs="*", default=[], help="English texts that must be kept"
    )
    parser.add_argument("--tests", action="store_true", help="also score the voted and the marked documents")
    args = parser.parse_args()
    pages, labelled = defaultdict(list), set(re.findall(r"(?m)^\w+", (LABELS / "labels.tsv").read_text()))
    for page in pq.read_table(args.pages / "text").sort_by("url").to_pylist():
        if hashlib.sha256(page["url"].encode()).hexdigest()[:12] not in labelled:
            pages[page["language"]].append(page["text"])
    excerpts = records(args.data / "documents/languages.jsonl.zst")
    for language in "en", "de":
        generated_text(pages[language], language)
    filler(pages["en"])
    bilingual(pages["en"], [row["text"] for row in excerpts if row["language"] == "spa_Latn"])
    languages([row for row in excerpts if code_of(row["language"]) in SCORED_LANGUAGES["quality"]])
    for path in args.harmless:
        found = scores([row["text"] for row in records(path)])
        print(f"{path.name}: the defaults drop {dropped(found).sum()} of {len(found['adult']):,}")
    if args.tests:
        tests(args.data)


def records(path: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, pa.input_stream(path).read().splitlines()))


def scores(texts: Sequence[str], language: str | list[str] = "en") -> dict[str, np.ndarray]:
    codes = [language] * len(texts) if isinstance(language, str) else language
    table = builtin_scores(pa.table({"text": texts, "language": codes}))
    return {name: table[name].to_numpy() for name in ("quality", "spam", "adult")}


def dropped(found: dict[str, np.ndarray]) -> np.ndarray:
    return (found["spam"] > SELECT.max_spam) | (found["adult"] > SELECT.max_adult)


def generated_text(pool: list[str], language: str) -> None:
    quality, chance = scores(pool, language)["quality"], Random(0)
    cut = np.quantile(quality, 0.8)
    print(
        f"{language}: {len(pool)} pages, median quality {np.median(quality):.2f}, top fifth above {cut:.2f}"
    )
    best = [text for text, value in zip(pool, quality, strict=True) if value > cut]
    words = [text.split() for text in best]
    sentences = [each.split() for text in best for each in re.split(r"(?<=[.?!])\s+", text)]
    made = {
        "shuffled words": [" ".join(chance.sample(each, len(each))) for each in words],
        "reversed words": [" ".join(reversed(each)) for each in words],
        "words moved by up to 8 places": [" ".join(jittered(each, chance)) for each in words],
        **{f"sentences from a chain of order {n}": chain(sentences, n, " ", 500, chance) for n in (1, 2, 3)},
        "a chain of characters, of order 8": chain(list(map(list, best)), 8, "", 3000, chance),
        "the first 150 words": [" ".join(each[:150]) for each in words],
    }
    for name, texts in made.items():
        print(f"  {(scores(texts, language)['quality'] > cut).mean():4.0%} reach it as {name}")


def jittered(words: list[str], chance: Random) -> list[str]:
    return [
        words[place] for place in sorted(range(len(words)), key=lambda place: place + 8 * chance.random())
    ]


def chain(runs: list[list[str]], order: int, separator: str, length: int, chance: Random) -> list[str]:
    """100 texts from a Markov chain that starts and ends as the runs do."""
    following, start = defaultdict(list), ("",) * order
    for run in runs:
        padded = [*start, *run, ""]
        for place in range(len(run) + 1):
            following[tuple(padded[place : place + order])].append(padded[place + order])
    written, state = [], start
    while len(written) < 100 * length:
        token = chance.choice(following[state])
        state = (*state[1:], token) if token else start
        written += [token] if token else []
    return [separator.join(written[first : first + length]) for first in range(0, len(written), length)]


def filler(pool: list[str]) -> None:
    lines = (LABELS / "filler_test.txt").read_text().splitlines()
    quality = scores([line.replace("\\n", "\n") for line in lines])["quality"]
    below = (scores(pool)["quality"] < quality.max()).mean()
    print(f"filler: the best of {len(lines)} has quality {quality.max():.2f}, above {below:.0%} of the pages")


def bilingual(english: list[str], spanish: list[str]) -> None:
    texts = [f"{one[:1500]}\n{other}" for one, other in zip(english, spanish, strict=False)]
    print(f"bilingual: {(scores(texts)['spam'] > SELECT.max_spam).sum()} of {len(texts)} are taken for spam")


def languages(rows: list[dict[str, str]]) -> None:
    """Calibration saw these excerpts among others. The marked ones, in `tests`, are the independent test."""
    codes = [code_of(row["language"]) for row in rows]
    table = pa.table({"text": [row["text"] for row in rows], "language": codes})
    print(top_shares(builtin_scores(table)["quality"].to_numpy(), codes))
    seconds = cpu_seconds(lambda: builtin_scores(table), repeats=3)
    print(f"  at {table['text'].nbytes / 1e6 / seconds:.0f} MB/s")


def top_shares(quality: np.ndarray, codes: list[str], top: float = 0.3) -> str:
    """How the languages differ in their share above one cut, beside what sampling alone would cause."""
    _, places, counts = np.unique(codes, return_inverse=True, return_counts=True)
    shares = np.bincount(places, quality > np.quantile(quality, 1 - top)) / counts
    noise = np.sqrt(np.mean(top * (1 - top) / counts))
    return (
        f"{len(shares)} languages: from {shares.min():.0%} to {shares.max():.0%} is in the top {top:.0%}; "
        f"the standard deviation is {shares.std():.1%}, and sampling alone gives {noise:.1%}"
    )


def tests(data: Path) -> None:
    voted = records(data / "documents/voted.jsonl.zst")
    is_good = np.array([row["good"] == 1 for row in voted])
    print(f"voted: AUC {auc(scores([row['text'] for row in voted])['quality'], is_good):.3f}")
    marked = records(data / "documents/marked.jsonl.zst")
    rows = [row for row in marked if code_of(row["language"]) in SCORED_LANGUAGES["adult"]]
    codes = [code_of(row["language"]) for row in rows]
    found = scores([row["text"] for row in rows], codes)
    porn, unnatural = (np.array([bool(row[name]) for row in rows]) for name in ("porn", "unnatural"))
    print(f"marked: {len(rows):,} of {len(marked):,} excerpts have scores")
    print(f"  porn: AUC {auc(found['adult'], porn):.3f}")
    print(f"  unnatural: AUC {auc(-found['quality'], unnatural):.3f}")
    print(f"  {top_shares(found['quality'], codes)}")
    lost = dropped(found)
    print(f"  dropped: {lost[porn].sum()} of {porn.sum()} porn, and {lost[~porn].mean():.2%} of the rest")


if __name__ == "__main__":
    main()

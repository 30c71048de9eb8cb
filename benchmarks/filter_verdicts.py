"""What the default filters name and keep. It needs no peer, and takes under a minute.

The translations in DATA/languages.jsonl.gz are a test, so tune nothing on them. The web text in
DATA/documents/languages.jsonl.zst is what the profiles learned from, and here it tests only the rules.
Last come the pages of DATA/pages that Gopher's rules drop as published and the default rules keep.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from fastwarc.warc import ArchiveIterator, WarcRecordType
from measure import cpu_seconds

from webtext import extract
from webtext.pipeline.stages.filter.identifier.codes import UNDETERMINED, code_of
from webtext.pipeline.stages.filter.identifier.language_id import Builtin
from webtext.pipeline.stages.filter.private_data import mask
from webtext.pipeline.stages.filter.quality.measures import measure
from webtext.schemas.settings.filter import FilterSettings, GopherQualitySettings

DEFAULT = FilterSettings()
PUBLISHED = FilterSettings(spare_structure=False, gopher_quality=GopherQualitySettings(max_words=100_000))
SAME_LANGUAGE = {"als": "sq", "nb": "no", "zlm": "ms"}  # the translations' codes for three of ours


def read_labelled(path: Path) -> tuple[list[str], pa.Array]:
    rows = [json.loads(line) for line in pa.input_stream(path).read().splitlines()]
    return [row["language"] for row in rows], pa.array([row["text"] for row in rows])


def languages_of(texts: pa.Array) -> np.ndarray:
    return Builtin().identify(texts).languages(DEFAULT.min_language_fit)


def passes(texts: pa.Array, languages: np.ndarray, settings: FilterSettings = DEFAULT) -> np.ndarray:
    return ~measure(texts, languages, settings).verdicts(settings)[0].astype(bool)


def name_translations(data: Path) -> None:
    """A label's script or region is ignored, so "sr-Latn" and "vi-Hani" must be named "sr" and "vi"."""
    tags, texts = read_labelled(data / "languages.jsonl.gz")
    labels = np.array([SAME_LANGUAGE.get(code := tag.split("-")[0], code) for tag in tags])
    found, is_claimed = languages_of(texts), np.isin(labels, list(Builtin().codes()))
    others, rate = found[~is_claimed], texts.nbytes / 1e6 / cpu_seconds(lambda: languages_of(texts))
    print(f"Translations: {np.sum((found == labels)[is_claimed])} of {is_claimed.sum()} are named right.")
    print(f"Of {len(others)} in other languages {np.sum(others != UNDETERMINED)} get a name,", end=" ")
    print(f"{np.sum(others == 'en')} of them English. {rate:.0f} MB/s")


def keep_web_text(data: Path) -> None:
    """A program gave the labels, and for small languages it gave them to much foreign spam."""
    tags, texts = read_labelled(data / "documents/languages.jsonl.zst")
    labels, found = np.array(list(map(code_of, tags))), languages_of(texts)
    is_kept, codes = passes(texts, found), sorted(Builtin().codes().intersection(labels))
    for title, counted in (
        ("by its label", labels),
        ("where we agree", np.where(found == labels, labels, "")),
    ):
        shares = {code: is_kept[counted == code].mean() for code in codes}
        low = ", ".join(f"{code} {share:.1%}" for code, share in shares.items() if share < 0.9)
        print(f"Web text, {title}: the rules keep {np.mean([*shares.values()]):.1%}. Under 90%: {low}")


def judge_pages(data: Path) -> None:
    urls, extracted = [], []
    for path in sorted(data.glob("pages/*.warc.gz")):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, record_types=WarcRecordType.response):
                urls.append(record.headers["WARC-Target-URI"])
                extracted.append(extract(record.reader.read(), headline=True))
    texts = pa.array(extracted)
    languages = languages_of(texts)
    english, codes = texts.filter(languages == "en"), languages[languages == "en"]
    works = {"language": languages_of, "rules": lambda texts: passes(texts, codes), "masking": mask}
    for name, work in works.items():
        print(f"English pages, {name}: {english.nbytes / 1e6 / cpu_seconds(partial(work, english)):.0f} MB/s")
    is_dropped = ~passes(texts, languages, PUBLISHED)
    let_in = np.array(urls)[is_dropped & passes(texts, languages)]
    print(
        f"Of {is_dropped.sum()} pages that the published rules drop, {len(let_in)} are kept:",
        *let_in,
        sep="\n",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    for report in (name_translations, keep_web_text, judge_pages):
        report(parser.parse_args().data)

"""Trains the built-in language identifier, and prints how well it names each language's held-out text.

    python scripts/language_profiles.py DATA/documents/languages.jsonl.zst

The file holds excerpts of HPLT v2's web text, as JSON lines with a `text` and a `language` like "eus_Latn".
"""

import argparse
import json
import re
import tomllib
import unicodedata
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import regex

from webtext.kernels.strings import as_strings
from webtext.pipeline.stages.filter.identifier import features, profiles
from webtext.pipeline.stages.filter.identifier.codes import UNCLAIMED, UNDETERMINED, code_of, pairs
from webtext.pipeline.stages.filter.identifier.profiles import Profiles
from webtext.schemas.settings.filter import FilterSettings

FLOOR = 1e-5  # the frequency that is assumed for a feature that a profile lacks
STEPS = 6  # a weight is a logarithm in sixths
WORD_WEIGHT = 2  # against a run of letters
FEWEST_EXCERPTS = 20
FOLDS, ROUNDS = 4, 4
NEAR, CLEAN_FIT = 0.98, 0.6  # an excerpt is learned from if its label scores this near the best, and fits

TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
GROUPS, RESPELLINGS = TABLES["groups"], TABLES["respellings"]
RELABELLED = {"bjn_Arab": "zsm_Arab"}  # these excerpts are Malay
ZAWGYI = re.compile(r"\s\u1031|[\u1060-\u1097]")  # an older encoding of Burmese, which gets its own lane
SAME_LETTERS = pairs("ş:ș ţ:ț ي:ی ى:ی ك:ک ە:ه ς:σ ำ:า ຳ:າ")
# The soft hyphen, tatweel, signs of no width, and the rings of ำ and ຳ.
OPTIONAL_SIGNS = "\u00ad\u0640\u200b\u200c\u200d\u0e4d\u0ecd"
APOSTROPHE_LETTERS = "ʼʻʽʹꞌ"


def fold(char: str) -> int:
    """A character's stand-in: in lower case, and the same for all ways to write one letter."""
    category = unicodedata.category(char)
    if char in OPTIONAL_SIGNS or (category == "Mn" and char < "\u0700"):  # loose accents and vowel points
        return features.IGNORED
    if category[0] not in "LM" or char in APOSTROPHE_LETTERS:
        return features.BLANK
    if char >= "\ufb00":  # ligatures, and other widths and shapes
        char = unicodedata.normalize("NFKC", char)[0]
    if unicodedata.name(char, "").startswith("GREEK"):
        char = unicodedata.normalize("NFD", char)[0]
    char = char.lower()[0]
    return ord(SAME_LETTERS.get(char, char))


def respell(text: str, letters: dict[str, str]) -> str:
    text = re.sub("[‘’ʻʼ`]", "'", text)
    return re.sub(
        "(?i)" + "|".join(letters),
        lambda found: letters.get(found[0]) or letters.get(found[0].lower(), ""),
        text,
    )


def profile_of(label: str, text: str) -> str:
    """The label of the profile that learns from an excerpt. After a blank, it may say which of several."""
    if label == "mya_Mymr" and ZAWGYI.search(text):
        return f"{label} Zawgyi"
    if label not in GROUPS:
        return RELABELLED.get(label, label)
    words = set(regex.findall(r"[\p{L}\p{M}]+", text.lower()))
    group = max(GROUPS[label], key=lambda group: len(words.intersection(group.split())))
    if group == GROUPS[label][0]:
        return label
    code, has_code, _ = group.partition(":")
    return f"{code}{label[3:]}" if has_code else f"und{label[3:]} {group}"


def read_excerpts(path: Path) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The lanes' codes, the texts, and each text's lane."""
    by_label = defaultdict(list)
    for row in map(json.loads, pa.input_stream(path).read().splitlines()):
        by_label[profile_of(row["language"], row["text"])].append(row["text"])
    del by_label["bos_Latn"]  # much of it is Serbian, and its profile would take a tenth of Croatian too
    for label, letters in RESPELLINGS.items():
        by_label[f"{label} respelled"] = [respell(text, pairs(letters)) for text in by_label[label]]
    by_label = {label: texts for label, texts in by_label.items() if len(texts) >= FEWEST_EXCERPTS}
    codes = np.array([code_of(label) for label in by_label])
    lanes = np.repeat(np.arange(len(codes)), [len(texts) for texts in by_label.values()])
    return codes, [text for texts in by_label.values() for text in texts], lanes


def distinct_slots(texts: list[str], folded: np.ndarray) -> list[np.ndarray]:
    strings, space, found = as_strings(texts), features.Workspace.empty(), []
    for row in range(len(texts)):
        script = features.find_features(strings, row, features.Sample(), folded, space)
        found.append(np.unique(space.slots[script, : space.counts[script]]))
    return found


def learn_weights(slots: list[np.ndarray], lanes: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """A feature counts once in a text, and only if two texts have it."""
    weights = np.zeros((features.LANES, features.SLOTS), np.uint8)
    for lane in np.unique(lanes):
        rows = np.flatnonzero(is_used & (lanes == lane))
        counts = np.bincount(np.concatenate([slots[row] for row in rows]), minlength=features.SLOTS)
        weights[lane, counts > 1] = np.round(STEPS * np.log1p(counts[counts > 1] / counts.sum() / FLOOR))
    weights[:, features.GRAM_SLOTS :] *= WORD_WEIGHT
    return np.ascontiguousarray(weights.T)


def typical_scores(scores: np.ndarray, lane: int) -> np.ndarray:
    """Leaves out the best texts, since those that a site fills in from one template score far too well."""
    ranked = scores[np.argsort(scores[:, lane], kind="stable")]
    return ranked[: len(ranked) * 2 // 3].mean(axis=0)


def train(codes: np.ndarray, texts: list[str], lanes: np.ndarray) -> tuple[Profiles, np.ndarray]:
    """Returns the profiles, and each text's scores in profiles that were learned without it.

    A program labelled the excerpts, so each round leaves out those that the last found mislabelled.
    """
    folded = np.array([fold(chr(point)) for point in range(1 << 16)], np.uint16)
    slots, column = distinct_slots(texts, folded), pa.array(texts)
    folds, is_clean = np.arange(len(texts)) % FOLDS, np.ones(len(texts), bool)
    scores = np.zeros((len(texts), len(codes)), np.float32)
    trained = Profiles(codes, folded, weights=np.empty(0), typical=np.empty(0))
    for _ in range(ROUNDS):
        for held_out in (folds == number for number in range(FOLDS)):
            trained = trained._replace(weights=learn_weights(slots, lanes, is_clean & ~held_out))
            scores[held_out] = trained.scores(column.filter(held_out))
        typical = [typical_scores(scores[is_clean & (lanes == lane)], lane) for lane in range(len(codes))]
        trained = trained._replace(typical=np.array(typical))
        is_near = scores[np.arange(len(texts)), lanes] >= NEAR * scores.max(axis=1)
        is_clean = (is_near & (trained.judge(scores)[1] >= CLEAN_FIT)) | (codes[lanes] == UNDETERMINED)
    return trained._replace(weights=learn_weights(slots, lanes, is_clean)), scores


def save(trained: Profiles) -> None:
    places = np.flatnonzero(trained.weights)
    np.savez_compressed(
        profiles.STORED,
        codes=trained.codes,
        folded=trained.folded,
        place_steps=np.diff(places, prepend=0).astype(np.uint16),
        weights=trained.weights.ravel()[places],
        typical=trained.typical,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("excerpts", type=Path)
    codes, texts, lanes = read_excerpts(parser.parse_args().excerpts)
    trained, scores = train(codes, texts, lanes)
    save(trained)
    best, fit = trained.judge(scores)
    is_right = (codes[best] == codes[lanes]) & (fit >= FilterSettings().min_language_fit)
    for code in np.unique(codes):
        print(f"{code:4}{is_right[codes[lanes] == code].mean():4.0%}", "unclaimed" * (code in UNCLAIMED))
    print(f"claimed: {is_right[np.isin(codes[lanes], UNCLAIMED, invert=True)].mean():.1%}")


if __name__ == "__main__":
    main()

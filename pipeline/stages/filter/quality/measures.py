"""Measures texts for the rules in limits.py. A measure is NaN where its rule does not fit the language."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.kernels.strings import as_arrow, as_strings
from webtext.pipeline.common.matching.words import composed
from webtext.pipeline.stages.filter.quality import c4, dialect, prose, stubs
from webtext.pipeline.stages.filter.quality.limits import REPEATED_NGRAMS, TOP_NGRAMS, Rule, rules_in_force
from webtext.pipeline.stages.filter.quality.statistics import MOST_ITEMS, STOP_WORDS, Statistics, gather
from webtext.schemas.reasons.filter import FilterReason
from webtext.schemas.settings.filter import FilterSettings

UNPUNCTUATED = ("th",)  # languages that end a sentence with a space

Measures = dict[str, np.ndarray]


class Measured(NamedTuple):
    texts: pa.Array | pa.ChunkedArray  # without the lines that C4 removes
    is_wordless: np.ndarray
    is_emptied: np.ndarray  # wordless without those lines
    values: dict[Rule, np.ndarray]

    def verdicts(self, settings: FilterSettings) -> tuple[np.ndarray, np.ndarray]:
        """For each text the reason and detail of the first rule that it fails, or None twice."""
        reasons, details = np.full((2, len(self.texts)), None)
        is_open = ~self.is_wordless
        for rule, values in self.values.items():
            rows = np.flatnonzero(is_open & rule.fails(values, settings))
            reasons[rows], is_open[rows] = rule.reason.value, False
            details[rows] = [rule.detail(value, settings) for value in values[rows].tolist()]
        rows = np.flatnonzero(self.is_wordless | (is_open & self.is_emptied))
        reasons[rows], details[rows] = FilterReason.NO_WORDS.value, "words that hold a letter: 0, below 1"
        return reasons, details


def measure(texts: pa.Array | pa.ChunkedArray, languages: np.ndarray, settings: FilterSettings) -> Measured:
    """C4's and FineWeb's rules see the text after C4 has removed lines. The others see it before."""
    strings = as_strings(texts)
    normal = as_arrow(composed(strings), pa.large_string())
    longest_ngram = REPEATED_NGRAMS[-1] if "gopher_repetition" in settings.rules else 0
    short_line = settings.fineweb.short_line
    whole = cleaned = gather(normal, languages, longest_ngram=longest_ngram, short_line=short_line)
    is_punctuated = np.isin(languages, UNPUNCTUATED, invert=True)
    sets = {"": {"words": whole.counts["words"]}, "gopher_quality": _gopher_quality(whole.counts, languages)}
    if "stub" in settings.rules:
        sets["stub"] = stubs.notice_shares(normal, whole.counts["words"] <= settings.stub.longest)
    if "gopher_repetition" in settings.rules:
        sets["gopher_repetition"] = _gopher_repetition(whole)
    if "c4" in settings.rules:
        texts = c4.remove_lines(as_arrow(strings, pa.large_string()), is_punctuated, settings.c4)
        cleaned = gather(texts, short_line=short_line)
        sets["c4"] = _c4(texts, cleaned.counts, is_punctuated)
    sets["fineweb"] = _fineweb(cleaned, is_punctuated)
    values = {rule: sets[rule.rule_set][rule.measure].astype(float) for rule in rules_in_force(settings)}
    if settings.spare_structure:
        _measure_prose(normal, languages, whole.counts["words"], values, settings)
        _spare_dialect(normal, languages, values, settings)
    return Measured(texts, whole.counts["letter_words"] == 0, cleaned.counts["letter_words"] == 0, values)


def _measure_prose(
    texts: pa.Array,
    languages: np.ndarray,
    words: np.ndarray,
    values: dict[Rule, np.ndarray],
    settings: FilterSettings,
) -> None:
    """Replaces Gopher's measures, apart from length, in the texts that fail one and have enough prose."""
    rules = [rule for rule in values if rule.rule_set.startswith("gopher") and rule.measure != "words"]
    least_words = settings.gopher_quality.min_words
    fails = np.any([rule.fails(values[rule], settings) for rule in rules], axis=0)
    rows = np.flatnonzero(fails & (words >= least_words))
    if not len(rows):
        return
    rewritten, has_enough = prose.prose_of(texts.take(rows), least_words)
    rows, rewritten = rows[has_enough], rewritten.filter(has_enough)
    statistics = gather(rewritten, languages[rows], longest_ngram=REPEATED_NGRAMS[-1], is_prose=True)
    again = _gopher_quality(statistics.counts, languages[rows]) | _gopher_repetition(statistics)
    for rule in rules:
        values[rule][rows] = again[rule.measure]


def _spare_dialect(
    texts: pa.Array, languages: np.ndarray, values: dict[Rule, np.ndarray], settings: FilterSettings
) -> None:
    """The rule on stop words does not apply to English that only spells them otherwise."""
    for rule in values:
        if rule.reason == FilterReason.STOP_WORDS:
            rows = np.flatnonzero(rule.fails(values[rule], settings) & (languages == "en"))
            is_dialect = [dialect.is_dialect(text) for text in texts.take(rows).to_pylist()]
            values[rule][rows[np.flatnonzero(is_dialect)]] = np.nan


def _per(amounts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return amounts / np.maximum(totals, 1)


def _gopher_quality(counts: np.ndarray, languages: np.ndarray) -> Measures:
    word_length = _per(counts["word_width"], counts["words"])
    tokens = counts["words"] + counts["symbol_words"]
    stop_words = np.bitwise_count(counts["stop_word_bits"]).astype(float)
    return {
        "words": counts["words"],
        "word_length": np.where(languages == "en", word_length, np.nan),
        "other_word_length": np.where(languages != "en", word_length, np.nan),
        "hashes": _per(counts["hashes"], tokens),
        "ellipses": _per(counts["ellipses"], tokens),
        "bullet_lines": _per(counts["bullet_lines"], counts["lines"]),
        "ellipsis_lines": _per(counts["ellipsis_lines"], counts["lines"]),
        "letter_words": _per(counts["letter_words"], tokens),
        "stop_words": np.where(np.isin(languages, list(STOP_WORDS)), stop_words, np.nan),
    }


def _gopher_repetition(found: Statistics) -> Measures:
    return {
        "paragraphs": _per(found.paragraphs["count"][:, 0], np.minimum(found.paragraph_counts, MOST_ITEMS)),
        "paragraph_characters": found.paragraphs["share"][:, 0],
        "lines": _per(found.lines["count"][:, 0], np.minimum(found.counts["lines"], MOST_ITEMS)),
        "line_characters": found.lines["share"][:, 0],
        **{f"top_{n}gram": found.ngrams["top_share"][:, n - 1] for n in TOP_NGRAMS},
        **{f"{n}grams": found.ngrams["share"][:, n - 1] for n in REPEATED_NGRAMS},
    }


def _c4(texts: pa.Array, counts: np.ndarray, is_punctuated: np.ndarray) -> Measures:
    return {
        "lorem_ipsum": pc.count_substring(texts, "lorem ipsum", ignore_case=True).to_numpy(),
        "braces": counts["braces"],
        "sentences": np.where(is_punctuated, counts["sentences"], np.nan),
    }


def _fineweb(found: Statistics, is_punctuated: np.ndarray) -> Measures:
    counts = found.counts
    return {
        "punctuated_lines": np.where(
            is_punctuated, _per(counts["punctuated_lines"], counts["lines"]), np.nan
        ),
        "short_lines": _per(counts["short_lines"], counts["lines"]),
        "line_characters": found.lines["share"][:, 0],
        "line_breaks": _per(np.maximum(counts["lines"] - 1, 0), counts["words"]),
    }

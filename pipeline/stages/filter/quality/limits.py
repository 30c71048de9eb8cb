"""The quality rules, each a limit on one measure of a text."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from webtext.schemas.reasons.filter import FilterReason as Reason
from webtext.schemas.settings.filter import FilterSettings

BINS = 50
TOP_NGRAMS, REPEATED_NGRAMS = range(2, 5), range(5, 11)


class Rule(NamedTuple):
    key: str  # of its limit, within the filter's settings
    reason: Reason
    label: str  # what it measures
    span: float = 1.0  # of its histogram

    @property
    def setting(self) -> str:
        return f"filter.{self.key}"

    @property
    def rule_set(self) -> str:
        return self.key.rpartition(".")[0]

    @property
    def measure(self) -> str:
        """Its name among the measures of its set: "words" for both min_words and max_words."""
        return self.key.rpartition(".")[2].partition("_")[2]

    @property
    def column(self) -> str:
        """Its measure's name in measures/, such as "gopher_quality_words"."""
        return f"{self.rule_set}_{self.measure}".lstrip("_")

    @property
    def is_minimum(self) -> bool:
        return self.key.rpartition(".")[2].startswith("min_")

    @property
    def is_logarithmic(self) -> bool:
        return self.span > 100

    @property
    def edges(self) -> np.ndarray:
        if self.is_logarithmic:
            return np.unique([0, *np.geomspace(1, self.span, BINS + 11).round()])
        return np.linspace(0, self.span, BINS + 1).round(6)

    def limit(self, settings: FilterSettings) -> float:
        return attrgetter(self.key)(settings)

    def fails(self, values: np.ndarray, settings: FilterSettings) -> np.ndarray:
        """A value of NaN says that the rule does not apply, and passes."""
        return values < self.limit(settings) if self.is_minimum else values > self.limit(settings)

    def detail(self, value: float, settings: FilterSettings) -> str:
        """As in "words: 31, below 50 (filter.gopher_quality.min_words)"."""
        limit = self.limit(settings)
        shown = round(value, 3) if round(value, 3) != limit else value
        side = "below" if self.is_minimum else "above"
        return f"{self.label}: {shown:.10g}, {side} {limit:.10g} ({self.setting})"

    def histogram(self, values: np.ndarray) -> np.ndarray:
        """Counts from each edge up to the next. The last also holds all above it."""
        edges = self.edges
        bins = np.searchsorted(edges[1:-1], values[~np.isnan(values)], side="right")
        return np.bincount(bins, minlength=len(edges) - 1)


def _rule_set(name: str, *rules: Rule) -> list[Rule]:
    return [rule._replace(key=f"{name}.{rule.key}") for rule in rules]


# In the order that they are tried. The first that a text fails is its reason.
RULES = [
    *_rule_set(
        "stub",
        Rule("max_error", Reason.STUB_ERROR, "share of text in an error notice"),
        Rule("max_parked", Reason.STUB_PARKED, "share of text in a parked site's notice"),
        Rule("max_bot_check", Reason.STUB_BOT_CHECK, "share of text in a bot check"),
        Rule("max_consent", Reason.STUB_CONSENT, "share of text in a consent notice"),
        Rule("max_paywall", Reason.STUB_PAYWALL, "share of text in a paywall notice"),
    ),
    Rule("min_words", Reason.TOO_SHORT, "words", 1e6),
    *_rule_set(
        "gopher_quality",
        Rule("min_words", Reason.FEW_WORDS, "words", 1e6),
        Rule("max_words", Reason.MANY_WORDS, "words", 1e6),
        Rule("min_word_length", Reason.SHORT_WORDS, "mean word length in English", 12.5),
        Rule("max_word_length", Reason.LONG_WORDS, "mean word length in English", 12.5),
        Rule("max_other_word_length", Reason.LONG_WORDS, "mean word length in other languages", 25),
        Rule("max_hashes", Reason.HASHES, "# signs per word", 0.25),
        Rule("max_ellipses", Reason.ELLIPSES, "ellipses per word", 0.25),
        Rule("max_bullet_lines", Reason.BULLET_LINES, "share of lines that start with a bullet"),
        Rule("max_ellipsis_lines", Reason.ELLIPSIS_LINES, "share of lines that end in an ellipsis"),
        Rule("min_letter_words", Reason.LETTER_WORDS, "share of words that hold a letter"),
        Rule("min_stop_words", Reason.STOP_WORDS, "distinct stop words", 12.5),
    ),
    *_rule_set(
        "gopher_repetition",
        Rule("max_paragraphs", Reason.REPEATED_PARAGRAPHS, "share of paragraphs that are repeats"),
        Rule("max_paragraph_characters", Reason.REPEATED_PARAGRAPHS, "share of text in repeated paragraphs"),
        Rule("max_lines", Reason.REPEATED_LINES, "share of lines that are repeats"),
        Rule("max_line_characters", Reason.REPEATED_LINES, "share of text in repeated lines"),
        *(
            Rule(f"max_top_{n}gram", Reason.TOP_NGRAM, f"share of text in the top {n}-gram", 0.5)
            for n in TOP_NGRAMS
        ),
        *(
            Rule(f"max_{n}grams", Reason.REPEATED_NGRAMS, f"share of text in repeated {n}-grams", 0.5)
            for n in REPEATED_NGRAMS
        ),
    ),
    *_rule_set(
        "c4",
        Rule("max_lorem_ipsum", Reason.LOREM_IPSUM, 'occurrences of "lorem ipsum"', 50),
        Rule("max_braces", Reason.BRACES, "opening curly brackets", 50),
        Rule("min_sentences", Reason.FEW_SENTENCES, "sentences", 1e4),
    ),
    *_rule_set(
        "fineweb",
        Rule("min_punctuated_lines", Reason.PUNCTUATED_LINES, "share of lines that end a sentence"),
        Rule("max_short_lines", Reason.SHORT_LINES, "share of lines that are short"),
        Rule("max_line_characters", Reason.REPEATED_CHARACTERS, "share of text in repeated lines", 0.1),
        Rule("max_line_breaks", Reason.LINE_BREAKS, "line breaks per word", 0.5),
    ),
]


def rules_in_force(settings: FilterSettings) -> list[Rule]:
    return [
        rule
        for rule in RULES
        if rule.rule_set in settings.rules or (not rule.rule_set and settings.min_words)
    ]

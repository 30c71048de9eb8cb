"""The built-in identifier: naive Bayes on words and runs of letters. scripts/language_profiles.py trains it.

The best profile must also fit, or every text would get the name of its nearest known neighbour. The fit is
the product of two ratios, each 1 in the language's typical web text: the text's score, and its margin over
the next best profiles. A related language scores nearly as well, but has a much smaller margin.
"""

import re
import unicodedata
from functools import cache
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.kernels.strings import Texts, as_strings
from webtext.pipeline.stages.filter.identifier import features
from webtext.pipeline.stages.filter.identifier.codes import UNCLAIMED, share_needed
from webtext.pipeline.stages.filter.identifier.features import Sample

STORED = Path(__file__).with_name("profiles.npz")
RUNNERS_UP = 10
MALAY_WEIGHT = 0.98  # the web has far more Indonesian, so a text that fits both alike is likelier that
FULL, ONE_WINDOW = Sample(), Sample(windows=1)
QUICK = Sample(5, 64)
CLEAR_FIT = 0.7  # a text that fits English so well is read no further, nor compared with far languages
DOUBTFUL_FIT = 0.7  # a text that fits less well is tried again in other forms
RETRY_CHARACTERS = 16_384
FEWEST_CHARACTERS = 300  # of sentences, for a text to be judged by those alone
_SENTENCE_END = re.compile(r"\S[.。]")
SHORTEST_QUOTATION = 40  # characters. A shorter line says too little of its language

# The letter that each byte of UTF-8 starts. A wide one is Chinese, Japanese or Korean.
_LATIN, _OTHER, _WIDE = 1, 2, 3
_LEADS = {
    _LATIN: [*range(65, 91), *range(97, 123), *range(0xC3, 0xCA)],
    _OTHER: range(0xCE, 0xE2),
    _WIDE: range(0xE3, 0xEE),
}
_STARTS = bytes(sum(kind for kind, leads in _LEADS.items() if byte in leads) for byte in range(256))
_NOT_LATIN = r"[\x{370}-\x{1DFF}\x{1F00}-\x{10FFFF}]+"


class Profiles(NamedTuple):
    codes: np.ndarray  # by lane. A language that is written in two ways has two lanes
    folded: np.ndarray  # by code point: the letter that it is read as
    weights: np.ndarray  # by slot and lane: the logarithm of the feature's frequency, 0 if absent
    typical: np.ndarray  # by lane and lane: what text in the first scores in the second

    def scores(self, texts: Texts, sample: Sample = FULL) -> np.ndarray:
        means, space = np.zeros((len(texts), self.weights.shape[1]), np.float32), features.Workspace.empty()
        features.mean_weights(as_strings(texts), sample, self.folded, self.weights, space, means)
        return means[:, : len(self.codes)]

    def judge(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each text's best lane, and its fit."""
        best = scores.argmax(axis=1)
        own, usual = scores.max(axis=1), self.typical[best, best]
        languages = np.unique(self.codes, return_inverse=True)[1].astype(np.uint8)
        others = np.where(languages[best, None] == languages, -1, scores)
        is_runner_up = others >= np.partition(others, -RUNNERS_UP, axis=1)[:, -RUNNERS_UP, None]
        shares = is_runner_up / is_runner_up.sum(axis=1, keepdims=True, dtype=np.float32)
        margin = own - (scores * shares).sum(axis=1)
        usual_margin = usual - (self.typical[best] * shares).sum(axis=1)
        return best, own / usual * margin / usual_margin

    def identify(self, texts: Texts, sample: Sample = FULL) -> tuple[np.ndarray, np.ndarray]:
        scores = self.scores(texts, sample)
        scores[:, self.codes == "ms"] *= MALAY_WEIGHT
        best, fit = self.judge(scores)
        return self.codes[best], fit


def nearest(texts: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The code of each text's best profile, and its fit."""
    codes, fit = _near_english().identify(texts, QUICK)
    rows = np.flatnonzero((fit < CLEAR_FIT) & (codes == "en"))
    codes[rows], fit[rows] = _near_english().identify(texts.take(rows))
    rows = np.flatnonzero((fit < CLEAR_FIT) | (codes != "en"))
    rest = texts.take(rows)
    codes[rows], fit[rows] = _prefer_latin(rest, *load().identify(rest))
    _retry_doubtful(texts, codes, fit)
    return codes, fit


def _prefer_latin(
    texts: pa.Array | pa.ChunkedArray, codes: np.ndarray, fit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A text is judged by the script with more bytes, so that Russian amid much code is still Russian.

    But where most letters are Latin, and those are plainly a language, the other script is a quotation.
    """
    sizes, lengths = (np.asarray(count(texts).fill_null(0)) for count in (pc.binary_length, pc.utf8_length))
    suspects = np.flatnonzero((sizes > 1.1 * lengths) & (sizes < 2 * lengths))
    encoded = texts.take(suspects).cast(pa.large_binary()).to_pylist()
    rows = suspects[np.flatnonzero([_has_latin_majority(text) for text in encoded])]
    latin_codes, latin_fit = load().identify(pc.replace_substring_regex(texts.take(rows), _NOT_LATIN, " "))
    is_clear = latin_fit >= CLEAR_FIT
    codes[rows[is_clear]], fit[rows[is_clear]] = latin_codes[is_clear], latin_fit[is_clear]
    return codes, fit


def _has_latin_majority(text: bytes) -> bool:
    """False too if there is so little of other scripts that the text was judged by Latin anyway."""
    if text[::16].translate(_STARTS).count(_LATIN) < len(text) // 160:  # under a tenth, by a quick sample
        return False
    starts = text.translate(_STARTS)
    others = starts.count(_OTHER) + 2 * starts.count(_WIDE)
    return others < starts.count(_LATIN) < 4 * others


def _retry_doubtful(texts: pa.Array | pa.ChunkedArray, codes: np.ndarray, fit: np.ndarray) -> None:
    """Tries other forms of the texts that fit badly, and updates `codes` and `fit` where one fits better.

    The normalised text may give another language. A part of the text counts only if it gives the same one.
    """
    rows = np.flatnonzero(fit < DOUBTFUL_FIT * share_needed(codes))
    starts = pc.utf8_slice_codeunits(texts.take(rows), 0, RETRY_CHARACTERS).fill_null("").to_pylist()
    respelled = list(map(_normalised, starts, codes[rows]))
    for forms, may_change in (
        ([new if new != old else "" for old, new in zip(starts, respelled, strict=True)], True),
        (list(map(_sentences_amid_code, respelled)), False),
        (_without_quotations(respelled, codes[rows], fit[rows]), False),
    ):
        tried = rows[np.flatnonzero([bool(form) for form in forms])]
        other_codes, other_fit = load().identify(list(filter(None, forms)))
        is_better = (other_fit > fit[tried]) & (may_change | (other_codes == codes[tried]))
        codes[tried[is_better]], fit[tried[is_better]] = other_codes[is_better], other_fit[is_better]


def _sentences_amid_code(text: str) -> str:
    """Empty unless most of the text is code, tables and the like."""
    sentences = "\n".join([line for line in text.split("\n") if _SENTENCE_END.fullmatch(line[-2:])])
    return sentences if FEWEST_CHARACTERS <= len(sentences) < len(text) / 2 else ""


def _without_quotations(texts: list[str], codes: np.ndarray, fit: np.ndarray) -> list[str]:
    """Without the lines that are plainly in another language. Empty where those are none, or most."""
    rests = [""] * len(texts)
    rows = np.flatnonzero((fit > DOUBTFUL_FIT / 2) & np.isin(codes, UNCLAIMED, invert=True))
    by_text = [[line for line in texts[row].split("\n") if len(line) >= SHORTEST_QUOTATION] for row in rows]
    line_codes, line_fit = load().identify(list(chain.from_iterable(by_text)), ONE_WINDOW)
    counts = np.array(list(map(len, by_text)), int)
    stays = (line_codes == codes[rows].repeat(counts)) | (line_fit < DOUBTFUL_FIT)
    for row, lines, end in zip(rows, by_text, counts.cumsum(), strict=True):
        rest = list(compress(lines, stays[end - len(lines) : end]))
        if len(rest) < len(lines) and 2 * sum(map(len, rest)) > sum(map(len, lines)):
            rests[row] = "\n".join(rest)
    return rests


def _normalised(text: str, code: str) -> str:
    """The training text has composed accents, and hardly any tone marks where those are optional."""
    if code in ("ig", "yo"):
        text = re.sub("[\u0300\u0301\u0304]", "", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFKC", text)


@cache
def load() -> Profiles:
    with np.load(STORED) as stored:
        weights = np.zeros((features.SLOTS, features.LANES), np.uint8)
        weights.ravel()[stored["place_steps"].cumsum(dtype=np.int32)] = stored["weights"]
        return Profiles(stored["codes"], stored["folded"], weights, stored["typical"])


@cache
def _near_english() -> Profiles:
    """English and the profiles nearest to it. A feature's weights in these fill just one cache line."""
    codes, folded, weights, typical = load()
    lanes = np.argsort(-typical[codes == "en"][0], kind="stable")[: features.CACHE_LINE]
    return Profiles(codes[lanes], folded, weights.take(lanes, axis=1), typical[np.ix_(lanes, lanes)])


def stored_codes() -> set[str]:
    with np.load(STORED) as stored:
        return set(stored["codes"].tolist())

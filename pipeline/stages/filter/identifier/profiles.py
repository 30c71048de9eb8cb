"""The built-in identifier: naive Bayes on words and runs of letters. scripts/language_profiles.py trains it.

The best profile must also fit, or every text would get the name of its nearest known neighbour. The fit is
the product of two ratios, each 1 in the language's typical web text: the text's score, and its lead over
the next best profiles. A related language scores nearly as well, but leads by much less.
"""

import re
import unicodedata
from functools import cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.kernels.strings import Texts, as_strings
from webtext.pipeline.stages.filter.identifier import features
from webtext.pipeline.stages.filter.identifier.codes import UNCLAIMED, share_needed

STORED = Path(__file__).with_name("profiles.npz")
RIVALS = 10
MALAY_HANDICAP = 0.98  # the web has far more Indonesian, so a text that fits both alike is likelier that
GLANCE, PLAIN_FIT = 3, 0.7  # a long text that fits English so well in this many windows is read no further
DOUBTFUL_FIT = 0.7  # a text that fits less well gets a second, slower look
SECOND_LOOK = 16_384  # at this many characters
FEWEST_CHARACTERS, STOPS = 300, (".", "。")
SHORTEST_QUOTATION = 40  # characters. A shorter line says too little of its language


class Profiles(NamedTuple):
    codes: np.ndarray  # by lane. A language that is written in two ways has two lanes
    folded: np.ndarray  # by code point: its stand-in
    weights: np.ndarray  # by slot and lane: the logarithm of the feature's frequency, 0 if absent
    typical: np.ndarray  # by lane and lane: what text in the first scores in the second

    def scores(self, texts: Texts, windows: int = features.WINDOWS) -> np.ndarray:
        means, space = np.zeros((len(texts), features.LANES), np.float32), features.Workspace.empty()
        features.mean_weights(as_strings(texts), windows, self.folded, self.weights, space, means)
        return means[:, : len(self.codes)]

    def judge(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each text's best lane, and its fit."""
        best = scores.argmax(axis=1)
        own, usual = scores.max(axis=1), self.typical[best, best]
        languages = np.unique(self.codes, return_inverse=True)[1].astype(np.uint8)
        others = np.where(languages[best, None] == languages, -1, scores)
        is_rival = others >= np.partition(others, -RIVALS, axis=1)[:, -RIVALS, None]
        lead = own - scores.mean(axis=1, where=is_rival)
        usual_lead = usual - self.typical[best].mean(axis=1, where=is_rival)
        return best, own / usual * lead / usual_lead

    def identify(self, texts: Texts, windows: int = features.WINDOWS) -> tuple[np.ndarray, np.ndarray]:
        scores = self.scores(texts, windows)
        scores[:, self.codes == "ms"] *= MALAY_HANDICAP
        best, fit = self.judge(scores)
        return self.codes[best], fit


def nearest(texts: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The code of each text's best profile, and its fit."""
    codes, fit = np.empty(len(texts), load().codes.dtype), np.zeros(len(texts), np.float32)
    is_long = np.asarray(pc.binary_length(texts).fill_null(0)) > features.WINDOWS * features.WINDOW_BYTES
    codes[is_long], fit[is_long] = load().identify(texts.filter(is_long), GLANCE)
    is_open = (fit < PLAIN_FIT) | (codes != "en")
    codes[is_open], fit[is_open] = load().identify(texts.filter(is_open))
    _look_again(texts, codes, fit)
    return codes, fit


def _look_again(texts: pa.Array | pa.ChunkedArray, codes: np.ndarray, fit: np.ndarray) -> None:
    """Mends `codes` and `fit`. Another spelling may change the language, and a part may only confirm it."""
    rows = np.flatnonzero(fit < DOUBTFUL_FIT * share_needed(codes))
    starts = pc.utf8_slice_codeunits(texts.take(rows), 0, SECOND_LOOK).fill_null("").to_pylist()
    respelled = list(map(_as_learned, starts, codes[rows]))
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
    sentences = "\n".join([line for line in text.split("\n") if line.endswith(STOPS)])
    return sentences if FEWEST_CHARACTERS <= len(sentences) < len(text) / 2 else ""


def _without_quotations(texts: list[str], codes: np.ndarray, fit: np.ndarray) -> list[str]:
    """Without the lines that are plainly in another language. Empty where those are none, or most."""
    rests = [""] * len(texts)
    rows = np.flatnonzero((fit > DOUBTFUL_FIT / 2) & np.isin(codes, UNCLAIMED, invert=True))
    for row in rows:
        lines = [line for line in texts[row].split("\n") if len(line) >= SHORTEST_QUOTATION]
        if len(lines) > 1:
            line_codes, line_fit = load().identify(lines, 1)
            rest = list(compress(lines, (line_codes == codes[row]) | (line_fit < DOUBTFUL_FIT)))
            if len(rest) < len(lines) and 2 * sum(map(len, rest)) > sum(map(len, lines)):
                rests[row] = "\n".join(rest)
    return rests


def _as_learned(text: str, code: str) -> str:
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


def stored_codes() -> set[str]:
    with np.load(STORED) as stored:
        return set(stored["codes"].tolist())

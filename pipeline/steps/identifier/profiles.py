"""The built-in identifier: naive Bayes on words and runs of letters. scripts/language_profiles.py trains it.

The best profile must also fit, or every text would get the name of its nearest known neighbour. The fit is
the product of two ratios, each 1 in the language's typical web text: the text's score, and its lead over
the next best profiles. A related language scores nearly as well, but leads by much less.
"""

import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.kernels.strings import Texts, as_strings
from webtext.pipeline.steps.identifier import features

STORED = Path(__file__).with_name("profiles.npz")
RIVALS = 10
DOUBTFUL_FIT = 0.7  # a text that fits less well gets a second, slower look
SECOND_LOOK = 16_384  # at this many characters
FEWEST_CHARACTERS, STOPS = 300, (".", "。")


class Profiles(NamedTuple):
    codes: np.ndarray  # by lane. A language that is written in two ways has two lanes
    folded: np.ndarray  # by code point: its stand-in
    weights: np.ndarray  # by slot and lane: the logarithm of the feature's frequency, 0 if absent
    typical: np.ndarray  # by lane and lane: what text in the first scores in the second

    def scores(self, texts: Texts) -> np.ndarray:
        means = np.zeros((len(texts), features.LANES), np.float32)
        features.mean_weights(as_strings(texts), self.folded, self.weights, features.Workspace.empty(), means)
        return means[:, : len(self.codes)]

    def judge(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each text's best lane, and its fit."""
        best = scores.argmax(axis=1)
        own, usual = scores.max(axis=1), self.typical[best, best]
        others = np.where((self.codes[:, None] == self.codes)[best], -1, scores)
        rivals = np.argsort(-others, axis=1, kind="stable")[:, :RIVALS]
        lead = own - np.take_along_axis(scores, rivals, axis=1).mean(axis=1)
        usual_lead = usual - self.typical[best[:, None], rivals].mean(axis=1)
        return best, own / usual * lead / usual_lead


def nearest(texts: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The code of each text's best profile, and its fit."""
    profiles = load()
    best, fit = profiles.judge(profiles.scores(texts))
    doubtful = np.flatnonzero(fit < DOUBTFUL_FIT)
    starts = pc.utf8_slice_codeunits(texts.take(doubtful), 0, SECOND_LOOK).fill_null("").to_pylist()
    for row, start in zip(doubtful, starts, strict=True):
        if (respelled := _as_learned(start, profiles.codes[best[row]])) != start:
            (lane,), (other_fit,) = profiles.judge(profiles.scores([respelled]))
            if other_fit > fit[row]:
                best[row], fit[row] = lane, other_fit
        # Where most of a text is code or tables, its sentences may confirm the language, but not change it.
        sentences = "\n".join(line for line in respelled.split("\n") if line.endswith(STOPS))
        if FEWEST_CHARACTERS <= len(sentences) < len(start) / 2:
            (lane,), (other_fit,) = profiles.judge(profiles.scores([sentences]))
            fit[row] = max(fit[row], other_fit * (lane == best[row]))
    return profiles.codes[best], fit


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

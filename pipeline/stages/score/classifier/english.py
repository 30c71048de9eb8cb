"""The built-in model for English: a classifier, and a network that lowers the quality of incoherent text."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.kernels.strings import Texts
from webtext.pipeline.common.matching.words import hash_words
from webtext.pipeline.stages.score.classifier import windows
from webtext.pipeline.stages.score.classifier.coherence import (
    Counts,
    Network,
    coherence_measures,
    count_coherence,
)
from webtext.pipeline.stages.score.classifier.model import Classifier
from webtext.pipeline.stages.score.classifier.terms import find_terms

# These put the default limits where harmless text is safe, and most spam and pornography is still dropped.
SPAM_ODDS, ADULT_ODDS = 1.7, 4.0
MIDDLE_QUALITY, SHORT_BYTES = 0.42, 1800


class EnglishModel(NamedTuple):
    classifier: Classifier
    network: Network

    def scores(self, texts: Texts) -> dict[str, np.ndarray | pa.Array]:
        cut = windows.cut(texts)
        outputs, features = outputs_and_features(self.classifier, cut)
        means = cut.means(
            np.column_stack([outputs, self.network.predict(features), np.diff(cut.text.offsets)])
        )
        heads = self.classifier.by_head(means[:, :-2])
        # A page is adult if it is sexual, and is not the serious writing that shares such pages' words.
        scores = {
            "quality": _quality(heads, incoherent=means[:, -2], size=means[:, -1]),
            "spam": _with_odds(heads["spam"], SPAM_ODDS),
            "adult": _with_odds(heads["sexual"] * (1 - heads["serious"]), ADULT_ODDS),
        }
        labelled = [head for head in self.classifier.heads if head.classes]
        return scores | {
            each.name: pa.array(each.classes).take(heads[each.name].argmax(1)) for each in labelled
        }


def _quality(heads: dict[str, np.ndarray], incoherent: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Regression pulls a short text towards the middle, so its distance from there is stretched."""
    stretch = 1 + 0.3 * _ramp(np.log(SHORT_BYTES / (size + 1)), 0, 0.8)
    quality = (MIDDLE_QUALITY + (heads["quality"] - MIDDLE_QUALITY) * stretch).clip(0, 1)
    return quality * (1 - 0.7 * _ramp(incoherent, 0.35, 0.9)) * (1 - 0.6 * _ramp(heads["filler"], 0.2, 0.8))


def _ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    return ((values - start) / (end - start)).clip(0, 1)


def _with_odds(probabilities: np.ndarray, factor: float) -> np.ndarray:
    """Multiplies their odds."""
    return factor * probabilities / (1 + (factor - 1) * probabilities)


def outputs_and_features(classifier: Classifier, cut: windows.Windows) -> tuple[np.ndarray, np.ndarray]:
    """For each window, the classifier's outputs and what the network reads."""
    parts = []
    for batch in cut.batches():
        words = hash_words(batch)
        terms = find_terms(words, classifier.table)
        parts.append(
            (classifier.window_outputs(batch, terms), *count_coherence(batch, words, terms, classifier.table))
        )
    outputs, *counts = map(np.concatenate, zip(*parts, strict=True))
    heads = classifier.split(outputs)
    # A text on one subject, and of one kind, has one output far above the others.
    peaks = [measure(heads[name], axis=1) for name in ("kind", "topic") for measure in (np.max, np.std)]
    return outputs, np.column_stack(
        [coherence_measures(Counts(*counts)), *peaks, heads["shuffled"], heads["quality"]]
    )

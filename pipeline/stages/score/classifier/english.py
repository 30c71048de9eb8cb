"""The built-in model for English: a linear classifier, and two small networks that refine its `quality`."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.kernels.strings import Texts
from webtext.pipeline.common.matching.words import hash_words
from webtext.pipeline.stages.score.classifier import windows
from webtext.pipeline.stages.score.classifier.coherence import Counts, coherence_measures, count_coherence
from webtext.pipeline.stages.score.classifier.model import Classifier, logistic
from webtext.pipeline.stages.score.classifier.network import Network
from webtext.pipeline.stages.score.classifier.terms import find_terms

# Factors for the odds. With them the default limits keep harmless text, and drop most spam and pornography.
SPAM_ODDS, ADULT_ODDS = 1.7, 4.0
MIDDLE_QUALITY, SHORT_BYTES = 0.42, 1800
MAX_CORRECTION = 0.15  # a network can give any value for a text that is unlike those it was trained on


class EnglishModel(NamedTuple):
    classifier: Classifier
    incoherence: Network  # the log-odds that a window is shuffled words, or a Markov chain's output
    correction: Network  # what to add to the classifier's quality

    def scores(self, texts: Texts) -> dict[str, np.ndarray | pa.Array]:
        cut = windows.cut(texts)
        outputs, features = outputs_and_features(self.classifier, cut)
        heads = self.classifier.by_head(cut.means(outputs))
        by_window = [
            logistic(self.incoherence.predict(features)),
            self.correction.predict(features).clip(-MAX_CORRECTION, MAX_CORRECTION),
            np.diff(cut.text.offsets),
        ]
        incoherent, correction, size = cut.means(np.column_stack(by_window)).T
        quality = _stretched(heads["quality"] + correction, size)
        quality *= (1 - 0.7 * _ramp(incoherent, 0.35, 0.9)) * (1 - 0.6 * _ramp(heads["filler"], 0.2, 0.8))
        scores = {
            "quality": quality,
            "spam": _with_odds(heads["spam"], SPAM_ODDS),
            # A page is adult if it is sexual, and is not the serious writing that shares such pages' words.
            "adult": _with_odds(heads["sexual"] * (1 - heads["serious"]), ADULT_ODDS),
        }
        labelled = [head for head in self.classifier.heads if head.classes]
        return scores | {
            each.name: pa.array(each.classes).take(heads[each.name].argmax(1)) for each in labelled
        }


def _stretched(quality: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Regression pulls a short text towards the middle, so its distance from there is stretched."""
    stretch = 1 + 0.4 * _ramp(np.log(SHORT_BYTES / (size + 1)), 0, 0.8)
    return (MIDDLE_QUALITY + (quality - MIDDLE_QUALITY) * stretch).clip(0, 1)


def _ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 up to `start`, 1 from `end` on, and linear between them."""
    return ((values - start) / (end - start)).clip(0, 1)


def _with_odds(probabilities: np.ndarray, factor: float) -> np.ndarray:
    """Multiplies their odds."""
    return factor * probabilities / (1 + (factor - 1) * probabilities)


def outputs_and_features(classifier: Classifier, cut: windows.Windows) -> tuple[np.ndarray, np.ndarray]:
    """For each window, the classifier's outputs and the features that the networks read."""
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
    linear = [heads[name] for name in ("shuffled", "spam", "quality")]
    features = np.column_stack([coherence_measures(Counts(*counts)), *peaks, *linear])
    return outputs, features.astype(np.float32)

"""A classifier's AUC, and the words that weigh most in it."""

import numpy as np
import pyarrow as pa

from webtext.pipeline.common.matching.words import batches, words_and_ends
from webtext.pipeline.stages.score.classifier.model import Classifier


def auc(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """The chance that a positive example scores above a negative one. A tie counts half.

    >>> auc(np.array([0.1, 0.4, 0.4, 0.9]), np.array([False, False, True, True]))
    0.875
    """
    negatives, positives = np.sort(scores[~is_positive]), scores[is_positive]
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))


def strongest_words(model: Classifier, texts: pa.Array, count: int) -> list[tuple[list[str], list[str]]]:
    """For each output, the words that raise it most and those that lower it most, as `texts` spell them."""
    words = model.vocabulary.words
    influence = (
        model.term_weights[:words] / model.vocabulary.rarity[:words, None]
    )  # a rare word moves few texts
    columns = [(column, np.argsort(-column, kind="stable")) for column in influence.T]
    ends = [
        (order[:count][column[order[:count]] > 0], order[::-1][:count][column[order[::-1][:count]] < 0])
        for column, order in columns
    ]
    hashes = model.vocabulary.hashes
    spelled = _spellings(hashes[np.concatenate([terms for pair in ends for terms in pair])], texts)

    def spell(terms: np.ndarray) -> list[str]:
        return [spelled[word] for word in hashes[terms].tolist() if word in spelled]

    return [(spell(raising), spell(lowering)) for raising, lowering in ends]


def _spellings(wanted: np.ndarray, texts: pa.Array) -> dict[int, str]:
    """A model holds only the hashes of its words."""
    spelled = {}
    for _, batch in batches(texts):
        words, ends = words_and_ends(batch)
        found, places = np.unique(words.values, return_index=True)
        for place in places[np.isin(found, wanted)]:
            start = max(ends[place - 1] if place else 0, batch.offsets[words.rows_of(place)])
            stretch = batch.data[start : ends[place]].tobytes().decode()
            first = next((index for index, character in enumerate(stretch) if character.isalnum()), 0)
            spelled[int(words.values[place])] = stretch[first:].lower()
        if not len(wanted := np.setdiff1d(wanted, found)):
            break
    return spelled

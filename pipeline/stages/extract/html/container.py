"""Finds the markup that holds a page's main text: an article's body, or the body of each post of a thread.

The model judges each block on its own, so it can take a well-written teaser for main text. Where one
container holds text that the model is sure of, blocks outside it become less likely.
"""

import numpy as np

from webtext.kernels.compiling import lean_kernel
from webtext.pipeline.stages.extract.html.block_words import LENGTH
from webtext.pipeline.stages.extract.html.layout import Layout
from webtext.pipeline.stages.extract.html.lexicon import first_equals

# Columns of sums over blocks: of the length, and of the length times the probability and times its square
_LENGTH, _EXPECTED, _SQUARED = range(3)
_ODDS_PER_ERROR = 5.0  # outside the container, odds are multiplied by this times its expected error rate
_MIN_FACTOR = 0.08


def favour_container(layout: Layout, probabilities: np.ndarray) -> np.ndarray:
    """The new probabilities. A container is all the elements that have one path of tags and roles."""
    probabilities = probabilities.copy()
    elements, lengths = layout.tree.elements, layout.words.counts[LENGTH]
    before, by_path = np.zeros((len(lengths) + 1, 3)), np.zeros((len(elements), 3))
    _favour(elements, first_equals(elements["path"].copy()), lengths, before, by_path, probabilities)
    return probabilities


@lean_kernel
def _favour(
    elements: np.ndarray,
    groups: np.ndarray,
    lengths: np.ndarray,
    before: np.ndarray,
    by_path: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """The container is the one whose text, if it were all kept, would have the best expected F1 score."""
    for block in range(len(lengths)):
        term = np.float64(lengths[block])
        for column in range(3):
            before[block + 1, column] = before[block, column] + term
            term *= probabilities[block]
    best, best_score = 0, 0.0
    for index in range(len(elements) - 1, -1, -1):  # so a group is whole when its first element is reached
        element, sums = elements[index], by_path[groups[index]]
        for column in range(3):
            sums[column] += before[element["end_block"], column] - before[element["first_block"], column]
        score = 2 * sums[_EXPECTED] / (before[-1, _EXPECTED] + sums[_LENGTH] + 1)
        if groups[index] == index and score > best_score:
            best, best_score = index, score
    error_rate = 1 - by_path[best, _SQUARED] / (by_path[best, _EXPECTED] + 1e-9)
    factor = min(max(_ODDS_PER_ERROR * error_rate * best_score * best_score, _MIN_FACTOR), 1.0)
    outside = 0  # the first block after the container's elements so far
    for index in range(len(elements) + 1):
        is_last = index == len(elements)
        if is_last or (groups[index] == best and elements[index]["end_block"]):
            for block in range(outside, len(lengths) if is_last else elements[index]["first_block"]):
                main = probabilities[block] * factor
                probabilities[block] = main / (main + 1 - probabilities[block])
            outside = outside if is_last else elements[index]["end_block"]

"""Fits a classifier to labelled texts, by ridge regression."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from webtext.kernels.strings import Texts
from webtext.pipeline.common.matching.words import hash_words
from webtext.pipeline.stages.score.classifier import windows
from webtext.pipeline.stages.score.classifier.model import Classifier, Head, style_features
from webtext.pipeline.stages.score.classifier.style import measure_style
from webtext.pipeline.stages.score.classifier.terms import (
    Vocabulary,
    find_terms,
    learn_vocabulary,
    term_table,
    weigh_terms,
)
from webtext.schemas.errors import InputError

HINGE_ROUNDS = 2
MAX_ITERATIONS = 100
TOLERANCE = 0.01  # of the residual, as a share of the first


class Target(NamedTuple):
    """What one head is to learn."""

    head: Head
    values: np.ndarray  # for each text a number, 0 or 1, or the place of its class in `head.classes`
    weights: np.ndarray  # how much each text counts: 0 where it has no label
    style: float = 1.0  # how much the measures of style may count beside the words, from 0 to 1
    hinge: bool = False  # for a yes or no: squared hinge loss, as in a linear SVM
    nb_scaled: bool = False  # for a yes or no that depends on a few words: see `_log_count_ratios`

    def of(self, rows: np.ndarray) -> "Target":
        return self._replace(values=self.values[rows], weights=self.weights[rows])

    def wanted_outputs(self) -> np.ndarray:
        if self.head.classes:
            return np.equal.outer(self.values, np.arange(self.head.width)).astype(float)
        return self.values[:, None].astype(float)


class Features(NamedTuple):
    vocabulary: Vocabulary
    style_norms: np.ndarray
    measures: np.ndarray  # of style, for each text
    matrix: sparse.csr_array  # a row for each text: its terms' weights, then its `style_features`


def featurize(texts: Texts) -> Features:
    cut = windows.cut(texts)
    vocabulary = learn_vocabulary(cut.batches())
    if not vocabulary.words:
        raise InputError("no word occurs in two of the documents, so there is nothing to learn")
    table, terms, measured = term_table(vocabulary), [], []
    for batch in cut.batches():
        weights, tallies = weigh_terms(find_terms(hash_words(batch), table), table)
        terms.append(sparse.csr_array(tuple(weights), (len(tallies), len(table.rarity)))[:, :-1])
        measured.append(measure_style(batch, tallies))
    measures = np.concatenate(measured)
    norms = np.array([measures.mean(axis=0), measures.std(axis=0) + 1e-3])
    by_window = sparse.hstack(
        [sparse.vstack(terms), sparse.csr_array(style_features(measures, norms))], "csr"
    )
    shares = np.repeat(1 / cut.counts, cut.counts)
    means = sparse.csr_array((shares, np.arange(len(shares)), np.append(0, np.cumsum(cut.counts))))
    return Features(vocabulary, norms, cut.means(measures), (means @ by_window).astype(np.float32))


def fit(features: Features, targets: Sequence[Target]) -> Classifier:
    """The outputs are least-squares estimates: a probability's are not yet log-odds."""
    solved = [_solve(features, target) for target in targets]
    terms, style = np.split(np.hstack(solved), [len(features.vocabulary.hashes)])
    scales = np.abs(terms).max(axis=0) / 127 + 1e-30
    rounded = np.ascontiguousarray(np.rint(terms / scales), np.int8)
    heads = [target.head for target in targets]
    return Classifier(heads, features.vocabulary, rounded, scales, features.style_norms, style)


def _solve(features: Features, target: Target) -> np.ndarray:
    """A row for each feature, and a column for each of the head's outputs."""
    rows, terms = np.flatnonzero(target.weights), len(features.vocabulary.hashes)
    matrix, wanted, weights = features.matrix[rows], target.of(rows).wanted_outputs(), target.weights[rows]
    factors = np.ones(matrix.shape[1], np.float32)
    factors[terms:-1] = target.style  # the last feature is the constant
    if target.nb_scaled:
        factors[:terms] = _log_count_ratios(matrix[:, :terms], wanted[:, 0] > 0)
    matrix.data *= factors[matrix.indices]
    mean = np.average(wanted, axis=0, weights=weights)
    solved = ridge(matrix, wanted - mean, weights)
    for _ in range(HINGE_ROUNDS * target.hinge):
        outputs = matrix @ solved + mean
        short = np.flatnonzero(np.where(wanted > 0, outputs < 1, outputs > 0))
        solved = ridge(matrix[short], wanted[short] - mean, weights[short])
    solved[-1] += mean
    return factors[:, None] * solved


def _log_count_ratios(terms: sparse.csr_array, is_yes: np.ndarray) -> np.ndarray:
    """Larger for a term that occurs mostly on one side, so that it is penalised less, as in NBSVM."""
    counts = np.array([(terms[side] > 0).sum(axis=0) for side in (is_yes, ~is_yes)])
    totals = counts.sum(axis=1, keepdims=True) + 1
    yes, no = counts / totals + 1 / totals.min()
    squares = np.abs(np.log(yes / no))
    return np.sqrt(squares / (terms.power(2).mean(axis=0) @ squares + 1e-30))


def ridge(matrix: sparse.csr_array, wanted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The x with the least `weights @ (matrix @ x - wanted)**2 + x @ x`, for every column of `wanted`.

    It takes conjugate gradients on the dual problem, whose unknowns are as few as the texts. scipy's solvers
    take one column at a time, and would read the matrix once for each class.
    """
    unit = np.abs(wanted).max() or 1.0  # keeps any labels within float32
    residual = wanted / unit
    dual, direction, squares = np.zeros_like(residual), residual, (residual**2).sum(axis=0)
    enough = TOLERANCE**2 * squares
    for _ in range(MAX_ITERATIONS):
        if (squares <= enough).all():
            break
        image = matrix @ (matrix.T @ direction.astype(np.float32)) + direction / weights[:, None]
        step = squares / ((direction * image).sum(axis=0) + 1e-30)
        dual, residual = dual + step * direction, residual - step * image
        earlier, squares = squares, (residual**2).sum(axis=0)
        direction = residual + squares / (earlier + 1e-30) * direction
    return unit * (matrix.T @ dual)

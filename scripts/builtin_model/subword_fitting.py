"""Fits the weights of subwords and of their pairs."""

from collections.abc import Callable, Sequence
from random import Random

import numpy as np
from scipy import optimize, sparse, special

from webtext.kernels.strings import as_strings
from webtext.pipeline.stages.score.classifier.multilingual import BLOCK, PAIR_BITS, pair_slot
from webtext.pipeline.stages.score.classifier.subwords import split_subwords

Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]  # with its derivative


def occurrences(texts: Sequence[str], table: np.ndarray, subwords: int) -> sparse.csr_array:
    """For each text and subword, the number of blocks that have it."""
    ids, offsets = split_subwords(as_strings(texts), table)
    rows = np.repeat(np.arange(len(texts)), np.diff(offsets))
    block_starts = offsets[rows] + (np.arange(len(ids)) - offsets[rows]) // BLOCK * BLOCK
    first = np.unique(block_starts * subwords + ids, return_index=True)[1]
    return sparse.csr_array(
        (np.ones(len(first), np.float32), (rows[first], ids[first])), (len(texts), subwords)
    )


def squared_loss(outputs: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (outputs - wanted) ** 2 / 2, outputs - wanted


def logistic_loss(outputs: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.logaddexp(0, outputs) - wanted * outputs, special.expit(outputs) - wanted


def fit_linear(
    blocks: Sequence[np.ndarray | sparse.csr_array], wanted: np.ndarray, weights: np.ndarray, loss: Loss
) -> list[np.ndarray]:
    """Minimises the weighted loss plus an L2 penalty. Returns the coefficients of each block of features."""
    bounds = np.cumsum([block.shape[1] for block in blocks])

    def objective(solution: np.ndarray) -> tuple[float, np.ndarray]:
        parts = np.split(solution.astype(np.float32), bounds[:-1])
        losses, slopes = loss(sum(block @ part for block, part in zip(blocks, parts, strict=True)), wanted)
        slopes = (weights * slopes).astype(np.float32)
        gradient = np.concatenate([slopes @ block for block in blocks]) + solution
        return weights @ losses + solution @ solution / 2, gradient

    options = {"maxiter": 60, "maxcor": 5}
    fitted = optimize.minimize(objective, np.zeros(bounds[-1]), jac=True, method="L-BFGS-B", options=options)
    return np.split(fitted.x, bounds[:-1])


def pair_counts(texts: Sequence[str], table: np.ndarray, subwords: int) -> list[sparse.csr_array]:
    """How often each pair occurs in the texts, and in the texts with their words shuffled."""

    def count(some: Sequence[str]) -> sparse.csr_array:
        ids = split_subwords(as_strings(some), table).ids
        return sparse.csr_array((np.ones(len(ids) - 1), (ids[:-1], ids[1:])), (subwords, subwords))

    chance, words = Random(0), [text.split() for text in texts]
    return [count(texts), count([" ".join(chance.sample(each, len(each))) for each in words])]


def pair_weights(written: sparse.csr_array, shuffled: sparse.csr_array) -> np.ndarray:
    """Only the pairs whose counts differ beyond chance get a weight, so that few of them share a slot."""
    first, second = (written + shuffled >= 5).nonzero()
    one, other = written[first, second], shuffled[first, second]
    kept = np.flatnonzero(np.abs(one - other) > 1.9 * np.sqrt(one + other))
    kept = kept[np.argsort((one + other)[kept], kind="stable")]  # the commonest of a slot is written last
    weights = np.zeros(1 << PAIR_BITS, np.int8)
    slots = pair_slot(first[kept].astype(np.uint64), second[kept].astype(np.uint64))
    weights[slots] = np.rint(16 * np.log((one[kept] + 2) / (other[kept] + 2))).clip(-48, 48)
    return weights

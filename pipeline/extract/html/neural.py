"""A small neural network, evaluated for all of a page's blocks at once.

It uses only + - * /, in a fixed order, so that every processor gives the same bits. BLAS would not.
"""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel

_BATCH = 128  # blocks, so that their inputs stay in the cache


class Network(NamedTuple):
    """One hidden layer of rectified units. All arrays are float32."""

    scales: np.ndarray  # a feature x goes in as x / (|x| + scale), so no page can push it past -1 or 1
    weights: np.ndarray  # a row for each unit, a column for each feature
    biases: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray  # one number


def predict(network: Network, features: np.ndarray) -> np.ndarray:
    """The probability for each column of `features`."""
    odds = np.zeros(features.shape[1], np.float32)
    inputs = np.zeros((len(features) + 1, _BATCH), np.float32)
    _add_units(network, features, inputs[1:], inputs[0], odds)
    return _logistic(odds + network.output_bias)


def _logistic(odds: np.ndarray) -> np.ndarray:
    """Rounding from 64 bits to 32 hides the last-bit differences between processors' exp."""
    return (1 / (1 + np.exp(-odds.astype(np.float64)))).astype(np.float32)


@lean_kernel
def _add_units(
    network: Network, features: np.ndarray, inputs: np.ndarray, sums: np.ndarray, odds: np.ndarray
) -> None:
    """The innermost loops run over blocks, which the processor takes many at a time."""
    for first in range(0, len(odds), _BATCH):
        start, count = np.uint64(first), np.uint64(min(_BATCH, len(odds) - first))
        for row in range(len(features)):
            scale = network.scales[row]
            for block in range(count):
                value = features[row, start + block]
                inputs[row, block] = value / (abs(value) + scale)
        for unit in range(len(network.weights)):
            _weigh_inputs(network.weights[unit], network.biases[unit], inputs, count, sums)
            for block in range(count):
                odds[start + block] += network.output_weights[unit] * max(sums[block], np.float32(0))


@inlined
def _weigh_inputs(
    weights: np.ndarray, bias: float, inputs: np.ndarray, count: np.uint64, sums: np.ndarray
) -> None:
    """Takes four inputs a pass, to load and store the sums a quarter as often."""
    for block in range(count):
        sums[block] = bias
    for row in range(0, len(weights) - 3, 4):
        first, second, third, fourth = weights[row], weights[row + 1], weights[row + 2], weights[row + 3]
        for block in range(count):
            pair = first * inputs[row, block] + second * inputs[row + 1, block]
            sums[block] += pair + (third * inputs[row + 2, block] + fourth * inputs[row + 3, block])
    for row in range(len(weights) & ~3, len(weights)):
        for block in range(count):
            sums[block] += weights[row] * inputs[row, block]

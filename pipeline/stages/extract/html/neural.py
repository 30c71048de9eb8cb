"""A small neural network, evaluated for each of a page's blocks.

It uses only + - * /, in a fixed order, so that every processor gives the same bits. BLAS would not.
"""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.intrinsics import FLOAT_LANES, SIDE_BY_SIDE, add_weighted_rows

UNITS = FLOAT_LANES


class Network(NamedTuple):
    """One hidden layer of rectified units. All arrays are float32."""

    scales: np.ndarray  # a feature x goes in as x / (|x| + scale), so no page can push it past -1 or 1
    weights: np.ndarray  # a row for each feature, a column for each unit
    biases: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray  # one number


def predict(network: Network, features: np.ndarray) -> np.ndarray:
    """The probability for each row of `features`."""
    if network.weights.shape != (features.shape[1], UNITS):
        raise ValueError("the model was trained on other features")
    probabilities = np.empty(len(features), np.float32)
    inputs, sums = (np.empty((SIDE_BY_SIDE, width), np.float32) for width in network.weights.shape)
    _predict(network, features, inputs, sums, probabilities)
    return probabilities


@lean_kernel
def _predict(
    network: Network, features: np.ndarray, inputs: np.ndarray, sums: np.ndarray, probabilities: np.ndarray
) -> None:
    last = len(features) - 1
    for first in range(0, len(features), SIDE_BY_SIDE):
        for side in range(SIDE_BY_SIDE):
            row = features[min(first + side, last)]
            for column in range(len(row)):
                inputs[side, column] = row[column] / (abs(row[column]) + network.scales[column])
            for unit in range(UNITS):
                sums[side, unit] = network.biases[unit]
        add_weighted_rows(sums, inputs, network.weights)
        for side in range(SIDE_BY_SIDE):
            probabilities[min(first + side, last)] = _probability(network, sums[side])


@inlined
def _probability(network: Network, sums: np.ndarray) -> float:
    """Rounding it to 32 bits hides the last-bit differences between processors' exp."""
    odds = network.output_bias[0]
    for unit in range(UNITS):
        odds += network.output_weights[unit] * max(sums[unit], np.float32(0))
    return 1 / (1 + np.exp(-np.float64(odds)))

"""Trains a network: weighted cross-entropy, AdamW, and dropout of inputs."""

import numpy as np

from webtext.pipeline.stages.extract.html.neural import UNITS, Network

MEMBERS = 2  # small networks whose outputs are averaged, which varies less than one large one
_UNITS = UNITS // MEMBERS
_EPOCHS = 16
_BATCH = 256
_RATE, _WARM_UP_STEPS = 3e-3, 50
_DECAY = 0.3
_DROPOUT = 0.15


def typical_scales(rows: np.ndarray) -> np.ndarray:
    """For each feature, twice the median of its sizes that are not zero."""
    columns = np.abs(rows[::20]).T
    return np.array([2 * np.median(each[each > 0]) if each.any() else 1 for each in columns], np.float32)


def train_network(
    rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, *, scales: np.ndarray, seed: int
) -> Network:
    """`rows` has a row of features for each block, and is overwritten."""
    inputs = rows
    for part in np.array_split(inputs, len(inputs) // _BATCH + 1):
        part /= np.abs(part) + scales
    centres, spreads = inputs[::5].mean(axis=0), inputs[::5].std(axis=0) + 0.02
    inputs -= centres
    inputs /= spreads
    hidden, biases, output_weights, output_bias = _descend(
        inputs,
        targets.astype(np.float32),
        (weights / weights.mean()).astype(np.float32),
        np.random.default_rng(seed),
    )
    hidden = hidden / spreads[:, None]  # so that the network need not standardise its inputs
    return Network(scales, hidden, biases - centres @ hidden, output_weights, output_bias)


def _descend(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, random: np.random.Generator
) -> list[np.ndarray]:
    count, width = inputs.shape
    parameters = [
        random.standard_normal((width, _UNITS), np.float32) / width**0.5,
        np.zeros(_UNITS, np.float32),
        random.standard_normal(_UNITS, np.float32) / _UNITS**0.5,
        np.zeros(1, np.float32),
    ]
    means, squares = ([np.zeros_like(each) for each in parameters] for _ in range(2))
    masks = (random.random((16 * _BATCH, width)) > _DROPOUT).astype(np.float32) / (1 - _DROPOUT)
    order = np.concatenate([random.permutation(count) for _ in range(_EPOCHS)])
    steps = len(order) // _BATCH
    for step, batch in enumerate(order[: steps * _BATCH].reshape(steps, _BATCH), 1):
        mask = masks[random.integers(15 * _BATCH) :][:_BATCH]
        gradients = _gradients(parameters, inputs[batch] * mask, targets[batch], weights[batch])
        rate = _RATE * min(step / _WARM_UP_STEPS, 1 - step / steps)
        for parameter, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            parameter -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-7) + _DECAY * parameter)
    return parameters


def _gradients(
    parameters: list[np.ndarray], inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    hidden, biases, output_weights, output_bias = parameters
    active = np.maximum(inputs @ hidden + biases, 0)
    probabilities = (1 + np.tanh((active @ output_weights + output_bias) / 2)) / 2
    errors = (probabilities - targets) * weights / len(inputs)
    unit_errors = np.outer(errors, output_weights) * (active > 0)
    return [inputs.T @ unit_errors, unit_errors.sum(axis=0), active.T @ errors, errors.sum(keepdims=True)]

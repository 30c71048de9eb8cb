"""A neural network with one hidden layer of rectified linear units, and one output."""

from typing import NamedTuple

import numpy as np


class Network(NamedTuple):
    hidden_weights: np.ndarray  # float32, like the rest
    hidden_biases: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        # With BLAS, a row's rounding would depend on its place in the batch.
        hidden = np.einsum("tf,fh->th", features, self.hidden_weights) + self.hidden_biases
        return np.einsum("th,h->t", hidden.clip(0), self.output_weights) + self.output_bias

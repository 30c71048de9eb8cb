"""Scores by a model from `webtext classifier train`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from webtext.pipeline.io import storage
from webtext.pipeline.stages.score.classifier.model import Classifier


class OwnModel:
    def __init__(self, path: str) -> None:
        self._model = Classifier.from_bytes(storage.read_bytes(path), path)
        self._head = self._model.heads[0]
        self.classes: Sequence[str] = self._head.classes

    def predict(self, texts: pa.ChunkedArray, cores: int) -> np.ndarray:
        return self._model.predict(texts)[self._head.name].reshape(len(texts), -1)

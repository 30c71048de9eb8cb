"""Scores by a fastText classifier, on each text with its lines joined by spaces."""

import mmap
import multiprocessing
import struct
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from webtext.pipeline.common import fasttext_models
from webtext.pipeline.io import storage
from webtext.schemas.errors import UsageError, WebtextError

# Of the file's header: the kind of model, and then the counts of its entries and of the labels among them.
_HEADER = struct.Struct("<36xi24xi4xi16x")
_SUPERVISED = 3
_ENTRY_END = 10  # bytes after an entry's name: a zero, its count and its type


def classes_of(path: str) -> list[str]:
    """From the dictionary at the start of the file, so that the driver need not load gigabytes."""
    with storage.open_file(path) as file:
        data, position, names = file.read(_HEADER.size), _HEADER.size, []
        if len(data) < _HEADER.size:
            raise UsageError("the fastText model is cut short")
        kind, entries, labels = _HEADER.unpack(data)
        if kind != _SUPERVISED:
            raise UsageError("this fastText model holds word vectors, and is no classifier")
        for entry in range(entries):
            while not 0 <= (end := data.find(0, position)) <= len(data) - _ENTRY_END:
                if not (more := file.read(1 << 20)):
                    raise UsageError("the fastText model is cut short")
                data, position = data[position:] + more, 0
            if entry >= entries - labels:
                names.append(data[position:end].decode(errors="replace"))
            position = end + _ENTRY_END
    return names


class FastText:
    def __init__(self, path: str) -> None:
        self._model = fasttext_models.load(path)
        self.classes: Sequence[str] = self._model.get_labels()

    def predict(self, texts: pa.ChunkedArray, cores: int) -> np.ndarray:
        """fastText holds the GIL, so more cores take forks, which share the model's memory."""
        lines, width = fasttext_models.as_lines(texts), len(self.classes)
        found = np.frombuffer(mmap.mmap(-1, 4 * len(lines) * width), np.float32).reshape(-1, width)
        shares = [(lines[start::cores], found[start::cores]) for start in range(min(cores, len(lines)))]
        forks = [
            multiprocessing.get_context("fork").Process(target=self._fill, args=own) for own in shares[1:]
        ]
        for fork in forks:
            fork.start()
        self._fill(*shares[0])
        for fork in forks:
            fork.join()
        if any(fork.exitcode for fork in forks):
            raise WebtextError("a process died while it ran a fastText model: try fewer --workers")
        return found

    def _fill(self, lines: list[str], found: np.ndarray) -> None:
        places = {label: place for place, label in enumerate(self.classes)}
        # With a list of lines, some releases give every label the first one's probability.
        for line, row in zip(lines, found, strict=True):
            for label, chance in zip(*self._model.predict(line, k=-1), strict=True):
                row[places[label]] = chance

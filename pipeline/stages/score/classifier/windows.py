"""Cuts long texts into windows the size of a page. A text's score is the mean of its windows' scores."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.kernels.strings import Strings, Texts, as_arrow, as_strings, strings_from
from webtext.kernels.unicode import is_continuation
from webtext.pipeline.common.matching.words import batches

WINDOW_BYTES = 12_000


class Windows(NamedTuple):
    text: Strings
    counts: np.ndarray  # how many of them each text has: at least one

    def batches(self) -> Iterator[Strings]:
        return (batch for _, batch in batches(as_arrow(self.text, pa.large_string())))

    def means(self, values: np.ndarray) -> np.ndarray:
        """From a row for each window to a row for each text."""
        return np.add.reduceat(values, np.cumsum(self.counts) - self.counts) / self.counts[:, None]


def cut(texts: Texts) -> Windows:
    """The windows of one text are equally long, and end between characters."""
    data, offsets = as_strings(texts)
    sizes = np.diff(offsets)
    counts = np.maximum(1, -(-sizes // WINDOW_BYTES))
    rows = np.repeat(np.arange(len(sizes)), counts)
    places = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    starts = offsets[rows] + sizes[rows] * places // counts[rows]
    inner = np.flatnonzero(places)
    for _ in range(3):
        starts[inner] -= is_continuation(data[starts[inner]])
    return Windows(strings_from(data, np.append(starts, len(data))), counts)

"""A trained classifier, and its file."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import msgspec
import numpy as np

from webtext.kernels.compiling import lean_kernel
from webtext.kernels.intrinsics import prefetch
from webtext.kernels.strings import Strings, Texts
from webtext.pipeline.common.matching.words import hash_words
from webtext.pipeline.stages.score.classifier import windows
from webtext.pipeline.stages.score.classifier.style import MEASURES, measure_style
from webtext.pipeline.stages.score.classifier.terms import (
    Terms,
    TermTable,
    TermWeights,
    Vocabulary,
    find_terms,
    term_table,
    weigh_terms,
)
from webtext.schemas.errors import InputError

FORMAT_VERSION = 1  # changes with anything that changes a text's features
MAGIC = b"PK\x03\x04"  # the file is numpy's .npz, and holds no pickle
_VECTOR, _CACHE_LINE = 32, 64
_LOOK_AHEAD = 24

Form = Literal["number", "probability", "classes"]


class Head(msgspec.Struct, frozen=True):
    """One thing that a model predicts. Its outputs are consecutive columns of the weights."""

    name: str
    form: Form
    classes: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.classes) or 1

    def finish(self, outputs: np.ndarray) -> np.ndarray:
        """A number or a probability for each text, or else a row with each class's probability."""
        if self.form == "classes":
            odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            return odds / odds.sum(axis=1, keepdims=True)
        return outputs[:, 0] if self.form == "number" else logistic(outputs[:, 0])


def logistic(values: np.ndarray) -> np.ndarray:
    """scipy has it too, but takes a tenth of a second to import."""
    return np.exp(-np.logaddexp(0, -values))


class _Header(msgspec.Struct):
    version: int
    words: int
    heads: list[Head]


def style_features(measures: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """Each measure in deviations from its mean, the squares of those, and a constant."""
    deviations = np.clip((measures - norms[0]) / norms[1], -3, 3)
    return np.column_stack([0.05 * deviations, 0.03 * deviations**2, np.ones(len(measures))])


@dataclass(frozen=True)
class Classifier:
    heads: list[Head]
    vocabulary: Vocabulary
    term_weights: np.ndarray  # int8: a row for each term, and a column for each output
    term_scales: np.ndarray  # the quantization step of each of those columns
    style_norms: np.ndarray  # two rows: each measure's mean and deviation in training
    style_weights: np.ndarray  # a row for each of `style_features`

    def predict(self, texts: Texts) -> dict[str, np.ndarray]:
        """Each head's values, by its name. A text's do not depend on the others in the batch."""
        return self.by_head(self.outputs(texts))

    def by_head(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        parts = self.split(outputs)
        return {head.name: head.finish(parts[head.name]) for head in self.heads}

    def split(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """Each head's columns, by its name."""
        parts = np.split(outputs, np.cumsum([head.width for head in self.heads[:-1]], dtype=int), axis=1)
        return {head.name: part for head, part in zip(self.heads, parts, strict=True)}

    def outputs(self, texts: Texts) -> np.ndarray:
        cut = windows.cut(texts)
        parts = [
            self.window_outputs(batch, find_terms(hash_words(batch), self.table)) for batch in cut.batches()
        ]
        return cut.means(np.concatenate([np.empty((0, len(self.term_scales))), *parts]))

    def window_outputs(self, batch: Strings, terms: Terms) -> np.ndarray:
        weighted, tallies = weigh_terms(terms, self.table)
        style = style_features(measure_style(batch, tallies), self.style_norms)
        sums = np.zeros((len(style), self._padded_weights.shape[1]), np.float32)
        _add_terms(weighted, self._padded_weights, sums)
        of_terms = sums[:, : len(self.term_scales)] * self.term_scales
        # With BLAS, a row's rounding would depend on its place in the batch.
        return of_terms + np.einsum("ts,so->to", style, self.style_weights)

    @cached_property
    def table(self) -> TermTable:
        return term_table(self.vocabulary)

    @cached_property
    def _padded_weights(self) -> np.ndarray:
        """With a row of zeros for unknown terms. Rows are whole vectors, aligned to cache lines."""
        padded = np.pad(self.term_weights, [(0, 1), (0, -len(self.term_scales) % _VECTOR)])
        memory = np.empty(padded.size + _CACHE_LINE, np.int8)
        aligned = memory[-memory.ctypes.data % _CACHE_LINE :][: padded.size].reshape(padded.shape)
        aligned[:] = padded
        return aligned

    def to_bytes(self) -> bytes:
        header = msgspec.json.encode(_Header(FORMAT_VERSION, self.vocabulary.words, self.heads))
        np.savez_compressed(
            file := io.BytesIO(),
            header=np.frombuffer(header, np.uint8),
            hashes=self.vocabulary.hashes,
            rarity=self.vocabulary.rarity,
            **{name: getattr(self, name) for name in _WEIGHTS},
        )
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> Self:
        try:
            arrays = np.load(io.BytesIO(data))
            header = msgspec.json.decode(arrays["header"].tobytes(), type=_Header)
            vocabulary = Vocabulary(arrays["hashes"], arrays["rarity"], header.words)
            model = cls(header.heads, vocabulary, *(arrays[key] for key in _WEIGHTS))
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, msgspec.DecodeError):
            raise InputError(
                f"{name} is damaged, or is not a model from `webtext classifier train`"
            ) from None
        if header.version != FORMAT_VERSION:
            raise InputError(f"{name} was trained by another version of webtext: train it again")
        if not model._shapes_agree():  # the kernels check no bounds
            raise InputError(f"{name} is damaged: its arrays do not fit each other")
        return model

    def _shapes_agree(self) -> bool:
        terms, outputs = self.vocabulary.hashes.size, sum(head.width for head in self.heads)
        found = [array.shape for array in (*self.vocabulary[:2], *(getattr(self, key) for key in _WEIGHTS))]
        style = [(2, len(MEASURES)), (2 * len(MEASURES) + 1, outputs)]
        return found == [(terms,), (terms,), (terms, outputs), (outputs,), *style]


_WEIGHTS = ("term_weights", "term_scales", "style_norms", "style_weights")


@lean_kernel
def _add_terms(found: TermWeights, weights: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        total = sums[row]
        for place in range(found.offsets[row], found.offsets[row + 1]):
            ahead = found.terms[min(place + _LOOK_AHEAD, len(found.terms) - 1)]
            prefetch(weights, ahead * len(total))
            value, term = found.values[place], weights[np.uint64(found.terms[place])]
            for output in range(len(total)):
                total[output] += value * np.float32(term[output])

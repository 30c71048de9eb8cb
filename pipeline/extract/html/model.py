"""Judges which of a page's blocks are its main text."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from webtext.pipeline.extract.html.features import Vocabulary, describe
from webtext.pipeline.extract.html.layout import Layout
from webtext.pipeline.extract.html.lexicon import make_lexicon
from webtext.pipeline.extract.html.network import Network, predict
from webtext.pipeline.extract.html.words import LENGTH
from webtext.pipeline.extract.html.writing import table_rows, write_text
from webtext.tokenizer.kernels.hashing import EMPTY

MODEL_FILE = Path(__file__).with_name("model.npz")
_THRESHOLD = 0.54  # of the expected score
_LEAST_CHANCE = 0.15


class Model(NamedTuple):
    vocabulary: Vocabulary
    network: Network


class Verdict(NamedTuple):
    text: str
    confidence: float  # the F1 score that the model expects of `text`


def judge(layout: Layout, model: Model) -> Verdict:
    if not len(layout.blocks.records):
        return Verdict("", 0.0)
    return choose(layout, predict(model.network, describe(layout, model.vocabulary)))


def choose(layout: Layout, chances: np.ndarray) -> Verdict:
    """Keeps the likely blocks. A table's row is kept or dropped whole.

    A block raises the expected F1 score if its chance is above about half of that score, so the bar is lower on a
    page where nothing is sure.
    """
    lengths, rows = layout.words.counts[LENGTH].astype(np.float64), table_rows(layout)
    if rows.any():
        by_row = np.bincount(rows, chances * lengths)[rows] / np.bincount(rows, lengths)[rows]
        chances = np.where(rows, by_row, chances)
    order = (-chances).argsort(kind="stable")
    found = (chances * lengths)[order].cumsum()
    confidence = float((2 * found / (found[-1] + lengths[order].cumsum())).max())
    kept = np.flatnonzero(chances > max(_THRESHOLD * confidence, _LEAST_CHANCE))
    return Verdict(write_text(layout, rows, kept), confidence)


def save_model(model: Model, path: Path) -> None:
    arrays = model.network._asdict()
    for name, (keys, weights) in model.vocabulary._asdict().items():
        order = keys.argsort()[: np.count_nonzero(keys != EMPTY)]
        arrays |= {f"{name}_keys": keys[order], f"{name}_weights": weights[order]}
    np.savez_compressed(path, **arrays)


@cache
def load_model(path: Path = MODEL_FILE) -> Model:
    with np.load(path) as file:
        lexicons = [
            make_lexicon(file[f"{name}_keys"], file[f"{name}_weights"]) for name in Vocabulary._fields
        ]
        return Model(Vocabulary(*lexicons), Network(*(file[field] for field in Network._fields)))

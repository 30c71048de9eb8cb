"""Judges which of a page's blocks are its main text."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from webtext.kernels.hashing import EMPTY
from webtext.pipeline.extract.html.block_words import LENGTH
from webtext.pipeline.extract.html.features import Vocabulary, describe
from webtext.pipeline.extract.html.layout import Layout
from webtext.pipeline.extract.html.lexicon import group_numbers, make_lexicon
from webtext.pipeline.extract.html.neural import Network, predict
from webtext.pipeline.extract.html.traits import HEADING, HEADLINE, ITEM
from webtext.pipeline.extract.html.writing import table_rows, write_text

MODEL_FILE = Path(__file__).with_name("model.npz")
_THRESHOLD = 0.58  # of the expected score
_LEAST_CHANCE = 0.15  # of any block that is kept
_MOST = 0.7  # of the text that is marked up like a block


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

    A block raises the expected F1 score if its chance is above about half of that score, so the bar
    is lower on a page where nothing is sure.
    """
    lengths, rows = layout.words.counts[LENGTH].astype(np.float64), table_rows(layout)
    if rows.any():
        by_row = np.bincount(rows, chances * lengths)[rows] / np.bincount(rows, lengths)[rows]
        chances = np.where(rows, by_row, chances)
    order = (-chances).argsort(kind="stable")
    found = (chances * lengths)[order].cumsum()
    confidence = float((2 * found / (found[-1] + lengths[order].cumsum())).max())
    is_kept = chances > max(_THRESHOLD * confidence, _LEAST_CHANCE)
    is_kept |= (chances > _LEAST_CHANCE) & _holds_together(layout, is_kept)
    return Verdict(write_text(layout, rows, np.flatnonzero(is_kept)), confidence)


def _holds_together(layout: Layout, is_kept: np.ndarray) -> np.ndarray:
    """Blocks whose loss would tear the text.

    These are a kept block's heading, an item between two kept blocks, and anywhere within the text, code
    and blocks whose likes are mostly kept.
    """
    elements, records, lengths = layout.tree.elements, layout.blocks.records, layout.words.counts[LENGTH]
    traits, kin = (
        elements["inherited"][records["element"]],
        group_numbers(elements["path"][records["element"]]),
    )
    is_usual = np.bincount(kin, lengths * (is_kept - _MOST))[kin] > 0
    kept_so_far = is_kept.cumsum()
    is_needed = (is_usual | (records["code"] > 0)) & (kept_so_far > 0) & (kept_so_far < kept_so_far[-1])
    is_inner = (traits[1:-1] & ITEM > 0) & is_kept[:-2]
    is_heading = traits[1:-1] & (HEADING | HEADLINE) == HEADING
    is_needed[1:-1] |= (is_heading | is_inner) & is_kept[2:]
    return is_needed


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

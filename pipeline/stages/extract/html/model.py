"""The learnt model, which gives each of a page's blocks its probability of being main text."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from webtext.kernels.hashing import EMPTY
from webtext.pipeline.stages.extract.html.features import Vocabulary, describe
from webtext.pipeline.stages.extract.html.layout import Layout
from webtext.pipeline.stages.extract.html.lexicon import make_lexicon
from webtext.pipeline.stages.extract.html.neural import Network, predict

MODEL_FILE = Path(__file__).with_name("model.npz")


class Model(NamedTuple):
    vocabulary: Vocabulary
    network: Network


def predict_blocks(layout: Layout, model: Model) -> np.ndarray:
    """Each block's probability of being main text."""
    if not len(layout.blocks.records):
        return np.zeros(0, np.float32)
    return predict(model.network, describe(layout, model.vocabulary))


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

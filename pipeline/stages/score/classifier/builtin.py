"""The models that come with webtext. scripts/train_builtin_model.py makes them."""

from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.stages.score.classifier.english import EnglishModel
from webtext.pipeline.stages.score.classifier.model import Classifier
from webtext.pipeline.stages.score.classifier.multilingual import LANGUAGES, MultilingualModel
from webtext.pipeline.stages.score.classifier.network import Network
from webtext.schemas import tables

MODEL_FILE = Path(__file__).with_name("builtin.npz")
INCOHERENCE_FILE = MODEL_FILE.with_name("incoherence.npz")
CORRECTION_FILE = MODEL_FILE.with_name("correction.npz")
MULTILINGUAL_FILE = MODEL_FILE.with_name("multilingual.npz")
# The languages that have each score. In all others it is null.
SCORED_LANGUAGES = {
    name: frozenset(["en", *LANGUAGES] if name in ("quality", "adult") else ["en"])
    for name in tables.SCORES.names
}


@cache
def builtin_model() -> Classifier:
    return Classifier.from_bytes(MODEL_FILE.read_bytes(), str(MODEL_FILE))


@cache
def english_model() -> EnglishModel:
    with np.load(INCOHERENCE_FILE) as incoherence, np.load(CORRECTION_FILE) as correction:
        return EnglishModel(builtin_model(), Network(**incoherence), Network(**correction))


@cache
def multilingual_model() -> MultilingualModel:
    with np.load(MULTILINGUAL_FILE) as arrays:
        return MultilingualModel(**arrays)


def builtin_scores(documents: pa.Table) -> pa.Table:
    """The columns of `tables.SCORES`. A score is null for a document whose language lacks it."""
    places = pc.index_in(documents["language"].cast(pa.string()), pa.array(["en", *LANGUAGES]))
    places = places.fill_null(-1).to_numpy()
    english, others = np.flatnonzero(places == 0), np.flatnonzero(places > 0)
    parts, texts = [tables.SCORES.empty_table()], documents["text"]
    if len(english):
        parts.append(
            _as_table(english_model().scores(texts if len(english) == len(texts) else texts.take(english)))
        )
    if len(others):
        parts.append(_as_table(multilingual_model().scores(texts.take(others), places[others] - 1)))
    rows = np.full(len(documents), -1)
    rows[np.append(english, others)] = np.arange(len(english) + len(others))
    return pa.concat_tables(parts).take(pa.array(rows, mask=rows < 0))


def _as_table(scores: dict[str, np.ndarray | pa.Array]) -> pa.Table:
    nulls = pa.nulls(len(scores["quality"]))
    return pa.table({name: scores.get(name, nulls) for name in tables.SCORES.names}).cast(tables.SCORES)

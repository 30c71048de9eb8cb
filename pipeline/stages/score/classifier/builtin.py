"""The model that comes with webtext. scripts/train_builtin_model.py makes it."""

from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.stages.score.classifier.model import Classifier
from webtext.schemas import tables

MODEL_FILE = Path(__file__).with_name("builtin.npz")
# The languages that have each score. In all others it is null.
SCORED_LANGUAGES = dict.fromkeys(tables.SCORES.names, frozenset({"en"}))


@cache
def builtin_model() -> Classifier:
    return Classifier.from_bytes(MODEL_FILE.read_bytes(), str(MODEL_FILE))


def builtin_scores(documents: pa.Table) -> pa.Table:
    """The columns of `tables.SCORES`, which are null for a document that is not in English."""
    is_english = pc.equal(documents["language"], "en").fill_null(False).to_numpy()
    if not is_english.any():
        return pa.table([pa.nulls(len(documents), field.type) for field in tables.SCORES], tables.SCORES)
    model = builtin_model()
    predicted = model.predict(documents["text"] if is_english.all() else documents["text"].filter(is_english))
    places = pa.array(np.cumsum(is_english) - 1, mask=~is_english)
    return as_columns(model, predicted).take(places)


def as_columns(model: Classifier, predicted: dict[str, np.ndarray]) -> pa.Table:
    """A page is adult if it is sexual, and is not the serious writing that shares such pages' words."""
    columns = {
        "quality": predicted["quality"].clip(0, 1),
        "spam": predicted["spam"],
        "adult": predicted["sexual"] * (1 - predicted["serious"]),
    }
    for head in model.heads:
        if head.classes:
            columns[head.name] = pa.array(head.classes).take(predicted[head.name].argmax(axis=1))
    return pa.table(columns).cast(tables.SCORES)

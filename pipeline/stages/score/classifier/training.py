"""Trains a classifier: calibrates it on held-out texts, and then fits it to all of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from scipy import optimize, special

from webtext.pipeline.stages.score.classifier.fitting import Target, featurize, fit
from webtext.pipeline.stages.score.classifier.model import Classifier

FOLDS = 5


class Trained(NamedTuple):
    model: Classifier
    held_out: np.ndarray  # the rows of the texts that were held out
    predictions: dict[str, np.ndarray]  # for those, each by a model that had not seen it
    trials: list[Classifier]  # those models, by the fold that each had not seen


def assign_folds(groups: Sequence[str], strata: np.ndarray) -> np.ndarray:
    """Each text's fold. The texts of a group share one, and the groups of a stratum are spread evenly."""
    keys = np.array([xxhash.xxh3_64_intdigest(group.encode()) for group in groups], np.uint64)
    _, first_rows, group_of = np.unique(keys, return_index=True, return_inverse=True)
    places = np.argsort(np.argsort(strata[first_rows], kind="stable"))
    return places[group_of] % FOLDS


def train(
    texts: pa.Array,
    targets: Sequence[Target],
    folds: np.ndarray,
    *,
    trial_targets: Sequence[Sequence[Target]] = (),
) -> Trained:
    """Holds out fold 0, and calibrates the probabilities on it.

    With `trial_targets` it holds out each fold in turn, and that trial learns the fold's own list of targets.
    """
    held_out, outputs, models = [], [], []
    for fold, wanted in enumerate(trial_targets or [targets]):
        seen, unseen = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        trial = fit(featurize(texts.take(seen)), [target.of(seen) for target in wanted])
        models.append(trial)
        held_out.append(unseen)
        outputs.append(trial.outputs(texts.take(unseen)))
    rows = np.concatenate(held_out)
    by_head = np.split(np.vstack(outputs), np.cumsum([target.head.width for target in targets])[:-1], axis=1)
    slopes, shifts, predictions = [], [], {}
    for target, found in zip(targets, by_head, strict=True):
        slope, shift = _calibrate(found, target.of(rows))
        slopes += [slope] * target.head.width
        shifts += [shift] * target.head.width
        predictions[target.head.name] = target.head.finish(slope * found + shift)
    final, *models = (_rescaled(model, slopes, shifts) for model in [fit(featurize(texts), targets), *models])
    return Trained(final, rows, predictions, models)


def _rescaled(model: Classifier, slopes: list[float], shifts: list[float]) -> Classifier:
    style_weights = model.style_weights * slopes
    style_weights[-1] += shifts
    return replace(model, term_scales=model.term_scales * slopes, style_weights=style_weights)


def _calibrate(outputs: np.ndarray, target: Target) -> tuple[float, float]:
    """The slope and shift that turn a head's outputs into the likeliest log-odds (Platt's scaling)."""
    if target.head.form == "number":
        return 1.0, 0.0
    labelled = np.flatnonzero(target.weights)
    outputs, wanted = outputs[labelled], target.of(labelled).wanted_outputs()
    shares = target.weights[labelled] / target.weights.sum()
    is_binary = target.head.form == "probability"
    if is_binary:
        wanted = np.hstack([1 - wanted, wanted])
    smoothing = 1 / (len(wanted) + 2)  # keeps the slope finite where every prediction is right
    wanted = wanted * (1 - smoothing) + smoothing / wanted.shape[1]

    def loss(line: np.ndarray) -> float:
        logits = line[0] * outputs + line[1]
        logits = np.hstack([np.zeros_like(logits), logits]) if is_binary else logits
        return -(wanted * special.log_softmax(logits, axis=1)).sum(axis=1) @ shares

    slope, shift = optimize.minimize(loss, [4.0, -2.0], bounds=[(1, 100), (None, None)]).x
    return slope, shift

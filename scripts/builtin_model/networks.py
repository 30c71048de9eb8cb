"""Trains the English model's networks, on the outputs of classifiers that had not seen the texts."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from builtin_model import generated
from builtin_model.labelled import Labelled
from builtin_model.targets import GRADE
from webtext.pipeline.stages.score.classifier import windows
from webtext.pipeline.stages.score.classifier.english import outputs_and_features
from webtext.pipeline.stages.score.classifier.fitting import Target
from webtext.pipeline.stages.score.classifier.model import Classifier
from webtext.pipeline.stages.score.classifier.network import Network


class Examples(NamedTuple):
    """A row for each window."""

    features: np.ndarray
    values: np.ndarray
    weights: np.ndarray


def correction_examples(
    labelled: Labelled, rows: np.ndarray, classifier: Classifier, quality: Target
) -> Examples:
    """How far the classifier's quality falls short of the target, for those of `rows` that have one."""
    rows = rows[quality.weights[rows] > 0]
    cut = windows.cut(labelled.texts.take(rows))
    outputs, features = outputs_and_features(classifier, cut)
    residuals = np.repeat(quality.values[rows], cut.counts) - classifier.by_head(outputs)["quality"]
    return Examples(features, residuals, np.repeat(quality.weights[rows] / cut.counts, cut.counts))


def incoherence_examples(labelled: Labelled, rows: np.ndarray, classifier: Classifier) -> Examples:
    """Made from the better real texts among `rows`, since a poor text ranks low whether coherent or not."""
    chance, rows = Random(int(rows[0])), rows[labelled.is_real[rows]]
    quality = classifier.predict(labelled.texts.take(rows))["quality"]
    rows = rows[np.argsort(-quality)[: len(rows) * 2 // 3]]
    texts = labelled.texts.take(rows).to_pylist()
    written = texts + [generated.excerpt(text, _length(chance), chance) for text in texts * 4]
    incoherent = [generated.shuffled(text, chance) for text in chance.sample(written, len(texts))]
    for _ in range(2):
        for source, order, count in _chains(texts, labelled.topics[rows], chance):
            write = generated.markov_chain(source, order, chance)
            incoherent += [write(_length(chance)) for _ in range(count)]
    cut = windows.cut(written + incoherent)
    _, features = outputs_and_features(classifier, cut)
    is_incoherent = np.repeat(np.arange(len(cut.counts)) >= len(written), cut.counts)
    return Examples(features, is_incoherent, np.ones(len(features)))


def _length(chance: Random) -> int:
    return int(80 * 20 ** chance.random())


def _chains(
    best_first: list[str], topics: np.ndarray, chance: Random
) -> Iterator[tuple[list[str], int, int]]:
    """A chain's texts, its order, and how much it writes. With few texts, a high order only copies them."""
    for order in 1, 2, 3:
        yield best_first, order, 100
        yield best_first[: len(best_first) // 3], order, 150
    for topic in np.unique(topics):
        on_topic = [text for text, each in zip(best_first, topics, strict=True) if each == topic]
        yield on_topic, chance.choice([1, 2]), len(on_topic) // 3
    for _ in range(150):
        yield chance.sample(best_first, chance.choice([1, 1, 3, 10])), chance.choice([1, 1, 2]), 2


def fit_incoherence(examples: list[Examples]) -> Network:
    return _fit(MLPClassifier((32,), alpha=0.03, max_iter=150, tol=5e-4, random_state=0), examples)


def fit_correction(examples: list[Examples]) -> Network:
    """Fits in units of one grade, since the residuals themselves are too small for the initial weights."""
    learner = MLPRegressor(
        hidden_layer_sizes=(16,), alpha=1, learning_rate_init=0.003, tol=1e-3, random_state=0
    )
    network = _fit(learner, [each._replace(values=each.values / GRADE) for each in examples])
    return network._replace(
        output_weights=network.output_weights * GRADE, output_bias=network.output_bias * GRADE
    )


def _fit(learner: MLPClassifier | MLPRegressor, examples: list[Examples]) -> Network:
    """Fits to standardized features, and folds the standardization into the hidden layer."""
    features, values, weights = map(np.concatenate, zip(*examples, strict=True))
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-6
    learner.fit((features - mean) / deviation, values, sample_weight=weights)
    (hidden, output), (hidden_biases, output_bias) = learner.coefs_, learner.intercepts_
    hidden = hidden / deviation[:, None]
    arrays = hidden, hidden_biases - mean @ hidden, output[:, 0], output_bias
    return Network(*(array.astype(np.float32) for array in arrays))

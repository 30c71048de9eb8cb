"""Trains the network that tells written text from shuffled words and Markov chains."""

from collections.abc import Iterator
from random import Random

import numpy as np
from sklearn.neural_network import MLPClassifier

from builtin_model import generated
from builtin_model.labelled import Labelled
from webtext.pipeline.stages.score.classifier import windows
from webtext.pipeline.stages.score.classifier.coherence import Network
from webtext.pipeline.stages.score.classifier.english import outputs_and_features
from webtext.pipeline.stages.score.classifier.model import Classifier

Examples = tuple[np.ndarray, np.ndarray]  # features, and whether each text is incoherent


def examples_of(labelled: Labelled, rows: np.ndarray, classifier: Classifier) -> Examples:
    """From the real texts among `rows`, which `classifier` has not seen. Only good ones have much to lose."""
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
    return features, np.repeat(np.arange(len(cut.counts)) >= len(written), cut.counts)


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


def fit_network(examples: list[Examples]) -> Network:
    features, is_incoherent = map(np.concatenate, zip(*examples, strict=True))
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-6
    fitted = MLPClassifier((32,), alpha=0.03, max_iter=150, tol=5e-4, random_state=0)
    fitted.fit((features - mean) / deviation, is_incoherent)
    (hidden, output), (hidden_biases, output_bias) = fitted.coefs_, fitted.intercepts_
    hidden = hidden / deviation[:, None]
    return Network(hidden, hidden_biases - mean @ hidden, output[:, 0], output_bias)

"""Fits the whole model.

The network must see features as they will look on a new site. So the sites are split into folds, and a
page is described with a vocabulary that was learnt without its fold.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from extractor_training.descent import MEMBERS, train_network, typical_scales
from extractor_training.examples import Example, bare_version
from extractor_training.vocabulary import count_votes, learn_vocabulary
from webtext.pipeline.stages.extract.html.features import Vocabulary, describe
from webtext.pipeline.stages.extract.html.lexicon import make_lexicon
from webtext.pipeline.stages.extract.html.model import Model
from webtext.pipeline.stages.extract.html.neural import Network

_FOLDS = 7
_SAMPLING_THRESHOLD = 0.03  # lighter blocks, mostly menu items, are sampled in proportion to their weight
_NOTHING = make_lexicon(np.empty(0, np.uint64), np.empty(0, np.float32))


def fit(examples: Sequence[Example]) -> Model:
    examples = [example for example in examples if example.weights.any()]
    sites = np.array([example.site for example in examples])
    votes = count_votes(examples)
    vocabularies = [learn_vocabulary(votes, sites[sites % _FOLDS != fold]) for fold in range(_FOLDS)]
    members: list[Network] = []
    for seed in range(MEMBERS):
        rows, targets, weights = map(np.concatenate, zip(*_sample(examples, vocabularies, seed), strict=True))
        scales = members[0].scales if members else typical_scales(rows)
        members.append(train_network(rows, targets, weights, scales=scales, seed=seed))
    return Model(learn_vocabulary(votes, sites), _average(members))


def _sample(
    examples: Sequence[Example], vocabularies: list[Vocabulary], seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Features, targets and weights. Some pages come a second time, as rarer kinds of page would look."""
    random = np.random.default_rng(seed)
    for example in examples:
        vocabulary = vocabularies[example.site % _FOLDS]
        versions = [(example, vocabulary)]
        match random.integers(12):
            case 0 | 1:  # in a language that the vocabulary lacks
                versions.append((example, vocabulary._replace(words=_NOTHING)))
            case 2:  # with class names that mean nothing
                versions.append((example, vocabulary._replace(names=_NOTHING)))
            case 3 | 4 if (example.targets > 0.5).any():
                words = _NOTHING if random.random() < 0.3 else vocabulary.words
                versions.append((bare_version(example, random), vocabulary._replace(words=words)))
        for (_, _, layout, targets, weights), known in versions:
            drawn = random.random(len(weights)) * _SAMPLING_THRESHOLD < weights
            yield (
                describe(layout, known)[drawn],
                targets[drawn],
                np.maximum(weights[drawn], _SAMPLING_THRESHOLD),
            )


def _average(members: list[Network]) -> Network:
    """One network that gives the mean of the members' log-odds."""
    _, weights, biases, output_weights, output_biases = map(np.hstack, zip(*members, strict=True))
    return Network(
        members[0].scales, weights, biases, output_weights / len(members), output_biases.mean(keepdims=True)
    )

"""Turns a user's examples into a training set: texts, a target and folds."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from statistics import median
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from webtext.pipeline.stages.score.classifier.examples import Example, middle
from webtext.pipeline.stages.score.classifier.fitting import Target
from webtext.pipeline.stages.score.classifier.model import Head
from webtext.pipeline.stages.score.classifier.training import FOLDS, Trained, assign_folds, train
from webtext.schemas.errors import InputError

MAX_CLASSES = 200
MIN_EXAMPLES = 2 * FOLDS

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_LIKE_A_NUMBER = re.compile(r"\W*\d[\W\de]*")  # also 1,5 and 40%


class TrainingSet(NamedTuple):
    texts: list[str]
    target: Target
    folds: np.ndarray  # fold 0 is held out

    def train(self) -> Trained:
        if len(set(self.folds == 0)) < 2:
            raise InputError("the documents are all the same, so there is nothing to learn")
        return train(pa.array(self.texts, pa.large_string()), [self.target], self.folds)


def from_good_and_bad(good: Sequence[Example], bad: Sequence[Example]) -> TrainingSet:
    """The two sides come from different places, so neither their layout nor their length may count.

    Their sizes are accidental too, so they weigh the same: a score above 0.5 means "more like the good ones".
    A bad example that is also a good one is left out: the bad ones are often the whole corpus.
    """
    good_keys = {example.key for example in good}
    bad = [example for example in bad if example.key not in good_keys]
    for name, side in ("--good", good), ("--bad", bad):
        if len(side) < FOLDS:
            raise InputError(
                f"{name} gives only {len(side)} of the {FOLDS} documents that it needs. A text file is one"
                " document, a line of JSON Lines is one, and one that is on both sides counts as good"
            )
    is_good = np.arange(len(good) + len(bad)) < len(good)
    texts = _match_lengths(good, bad) + _match_lengths(bad, good)
    weights = max(len(good), len(bad)) / np.where(is_good, len(good), len(bad))
    target = Target(Head("good", "probability"), is_good, weights, style=0)
    return TrainingSet(texts, target, _folds([*good, *bad], is_good))


def _match_lengths(side: Sequence[Example], other: Sequence[Example]) -> list[str]:
    """The texts of one side, cut to the lengths of the other's if they are more than twice as long."""
    texts, lengths = [example.text for example in side], [len(example.text) for example in other]
    return (
        list(map(middle, texts, cycle(lengths))) if median(map(len, texts)) > 2 * median(lengths) else texts
    )


def from_labels(examples: Sequence[Example], name: str, *, as_classes: bool) -> TrainingSet:
    """True and false, or 0 and 1, give a probability. Other numbers give a number, and the rest a class."""
    labels = [example.label for example in examples]
    if odd := [label for label in labels if not isinstance(label, str | int | float)]:
        raise InputError(f"`{name}` holds {odd[0]!r:.60}, where a label is one number or string")
    if len(examples) < MIN_EXAMPLES:
        raise InputError(f"only {len(examples)} documents have `{name}`: it takes at least {MIN_EXAMPLES}")
    numbers = None if as_classes else _as_numbers(labels, name)
    if numbers is None:
        head, values = _as_classes(labels, name)
    else:
        head, values = Head(name, "probability" if set(numbers) == {0, 1} else "number"), numbers
    if len(set(values)) < 2:
        raise InputError(f"every document has the same `{name}`, {labels[0]!r}, so there is nothing to learn")
    target = Target(head, values, np.ones(len(values)))
    return TrainingSet([example.text for example in examples], target, _folds(examples, values))


def _as_numbers(labels: Sequence[Any], name: str) -> np.ndarray | None:
    """A spreadsheet's export has them as text. None if the labels are names."""
    texts = [str(label).strip().lower() for label in labels]
    texts = [{"true": "1", "false": "0"}.get(text, text) for text in texts]
    if 2 * sum(bool(_LIKE_A_NUMBER.fullmatch(text)) for text in texts) <= len(texts):
        return None
    if odd := [text for text in texts if not (_NUMBER.fullmatch(text) and math.isfinite(float(text)))]:
        raise InputError(
            f"`{name}` holds numbers, but also {odd[0]!r:.60}: write each as 1234.5, or add --classes"
        )
    return np.array(texts, float)


def _as_classes(labels: Sequence[Any], name: str) -> tuple[Head, np.ndarray]:
    names = [each.strip() if isinstance(each, str) else msgspec.json.encode(each).decode() for each in labels]
    counts = Counter(names)
    if len(counts) > MAX_CLASSES:
        example = next((each for each in names if not each[-1:].isdigit()), names[0])
        raise InputError(
            f"`{name}` has {len(counts):,} classes, such as {example!r:.60}: the limit is {MAX_CLASSES}"
        )
    places = {each: place for place, each in enumerate(sorted(counts))}
    return Head(name, "classes", tuple(places)), np.array([places[each] for each in names])


def _folds(examples: Sequence[Example], values: np.ndarray) -> np.ndarray:
    """By host, unless so few hosts give the examples that the held-out fold would be unlike the rest."""
    folds = assign_folds([example.group for example in examples], values)
    sides = [values == value for value in np.unique(values)] if len(set(values)) == 2 else [slice(None)]
    if all(0.1 <= (folds[side] == 0).mean() <= 0.4 for side in sides):
        return folds
    return assign_folds([str(example.key) for example in examples], values)

"""What computes a score. A scorer is made on the driver and travels to the workers, which load its model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine import machine
from webtext.pipeline.engine.task import Task
from webtext.pipeline.engine.user_code import running
from webtext.pipeline.stages.filter.step import apply
from webtext.pipeline.stages.score.classifier.builtin import builtin_scores
from webtext.schemas.errors import UsageError


class Scorer(ABC):
    alone = False  # whether a machine runs one task at a time, so that it holds the model once
    reads: Sequence[str] | None = ("text", "language")  # the columns that it needs, or None for all

    @property
    def memory_gb(self) -> int | None:
        return None

    @abstractmethod
    def identity(self) -> object:
        """All that decides the scores, besides the documents."""

    @abstractmethod
    def score(self, documents: pa.Table, task: Task[Any]) -> pa.Table:
        """The new columns."""


class BuiltIn(Scorer):
    def identity(self) -> object:
        return None  # its model counts as part of the stage's code

    def score(self, documents: pa.Table, task: Task[Any]) -> pa.Table:
        return builtin_scores(documents)


class Model(Protocol):
    """A loaded model, of any runtime."""

    classes: Sequence[str]  # none, if it gives one number

    def predict(self, texts: pa.ChunkedArray, cores: int) -> np.ndarray:
        """For each text a row with that number, or with each class's probability. `cores` changes none."""


class Stored(NamedTuple):
    load: Callable[[str], Model]
    path: str
    stamp: object  # differs whenever the model does
    size: int


_loaded: dict[str, Model] = {}


def unload() -> None:
    _loaded.clear()
    running.unload()


@dataclass(frozen=True)
class ModelScorer(Scorer):
    name: str
    stored: Stored
    label: str | None
    alone: bool

    @property
    def memory_gb(self) -> int | None:
        return 2 + math.ceil(self.stored.size / 2**30) if self.alone else None

    def identity(self) -> object:
        return self.stored.stamp, self.label

    def score(self, documents: pa.Table, task: Task[Any]) -> pa.Table:
        if (key := repr(self.stored)) not in _loaded:
            _loaded.clear()
            _loaded[key] = self.stored.load(self.stored.path)
        model = _loaded[key]
        place = place_of(self.label, model.classes, self.name)
        found = model.predict(
            documents["text"], min(task.build.workers, machine.cores()) if self.alone else 1
        )
        if place is None:
            names = pa.array([each.removeprefix("__label__") for each in model.classes])
            return pa.table({self.name: names.take(pa.array(found.argmax(axis=1), mask=~found.any(axis=1)))})
        return pa.table({self.name: found[:, place].astype(np.float32)})


def place_of(label: str | None, classes: Sequence[str], score: str) -> int | None:
    """Which of a model's outputs is the score. None asks for the name of the likeliest class."""
    names = [each.removeprefix("__label__") for each in classes]
    if label is None:
        return None if names else 0
    if not names:
        raise UsageError(f"scores.{score}.label: this model gives one number, so it takes no label")
    if label.removeprefix("__label__") not in names:
        raise UsageError(f"scores.{score}.label: the model has no {label!r}. It has {', '.join(names[:50])}")
    return names.index(label.removeprefix("__label__"))


@dataclass(frozen=True)
class CodeScorer(Scorer):
    name: str
    code: running.UserCode
    alone: bool
    reads = None

    def identity(self) -> object:
        return self.code.digest

    def score(self, documents: pa.Table, task: Task[Any]) -> pa.Table:
        function = running.load(self.code)
        answer = apply(self.code.name, lambda shown: {self.name: function(shown)}, documents)
        task.depend_on(function.opened)
        return answer.documents.select([self.name])

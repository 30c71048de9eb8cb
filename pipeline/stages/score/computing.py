"""Computes the scores that the cache lacks, in batches that a crash can afford to lose."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.score import cache
from webtext.pipeline.stages.score.scorers import BuiltIn, Scorer
from webtext.schemas import columns

FIRST_ROWS, MOST_ROWS = 8, 1024  # in one call of a scorer. A user's code may hold all of them on a GPU
SECONDS_PER_CALL = 5  # up to which the batches grow


class Computer:
    def __init__(self, scorer: Scorer, task: Task[Any], folder: str) -> None:
        self._scorer, self._task = scorer, task
        self._rows = MOST_ROWS if isinstance(scorer, BuiltIn) else FIRST_ROWS
        self._saved = list(cache.read(task, cache.list_files([folder])))  # by an earlier attempt at the task
        self.writer = cache.Writer(folder)

    def scores(self, documents: pa.Table, ids: pa.ChunkedArray) -> Iterator[tuple[np.ndarray, pa.Table]]:
        """Some rows of the documents at a time, with their scores."""
        hashes, rows = cache.hashes(documents), np.arange(len(documents))
        if self._saved:
            is_saved, scores = cache.look_up(hashes, columns.concat(self._saved))
            yield rows[is_saved], scores
            rows, documents = rows[~is_saved], documents.filter(~is_saved)
        while len(batch := documents[: min(self._rows, MOST_ROWS)]):
            own, began = rows[: len(batch)], time.monotonic()
            scores = self._scorer.score(batch, self._task)
            fitting = len(batch) * SECONDS_PER_CALL / (time.monotonic() - began)
            self._rows = int(np.clip(fitting, 1, min(4 * self._rows, MOST_ROWS)))
            self.writer.add(hashes.take(own), ids.take(own), scores, self._task.opened)
            self._task.advance(len(batch))
            yield own, scores
            rows, documents = rows[len(batch) :], documents[len(batch) :]

"""How a stage describes itself to the engine.

A stage is a row of phases. A phase is planned as a list of pieces, and one task works on each piece.
All tasks of a phase end before the next phase is planned. Between phases, tasks trade rows through the
exchange: what is sent to number `n` is received by task `n` of the next phase.

    def count_words(task):    # task.piece is a list of parts
        words = ...
        task.send(hash_of(words) % task.partitions, words)

    def add_up(task):
        task.write("totals", task.receive(WORDS).group_by("word").aggregate(...))

    TOTALS = Stage(
        "totals",
        version=1,
        needs=("filter",),
        recipe=lambda build: build.settings.totals,
        phases=(Phase(count_words, over=kept_by("filter")), Phase(add_up, over=partitions)),
    )
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part, bundle, piece_bytes
from webtext.pipeline.engine.records import KEPT, Outcome, Record, digest
from webtext.pipeline.engine.task import Task


@dataclass(frozen=True)
class State:
    """All that a phase's plan may look at. It names parts, and holds no rows."""

    build: Build
    records: dict[str, Record] = field(default_factory=dict)  # by stage; the last is the running one
    previous: Sequence[Outcome] = ()  # of each task of the phase before, in order
    partitions: int = 1

    @property
    def current(self) -> Record:
        """The sum of this stage's phases so far."""
        return next(reversed(self.records.values()))

    def parts(self, stage: str, output: str = KEPT) -> list[Part]:
        """A stage's parts, in order of phase and task. None if the build has no such stage."""
        return self.records[stage].of(output) if stage in self.records else []


@dataclass(frozen=True)
class Phase:
    work: Callable[[Task[Any]], None]  # runs in a child process, so it must pickle: no lambda
    _: KW_ONLY
    over: Callable[[State], Sequence[Any]]  # the pieces, which must pickle too; none skips the phase
    weight: float = 1.0  # its share of the stage's time, for the progress bar
    memory_gb: int | None = None  # where a task needs more than the usual 1.5
    side_by_side: bool = False  # its tasks, at most one for each worker, must all run at once

    @property
    def function(self) -> Callable[..., None]:
        """`work`, or what it is a partial of."""
        return getattr(self.work, "func", self.work)


@dataclass(frozen=True)
class Stage:
    name: str
    _: KW_ONLY
    version: int  # raise it whenever the same input would give another output
    phases: Sequence[Phase]
    # Called once, on the driver, before any work. Refuses what can't work with a UsageError, and returns
    # all that decides the output besides `needs`: settings, and the stamps of the files they name.
    recipe: Callable[[Build], object]
    needs: tuple[str, ...] = ()  # the stages whose output it reads
    ends_input: bool = False  # if so, no later stage sees `build.inputs`, which may name a million files
    outputs: tuple[str, ...] = ()  # those to keep besides kept, ledger and samples. The rest is scratch
    unit: str = "documents"  # what `task.advance` counts
    input_bytes: Callable[[State], int] | None = None  # sets `partitions`; by default, what `needs` kept
    # For a stage that asks the outside world: whether a record would stand if the stage ran again.
    # Such a stage keeps track of its own progress, and the engine never skips one of its tasks.
    is_final: Callable[[Build, Record], bool] | None = None
    key: str | None = None  # stands for the version and the recipe, once `prepared` has asked for it

    def prepared(self, build: Build) -> "Stage":
        return self if self.key else replace(self, key=digest([self.version, self.recipe(build)]))

    def partition_count(self, state: State) -> int:
        kept = sum(part.nbytes for stage in self.needs for part in state.parts(stage))
        total = self.input_bytes(state) if self.input_bytes else kept
        return max(1, math.ceil(total / piece_bytes(total)))


def kept_by(stage: str) -> Callable[[State], list[list[Part]]]:
    """A plan: each piece is a list of the parts that `stage` kept."""
    return lambda state: bundle(state.parts(stage))


def partitions(state: State) -> range:
    """A plan: one task for each of `task.partitions`."""
    return range(state.partitions)


def if_sent(plan: Callable[[State], Sequence[Any]]) -> Callable[[State], Sequence[Any]]:
    """The same plan, or no tasks if the phase before sent nothing."""
    return lambda state: plan(state) if any(outcome.receivers for outcome in state.previous) else []


def once(state: State) -> list[None]:
    """A plan: a single task."""
    return [None]

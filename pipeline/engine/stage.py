"""How a stage describes itself to the engine. docs/extending.md has a whole example.

A stage is a row of phases. A phase is planned as a list of pieces, and one task works on each piece.
All tasks of a phase end before the next phase is planned. Between phases, tasks trade rows through the
exchange: what is sent to number `n` is received by task `n` of the next phase.

A stage names no other stage. Its input is what the stage before it kept, and one that neither keeps nor
drops any row leaves that input to the next.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from webtext.pipeline.engine import exchange
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part, bundle, piece_bytes
from webtext.pipeline.engine.records import Outcome, Record, digest, passed_on
from webtext.pipeline.engine.task import Task


@dataclass(frozen=True)
class State:
    """All that a phase's plan may look at. It names parts, and holds no rows."""

    request: Build
    records: dict[str, Record] = field(default_factory=dict)  # by label; the last is the running stage's
    previous: Sequence[Outcome] = ()  # of each task of the phase before, in order
    senders: Sequence[Outcome] = ()  # the same, or else those of the tasks that sorted what they sent
    partitions: int = 1

    @property
    def current(self) -> Record:
        """The sum of this stage's phases so far."""
        return next(reversed(self.records.values()))

    @property
    def build(self) -> Build:
        """With the inputs and settings of the running stage's branch."""
        return self.request.on(self.current.branch)

    @property
    def input(self) -> list[Part]:
        """The links or documents that reach this stage."""
        return passed_on([self.records[label] for label in self.current.needs])

    @property
    def receivers(self) -> set[int]:
        """The tasks of the coming phase that have been sent rows."""
        return set(exchange.inboxes(self.senders))

    def output(self, name: str) -> list[Part]:
        """The parts of this name that come with the input, such as a tokenizer trained on it."""
        return [part for label in self.current.needs for part in self.records[label].of(name)]


@dataclass(frozen=True)
class Phase:
    work: Callable[[Task[Any]], None]  # runs in a child process, so it must pickle: no lambda
    _: KW_ONLY
    over: Callable[[State], Sequence[Any]]  # the pieces, which must pickle too; none skips the phase
    weight: float = 1.0  # its share of the stage's time, for the progress bar
    memory_gb: int | None = None  # where a task needs more than the usual 1.5
    # Its tasks, at most one for each worker, should all run at once, and two attempts at one task never do.
    side_by_side: bool = False
    alone: bool = False  # a machine runs its tasks in turn, in one process, which can so hold a large model

    @property
    def function(self) -> Callable[..., None]:
        """`work`, or what it is a partial of."""
        return getattr(self.work, "func", self.work)


@dataclass(frozen=True)
class Stage:
    name: str
    _: KW_ONLY
    phases: Sequence[Phase]
    # Stands for the stage's code. Ours give a digest of their output, which a test keeps true. Without
    # one, the stage runs again whenever a file that holds one of its phases is edited.
    version: str | None = None
    # Called once, on the driver, before any work. Refuses what can't work with a UsageError, and returns
    # all that decides the output besides the input: settings, and the stamps of the files they name.
    recipe: Callable[[Build], object] = lambda build: None
    outputs: tuple[str, ...] = ()  # those to keep besides the engine's own. The rest is scratch
    unit: str = "documents"  # what `task.advance` counts
    keeps: str = "documents"  # what its rows are
    input_bytes: Callable[[State], int] | None = None  # sets `partitions`; by default, the input's size
    # For a stage that asks the outside world: whether a record would stand if the stage ran again.
    # Such a stage keeps track of its own progress, and the engine never skips one of its tasks.
    is_final: Callable[[Build, Record], bool] | None = None
    adds_columns: bool = False  # by `task.add_columns`. Such stages don't see or depend on each other's
    branch: str = ""  # set by the chain, for a stage that works on one source
    variant: str = ""  # tells apart stages of one name that are on no branch
    key: str | None = None  # stands for the version and the recipe, once `prepared` has asked for it

    @property
    def label(self) -> str:
        """Unique in a build, where a name comes once for each branch."""
        which = self.branch or self.variant
        return f"{self.name} ({which})" if which else self.name

    def prepared(self, build: Build) -> "Stage":
        return self if self.key else self.prepare(build.on(self.branch))

    def prepare(self, build: Build) -> "Stage":
        """Sets the key. A stage whose phases depend on what the driver finds overrides this."""
        modules = (inspect.getmodule(phase.function) for phase in self.phases)
        code = self.version or [inspect.getsource(module) for module in modules if module]
        return replace(self, key=digest([code, self.recipe(build)]))

    def partition_count(self, state: State) -> int:
        total = self.input_bytes(state) if self.input_bytes else sum(part.nbytes for part in state.input)
        return max(1, math.ceil(total / piece_bytes(total)))


def input_parts(state: State) -> list[list[Part]]:
    """A plan: each piece is some parts of the input, which `task.batches` reads."""
    return bundle(state.input)


def partitions(state: State) -> range:
    """A plan: one task for each of `task.partitions`."""
    return range(state.partitions)


def if_sent(plan: Callable[[State], Sequence[Any]]) -> Callable[[State], Sequence[Any]]:
    """The same plan, or no tasks if the phase before sent nothing."""
    return lambda state: plan(state) if any(sender.addresses for sender in state.senders) else []


def once(state: State) -> list[None]:
    """A plan: a single task."""
    return [None]

"""How a stage describes itself to the engine.

A stage is a row of phases. A phase is planned as a list of pieces, and one task works on each piece.
All tasks of a phase end before the next phase is planned. Between phases, tasks trade rows through the
exchange: what is sent to number `n` is received by task `n` of the next phase.

A stage names no other stage. Its input is what the stage before it kept, and one that neither keeps nor
drops any row leaves that input to the next. It is shown only the settings and outputs that it declares,
and the engine derives its cache key from the same declaration.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from webtext.pipeline.engine import exchange
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.code_digest import code_digest
from webtext.pipeline.engine.parts import Part, bundle, piece_bytes
from webtext.pipeline.engine.records import Outcome, Record, digest, passed_on
from webtext.pipeline.engine.task import Task
from webtext.pipeline.engine.visibility import visible_build, visible_settings

RECORDS = "records"  # a need: the records of all stages so far


class Access(NamedTuple):
    """What the running stage has declared."""

    settings: Sequence[str]
    needs: Sequence[str]
    sees_scores: bool


_BETWEEN_STAGES = Access((), (RECORDS,), sees_scores=True)


@dataclass(frozen=True)
class State:
    """What a phase's plan may look at: its properties. It names parts, and holds no rows."""

    request: Build
    done: dict[str, Record] = field(default_factory=dict)  # by label; the last is the running stage's
    access: Access = _BETWEEN_STAGES
    key: str = ""  # of the running stage's code, settings and request, but not of its input
    previous: Sequence[Outcome] = ()  # of each task of the phase before, in order
    senders: Sequence[Outcome] = ()  # the same, or else those of the tasks that sorted what they sent
    partitions: int = 1

    @property
    def current(self) -> Record:
        """The sum of this stage's phases so far."""
        return next(reversed(self.done.values()))

    @property
    def records(self) -> dict[str, Record]:
        self._check_declared(RECORDS)
        return self.done

    @cached_property
    def build(self) -> Build:
        return visible_build(self.request.on(self.current.branch), self.access.settings, self.access.needs)

    @cached_property
    def input(self) -> list[Part]:
        """The links or documents that reach this stage."""
        return passed_on(self._earlier, self.current.branch, scored=self.access.sees_scores)

    @property
    def receivers(self) -> set[int]:
        """The tasks of the coming phase that have been sent rows."""
        return set(exchange.inboxes(self.senders))

    def output(self, name: str) -> list[Part]:
        """The parts of this name from the latest stage that gave any, such as a tokenizer."""
        self._check_declared(name)
        own = (record for record in reversed(self._earlier) if record.branch == self.current.branch)
        return next(filter(None, (record.of(name) for record in own)), [])

    @property
    def _earlier(self) -> list[Record]:
        return list(self.done.values())[:-1]

    def _check_declared(self, name: str) -> None:
        if name not in self.access.needs:
            raise AttributeError(f"the {self.current.stage} stage reads {name!r}, but does not declare it")


@dataclass(frozen=True)
class Phase:
    work: Callable[[Task[Any]], None]  # runs in a child process, so it must pickle: no lambda
    _: KW_ONLY
    over: Callable[[State], Sequence[Any]]  # the pieces, which must pickle too; none skips the phase
    # All of a piece that decides its task's result. That is then found again, whichever other pieces come
    # or go. Such a task neither sends nor receives, and does not look at its index.
    cache_key: Callable[[Any], object] | None = None
    weight: float = 1.0  # its share of the stage's time, for the progress bar
    memory_gb: int | None = None  # where a task needs more than the usual 1.5
    # Its tasks, at most one for each worker, should all run at once, and two attempts at one task never do.
    side_by_side: bool = False
    alone: bool = False  # a machine runs its tasks in turn, in one process, which can so hold a large model
    frees_inbox: bool = False  # what it received is deleted when it ends, and sent again after a crash

    @property
    def function(self) -> Callable[..., None]:
        """`work`, or what it is a partial of."""
        return _unwrapped(self.work)


@dataclass(frozen=True)
class Stage:
    name: str
    _: KW_ONLY
    phases: Sequence[Phase] = ()

    # Sections, or single settings such as "shards.seed": see visibility.py.
    settings: Sequence[str] = ()
    pace_settings: Sequence[str] = ()  # these change when work is done and not its result, so are in no key
    # Rows, columns and outputs that earlier stages give, fields of the request such as "sample", or RECORDS.
    needs: Sequence[str] = ()
    optional_needs: Sequence[str] = ()
    gives: Sequence[str] = ()  # columns, and outputs to keep besides the engine's own. The rest is scratch
    reasons: Mapping[str, str] | None = field(default_factory=dict)  # with their meanings. None allows any

    # These are called once, on the driver, before any work, and refuse what can't work with a UsageError.
    check: Callable[[Build], None] | None = None  # sees the whole build, as it decides nothing
    find: Callable[[Build], Any] | None = None  # what the settings name, such as files' stamps, for the key
    extra_for: Callable[[Any], str] | None = None  # the extra of ours that its tasks need for that, or ""
    make_phases: Callable[[Build, Any], Sequence[Phase]] | None = None  # is also given what `find` found

    unit: str = "documents"  # what `task.advance` counts
    keeps: str = "documents"  # what its rows are
    input_bytes: Callable[[State], int] | None = None  # sets `partitions`; by default, the input's size
    # For a stage that asks the outside world: whether a record would stand if the stage ran again.
    # Such a stage keeps track of its own progress, and the engine never skips one of its tasks.
    is_final: Callable[[Build, Record], bool] | None = None
    adds_columns: bool = False  # and gives no verdicts. Such stages don't see or depend on each other's
    branch: str = ""  # set by the chain, for a stage that works on one source
    variant: str = ""  # tells apart stages of one name that are on no branch
    extra: str = ""  # set by `prepared`
    key: str | None = None  # stands for the code, the settings and what `find` found, once `prepared`

    @property
    def label(self) -> str:
        """Unique in a build, where a name comes once for each branch."""
        which = self.branch or self.variant
        return f"{self.name} ({which})" if which else self.name

    @property
    def access(self) -> Access:
        settings, needs = (*self.settings, *self.pace_settings), (*self.needs, *self.optional_needs)
        return Access(settings, needs, sees_scores=not self.adds_columns)

    def prepared(self, request: Build) -> "Stage":
        if self.key:
            return self
        build = request.on(self.branch)
        if self.check:
            self.check(build)
        # Inputs are keyed by piece, and the rest of the request may yet change, so these see none of it.
        visible = visible_build(build, self.settings, ())
        found = self.find(visible) if self.find else None
        phases = self.make_phases(visible, found) if self.make_phases else self.phases
        functions = [self.find, self.make_phases, *(each for one in phases for each in (one.work, one.over))]
        code = code_digest({_unwrapped(function).__module__ for function in functions if function})
        sources = sorted({branch.source for branch in visible.branches.values()})
        key = digest([code, self.variant, visible_settings(build.settings, self.settings), sources, found])
        return replace(self, phases=phases, key=key, extra=self.extra_for(found) if self.extra_for else "")

    def partition_count(self, state: State) -> int:
        total = self.input_bytes(state) if self.input_bytes else sum(part.nbytes for part in state.input)
        return max(1, math.ceil(total / piece_bytes(total)))


def _unwrapped(function: Any) -> Any:
    return getattr(function, "func", function)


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

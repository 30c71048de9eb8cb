"""A stage as a Beam transform, for a cluster.

The graph is a single line, since Flink's planning time doubles with each pair of branches that meet. Each
step of a stage adds:

    plan -> Reshuffle -> run -> GroupByKey -> plan ...

`plan` cuts the orders into batches, and emits a reference to each. `run` emits one to the batch's outcomes.
So an element has under 100 bytes and a key has at most MOST_BATCHES elements, whatever the corpus.
Tasks are planned as the job runs, and one graph serves a build whether it is fresh or resumed.
"""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.internal import cloudpickle_pickler
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows

from webtext.pipeline.engine import lifecycle
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors.beam import references, relay
from webtext.pipeline.engine.lifecycle import Step
from webtext.pipeline.engine.records import Outcome
from webtext.pipeline.engine.stage import Stage, State
from webtext.pipeline.engine.task import Order
from webtext.pipeline.engine.visibility import visible_build
from webtext.pipeline.io import storage

MOST_BATCHES = 4096  # of a phase, and so the most tasks that run at once
FRAMES_PER_TRANSFORM = 10  # Beam walks a graph by recursion, and ours is one long line

# A batch's number, and a reference to its orders or their outcomes. The state travels as number _STATE.
_Batch = tuple[int, str]
_STATE = -1


def add_stages(
    pipeline: beam.Pipeline, build: Build, stages: Sequence[Stage], *, splits_bundles: bool = False
) -> None:
    """`splits_bundles` says that the runner moves elements that are still waiting to idle workers."""
    first = references.store_state(State(build))
    states = pipeline | beam.Impulse() | "Start" >> beam.Map(lambda _: first)
    for stage in stages:
        states |= RunStage(stage, build, splits_bundles=splits_bundles)
    states | "Finish" >> beam.Map(_finish, build.without_inputs())


class RunStage(beam.PTransform):
    """From a PCollection of one reference to a `State` to the same, with this stage's record added."""

    def __init__(self, stage: Stage, build: Build, *, splits_bundles: bool = False) -> None:
        name = stage.label.replace("/", ": ")  # to Beam, a slash means a nested transform
        super().__init__(name[0].upper() + name[1:])
        stage = stage.prepared(build)
        self._build = _for_planning(build, stage.branch)
        self._task_build = visible_build(build.on(stage.branch), *stage.access[:2]).without_inputs()
        self._stage = references.store(build, cloudpickle_pickler.dumps(stage))  # it may hold a tokenizer
        self._steps: list[tuple[Step, str, int | None, bool]] = []
        for step in lifecycle.steps(stage):
            phase = stage.phases[step.phase]
            label = f"{step.phase + 1} {phase.function.__name__.strip('_')}"
            all_at_once = phase.side_by_side and not splits_bundles
            self._steps.append(
                (step, f"{label}: sort", None, False)
                if step.sorts
                else (step, label, phase.memory_gb, all_at_once)
            )

    def expand(self, states: beam.PCollection) -> beam.PCollection:
        shared, ended = (self._build, self._stage), None
        for step, label, memory_gb, all_at_once in self._steps:
            batches = states | f"{label}: plan" >> beam.FlatMap(_plan, *shared, ended, step)
            states, ended = self._run(batches, label, memory_gb, all_at_once), step
        frames = FRAMES_PER_TRANSFORM * len(states.pipeline.applied_labels)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + frames))
        return states | "Commit" >> beam.Map(_commit, *shared, ended)

    def _run(self, batches: beam.PCollection, label: str, memory_gb: int | None, all_at_once: bool) -> Any:
        work: Any = beam.ParDo(_RunBatches(self._task_build, all_at_once))
        if memory_gb:
            work = work.with_resource_hints(min_ram=f"{memory_gb}GB")
        spread = batches | f"{label}: spread" >> beam.Reshuffle()
        return spread | label >> work | f"{label}: gather" >> beam.GroupByKey()


def _for_planning(build: Build, branch: str) -> Build:
    """The graph holds a copy at each step, so a branch's copy leaves out the other sources' settings."""
    sources = build.settings.sources
    if branch:
        sources = {name: own for name, own in sources.items() if name == build.branches[branch].source}
    settings = msgspec.structs.replace(build.settings, sources=sources)
    return replace(
        build.without_inputs(), settings=settings, branches={}
    )  # the stored state has the branches


def _plan(element: Any, build: Build, stage_reference: str, ended: Step | None, step: Step) -> list[_Batch]:
    with relay.on_worker(build) as pool:
        state = _state_after(ended, element, build, stage := _stage(build, stage_reference))
        return _batches(state, lifecycle.plan(state, stage, step, pool.progress))


def _commit(element: Any, build: Build, stage_reference: str, ended: Step | None) -> str:
    with relay.on_worker(build) as pool:
        state = _state_after(ended, element, build, stage := _stage(build, stage_reference))
        return references.store_state(lifecycle.commit(state, stage, pool.progress))


def _state_after(ended: Step | None, element: Any, build: Build, stage: Stage) -> State:
    """`element` has the outcomes of the step that ended, or at the start refers to the last stage's state."""
    if ended is None:
        return lifecycle.begin(references.load_state(build, element), stage)
    state, outcomes = _gathered(element, build)
    return lifecycle.close(state, stage, ended, outcomes)


def _finish(reference: str, build: Build) -> None:
    with relay.on_worker(build):
        references.store_result(references.load_state(build, reference))


def _stage(build: Build, reference: str) -> Stage:
    return cloudpickle_pickler.loads(references.load(build, reference))


def _batches(state: State, orders: Sequence[Order]) -> list[_Batch]:
    build, size = state.request, max(1, math.ceil(len(orders) / MOST_BATCHES))
    runs = (orders[start : start + size] for start in range(0, len(orders), size))
    stored = storage.each(lambda run: references.store_orders(build, run), runs, near=build.output)
    # The state goes last, so that the batches are spread evenly.
    return [*enumerate(stored), (_STATE, references.store_state(state))]


def _gathered(group: tuple[int, Iterable[_Batch]], build: Build) -> tuple[State, list[Outcome]]:
    batches = dict(group[1])
    state = references.load_state(build, batches.pop(_STATE))
    loaded = storage.each(
        lambda batch: references.load(build, batches[batch]), range(len(batches)), near=build.output
    )
    return state, [outcome for outcomes in loaded for outcome in outcomes]


class _RunBatches(beam.DoFn):
    """Hands each order to a child process.

    Tasks that must run side by side are all started before any is waited for, as one bundle may hold several.
    A runner that splits bundles gets them one at a time, since it can move only elements not yet processed.
    """

    def __init__(self, build: Build, all_at_once: bool) -> None:
        self._build, self._all_at_once = build, all_at_once

    def start_bundle(self) -> None:
        self._started: list[tuple[int, str, list[Future[Outcome]]]] = []

    def process(self, batch: _Batch) -> Iterator[tuple[int, _Batch]]:
        number, reference = batch
        if number == _STATE:
            yield 0, batch
            return
        with relay.on_worker(self._build) as pool:
            orders, futures = references.load_orders(self._build, reference), []
            for order in orders:
                futures.append(pool.submit(order))
                if not self._all_at_once:
                    futures[-1].result()
        if self._all_at_once:
            self._started.append((number, orders[0].stage, futures))
        else:
            yield self._result(number, orders[0].stage, futures)

    def finish_bundle(self) -> Iterator[Any]:
        return (GlobalWindows.windowed_value(self._result(*batch)) for batch in self._started)

    def _result(self, number: int, stage: str, futures: Sequence[Future[Outcome]]) -> tuple[int, _Batch]:
        with relay.on_worker(self._build):
            outcomes = [future.result() for future in futures]
            for reason, count in (drop for outcome in outcomes for drop in outcome.drops.items()):
                Metrics.counter(f"webtext.{stage}", reason).inc(count)
            return 0, (number, references.store(self._build, outcomes))

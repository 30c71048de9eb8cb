"""A stage as a Beam transform, for a cluster.

The graph is a single line, since Flink plans twice as long for each pair of branches that meet. Each phase,
and the sorting between two phases, is one stretch of it:

    plan -> Reshuffle -> run -> GroupByKey -> plan ...

`plan` cuts the orders into lots, and emits a reference to each. `run` emits one to the lot's outcomes.
So an element has under 100 bytes, and a key a bounded number of them, whatever the corpus.
Tasks are planned as the job runs, and one graph serves a build whether it is fresh or resumed.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

import apache_beam as beam
from apache_beam.internal import cloudpickle_pickler
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows

from webtext.pipeline.engine import lifecycle
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors.beam import references, relay
from webtext.pipeline.engine.executors.beam.local import title
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import Outcome
from webtext.pipeline.engine.stage import Stage, State
from webtext.pipeline.engine.task import Order
from webtext.pipeline.io import storage

MOST_LOTS = 4096  # of a phase, and so the most tasks that run at once

# A number, and a reference to orders or to their outcomes. Under the number _STATE, it is to the state.
_Lot = tuple[int, str]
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
        super().__init__(title(stage))
        stage = stage.prepared(build)
        self._build, self._task_build = build.without_inputs(), build.on(stage.branch).without_inputs()
        self._stage = references.store(build, cloudpickle_pickler.dumps(stage))  # it may name every input
        self._phases = [
            (phase.function.__name__.strip("_"), phase.memory_gb, phase.side_by_side and not splits_bundles)
            for phase in stage.phases
        ]

    def expand(self, states: beam.PCollection) -> beam.PCollection:
        job = self._build, self._stage
        if not self._phases:
            return states | "Commit" >> beam.Map(_commit_idle, *job)
        lots = states | "Begin" >> beam.FlatMap(_begin, *job)
        for number, (name, memory_gb, all_at_once) in enumerate(self._phases):
            label = f"{number + 1} {name}"
            done = self._run(lots, label, memory_gb, all_at_once)
            if number + 1 < len(self._phases):
                lots = done | f"{label}: close" >> beam.FlatMap(_plan_sorting, self._build, number)
                done = self._run(lots, f"{label}: sort", None, False)
                lots = done | f"{label}: plan the next" >> beam.FlatMap(_go_on, *job, number + 1)
        return done | "Commit" >> beam.Map(_commit, *job)

    def _run(self, lots: beam.PCollection, label: str, memory_gb: int | None, all_at_once: bool) -> Any:
        work: Any = beam.ParDo(_RunLots(self._task_build, all_at_once))
        if memory_gb:
            work = work.with_resource_hints(min_ram=f"{memory_gb}GB")
        dealt = lots | f"{label}: deal" >> beam.Reshuffle()
        return dealt | label >> work | f"{label}: gather" >> beam.GroupByKey()


def _begin(reference: str, build: Build, stage: str) -> list[_Lot]:
    with relay.on_worker(build):
        state = lifecycle.begin(references.load_state(build, reference), _stage(build, stage))
    return _plan(state, stage, 0)


def _plan_sorting(group: tuple[int, Iterable[_Lot]], build: Build, phase: int) -> list[_Lot]:
    with relay.on_worker(build):
        state = lifecycle.close_phase(*_gathered(group, build))
        return _lots(state, lifecycle.plan_sorting(state, phase))


def _go_on(group: tuple[int, Iterable[_Lot]], build: Build, stage: str, phase: int) -> list[_Lot]:
    with relay.on_worker(build):
        state = lifecycle.close_sorting(*_gathered(group, build))
    return _plan(state, stage, phase)


def _plan(state: State, stage_reference: str, phase: int) -> list[_Lot]:
    with relay.on_worker(state.request) as pool:
        orders = lifecycle.plan(state, stage := _stage(state.request, stage_reference), phase)
        if not state.current.reused:
            pool.progress.phase_started(stage, phase, len(orders))
        return _lots(state, orders)


def _commit(group: tuple[int, Iterable[_Lot]], build: Build, stage: str) -> str:
    with relay.on_worker(build) as pool:
        return _committed(
            lifecycle.close_phase(*_gathered(group, build)), _stage(build, stage), pool.progress
        )


def _commit_idle(reference: str, build: Build, stage_reference: str) -> str:
    """A stage with no phases leaves a record all the same."""
    with relay.on_worker(build) as pool:
        stage = _stage(build, stage_reference)
        return _committed(
            lifecycle.begin(references.load_state(build, reference), stage), stage, pool.progress
        )


def _committed(state: State, stage: Stage, progress: Progress) -> str:
    state = lifecycle.commit(state, stage)
    progress.stage_finished(state.current)
    return references.store_state(state)


def _finish(reference: str, build: Build) -> None:
    with relay.on_worker(build):
        references.store_result(references.load_state(build, reference))


def _stage(build: Build, reference: str) -> Stage:
    return cloudpickle_pickler.loads(references.load(build, reference))


def _lots(state: State, orders: Sequence[Order]) -> list[_Lot]:
    build, size = state.request, max(1, math.ceil(len(orders) / MOST_LOTS))
    runs = (orders[start : start + size] for start in range(0, len(orders), size))
    stored = storage.each(lambda run: references.store_orders(build, run), runs, near=build.output)
    return [*enumerate(stored), (_STATE, references.store_state(state))]  # last, so the lots are dealt evenly


def _gathered(group: tuple[int, Iterable[_Lot]], build: Build) -> tuple[State, list[Outcome]]:
    lots = dict(group[1])
    state = references.load_state(build, lots.pop(_STATE))
    loaded = storage.each(lambda lot: references.load(build, lots[lot]), range(len(lots)), near=build.output)
    return state, [outcome for outcomes in loaded for outcome in outcomes]


class _RunLots(beam.DoFn):
    """Hands each order to a child process.

    Tasks that must run side by side are all started before any is waited for, as one bundle may hold several.
    Not so where the runner splits bundles: it can give away only the elements that we have not yet taken.
    """

    def __init__(self, build: Build, all_at_once: bool) -> None:
        self._build, self._all_at_once = build, all_at_once

    def start_bundle(self) -> None:
        self._started: list[tuple[int, str, list[Future[Outcome]]]] = []

    def process(self, lot: _Lot) -> Iterator[tuple[int, _Lot]]:
        number, reference = lot
        if number == _STATE:
            yield 0, lot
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
        return (GlobalWindows.windowed_value(self._result(*lot)) for lot in self._started)

    def _result(self, number: int, stage: str, futures: Sequence[Future[Outcome]]) -> tuple[int, _Lot]:
        with relay.on_worker(self._build):
            outcomes = [future.result() for future in futures]
            for reason, count in (drop for outcome in outcomes for drop in outcome.drops.items()):
                Metrics.counter(f"webtext.{stage}", reason).inc(count)
            return 0, (number, references.store(self._build, outcomes))

"""A stage as a Beam transform.

One element, the `State`, runs through the whole job. For each phase it fans out into orders, a GroupByKey
deals the orders and the last phase's messages to workers, and a second one gathers the outcomes:

    state -> plan -> GroupByKey -> tasks -> GroupByKey -> state
                        ^            |
             messages --+            +--> messages

Keys and partition counts are worked out as the job runs, so one graph serves a whole build, fresh or resumed.
"""

import copy
import dataclasses
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows
from msgspec.structs import replace

from webtext.pipeline import storage
from webtext.pipeline.engine import exchange, lifecycle, machine
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.records import SPILL, Outcome
from webtext.pipeline.engine.stage import Stage, State
from webtext.pipeline.engine.task import Order
from webtext.pipeline.executors.beam import relay
from webtext.pipeline.executors.pool import Pool

_STATE = -1  # the key under which the state travels beside the orders
_MESSAGES = "messages"
_Keyed = tuple[int, Any]

# By run id: the pool that a driver in this process lent, and the first error, before Beam rewords it.
lent_pools: dict[str, Pool] = {}
failures: dict[str, BaseException] = {}


def add_stages(pipeline: beam.Pipeline, build: Build, stages: Sequence[Stage]) -> None:
    states = pipeline | "Start" >> beam.Create([State(build)], reshuffle=False).with_output_types(Any)
    for stage in stages:
        states |= RunStage(stage, build)
    states | "Finish" >> beam.Map(_finish)


def _finish(state: Any) -> None:
    lifecycle.save_result(state)


class RunStage(beam.PTransform):
    """From a PCollection of one `State` to the same, with this stage's record added."""

    def __init__(self, stage: Stage, build: Build) -> None:
        super().__init__(stage.label[0].upper() + stage.label[1:].replace("/", ": "))
        self.stage, self.clustered = stage.prepared(build), build.clustered

    def expand(self, states: beam.PCollection) -> beam.PCollection:
        """Two ParDos a phase, no more: each costs Beam some 10 ms to set up, in every build."""
        orders, messages = states | "Begin" >> beam.FlatMap(_begin, self.stage), None
        for index, phase in enumerate(self.stage.phases):
            label = f"{index + 1} {phase.function.__name__.strip('_')}"
            items = orders if messages is None else (orders, messages) | f"{label}: join" >> beam.Flatten()
            work: Any = beam.ParDo(_RunTasks(phase.memory_gb, phase.side_by_side))
            if self.clustered and phase.memory_gb:
                work = work.with_resource_hints(min_ram=f"{phase.memory_gb}GB")
            dealt = items | f"{label}: deal" >> beam.GroupByKey()
            results, messages = dealt | label >> work.with_outputs(_MESSAGES, main="results")
            messages.element_type = results.element_type
            gathered = results | f"{label}: gather" >> beam.GroupByKey()
            if index + 1 < len(self.stage.phases):
                orders = gathered | f"{label}: plan the next" >> beam.FlatMap(_go_on, self.stage, index + 1)
        return gathered | "Commit" >> beam.Map(_commit, self.stage)


@contextmanager
def _working_on(build: Build) -> Iterator[Pool]:
    """The pool to work with. An error in the block reaches the driver as it was raised."""
    storage.configure(build.storage_options)
    if pool := lent_pools.get(build.run_id):
        try:
            yield pool
        except Exception as error:
            failures.setdefault(build.run_id, copy.copy(error).with_traceback(error.__traceback__))
            raise
    else:
        with relay.on_worker(build) as pool:
            yield pool


def _begin(state: Any, stage: Stage) -> Iterator[_Keyed]:
    with _working_on(state.request):
        state = lifecycle.begin(state, stage)
    return _plan(state, stage, 0)


def _go_on(group: tuple[int, Iterable[Any]], stage: Stage, phase: int) -> Iterator[_Keyed]:
    return _plan(_close(group), stage, phase)


def _plan(state: State, stage: Stage, phase: int) -> Iterator[_Keyed]:
    with _working_on(state.request) as pool:
        orders = lifecycle.plan(state, stage, phase)
        if not state.current.reused:
            pool.progress.phase_started(stage, phase, len(orders))
    yield _STATE, state
    yield from enumerate(orders)


def _close(group: tuple[int, Iterable[Any]]) -> State:
    results = dict(group[1])
    state: State = results.pop(_STATE)
    return lifecycle.close_phase(state, [results[index] for index in range(len(results))])


def _commit(group: tuple[int, Iterable[Any]], stage: Stage) -> Any:
    state = _close(group)
    with _working_on(state.request) as pool:
        state = lifecycle.commit(state, stage)
        pool.progress.stage_finished(state.current)
        return state


class _RunTasks(beam.DoFn):
    """Hands each order, with its messages, to a child process."""

    def __init__(self, memory_gb: int | None, side_by_side: bool) -> None:
        self._memory_gb, self._side_by_side = memory_gb, side_by_side

    def start_bundle(self) -> None:
        self._running: dict[Future[Outcome], tuple[Order, tempfile.TemporaryDirectory[str]]] = {}

    def process(self, group: tuple[int, Iterable[Any]]) -> Iterator[_Keyed]:
        index, items = group
        if index == _STATE:
            yield from ((0, (_STATE, state)) for state in items)
            return
        folder = tempfile.TemporaryDirectory(prefix="webtext-")
        order = _order_with_inbox(items, folder.name)
        with _working_on(order.build) as pool:
            self._running[pool.submit(order)] = order, folder
        yield from self._collect(leave=self._fit(order) - 1)

    def finish_bundle(self) -> Iterator[Any]:
        for result in self._collect(leave=0):
            if isinstance(result, beam.TaggedOutput):
                yield beam.TaggedOutput(result.tag, GlobalWindows.windowed_value(result.value))
            else:
                yield GlobalWindows.windowed_value(result)

    def _fit(self, order: Order) -> int:
        """How many tasks to have under way. Locally this one bundle must keep every worker busy."""
        workers = order.build.workers
        if order.build.clustered:
            # A runner may deal several of a crawl's tasks to one bundle, where none must wait for another.
            return workers if self._side_by_side else 1
        if self._memory_gb is None:
            return workers + 1
        memory_gb = machine.shared_memory_bytes() >> 30
        return max(1, min(workers + 1, memory_gb // self._memory_gb))

    def _collect(self, leave: int) -> Iterator[Any]:
        while len(self._running) > leave:
            future = wait(self._running, return_when=FIRST_COMPLETED).done.pop()
            order, folder = self._running.pop(future)
            with _working_on(order.build):
                outcome = future.result()
            for reason, count in outcome.drops.items():
                Metrics.counter(f"webtext.{order.stage}", reason).inc(count)
            for receiver, message in exchange.references(order.index, outcome):
                carried = next(exchange.with_batches([message])) if order.spill_folder else message
                yield beam.TaggedOutput(_MESSAGES, (receiver, tuple(carried)))
            folder.cleanup()
            parts = [part for part in outcome.parts if part.output != SPILL]
            yield 0, (order.index, replace(outcome, parts=parts, addresses=[]))


def _order_with_inbox(items: Iterable[Any], folder: str) -> Order:
    """The order among these items, with the rest as its inbox. Carried batches are set down in `folder`."""
    order, inbox = None, []
    with open(f"{folder}/inbox", "wb") as file:
        for item in items:
            if isinstance(item, Order):
                order = item
            else:
                message = exchange.Message(*item)
                inbox.append(
                    exchange.set_down(message, file) if isinstance(message.place, bytes) else message
                )
    assert order is not None, "rows were sent to a task that the phase does not have"
    return dataclasses.replace(order, inbox=inbox, spill_folder=folder if order.build.clustered else None)

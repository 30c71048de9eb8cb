"""Runs stages on anything that can run a task. On Flink and Dataflow, a Beam graph takes the same steps."""

from collections.abc import Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Protocol

from webtext.pipeline.engine import lifecycle
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import Outcome
from webtext.pipeline.engine.stage import Stage, State
from webtext.pipeline.engine.task import Order

MOST_SUBMITTED = 8192  # tasks at one time: enough to fill any cluster, and few enough for its scheduler


class Executor(Protocol):
    def submit(self, order: Order) -> Future[Outcome]:
        """Has `task.run_task` called with the order, in any process that can reach the output folder."""


def run_stages(
    build: Build, stages: Sequence[Stage], executor: Executor, progress: Progress | None = None
) -> State:
    state, progress = State(build), progress or Progress()
    for stage in (stage.prepared(build) for stage in stages):
        state = lifecycle.begin(state, stage)
        for step in lifecycle.steps(stage):
            outcomes = _run(lifecycle.plan(state, stage, step, progress), executor)
            state = lifecycle.close(state, stage, step, outcomes)
        state = lifecycle.commit(state, stage, progress)
    return state


def _run(orders: Sequence[Order], executor: Executor) -> list[Outcome]:
    """The outcomes, in order. The first error ends the build."""
    outcomes: dict[int, Outcome] = {}
    running: dict[Future[Outcome], int] = {}
    ended: SimpleQueue[Future[Outcome]] = SimpleQueue()

    def wait_until_running(count: int) -> None:
        while len(running) > count or not ended.empty():
            future = ended.get()
            outcomes[running.pop(future)] = future.result()

    for order in orders:
        running[future := executor.submit(order)] = order.index
        future.add_done_callback(ended.put)
        wait_until_running(MOST_SUBMITTED - 1)
    wait_until_running(0)
    return [outcomes[order.index] for order in orders]

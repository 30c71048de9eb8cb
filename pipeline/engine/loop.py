"""Runs stages on anything that can run a task."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, as_completed
from dataclasses import replace
from typing import Protocol

from webtext.pipeline.engine import exchange, lifecycle
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import Outcome
from webtext.pipeline.engine.stage import Stage, State
from webtext.pipeline.engine.task import Order


class Executor(Protocol):
    def submit(self, order: Order) -> Future[Outcome]:
        """Has `task.run_task` called with the order, in any process that can reach the output folder."""


def run_stages(
    build: Build, stages: Sequence[Stage], executor: Executor, progress: Progress | None = None
) -> State:
    """Beam takes the same course, as a graph: see executors/beam/transforms.py."""
    state, progress = State(build), progress or Progress()
    for stage in stages:
        state = lifecycle.begin(state, stage)
        for phase in range(0 if state.current.reused else len(stage.phases)):
            orders = _with_messages(lifecycle.plan(state, stage, phase), state.previous)
            progress.phase_started(stage, phase, len(orders))
            running = [executor.submit(order) for order in orders]
            for future in as_completed(running):
                future.result()  # the first error ends the build
            state = lifecycle.close_phase(state, [future.result() for future in running])
        state = lifecycle.commit(state, stage)
        progress.stage_finished(state.current)
    return state


def _with_messages(orders: Sequence[Order], senders: Sequence[Outcome]) -> list[Order]:
    inboxes = defaultdict(list)
    for sender, outcome in enumerate(senders):
        for receiver, message in exchange.references(sender, outcome):
            inboxes[receiver].append(message)
    assert max(inboxes, default=-1) < len(orders), "rows were sent to a task that the phase does not have"
    return [replace(order, inbox=inboxes[order.index]) for order in orders]

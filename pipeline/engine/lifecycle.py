"""A stage's life: `begin`, then `plan` and `close` each of its `steps`, then `commit`.

Each function maps one state to the next, so a loop on the driver and a Beam graph take the same course.
"""

import dataclasses
import os
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from webtext.pipeline.engine import exchange, records, redo
from webtext.pipeline.engine.build import work_folder
from webtext.pipeline.engine.layers import COLUMNS, LAYERS
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import Outcome, Record
from webtext.pipeline.engine.stage import RECORDS, Stage, State
from webtext.pipeline.engine.task import ATTEMPT, RECEIPT, Order, sort_batches
from webtext.pipeline.engine.visibility import INPUTS, REQUEST
from webtext.pipeline.io import storage
from webtext.schemas.errors import WebtextError

RECORD = "record"


class Step(NamedTuple):
    """A set of tasks that run together: those of a phase, or those that sort what it sent."""

    phase: int
    sorts: bool


def steps(stage: Stage) -> list[Step]:
    return [Step(phase, sorts) for phase in range(len(stage.phases)) for sorts in (False, True)][:-1]


def begin(state: State, stage: Stage) -> State:
    """Finds the stage's record, here or in a reused build, or else opens a new one."""
    request = state.request
    if request.branches and not stage.branch:  # they have ended, and may name a million files
        request = request.without_inputs()
    build = request.on(stage.branch)
    source = build.source if stage.branch else None
    asked = [getattr(build, name) for name in REQUEST if name in stage.needs and name != INPUTS]
    record = Record(
        stage=stage.name,
        branch=stage.branch,
        variant=stage.variant,
        source=source,
        keeps=stage.keeps,
        started=time.time(),
    )
    is_first = not any(stage.branch in ("", earlier.branch) for earlier in state.done.values())
    key = records.digest([stage.key, source, asked])
    state = State(request, state.done | {stage.label: record}, stage.access, key)
    folders = _folders(state, _input_key(state))
    if stage.name in build.redo:
        redo.clear(build, folders[0])
    else:
        for folder in folders:
            found = records.load(Record, folder, RECORD)
            if found and (stage.is_final is None or stage.is_final(state.build, found)):
                return _with_current(state, replace(found, branch=stage.branch, reused=True))
    storage.remove([records.path_of(folders[0], RECORD)])
    record.folder, record.entered = folders[0], None if is_first else sum(part.rows for part in state.input)
    return dataclasses.replace(state, partitions=stage.partition_count(state))


def _input_key(state: State) -> object:
    """By content, so a change upstream that leaves these parts as they were stops here."""
    needs = state.access.needs
    parts = state.input + [part for name in needs for part in state.output(name)]
    others = [record.folder for record in state.done.values()] if RECORDS in needs else []
    inputs = state.build.inputs if INPUTS in needs else None
    return [part.digest for part in parts], [*map(os.path.basename, others)], inputs, _counts_sources(state)


def _folders(state: State, key: object) -> list[str]:
    """Where the running stage's work on something may lie. Only the first is ever written."""
    name = f"{state.current.stage}-{records.digest([state.key, key])}"
    return [f"{work_folder(output)}/{name}" for output in (state.request.output, *state.request.reuse)]


def _counts_sources(state: State) -> bool:
    return bool(state.request.settings.sources) and not state.current.branch


def plan(state: State, stage: Stage, step: Step, progress: Progress) -> list[Order]:
    if state.current.reused:
        return []
    if step.sorts:
        return _plan_sorting(state, step.phase)
    orders = _plan_phase(state, stage, step.phase)
    progress.phase_started(stage, step.phase, len(orders))
    return orders


def _plan_phase(state: State, stage: Stage, number: int) -> list[Order]:
    phase = stage.phases[number]
    pieces, inboxes, empty = phase.over(state), exchange.inboxes(state.senders), exchange.Inbox()
    assert all(to in range(len(pieces)) for to in inboxes), "rows were sent to a task that does not exist"
    order = partial(
        _order_maker(state, number, len(pieces)),
        work=phase.work,
        group_size=exchange.group_size(len(pieces)),
        memory_gb=phase.memory_gb,
        side_by_side=phase.side_by_side,
        alone=phase.alone,
    )

    def order_for(index: int, piece: object) -> Order:
        inbox = inboxes.get(index, empty)
        own = partial(order, index=index, piece=piece, inbox=inbox)
        if phase.cache_key:
            folders = _folders(state, [number, phase.cache_key(piece)])
            look_in = () if stage.name in state.request.redo else folders
            return own(folder=folders[0], look_in=look_in, receipt=RECEIPT)
        receipt = f"receipts/{number}-{index:05d}-of-{len(pieces)}"
        if stage.is_final is None:
            return own(receipt=receipt)
        # Only for a second attempt in this run, which has waited for the first.
        return own(
            receipt=f"{receipt}-{state.request.run_id}-{inbox.digest()}" if phase.side_by_side else None
        )

    return [order_for(index, piece) for index, piece in enumerate(pieces)]


def _plan_sorting(state: State, number: int) -> list[Order]:
    """Most phases need none."""
    inboxes = exchange.batches_to_sort(state.previous)
    order = partial(_order_maker(state, number, len(inboxes)), work=sort_batches, piece=None)
    return [
        order(index=index, inbox=inbox, receipt=f"receipts/{number}-{inbox.digest()}")
        for index, inbox in enumerate(inboxes)
    ]


def _order_maker(state: State, phase: int, count: int) -> partial[Order]:
    return partial(
        Order,
        build=state.build.without_inputs(),
        stage=state.current.stage,
        folder=state.current.folder,
        look_in=[state.current.folder],
        counts_sources=_counts_sources(state),
        phase=phase,
        count=count,
        partitions=state.partitions,
    )


def close(state: State, stage: Stage, step: Step, outcomes: Sequence[Outcome]) -> State:
    if step.sorts and not outcomes:
        return state
    if stage.phases[step.phase + step.sorts].frees_inbox and not state.request.clustered:
        storage.remove(part.path for sender in state.senders for part in sender.of(records.SPILL))
    record = state.current.copy()
    for outcome in outcomes:
        record.add(outcome)
    # After sorting, the first senders' addresses are of no more use, and may be gigabytes.
    previous = [replace(outcome, addresses=b"") for outcome in state.previous] if step.sorts else outcomes
    return dataclasses.replace(_with_current(state, record), previous=previous, senders=outcomes)


def commit(state: State, stage: Stage, progress: Progress) -> State:
    if not (record := state.current).reused:
        _check_verdicts(record, stage)
        outputs = (records.KEPT, LAYERS, COLUMNS, *records.REPORTS, *stage.gives)
        record = replace(
            record,
            parts=[part for part in record.parts if part.output in outputs],
            meanings={
                reason: text for reason, text in (stage.reasons or {}).items() if reason in record.drops
            },
            seconds=time.time() - record.started,
        )
        record.final = stage.is_final is None or stage.is_final(state.build, record)
        records.save(record, record.folder, RECORD)
        if not state.request.clustered:  # a cluster may yet run a phase again, for what a lost worker held
            _sweep(record.folder, [record])
    progress.stage_finished(record)
    access = state.access._replace(needs=(*state.access.needs, RECORDS))  # for whoever runs the stages
    return dataclasses.replace(_with_current(state, record), access=access, previous=(), senders=())


def _check_verdicts(record: Record, stage: Stage) -> None:
    lost = (record.entered or 0) - record.kept - sum(record.drops.values())
    if lost > 0 and record.gives_verdicts:
        raise WebtextError(f"the {stage.name} stage neither kept nor dropped {lost:,} of its rows")
    if stage.reasons is not None and (unknown := sorted(set(record.drops) - set(stage.reasons))):
        raise WebtextError(
            f"the {stage.name} stage drops rows as {unknown[0]!r}, which is not in its reasons"
        )


def tidy(folder: str, done: Sequence[Record]) -> None:
    """After a build, removes what its stages left in the work folder on earlier runs, and their scratch.

    Stages that it did not reach keep their work: `--until links` must not cost the next run its dedup.
    """
    _sweep(folder, done, prefixes=("run-", *(f"{record.stage}-" for record in done)))


def _sweep(folder: str, wanted: Sequence[Record], prefixes: Sequence[str] = ("",)) -> None:
    """Removes all below `folder` that starts with one of `prefixes`, except what these records name."""
    paths = {records.path_of(record.folder, RECORD) for record in wanted}
    paths |= {file.path for record in wanted for part in record.parts for file in (part, *part.layers)}
    caches, starts = {name for record in wanted for name in record.caches}, tuple(prefixes)

    def is_stale(path: str) -> bool:
        name, _, below = path[len(folder) + 1 :].partition("/")
        if below.startswith(ATTEMPT):
            name += "/" + below.partition("/")[0]
        is_cached = name in caches and not path.endswith(storage.UNFINISHED)
        return name.startswith(starts) and not is_cached and path not in paths

    storage.remove(filter(is_stale, storage.walk(folder)))
    storage.remove_empty_folders(folder)


def _with_current(state: State, record: Record) -> State:
    return dataclasses.replace(state, done=state.done | {next(reversed(state.done)): record})

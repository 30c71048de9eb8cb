"""A stage's life: begin, plan and close each phase, commit. Each function maps one state to the next.

Between two phases the exchange may need tasks of its own, which are planned and closed in the same way.
"""

import dataclasses
import time
from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from webtext.pipeline.engine import exchange, records
from webtext.pipeline.engine.build import work_folder
from webtext.pipeline.engine.records import Outcome, Record
from webtext.pipeline.engine.stage import Stage, State
from webtext.pipeline.engine.task import Order, sort_batches
from webtext.pipeline.io import storage
from webtext.schemas.errors import WebtextError

RECORD = "record"


def begin(state: State, stage: Stage) -> State:
    """Finds the stage's record, here or in a reused build, or else opens a new one."""
    if not stage.branch and state.request.branches:  # they have ended, and may name a million files
        state = dataclasses.replace(state, request=state.request.without_inputs())
    build, needs = state.request.on(stage.branch), needs_of(stage.branch, state.records)
    if stage.adds_columns:
        needs = [label for label in needs if not state.records[label].of(records.COLUMNS)]
    source = build.source if stage.branch else None
    fingerprints = [state.records[label].fingerprint() for label in needs]
    key = [stage.prepared(state.request).key, fingerprints, source, source and build.takedowns]
    name = f"{stage.name}-{records.digest(key)}"
    own_folder = f"{work_folder(build.output)}/{name}"
    outputs = [build.output, *build.reuse]
    if stage.name in build.redo:
        storage.remove(storage.walk(own_folder))
        outputs = []
    for output in outputs:
        folder = f"{work_folder(output)}/{name}"
        record = records.load(Record, folder, RECORD)
        if record and (stage.is_final is None or stage.is_final(build, record)):
            record = replace(record, branch=stage.branch, needs=needs, folder=folder, reused=True)
            return _with_record(state, stage.label, record)
    storage.remove([records.path_of(own_folder, RECORD)])
    record = Record(
        stage=stage.name,
        branch=stage.branch,
        variant=stage.variant,
        source=source,
        keeps=stage.keeps,
        needs=needs,
        entered=sum(state.records[label].kept for label in needs),
        folder=own_folder,
        started=time.time(),
    )
    state = _with_record(state, stage.label, record)
    return dataclasses.replace(state, previous=(), senders=(), partitions=stage.partition_count(state))


def needs_of(branch: str, done: Mapping[str, Record]) -> list[str]:
    """The stages whose output the next one reads: the last to give verdicts, and all that came after it.

    A stage on a branch looks back along that branch alone. The first on none looks back along each.
    """
    needs: list[str] = []
    settled = set()
    for label, record in reversed(list(done.items())):
        if record.branch in settled or branch not in ("", record.branch):
            continue
        needs.insert(0, label)
        if record.gives_verdicts:
            if not record.branch:
                break
            settled.add(record.branch)
    return needs


def plan(state: State, stage: Stage, number: int) -> list[Order]:
    if state.current.reused:
        return []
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

    def receipt(index: int, inbox: exchange.Inbox) -> str | None:
        name = f"receipts/{number}-{index:05d}"
        if stage.is_final is None:
            return name
        # Only for a second attempt in this run, which has waited for the first.
        return f"{name}-{state.build.run_id}-{inbox.digest()}" if phase.side_by_side else None

    return [
        order(
            piece=piece,
            index=index,
            inbox=(inbox := inboxes.get(index, empty)),
            receipt=receipt(index, inbox),
        )
        for index, piece in enumerate(pieces)
    ]


def close_phase(state: State, outcomes: Sequence[Outcome]) -> State:
    return dataclasses.replace(_with_outcomes(state, outcomes), previous=outcomes, senders=outcomes)


def plan_sorting(state: State, number: int) -> list[Order]:
    """The tasks that sort what phase `number` sent. Most phases need none."""
    inboxes = exchange.batches_to_sort(state.previous)
    order = partial(_order_maker(state, number, len(inboxes)), work=sort_batches, piece=None)
    return [
        order(index=index, inbox=inbox, receipt=f"receipts/{number}-{inbox.digest()}")
        for index, inbox in enumerate(inboxes)
    ]


def close_sorting(state: State, outcomes: Sequence[Outcome]) -> State:
    if not outcomes:
        return state
    previous = [replace(outcome, addresses=b"") for outcome in state.previous]  # these may be gigabytes
    return dataclasses.replace(_with_outcomes(state, outcomes), previous=previous, senders=outcomes)


def _order_maker(state: State, phase: int, count: int) -> partial[Order]:
    return partial(
        Order,
        build=state.build.without_inputs(),
        stage=state.current.stage,
        folder=state.current.folder,
        phase=phase,
        count=count,
        partitions=state.partitions,
    )


def _with_outcomes(state: State, outcomes: Sequence[Outcome]) -> State:
    record = replace(state.current, parts=list(state.current.parts), facts=dict(state.current.facts))
    for outcome in outcomes:
        record.add(outcome)
    return _with_current(state, record)


def commit(state: State, stage: Stage) -> State:
    if state.current.reused:
        return state
    lost = state.current.entered - state.current.kept - sum(state.current.drops.values())
    if lost > 0 and state.current.gives_verdicts:
        raise WebtextError(f"the {stage.name} stage neither kept nor dropped {lost:,} of its rows")
    outputs = (records.KEPT, records.COLUMNS, *records.REPORTS, *stage.outputs)
    record = replace(
        state.current,
        parts=[part for part in state.current.parts if part.output in outputs],
        seconds=time.time() - state.current.started,
    )
    record.final = stage.is_final is None or stage.is_final(state.build, record)
    records.save(record, record.folder, RECORD)
    if not state.build.clustered:  # a cluster may yet run a phase again, to replace what a lost worker held
        _sweep(record.folder, [record])
    return dataclasses.replace(_with_current(state, record), previous=(), senders=())


def tidy(folder: str, done: Sequence[Record]) -> None:
    """After a build, removes what its stages left in the work folder on earlier runs, and their scratch.

    Stages that it did not reach keep their work: `--until links` must not cost the next run its dedup.
    """
    _sweep(folder, done, prefixes=("run-", *(f"{record.stage}-" for record in done)))


def _sweep(folder: str, wanted: Sequence[Record], prefixes: Sequence[str] = ("",)) -> None:
    """Removes all below `folder` that starts with one of `prefixes`, except these records and their parts."""
    starts = tuple(f"{folder}/{prefix}" for prefix in prefixes)
    paths = {records.path_of(record.folder, RECORD) for record in wanted}
    paths |= {part.path for record in wanted for part in record.parts}
    storage.remove(path for path in storage.walk(folder) if path.startswith(starts) and path not in paths)
    storage.remove_empty_folders(folder)


def _with_record(state: State, label: str, record: Record) -> State:
    return dataclasses.replace(state, records=state.records | {label: record})


def _with_current(state: State, record: Record) -> State:
    return _with_record(state, next(reversed(state.records)), record)

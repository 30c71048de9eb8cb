"""A stage's life: begin, plan and close each phase, commit. Each function maps one state to the next."""

import dataclasses
import time
from collections.abc import Sequence

from msgspec.structs import replace

from webtext.pipeline import storage
from webtext.pipeline.engine import records
from webtext.pipeline.engine.build import work_folder
from webtext.pipeline.engine.records import Outcome, Record
from webtext.pipeline.engine.stage import Stage, State
from webtext.pipeline.engine.task import Order

RECORD = "record"


def begin(state: State, stage: Stage) -> State:
    """Finds the stage's record, here or in a reused build, or else opens a new one."""
    build = state.build
    needs = [state.records[name].fingerprint() for name in stage.needs if name in state.records]
    name = f"{stage.name}-{records.digest([stage.prepared(build).key, needs])}"
    for output in (build.output, *build.reuse):
        folder = f"{work_folder(output)}/{name}"
        record = records.load(Record, folder, RECORD)
        if record and (stage.is_final is None or stage.is_final(build, record)):
            return _with_record(state, replace(record, folder=folder, reused=True))
    record = Record(stage=stage.name, folder=f"{work_folder(build.output)}/{name}", started=time.time())
    storage.remove([f"{record.folder}/{RECORD}.json"])
    state = _with_record(state, record)
    return dataclasses.replace(state, previous=(), partitions=stage.partition_count(state))


def plan(state: State, stage: Stage, phase: int) -> list[Order]:
    if state.current.reused:
        return []
    pieces = stage.phases[phase].over(state)
    build = state.build.without_inputs()
    return [
        Order(
            work=stage.phases[phase].work,
            piece=piece,
            build=build,
            stage=stage.name,
            folder=state.current.folder,
            phase=phase,
            index=index,
            count=len(pieces),
            partitions=state.partitions,
            resumable=stage.is_final is None,
        )
        for index, piece in enumerate(pieces)
    ]


def close_phase(state: State, outcomes: Sequence[Outcome]) -> State:
    record = replace(state.current, parts=list(state.current.parts), facts=dict(state.current.facts))
    for outcome in outcomes:
        record.add(outcome)
    return dataclasses.replace(_with_record(state, record), previous=outcomes)


def commit(state: State, stage: Stage) -> State:
    if stage.ends_input:
        state = dataclasses.replace(state, build=state.build.without_inputs())
    if state.current.reused:
        return state
    outputs = (records.KEPT, records.LEDGER, records.SAMPLES, *stage.outputs)
    record = replace(
        state.current,
        parts=[part for part in state.current.parts if part.output in outputs],
        seconds=time.time() - state.current.started,
    )
    record.final = stage.is_final is None or stage.is_final(state.build, record)
    records.save(record, record.folder, RECORD)
    if not state.build.clustered:  # a cluster may yet run a phase again, to replace what a lost worker held
        _sweep(record.folder, [record])
    return dataclasses.replace(_with_record(state, record), previous=())


def tidy(folder: str, done: Sequence[Record]) -> None:
    """After a build, removes what its stages left in the work folder on earlier runs, and their scratch.

    Stages that it did not reach keep their work: `--until links` must not cost the next run its dedup.
    """
    _sweep(folder, done, prefixes=("run-", *(f"{record.stage}-" for record in done)))


def _sweep(folder: str, wanted: Sequence[Record], prefixes: Sequence[str] = ("",)) -> None:
    """Removes all below `folder` that starts with one of `prefixes`, except these records and their parts."""
    starts = tuple(f"{folder}/{prefix}" for prefix in prefixes)
    paths = {f"{record.folder}/{RECORD}.json" for record in wanted}
    paths |= {part.path for record in wanted for part in record.parts}
    storage.remove(path for path in storage.walk(folder) if path.startswith(starts) and path not in paths)
    storage.remove_empty_folders(folder)


def _with_record(state: State, record: Record) -> State:
    return dataclasses.replace(state, records=state.records | {record.stage: record})

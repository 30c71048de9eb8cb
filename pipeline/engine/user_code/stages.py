"""A stage from a user's own file, and how it becomes one of the engine's.

Its tasks may keep a document in any phase and in any task. So `keep` only records the document's address.
Two more phases send each address to the task that has the document's part, and write that part's layer.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine import layers, stage
from webtext.pipeline.engine.parts import Part, bundle, common_schema, read
from webtext.pipeline.engine.stage import Phase, State
from webtext.pipeline.engine.task import Column, Task
from webtext.pipeline.engine.user_code import packing, running
from webtext.pipeline.engine.visibility import visible_settings
from webtext.schemas import columns, tables
from webtext.schemas.errors import UsageError, WebtextError
from webtext.schemas.reasons import KEPT
from webtext.schemas.settings import Settings

ADDRESS = "webtext.address"  # a part's number among the input, times 2**32, plus the row's place in it
_KEPT = "addresses"  # a scratch output
_TWO_VERDICTS = (
    "a stage of your own gives a document more than one verdict: keep or drop each once. "
    "To repeat some, set select.copies"
)

Masking = Callable[[pa.Table, str], pa.Table]  # hides private data in columns of this source's documents


@dataclass(frozen=True)
class Stage:
    """A stage of your own, for `webtext.build(stages=...)`. docs/extending.md has a whole example."""

    name: str
    _: KW_ONLY
    phases: Sequence[Callable[["StageTask"], None]]  # the first reads the documents, and the rest receive
    after: str = "score"  # the stage that it follows: filter, dedup, score, select, or another of your own
    reasons: Mapping[str, str] = field(default_factory=dict)  # for dropping, each with a sentence
    needs: Sequence[str] = ()  # the columns from earlier stages that it reads, such as "quality"
    gives: Sequence[str] = ()  # the columns that it adds, and "text" if it changes that
    settings: Sequence[str] = ()  # those of the build's that it reads, such as "dedup.threshold"


class _Piece(NamedTuple):
    schema: pa.Schema  # common to all documents
    parts: Sequence[tuple[int, Part]] = ()  # each with its number


class StageTask:
    """What a phase of your own is called with."""

    def __init__(self, task: Task[_Piece], gives: Sequence[str], masking: Masking) -> None:
        self._task, self._gives, self._masking = task, gives, masking
        self.index, self.partitions, self.settings = task.index, task.partitions, task.settings
        self.send, self.note = task.send, task.note

    def batches(self) -> Iterator[pa.Table]:
        """In the first phase, this task's share of the documents."""
        schema = self._task.piece.schema
        for number, part in self._task.piece.parts:
            first = number << 32
            for batch in part.batches([name for name in part.schema().names if name in schema.names]):
                yield columns.widen(batch, schema).append_column(ADDRESS, [first + np.arange(len(batch))])
                first += len(batch)
                self._task.advance(len(batch))

    def receive(self) -> pa.Table:
        """What the phase before sent to this task, in the order of the documents."""
        return self._task.receive(self._task.piece.schema.append(pa.field(ADDRESS, pa.int64())))

    def keep(self, documents: pa.Table) -> None:
        if not len(documents):
            return
        if missing := [name for name in (ADDRESS, *self._gives) if name not in documents.column_names]:
            raise ValueError(f"the documents that it keeps lack the column {missing[0]}")
        kept = documents.select([ADDRESS])
        for name in self._gives:
            kept = kept.append_column(*columns.from_array(name, documents[name].combine_chunks()))
        self._task.write(_KEPT, kept)

    def drop(self, documents: pa.Table, reason: Column, detail: Column = None) -> None:
        if detail is not None and len(documents):
            details = pa.table({"detail": [detail] * len(documents) if isinstance(detail, str) else detail})
            for source in documents["source"].unique().to_pylist():
                details = self._masking(details, source)
            detail = details["detail"]
        self._task.drop(documents, reason, detail)


def engine_stage(own: Stage, masking: Masking) -> stage.Stage:
    code = packing.pack(f"the {own.name} stage", _Phases(tuple(own.phases)), own.phases[0].__module__)
    phases = [
        Phase(partial(_run_phase, code, number, own.gives, masking), over=_partitions if number else _input)
        for number in range(len(own.phases))
    ]
    return stage.Stage(
        own.name,
        phases=[
            *phases,
            Phase(_route_addresses, over=_kept_addresses, weight=0.1),
            Phase(partial(_write_layers, masking), over=_pieces_to_write, weight=0.2),
        ],
        settings=own.settings,
        needs=("documents", *own.needs),
        gives=own.gives,
        reasons=own.reasons,
        find=lambda build: (code, own.gives, dict(own.reasons), masking),
    )


def check(own: Stage) -> None:
    if not isinstance(own, Stage):
        raise UsageError(f"stages takes a list of webtext.Stage, not a {type(own).__name__}")
    if not own.name.isidentifier():
        raise UsageError(f"a stage's name has only letters, digits and _, unlike {own.name!r}")
    if not own.phases or not all(map(callable, own.phases)):
        raise UsageError(f"the phases of the {own.name} stage must be a list of functions that take a task")
    if any(isinstance(names, str) for names in (own.needs, own.gives, own.settings)):
        raise UsageError(
            f"the needs, gives and settings of the {own.name} stage must each be a list of names"
        )
    if not isinstance(own.reasons, Mapping) or {"", KEPT} & set(own.reasons):
        raise UsageError(
            f'the reasons of the {own.name} stage must map names other than "{KEPT}" to sentences'
        )
    for name in own.settings:
        try:
            visible_settings(Settings(), [name])
        except (AttributeError, KeyError):
            raise UsageError(f"the {own.name} stage reads {name}, which is no setting") from None
    if ours := [name for name in own.gives if name != "text" and not tables.is_open(name)]:
        raise UsageError(f"the {own.name} stage gives {ours[0]!r}, which is a column of webtext's own")


class _Phases(NamedTuple):
    functions: Sequence[Callable[[StageTask], None]]

    def __call__(self, call: tuple[int, StageTask]) -> None:
        self.functions[call[0]](call[1])


def _schema(state: State) -> pa.Schema:
    return pa.schema(field for field in common_schema(state.input) if tables.is_shown(field.name))


def _input(state: State) -> list[_Piece]:
    schema, numbers = _schema(state), iter(range(len(state.input)))
    return [_Piece(schema, [(next(numbers), part) for part in parts]) for parts in bundle(state.input)]


def _partitions(state: State) -> list[_Piece]:
    return [_Piece(_schema(state))] * state.partitions if state.input else []


def _run_phase(
    code: running.UserCode, number: int, gives: Sequence[str], masking: Masking, task: Task[_Piece]
) -> None:
    phases = running.load(code)
    try:
        phases((number, StageTask(task, gives, masking)))
    except (WebtextError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise WebtextError(f"{code.name} raised {running.describe_error(error)}") from error
    task.depend_on(phases.opened)


def _kept_addresses(state: State) -> list[tuple[list[Part], list[int]]]:
    """Bundles of addresses. Each comes with the number of the first part of every input piece."""
    firsts = [piece.parts[0][0] for piece in _input(state)]
    return [(addresses, firsts) for addresses in bundle(state.current.of(_KEPT))]


def _route_addresses(task: Task[tuple[list[Part], list[int]]]) -> None:
    addresses, firsts = task.piece
    for kept in (batch for part in addresses for batch in part.batches()):
        task.send(np.searchsorted(firsts, kept[ADDRESS].to_numpy() >> 32, side="right") - 1, kept)


def _pieces_to_write(state: State) -> list[_Piece]:
    verdicts = sum(part.rows for part in state.current.of(_KEPT)) + sum(state.current.drops.values())
    if verdicts > sum(part.rows for part in state.input):
        raise WebtextError(_TWO_VERDICTS)
    return _input(state) if state.current.of(_KEPT) else []


def _write_layers(masking: Masking, task: Task[_Piece]) -> None:
    kept = task.receive(pa.schema({ADDRESS: pa.int64()})).sort_by(ADDRESS)
    addresses = kept[ADDRESS].to_numpy()
    if (np.diff(addresses) == 0).any():
        raise WebtextError(_TWO_VERDICTS)
    for number, part in task.piece.parts:
        start, stop = addresses.searchsorted([number << 32, (number + 1) << 32])
        stays = np.isin(np.arange(part.rows), addresses[start:stop] - (number << 32))
        changes = kept[start:stop].drop_columns(ADDRESS)
        if "text" in changes.column_names:
            changes = columns.with_column(changes, "text", changes["text"].cast(pa.large_string()))
            if changes["text"].null_count:
                raise WebtextError("a stage of your own keeps a document whose text is null")
            changes = layers.changes(read([part], ["text"]).filter(stays), changes)
        if changes.num_columns and len(changes):
            changes = masking(changes, read([part], ["source"])["source"][0].as_py())  # a part has one source
        task.keep_part(part, stays, changes)

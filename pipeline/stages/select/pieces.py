"""What the stage's phases work on, and the small tables that they hand to one another."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from webtext.pipeline.engine.parts import Part, bundle, common_schema, read
from webtext.pipeline.engine.stage import State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.select.order import LAST, Filling
from webtext.pipeline.stages.select.wishes import Wish

# A record for each document of a piece, in order. Each phase that adds to them writes them anew.
JUDGED = np.dtype(
    [
        ("wish", np.int32),  # its source's place among the wishes
        ("reason", np.int8),  # its place in REASONS, or WANTED
        ("score", np.float64),
        ("key", "S16"),
        ("draw", np.uint64),  # decides whether it is held out
        ("weight", np.int64),  # its bytes, and later its tokens in the training split
    ]
)
WANTED = -1
RECORDS, CUTS = "judged", "cuts"


class Cuts(msgspec.Struct, frozen=True):
    """Where one source's order of merit is cut."""

    top: bytes = LAST  # the last key within `select.top`
    sample: bytes = b""  # the last that the tokenizer learns from, if there is a budget
    sure_draw: int | None = None  # the lowest among the documents that stay whatever the tokenizer, if needed
    passes: int = 1  # how often all the documents are trained on
    rest: Filling = Filling([], [], 0)  # those that are trained on once more
    scores: dict[str, float | None] = {}  # the lowest that is within "top" and within "tokens"


class Piece(NamedTuple):
    parts: list[Part]
    schema: pa.Schema  # common to all pieces
    wishes: Sequence[Wish]
    judged: Part | None
    cuts: list[Cuts]  # by wish


class SourcePiece(NamedTuple):
    """A task's index is the place of its wish."""

    wish: Wish
    judged: list[Part]
    cuts: list[Cuts]


def pieces(wishes: Sequence[Wish], state: State) -> list[Piece]:
    schema, cuts = common_schema(state.input), _cuts(state) or [Cuts()] * len(wishes)
    judged = _latest(state, RECORDS)
    return [
        Piece(parts, schema, wishes, judged.get(index), cuts)
        for index, parts in enumerate(bundle(state.input))
    ]


def sources(wishes: Sequence[Wish], state: State) -> list[SourcePiece]:
    return [SourcePiece(wish, [*_latest(state, RECORDS).values()], _cuts(state)) for wish in wishes]


def save_records(task: Task[Any], records: np.ndarray) -> None:
    task.write(RECORDS, pa.table({"records": pa.array([records.tobytes()], pa.large_binary())}))


def load_records(part: Part | None) -> np.ndarray:
    assert part
    return np.frombuffer(read([part])["records"][0].as_buffer(), JUDGED)


def save_cuts(task: Task[SourcePiece], cuts: Cuts) -> None:
    task.write(CUTS, pa.table({"cuts": [msgspec.msgpack.encode(cuts)]}))


def wanted(task: Task[SourcePiece], last_key: bytes = LAST) -> Iterator[np.ndarray]:
    """The records of the source's documents that no condition drops, as far as `last_key`."""
    for records in map(load_records, task.piece.judged):
        own = records[(records["wish"] == task.index) & (records["reason"] == WANTED)]
        yield own[own["key"] <= last_key]


def with_records(piece: Piece, columns: Sequence[str] | None = None) -> Iterator[tuple[pa.Table, np.ndarray]]:
    records, start = load_records(piece.judged), 0
    for batch in (batch for part in piece.parts for batch in part.batches(columns)):
        yield batch, records[start : start + len(batch)]
        start += len(batch)


def within(records: np.ndarray, last_keys: Sequence[bytes]) -> np.ndarray:
    """Which documents are wanted, and come no later than their source's last key."""
    return (records["reason"] == WANTED) & (records["key"] <= np.array(last_keys, "S16")[records["wish"]])


def _latest(state: State, output: str) -> dict[int, Part]:
    return {part.task: part for part in state.current.of(output)}


def _cuts(state: State) -> list[Cuts]:
    stored = (read([part])["cuts"][0].as_py() for part in _latest(state, CUTS).values())
    return [msgspec.msgpack.decode(data, type=Cuts) for data in stored]

"""How select, holdout and budget compare all documents with one another, without moving their text.

Each stage has three phases. First, a task for each piece writes a narrow table with a row for each document.
Then one task reads all those tables, decides, and sends a record back for each document. Last, a task for
each piece writes its layers. A document's address is its piece's index times 2**32, plus its row there.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine.layers import LAYERS
from webtext.pipeline.engine.parts import Part, bundle, read
from webtext.pipeline.engine.stage import State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.select import attributes, sorting

ROW_BITS = 32


class SelectionInput(NamedTuple):
    """What a task of the first or last phase is given: one piece of the corpus."""

    parts: list[Part]
    schema: pa.Schema  # what expressions see, common to all pieces
    saved: dict[str, list[Part]]  # files that earlier phases wrote, by the name of their output
    needs_layers: bool = True  # false if the stage changes no document of any piece

    def read(self, columns: Iterable[str]) -> pa.Table:
        return attributes.read(self.parts, self.schema, set(columns))


def pieces(state: State, own: Sequence[str] = (), shared: Sequence[str] = ()) -> list[SelectionInput]:
    """Each piece gets its own file of every output in `own`, and all files of those in `shared`."""
    schema = attributes.schema_of(state.input)
    by_task = {name: {part.task: part for part in state.current.of(name)} for name in own}
    common = {name: state.current.of(name) for name in shared}
    return [
        SelectionInput(parts, schema, common | {name: [by_task[name][index]] for name in own})
        for index, parts in enumerate(bundle(state.input))
    ]


def read_with_addresses(narrow: Sequence[Part]) -> Iterator[tuple[int, pa.Table]]:
    """Each piece's table, with the address of its first row."""
    return ((part.task << ROW_BITS, read([part])) for part in narrow)


def send_back(task: Task[Any], batches: Iterable[np.ndarray], channel: str = "") -> None:
    """Sends each record to its document's piece. They are sorted, so a piece gets few, large batches."""
    for records in sorting.external_sort(batches, ["address"]):
        columns = {name: np.ascontiguousarray(records[name]) for name in records.dtype.names or ()}
        task.send(records["address"] >> ROW_BITS, pa.table(columns), channel)


def received(task: Task[SelectionInput], kind: np.dtype, channel: str = "") -> tuple[np.ndarray, np.ndarray]:
    """The rows of this piece that were sent a record, and those records."""
    batches = list(task.receive_batches(channel))
    records = np.zeros(sum(map(len, batches)), kind)
    for name in (kind.names or ()) if batches else ():
        records[name] = pa.concat_tables(batches)[name].to_numpy()
    return records["address"] - (task.index << ROW_BITS), records


def keep(task: Task[SelectionInput], stays: np.ndarray, changes: pa.Table, output: str = LAYERS) -> None:
    """Writes each part's layer. `changes` has a row for every document of the piece, or has no columns."""
    start = 0
    for part in task.piece.parts:
        own = stays[start : start + part.rows]
        task.keep_part(
            part, own, changes[start : start + part.rows].filter(own) if changes.num_columns else None, output
        )
        start += part.rows

"""Counts each document's duplicates, and its words again if a stage since the filter changes text."""

from functools import partial

import numpy as np
import pyarrow as pa

from webtext.pipeline.common import ids
from webtext.pipeline.common.counts import text_counts
from webtext.pipeline.engine.layers import COLUMNS
from webtext.pipeline.engine.parts import Part, bundle, read
from webtext.pipeline.engine.stage import Phase, Stage, State, if_sent, input_parts, partitions
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.dedup.pieces import KEEPERS
from webtext.schemas import tables


def _pieces_and_keepers(state: State) -> list[list[Part]]:
    keepers = state.output(KEEPERS)
    return [*input_parts(state), *bundle(keepers)] if keepers and state.input else []


def send_ids(task: Task[list[Part]]) -> None:
    """Partitions both sides of a join by id: the documents, and dedup's KEEPERS.

    KEEPERS has a row for each dropped duplicate, with the id of the document that was kept in its place.
    """
    rows = read(task.piece, ["id"])
    if task.piece[0].output == KEEPERS:
        task.send(ids.partition(rows["id"], task.partitions), rows, KEEPERS)
    else:
        places = pa.table(
            {"id": rows["id"], "piece": np.full(len(rows), task.index), "row": np.arange(len(rows))}
        )
        task.send(ids.partition(rows["id"], task.partitions), places)


def count_duplicates(task: Task[int]) -> None:
    """Joins one partition, and sends each count back to its document's piece."""
    places, keepers = list(task.receive_batches()), list(task.receive_batches(KEEPERS))
    if places and keepers:
        counts = pa.concat_tables(keepers).group_by("id", use_threads=False).aggregate([([], "count_all")])
        found = pa.concat_tables(places).join(counts, "id", join_type="inner", use_threads=False)
        task.send(found["piece"].to_numpy(), found.select(["row", "count_all"]))


def add_attributes(recounts: bool, task: Task[list[Part]]) -> None:
    duplicates, start = np.zeros(sum(part.rows for part in task.piece), np.int64), 0
    for found in task.receive_batches():
        duplicates[found["row"].to_numpy()] = found["count_all"].to_numpy()
    for part in task.piece:
        added = pa.table({tables.DUPLICATES: duplicates[start : start + part.rows]})
        if recounts:
            counted = pa.concat_tables(text_counts(batch["text"]) for batch in part.batches(["text"]))
            added = counted.append_column(tables.DUPLICATES, added[0])
        task.keep_part(part, changes=added, output=COLUMNS)
        task.advance(part.rows)
        start += part.rows


def attributes_stage(*, recounts: bool) -> Stage:
    return Stage(
        "select",
        variant="attributes",
        needs=("documents", *[tables.BYTES] * (not recounts)),
        optional_needs=(KEEPERS,),
        gives=(tables.DUPLICATES,),
        adds_columns=True,
        find=lambda build: recounts,
        input_bytes=lambda state: 100 * sum(part.rows for part in state.input),  # of ids and places
        phases=(
            Phase(send_ids, over=_pieces_and_keepers),
            Phase(count_duplicates, over=if_sent(partitions)),
            Phase(partial(add_attributes, recounts), over=input_parts),
        ),
    )

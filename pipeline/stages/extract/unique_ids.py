"""Makes ids unique across a branch's files, and then gives the verdicts on what was read.

Ids come from content, so records that are wholly alike share one. The second of such records gets a new id,
and so does the third. Only the ids go through the exchange, and a layer holds the new ones.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids
from webtext.pipeline.common.matching.keyed import places
from webtext.pipeline.engine.parts import Part, bundle, read
from webtext.pipeline.engine.records import KEPT
from webtext.pipeline.engine.stage import State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io.readers import streams
from webtext.pipeline.stages.extract.collector import DOCUMENTS, DROPPED
from webtext.schemas.columns import with_column

RENAMED_AT_ONCE = 65_536
LEAST_PIECE_BYTES = 256 << 20  # of documents, whose ids are a small share

# `serial` counts a task's rows, through all its parts.
_ID_ROWS = pa.schema([("id", pa.string()), ("task", pa.int32()), ("serial", pa.int64())])
_RENAMES = pa.schema([("id", pa.string()), ("serial", pa.int64())])


def pieces(state: State) -> list[list[Part]]:
    found = [part for part in state.current.parts if part.output in (DOCUMENTS, DROPPED)]
    return bundle(found, LEAST_PIECE_BYTES, least_row_bytes=256)


def pieces_from_files(state: State) -> list[list[Part]]:
    """Links are distinct already."""
    return [] if state.input else pieces(state)


def id_bytes(state: State) -> int:
    """At most about this much goes through the exchange: an id for each record of a file."""
    inputs = state.build.inputs
    archived, plain = (sum(map(streams.expected_size, files)) for files in (inputs.warc, inputs.text))
    return archived // 128 + plain // 8 + len(inputs.html) * 64


def send_ids(task: Task[list[Part]]) -> None:
    own = read(task.piece, ["id"])["id"]
    id_rows = pa.table([own, np.full(len(own), task.index, np.int32), np.arange(len(own))], schema=_ID_ROWS)
    task.send(ids.partition(own, task.partitions), id_rows)


def rename_repeats(task: Task[Any]) -> None:
    """Sends a new id for each repeat, made from its number, back to the task that has its row."""
    id_rows = task.receive(_ID_ROWS)
    numbers = places(id_rows["id"].combine_chunks().dictionary_encode().indices.to_numpy())
    repeats, numbers = id_rows.filter(numbers > 0), numbers[numbers > 0]
    for start in range(0, len(repeats), RENAMED_AT_ONCE):
        some = repeats.slice(start, RENAMED_AT_ONCE)
        pairs = zip(some["id"].to_pylist(), numbers[start:], strict=False)
        new_ids = [ids.make_id(old, str(number)) for old, number in pairs]
        task.send(some["task"].to_numpy(), pa.table([new_ids, some["serial"]], schema=_RENAMES))


def keep_or_drop(task: Task[list[Part]]) -> None:
    """Gives each row its verdict, under its new id if it has one."""
    renames = task.receive(_RENAMES).sort_by("serial")
    serials, first = renames["serial"].to_numpy(), 0
    for part in task.piece:
        start, stop = serials.searchsorted([first, first + part.rows])
        if part.output == DOCUMENTS and start == stop:
            task.forward(KEPT, part)
        else:
            rows = read([part], ["id"] if part.output == DOCUMENTS else None)
            is_renamed = np.isin(np.arange(first, first + part.rows), serials[start:stop])
            unique = pc.replace_with_mask(
                rows["id"].combine_chunks(), is_renamed, renames["id"][start:stop].combine_chunks()
            )
            rows = with_column(rows, "id", unique)
            if part.output == DOCUMENTS:
                task.forward(KEPT, part.under(task.keep_part(part, changes=rows, output="new_ids")))
            else:
                task.drop(rows, rows["reason"], rows["detail"])
        first += part.rows

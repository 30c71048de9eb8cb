"""The records that the stage's tasks trade, as numpy's structured arrays.

A document's address is the number of its piece in the high 32 bits, and its row there in the low ones.
Addresses only route records. They follow the input's layout, so nothing is ever decided by them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from webtext.pipeline.common.matching import minhash
from webtext.pipeline.common.matching.minhash import SHINGLE_SET, SKETCH_WORDS
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.dedup.pieces import DocumentPiece, MinHashPiece
from webtext.pipeline.stages.dedup.ranks import RANK

ADDRESS = np.int64


def address_of(task: Task[MinHashPiece], rows: np.ndarray) -> np.ndarray:
    return rows | task.index << 32


def piece_of(addresses: np.ndarray) -> np.ndarray:
    return addresses >> 32


def row_of(addresses: np.ndarray) -> np.ndarray:
    return addresses & 0xFFFFFFFF


class Channel:
    """One kind of record. It goes to a task of the next phase, or is saved for later phases on a piece."""

    def __init__(self, name: str, **fields: Any) -> None:
        self.name, self.dtype = name, np.dtype(list(fields.items()))

    def numbered(self, number: int) -> "Channel":
        """The same kind of record, kept apart for one round."""
        return Channel(f"{self.name}-{number}", **{name: self.dtype[name] for name in self.dtype.names or ()})

    def records(self, **fields: Any) -> np.ndarray:
        """The first field must be an array. The others may be single values, and are zero if left out."""
        records = np.zeros(len(next(iter(fields.values()))), self.dtype)
        for name, values in fields.items():
            records[name] = values
        return records

    def send(self, task: Task[Any], to: int | np.ndarray, records: np.ndarray) -> None:
        task.send(to, self._to_arrow(records), self.name)

    def receive(self, task: Task[Any]) -> np.ndarray:
        return self._from_arrow(list(task.receive_batches(self.name)))

    def save(self, task: Task[Any], records: np.ndarray) -> None:
        task.write(self.name, self._to_arrow(records))

    def load(self, task: Task[MinHashPiece] | Task[DocumentPiece]) -> np.ndarray:
        return self.read([part for part in task.piece.scratch if part.output == self.name])

    def read(self, parts: Sequence[Part]) -> np.ndarray:
        return self._from_arrow([batch for part in parts for batch in part.batches()])

    def _to_arrow(self, records: np.ndarray) -> pa.Table:
        buffers = [None, pa.py_buffer(np.ascontiguousarray(records).view(np.uint8))]
        return pa.table(
            {"record": pa.Array.from_buffers(pa.binary(self.dtype.itemsize), len(records), buffers)}
        )

    def _from_arrow(self, batches: list[pa.Table]) -> np.ndarray:
        if not batches:
            return np.empty(0, self.dtype)
        column = pa.concat_tables(batches)["record"].combine_chunks()
        return np.frombuffer(
            column.buffers()[1], self.dtype, len(column), column.offset * self.dtype.itemsize
        )


_SKETCH = (np.uint64, SKETCH_WORDS)

# Every document of a part, by row. A short one is saved with a blank signature.
SIGNED = Channel("signatures", **{name: minhash.SIGNED[name] for name in minhash.SIGNED.names or ()})
RANKS = Channel("ranks", rank=RANK)  # of every document of a piece
# A piece's best document with each digest. In the answer, the best of all, where that is another.
ORIGINALS = Channel("originals", digest="S16", rank=RANK, address=ADDRESS)
# How many documents a piece has in a bucket. In the answer, how many there are in all, if several.
SIZES = Channel("sizes", key=np.uint64, piece=np.int32, size=np.uint16)
# A piece's best documents in a bucket. In the answer, the best of all.
NOMINEES = Channel("nominees", key=np.uint64, address=ADDRESS, sketch=_SKETCH, rank=RANK, crowded=bool)
MEMBERS = Channel("members", key=np.uint64, row=np.int32)
# A short document in the bucket of one of its shingles. `left` counts that one and the commoner ones.
SHORT = Channel("short", key=np.uint64, address=ADDRESS, rank=RANK, left=np.uint8, **SHINGLE_SET)

# Each links a row of the piece to a better-ranked document, its rival.
_LINK = {"row": np.int64, "rival": ADDRESS, "rank": RANK, "similarity": np.float64}
COPIES = Channel("copies", **_LINK)  # with the same words
CANDIDATES = Channel("candidates", **_LINK)  # that may be similar, or, if that is given, are
EDGES = Channel("edges", **_LINK)  # that are similar, and whose fate is still awaited

# Documents that may resemble one that they were not compared with.
UNCHECKED = Channel("unchecked", address=ADDRESS)

# A piece that wants to hear a document's verdict: for its ledger, or only to settle edges.
LISTENERS = Channel("listeners", address=ADDRESS, piece=np.int32, wants_text=bool, for_ledger=bool)
# Only a verdict that is for the ledger, and is on a removed document, has `keeper` and `similarity`.
VERDICTS = Channel(
    "verdicts", address=ADDRESS, fate=np.uint8, for_ledger=bool, keeper=RANK, similarity=np.float64
)

"""The one exchange: how rows get from the tasks of one phase to the tasks of the next.

A sender appends Arrow batches to its spill file in the stage's folder, and reports the address of each.
A receiver is given the addresses of its batches, and reads them. Only addresses pass through the runner.

With a batch for each pair of tasks, requests would grow with the square of the pieces. So many senders
write one batch for each group of receivers, a group being the square root of their number. Sorting tasks
then read a group's batches and send the rows on to their receivers. 10,000 senders and as many receivers
need a million batches each way, and not a hundred million.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.pipeline import storage
from webtext.pipeline.engine import records
from webtext.pipeline.engine.parts import WRITE_OPTIONS, ChecksumWriter
from webtext.pipeline.engine.records import ADDRESS, SPILL, Outcome

MOST_DIRECT_SENDERS = 256
DIRECT_BUFFER_BYTES = 64 << 20
LARGE_BUFFER_BYTES = 256 << 20  # where there are many tasks, each emptying of the buffer costs many addresses
SORTED_BYTES = 112 << 20  # by one task, as stored: they should fit in its buffer
REQUEST_BYTES = 32 << 10  # what a batch weighs at least, so that no sorting task makes over 4,000 requests

_RECEIVER = "webtext.receiver"  # the column that says where a row in a group's batch is to go
_READ_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)


def group_size(senders: int) -> int:
    """How many receivers share a batch."""
    return 1 if senders <= MOST_DIRECT_SENDERS else math.isqrt(senders)


def channel_number(name: str) -> int:
    return zlib.crc32(name.encode())


class Inbox(NamedTuple):
    """Batches in order of sender, and then as sent."""

    paths: np.ndarray = np.empty(0, object)  # the spill file of each
    addresses: np.ndarray = np.empty(0, ADDRESS)

    def select(self, which: slice | np.ndarray) -> "Inbox":
        return Inbox(self.paths[which], self.addresses[which])

    def digest(self) -> str:
        return records.digest([self.paths.tolist(), self.addresses.tobytes()])

    def read(self, channel: int) -> Iterator[pa.Table]:
        paths, addresses = self.select(self.addresses["channel"] == channel)
        ranges = list(zip(paths, addresses["offset"].tolist(), addresses["size"].tolist(), strict=True))
        for data in storage.read_ranges(ranges):
            yield pa.ipc.open_stream(data, options=_READ_OPTIONS).read_all()


class Outbox:
    """A task's way out. `create_spill` is called when there is first something to write."""

    def __init__(
        self, group_size: int, buffer_bytes: int, create_spill: Callable[[], ChecksumWriter]
    ) -> None:
        self._group_size, self._buffer_bytes, self._create_spill = group_size, buffer_bytes, create_spill
        self._waiting: dict[int, list[tuple[np.ndarray, pa.Table]]] = defaultdict(list)
        self._waiting_bytes = 0
        self._addresses: list[tuple[int, int, int, int]] = []

    def add(self, receivers: np.ndarray, rows: pa.Table, channel: int) -> None:
        if self._group_size > 1:
            rows = rows.append_column(_RECEIVER, pa.array(receivers))
        self._waiting[channel].append((receivers // self._group_size, rows))
        self._waiting_bytes += rows.nbytes
        if self._waiting_bytes > self._buffer_bytes:
            self._flush()

    def sort(self, inbox: Inbox) -> None:
        """Sends the rows of a group's batches on to their receivers."""
        for channel in np.unique(inbox.addresses["channel"]).tolist():
            for rows in inbox.read(channel):
                self.add(rows[_RECEIVER].to_numpy(), rows.remove_column(rows.num_columns - 1), channel)

    def close(self) -> np.ndarray:
        """Returns the address of each batch."""
        self._flush()
        return np.array(self._addresses, ADDRESS)

    @cached_property
    def _spill(self) -> ChecksumWriter:
        return self._create_spill()

    def _flush(self) -> None:
        while self._waiting:
            channel, sendings = self._waiting.popitem()
            # Only tables with the same columns are joined, so that no value changes its type on the way.
            for _, alike in groupby(sendings, lambda sending: sending[1].schema.serialize()):
                receivers, tables = zip(*alike, strict=True)
                for to, batch in _split_by_receiver(np.concatenate(receivers), pa.concat_tables(tables)):
                    self._addresses.append((to, channel, self._spill.tell(), batch.size))
                    self._spill.write(batch)
        self._waiting_bytes = 0


def _split_by_receiver(receivers: np.ndarray, rows: pa.Table) -> Iterator[tuple[int, pa.Buffer]]:
    """One serialised batch for each receiver, its rows in their old order."""
    order = np.argsort(receivers, kind="stable")
    rows, receivers = rows.take(order), receivers[order]
    starts = [0, *(np.flatnonzero(np.diff(receivers)) + 1).tolist()]
    schema = rows.schema
    for start, stop in pairwise([*starts, len(rows)]):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, schema, options=WRITE_OPTIONS) as writer:
            writer.write_table(rows.slice(start, stop - start))
        yield int(receivers[start]), sink.getvalue()


def inboxes(senders: Sequence[Outcome]) -> dict[int, Inbox]:
    """What these tasks sent, by receiver or by group."""
    senders = [sender for sender in senders if sender.addresses]
    addresses = np.frombuffer(b"".join(sender.addresses for sender in senders), ADDRESS)
    paths = np.array([sender.of(SPILL)[0].path for sender in senders], object)
    counts = np.array([len(sender.addresses) // ADDRESS.itemsize for sender in senders], int)
    everything = Inbox(paths.repeat(counts), addresses).select(np.argsort(addresses["to"], kind="stable"))
    receivers = everything.addresses["to"]
    starts = np.flatnonzero(np.diff(receivers, prepend=-1)).tolist()
    return {
        int(receivers[start]): everything.select(slice(start, stop))
        for start, stop in pairwise([*starts, len(receivers)])
    }


def batches_to_sort(senders: Sequence[Outcome]) -> list[Inbox]:
    """The inbox of each sorting task: a run of one group's batches. None, if there are no groups."""
    if group_size(len(senders)) == 1:
        return []
    runs = []
    for inbox in inboxes(senders).values():
        weights = np.maximum(inbox.addresses["size"], REQUEST_BYTES)
        tasks = (weights.cumsum() - weights) // SORTED_BYTES
        starts = np.flatnonzero(np.diff(tasks, prepend=-1)).tolist()
        runs += [inbox.select(slice(*bounds)) for bounds in pairwise([*starts, len(tasks)])]
    return runs

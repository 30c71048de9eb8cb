"""The one exchange: how rows get from the tasks of one phase to the tasks of the next.

A sender appends Arrow batches to its spill file in the stage's folder, and reports the address of each.
A receiver is given the addresses of its batches, and reads them. Only addresses pass through the runner.

With a batch for each pair of tasks, requests would grow with the square of the pieces. So many senders
write one batch for each group of receivers, a group being the square root of their number. Sorting tasks
then read a group's batches and send the rows on to their receivers. 10,000 senders and as many receivers
need a million batches each way, and not a hundred million. A group's batch holds all channels.
"""

import hashlib
import math
import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine.parts import ChecksumWriter
from webtext.pipeline.engine.records import ADDRESS, SPILL, Outcome
from webtext.pipeline.io import storage

MOST_DIRECT_SENDERS = 256
DIRECT_BUFFER_BYTES = 64 << 20
LARGE_BUFFER_BYTES = 256 << 20  # where there are many tasks, each emptying of the buffer costs many addresses
SORTED_BYTES = 112 << 20  # by one task, as stored: they should fit in its buffer
REQUEST_BYTES = 32 << 10  # what a batch weighs at least, so that no sorting task makes over 4,000 requests

SENDERS_AT_ONCE = 1024  # whose addresses are sorted together, as a snapshot has tens of millions

_PLACE = np.dtype([("sender", "<i4"), ("channel", "<u4"), ("offset", "<i8"), ("size", "<u4")])
_FRAME = struct.Struct("<II")  # the channel and the size of what follows, in a group's batch
_RECEIVER = "webtext.receiver"  # the column that says where a row in a group's batch is to go
_WRITE_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_READ_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)


def group_size(senders: int) -> int:
    """How many receivers share a batch."""
    return 1 if senders <= MOST_DIRECT_SENDERS else math.isqrt(senders)


def channel_number(name: str) -> int:
    return zlib.crc32(name.encode())


class Inbox(NamedTuple):
    """Batches in order of sender, and then as sent."""

    folder: str = ""
    spills: np.ndarray = np.empty(0, bytes)  # the name of each sender's. A phase's inboxes share this array
    places: np.ndarray = np.empty(0, _PLACE)

    def __reduce__(self) -> tuple[Any, ...]:
        """With only its own senders."""
        places = self.places.copy()
        senders, places["sender"] = np.unique(places["sender"], return_inverse=True)
        return Inbox, (self.folder, self.spills[senders], places)

    def digest(self) -> str:
        spills = self.spills[self.places["sender"]]
        return hashlib.sha256(spills.tobytes() + self.places.tobytes()).hexdigest()[:20]

    def stored(self, channel: int) -> Iterator[bytes]:
        places = self.places[self.places["channel"] == channel]
        paths = (f"{self.folder}/{name.decode()}" for name in self.spills[places["sender"]].tolist())
        return storage.read_ranges(
            [*zip(paths, places["offset"].tolist(), places["size"].tolist(), strict=True)]
        )

    def read(self, channel: int) -> Iterator[pa.Table]:
        return map(_table, self.stored(channel))


def _table(batch: bytes | memoryview) -> pa.Table:
    return pa.ipc.open_stream(pa.py_buffer(batch), options=_READ_OPTIONS).read_all()


class Outbox:
    """A task's way out. `create_spill` is called when there is first something to write."""

    def __init__(
        self, group_size: int, buffer_bytes: int, create_spill: Callable[[], ChecksumWriter]
    ) -> None:
        self._group_size, self._buffer_bytes, self._create_spill = group_size, buffer_bytes, create_spill
        self._waiting: dict[int, list[tuple[np.ndarray, pa.Table]]] = defaultdict(list)
        self._waiting_bytes = 0
        self._addresses: list[tuple[int, int, int]] = []

    def add(self, receivers: np.ndarray, rows: pa.Table, channel: int) -> None:
        if self._group_size > 1:
            rows = rows.append_column(_RECEIVER, pa.array(receivers))
        self._waiting[channel].append((receivers // self._group_size, rows))
        self._waiting_bytes += rows.nbytes
        if self._waiting_bytes > self._buffer_bytes:
            self._flush()

    def sort(self, inbox: Inbox) -> None:
        """Sends the rows of a group's batches on to their receivers."""
        for stored in inbox.stored(0):
            batch = memoryview(stored)
            while batch:
                (channel, size), batch = _FRAME.unpack_from(batch), batch[_FRAME.size :]
                rows, batch = _table(batch[:size]), batch[size:]
                self.add(rows[_RECEIVER].to_numpy(), rows.remove_column(rows.num_columns - 1), channel)

    def close(self) -> np.ndarray:
        """Returns the address of each batch."""
        self._flush()
        return np.array(self._addresses, ADDRESS)

    @cached_property
    def _spill(self) -> ChecksumWriter:
        return self._create_spill()

    def _flush(self) -> None:
        if self._group_size == 1:
            for to, channel, batch in self._take_batches():
                self._addresses.append((to, channel, self._spill.write(batch)))
            return
        for group, batches in groupby(sorted(self._take_batches(), key=itemgetter(0)), itemgetter(0)):
            frames = (_FRAME.pack(channel, batch.size) + batch for _, channel, batch in batches)
            self._addresses.append((group, 0, sum(map(self._spill.write, frames))))

    def _take_batches(self) -> Iterator[tuple[int, int, pa.Buffer]]:
        """Each with its receiver or group, and its channel."""
        self._waiting_bytes = 0
        while self._waiting:
            channel, sendings = self._waiting.popitem()
            # Only tables with the same columns are joined, so that no value changes its type on the way.
            for _, alike in groupby(sendings, lambda sending: sending[1].schema.serialize()):
                receivers, tables = zip(*alike, strict=True)
                for to, batch in _split_by_receiver(np.concatenate(receivers), pa.concat_tables(tables)):
                    yield to, channel, batch


def _split_by_receiver(receivers: np.ndarray, rows: pa.Table) -> Iterator[tuple[int, pa.Buffer]]:
    """One serialised batch for each receiver, its rows in their old order."""
    order = np.argsort(receivers, kind="stable")
    rows, schema = rows.take(order), rows.schema
    for to, run in _runs(receivers[order]):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, schema, options=_WRITE_OPTIONS) as writer:
            writer.write_table(rows.slice(run.start, run.stop - run.start))
        yield to, sink.getvalue()


def _runs(numbers: np.ndarray) -> Iterator[tuple[int, slice]]:
    """Each of these sorted numbers, and where it stands."""
    starts = np.flatnonzero(np.diff(numbers, prepend=-1))
    for start, stop in pairwise([*starts.tolist(), len(numbers)]):
        yield numbers.item(start), slice(start, stop)


def inboxes(senders: Sequence[Outcome]) -> dict[int, Inbox]:
    """What these tasks sent, by receiver or by group."""
    senders = [sender for sender in senders if sender.addresses]
    spills = [sender.of(SPILL)[0] for sender in senders]
    found = defaultdict(list)
    for first in range(0, len(senders), SENDERS_AT_ONCE):
        receivers, places = _places(senders[first : first + SENDERS_AT_ONCE], first)
        order = np.argsort(receivers, kind="stable")
        for to, run in _runs(receivers[order]):
            found[to].append(places.take(order[run]))
    names = np.array([spill.name for spill in spills], bytes)
    return {to: Inbox(spills[0].folder, names, np.concatenate(found.pop(to))) for to in sorted(found)}


def _places(senders: Sequence[Outcome], first: int) -> tuple[np.ndarray, np.ndarray]:
    """Whom each batch is for, and where it lies."""
    addresses = np.frombuffer(b"".join(sender.addresses for sender in senders), ADDRESS)
    counts = np.array([len(sender.addresses) // ADDRESS.itemsize for sender in senders])
    offsets = addresses["size"].cumsum(dtype=np.int64) - addresses["size"]
    places = np.empty(len(addresses), _PLACE)
    places["sender"] = (first + np.arange(len(senders))).repeat(counts)
    places["offset"] = offsets - offsets[counts.cumsum() - counts].repeat(counts)
    places["channel"], places["size"] = addresses["channel"], addresses["size"]
    return addresses["to"], places


def batches_to_sort(senders: Sequence[Outcome]) -> list[Inbox]:
    """The inbox of each sorting task: a run of one group's batches. None, if there are no groups."""
    if group_size(len(senders)) == 1:
        return []
    runs = []
    for inbox in inboxes(senders).values():
        weights = np.maximum(inbox.places["size"], REQUEST_BYTES).astype(np.int64)
        tasks = (weights.cumsum() - weights) // SORTED_BYTES
        runs += [inbox._replace(places=inbox.places[run]) for _, run in _runs(tasks)]
    return runs

"""The one exchange: how rows get from the tasks of one phase to the tasks of the next.

A sender appends Arrow batches to its spill file, and a receiver reads the messages addressed to it.
Beam's GroupByKey sorts the messages by receiver. Locally it carries references into the spill files,
since that runner keeps a shuffle in memory. On a cluster it carries the batches themselves.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from webtext.pipeline import storage
from webtext.pipeline.engine.parts import WRITE_OPTIONS
from webtext.pipeline.engine.records import SPILL, Outcome


class Message(NamedTuple):
    sender: int
    offset: int  # in the sender's spill file. With `sender`, it fixes the order of delivery
    channel: str
    size: int
    place: tuple[str, int] | bytes  # a file and a position in it, or the batch itself


def split_by_receiver(receivers: np.ndarray, rows: pa.Table) -> Iterator[tuple[int, pa.Buffer]]:
    """One serialised batch for each receiver, its rows in their old order."""
    order = np.argsort(receivers, kind="stable")
    rows, receivers = rows.take(order), receivers[order]
    starts = [0, *(np.flatnonzero(np.diff(receivers)) + 1).tolist()]
    for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, rows.schema, options=WRITE_OPTIONS) as writer:
            writer.write_table(rows.slice(start, stop - start))
        yield int(receivers[start]), sink.getvalue()


def references(sender: int, outcome: Outcome) -> Iterator[tuple[int, Message]]:
    """What a task sent, by receiver."""
    for spill in outcome.of(SPILL):
        path = spill.path
        for to, channel, offset, size in outcome.addresses:
            yield to, Message(sender, offset, channel, size, (path, offset))


def with_batches(messages: Iterable[Message]) -> Iterator[Message]:
    """The same messages, each holding its batch."""
    for path, run in groupby(messages, lambda message: _reference(message)[0]):
        with storage.open_file(path) as file:
            for message in run:
                file.seek(_reference(message)[1])
                yield message._replace(place=file.read(message.size))


def set_down(message: Message, file: BinaryIO) -> Message:
    """Moves a carried batch to the end of a local file, so that a task reads it only when it needs it."""
    assert isinstance(message.place, bytes)
    position = file.tell()
    file.write(message.place)
    return message._replace(place=(file.name, position))


def read(messages: Iterable[Message]) -> Iterator[pa.Table]:
    for message in with_batches(sorted(messages)):
        yield pa.ipc.open_stream(message.place, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def _reference(message: Message) -> tuple[str, int]:
    assert isinstance(message.place, tuple)
    return message.place

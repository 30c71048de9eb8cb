"""A task: one piece of work, and everything that it can do."""

import os
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from webtext.pipeline.engine import exchange, records
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.exchange import Inbox
from webtext.pipeline.engine.layers import LAYERS, ROW
from webtext.pipeline.engine.parts import SCRATCH, WRITE_OPTIONS, ChecksumWriter, Part, read
from webtext.pipeline.engine.records import Outcome
from webtext.pipeline.io import storage
from webtext.pipeline.io.storage import lease
from webtext.schemas import columns, extras, tables

Piece = TypeVar("Piece")
Column: TypeAlias = str | Sequence[str | None] | pa.Array | pa.ChunkedArray | None
RECEIPT = "receipt"  # the name of the outcome of a task that has a folder of its own
ATTEMPT = "attempt-"  # starts the name of the subfolder that holds the files of one attempt at a task


@dataclass(frozen=True, kw_only=True)
class Order:
    """All that a worker needs to run a task."""

    work: Callable[["Task[Any]"], None]
    piece: Any
    build: Build
    stage: str
    folder: str  # the stage's, or the task's own if its phase has a `cache_key`
    phase: int
    index: int
    count: int  # of the phase's tasks
    partitions: int
    receipt: str | None  # the name under which its outcome is saved. With none, it runs every time
    look_in: Sequence[str] = ()  # the folders in which an earlier run may have left that receipt
    counts_sources: bool = False  # where named sources meet. On a branch, the totals say all
    inbox: Inbox = field(default_factory=Inbox)
    group_size: int = 1  # see exchange.py
    memory_gb: int | None = None  # this and the next two are the phase's
    side_by_side: bool = False
    alone: bool = False
    failed_items: Mapping[int, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """Cached work is the same, file for file, whichever task of its phase does it."""
        return "own" if self.receipt == RECEIPT else f"{self.phase}-{self.index:05d}"


class Supervisor:
    """A task's line to whoever runs it. This one listens to nothing and guards nothing."""

    def advance(self, count: int, fraction: float | None) -> None: ...

    def note(self, text: str) -> None: ...

    def start_again(self) -> None:
        """Ends the task at once, from any thread, and has it run anew."""

    def guard(self, item: int, seconds: float) -> AbstractContextManager[None]:
        return nullcontext()


class Task(Generic[Piece]):
    """Nothing that a task writes, sends or counts takes effect unless its function returns."""

    def __init__(self, order: Order, supervisor: Supervisor, files: ExitStack) -> None:
        self.piece: Piece = order.piece
        self.index, self.count, self.partitions = order.index, order.count, order.partitions
        self.build, self.settings = order.build, order.build.settings
        self.failed_items = order.failed_items  # see `guard`: "timeout" or "crash", by item
        self._order, self._supervisor, self._files = order, supervisor, files
        self._outcome = Outcome()
        self._writers: dict[str, tuple[ChecksumWriter, pa.ipc.RecordBatchFileWriter]] = {}
        self._open_parts: dict[str, ExitStack] = defaultdict(lambda: files.enter_context(ExitStack()))
        self._part_counts: Counter[str] = Counter()
        # On a cluster, an attempt may end late with another result. It must not replace files in use.
        self._subfolder = f"{ATTEMPT}{uuid.uuid4().hex[:8]}/" if order.build.clustered else ""
        is_large = order.group_size > 1 or order.work is sort_batches
        buffer_bytes = exchange.LARGE_BUFFER_BYTES if is_large else exchange.DIRECT_BUFFER_BYTES
        self._outbox = exchange.Outbox(order.group_size, buffer_bytes, self._create_spill)

    def batches(self: "Task[list[Part]]") -> Iterator[pa.Table]:
        """The rows of a piece that `input_parts` planned."""
        return (batch for part in self.piece for batch in part.batches())

    # Verdicts

    def keep(self, rows: pa.Table) -> None:
        """Passes new links or documents on to the next stage."""
        self.write(records.KEPT, rows)
        self._count_by_source(rows, pa.repeat(records.KEPT, len(rows)))

    def keep_part(
        self,
        part: Part,
        stays: np.ndarray | None = None,
        changes: pa.Table | None = None,
        output: str = LAYERS,
    ) -> Part:
        """Keeps rows of an input part with no copy of them. Call it once for each part, in order.

        `stays` is a mask, and `changes` has the new or changed columns of the rows that stay: see layers.py.
        """
        rows = read([part], [ROW, "id", *["source"] * self._order.counts_sources])
        rows = rows if stays is None else rows.filter(stays)
        if output == LAYERS:
            self._count_by_source(rows, pa.repeat(records.KEPT, len(rows)))
        layer = rows.select([ROW, "id"])  # a takedown finds its rows by id
        if changes is not None:
            layer = layer.replace_schema_metadata(changes.schema.metadata)
            for column, values in zip(changes.schema, changes.columns, strict=True):
                layer = columns.with_column(layer, column, values)
        return self.write_part(output, self.next_name(output), layer.combine_chunks())

    def drop(
        self, rows: pa.Table, reason: Column, detail: Column = None, duplicate_of: Column = None
    ) -> None:
        """Enters `rows`, which have ORIGIN's columns, in the ledger. Give one value for all, or one each."""
        if not len(rows):
            return
        verdict = {
            "stage": self._order.stage,
            "reason": reason,
            "detail": detail,
            "duplicate_of": duplicate_of,
        }
        for name, values in verdict.items():
            if values is None or isinstance(values, str):
                values = pa.repeat(pa.scalar(values, pa.string()), len(rows))
            rows = columns.with_column(rows, name, [values] if isinstance(values, list | tuple) else values)
        entries = tables.conform(rows, tables.LEDGER)
        self.write(records.LEDGER, entries)
        self._outcome.add(Outcome(drops=_counts(entries["reason"])))
        self._count_by_source(entries, entries["reason"])

    def _count_by_source(self, rows: pa.Table, fates: pa.Array | pa.ChunkedArray) -> None:
        if self._order.counts_sources:
            for source in _counts(rows["source"]):
                own = fates.filter(pc.equal(rows["source"], source))
                self._outcome.add(Outcome(by_source={source: _counts(own)}))

    # Parts

    def write(self, output: str, rows: pa.Table) -> None:
        """Appends to this task's part of `output`. Rows with other columns start a new part."""
        if not len(rows):
            return
        file, writer = self._writers.get(output, (None, None))
        if file is None or writer is None or not rows.schema.equals(file.schema, check_metadata=True):
            self._open_parts[output].close()
            file = self._open_parts[output].enter_context(self.create(output, self.next_name(output)))
            writer = pa.ipc.new_file(file, rows.schema, options=WRITE_OPTIONS)
            self._open_parts[output].enter_context(writer)
            file.schema, self._writers[output] = rows.schema, (file, writer)
        writer.write_table(rows.combine_chunks())
        file.rows += len(rows)
        file.content_bytes += rows.nbytes

    def next_name(self, output: str) -> str:
        self._part_counts[output] += 1
        return f"{self._subfolder}{output}-{self._order.name}-{self._part_counts[output]}.arrow"

    def write_part(self, output: str, name: str, rows: pa.Table, *, nbytes: int | None = None) -> Part:
        """A whole part, for a task that makes several. Give `nbytes` if the rows stand for more data."""
        with (
            self.create(output, name) as file,
            pa.ipc.new_file(file, rows.schema, options=WRITE_OPTIONS) as writer,
        ):
            writer.write_table(rows)
            file.rows, file.content_bytes = len(rows), rows.nbytes if nbytes is None else nbytes
            file.schema = rows.schema
        return self._outcome.parts[-1]

    @contextmanager
    def create(self, output: str, name: str) -> Iterator[ChecksumWriter]:
        """A part in a format of the caller's own, at `name` in the stage's folder."""
        folder = self._order.folder
        # A rerun checks the checksums of scratch files, and nothing else reads them later.
        with storage.create(f"{folder}/{name}", sync=not name.endswith(SCRATCH)) as stored:
            yield (file := ChecksumWriter(stored, name))
        self._outcome.parts.append(file.as_part(output, self.index, folder, name))

    def forward(self, output: str, part: Part) -> None:
        """Makes a part from an earlier phase of this stage a part of `output`, with no copy."""
        self._outcome.parts.append(replace(part, output=output, task=self.index))

    # The exchange

    def send(self, to: int | Sequence[int] | np.ndarray, rows: pa.Table, channel: str = "") -> None:
        """Sends each row to a task of the next phase. Channels keep different kinds of row apart."""
        if len(rows):
            receivers = np.broadcast_to(to, len(rows)).astype(np.int32)
            self._outbox.add(receivers, rows, exchange.channel_number(channel))

    def receive_batches(self, channel: str = "") -> Iterator[pa.Table]:
        """What the phase before sent to this task, in order of sender, and then as sent."""
        return self._order.inbox.read(exchange.channel_number(channel))

    def receive(self, schema: pa.Schema = tables.DOCUMENTS, channel: str = "") -> pa.Table:
        """The same as one table. `schema` is for when nothing came."""
        return columns.concat(list(self.receive_batches(channel)) or [schema.empty_table()])

    def _create_spill(self) -> ChecksumWriter:
        """Each attempt at a task has its own, since addresses fit no other."""
        name = f"{records.SPILL}/{self._order.name}-{uuid.uuid4().hex[:8]}{SCRATCH}"
        return self._files.enter_context(self.create(records.SPILL, name))

    # Reporting

    def tally(self, name: str, count: int = 1) -> None:
        """Adds to a count in the manifest."""
        self._outcome.counts[name] = self._outcome.counts.get(name, 0) + int(count)

    def tally_rows(self, name: str, rows: pa.Table) -> None:
        """Counts them in all, and where there are named sources, for each as "SOURCE.NAME"."""
        self.tally(name, len(rows))
        if self._order.counts_sources:
            for source, count in _counts(rows["source"]).items():
                self.tally(f"{source}.{name}", count)

    def record(self, name: str, value: object) -> None:
        """States a fact in the manifest, as JSON. The last task to name it decides."""
        self._outcome.facts[name] = value

    def note(self, text: str) -> None:
        """Tells the user something now, and in the manifest. Only a stage's first few notes are kept."""
        if len(self._outcome.notes) < records.MAX_NOTES:
            self._outcome.notes.append(text)
            self._supervisor.note(text)

    def depend_on(self, stamps: Mapping[str, str | None]) -> None:
        """Names files and variables, with their `records.stamps`, whose change outdates this task's work."""
        self._outcome.opened |= stamps

    @property
    def opened(self) -> dict[str, str | None]:
        """All that `depend_on` has been given."""
        return self._outcome.opened

    def retain(self, folder: str) -> None:
        """Names a folder in work/ that must outlast the tidying after this build."""
        self._outcome.caches.append(os.path.basename(folder))

    def announce(self, text: str) -> None:
        """Tells the user something that holds for this run alone."""
        self._supervisor.note(text)

    def advance(self, count: int, fraction: float | None = None) -> None:
        """Moves the progress bar: `count` more of the stage's unit, and `fraction` of the piece in all."""
        self._supervisor.advance(count, fraction)

    def guard(self, item: int, seconds: float) -> AbstractContextManager[None]:
        """Surrounds work on one item that may crash the process or take more than `seconds` of CPU time.

        If it does, the task starts again in a new process, with `item` in `failed_items`.
        """
        return self._supervisor.guard(item, seconds)


def sort_batches(task: Task[None]) -> None:
    """The work of the exchange's own tasks."""
    task._outbox.sort(task._order.inbox)


def run_task(order: Order, supervisor: Supervisor) -> Outcome:
    """Runs a task, unless its receipt shows that an earlier run did."""
    for extra in order.build.extras:
        extras.require(extra, "a worker of this build")
    storage.configure(
        order.build.storage_options, supervisor.note, order.build.workers if order.build.clustered else 1
    )
    if order.side_by_side and order.build.clustered:  # a runner may start two attempts at once
        with lease.alone(f"{order.folder}/owners/{order.index:05d}", supervisor.start_again):
            return _run_once(order, supervisor)
    return _run_once(order, supervisor)


def _run_once(order: Order, supervisor: Supervisor) -> Outcome:
    for folder in order.look_in:
        if order.receipt and (outcome := records.load(Outcome, folder, order.receipt)):
            outcome.parts = [replace(part, task=order.index) for part in outcome.parts]
            if order.receipt == RECEIPT:
                outcome.cpu_seconds = outcome.longest_task_seconds = 0  # an earlier build paid for it
            return outcome
    start = time.process_time()
    with ExitStack() as files:
        task: Task[Any] = Task(order, supervisor, files)
        order.work(task)
        if order.receipt == RECEIPT:
            task.retain(order.folder)
            if task._subfolder:
                task._outcome.caches.append(f"{os.path.basename(order.folder)}/{task._subfolder[:-1]}")
        addresses = task._outbox.close()
    outcome = task._outcome
    outcome.cpu_seconds = outcome.longest_task_seconds = time.process_time() - start
    outcome.addresses, outcome.exchanged_bytes = addresses.tobytes(), int(addresses["size"].sum())
    if order.receipt:
        records.save(outcome, order.folder, order.receipt)
    return outcome


def _counts(values: pa.Array | pa.ChunkedArray) -> dict[str, int]:
    return {row["values"]: row["counts"] for row in values.value_counts().to_pylist()}

"""What a task finds in its inputs, held back in scratch parts until its ids are known to be unique.

Ids come from content, so records that are wholly alike share one. Only the ids go through the exchange.
The second of such records is then renamed, and the third, and a part that holds none is left as it is.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids
from webtext.pipeline.common.domains import DomainRules
from webtext.pipeline.corpus import takedowns
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import KEPT
from webtext.pipeline.engine.task import Task
from webtext.schemas import columns, tables
from webtext.schemas.reasons.base import Reason
from webtext.schemas.reasons.extract import ExtractReason
from webtext.schemas.reasons.links import LinkReason

DOCUMENTS, DROPPED = "found_documents", "found_dropped"  # scratch outputs
BATCH_ROWS = 1024

_DROPPED = pa.schema([*tables.ORIGIN, ("reason", pa.string()), ("detail", pa.string())])
# `serial` counts a task's rows, through all its parts.
_CLAIMS = pa.schema([("id", pa.string()), ("task", pa.int32()), ("serial", pa.int64())])
_RENAMES = pa.schema([("id", pa.string()), ("serial", pa.int64())])

Origin = dict[str, Any]  # some of ORIGIN's columns
Advance = tuple[int, float]  # records read since the last report, and the share of the portion in all


class Collector:
    """Parts hold about `part_bytes`, however much one file yields, since later tasks read them whole."""

    def __init__(self, task: Task[Any], part_bytes: int, *, ids_may_repeat: bool) -> None:
        self._task, self._part_bytes, self._ids_may_repeat = task, part_bytes, ids_may_repeat
        self.page_numbers = count()  # the same at each try of the task, for `task.guard`
        self.sample = task.build.sample  # of the records that come next
        links = task.settings.links
        self.domains = DomainRules(links) if links.block_domains or links.only_domains else None
        self._pages: list[Origin] = []
        self._dropped: list[Origin] = []
        self._batches: list[pa.Table] = []
        self._page_bytes = self._batch_bytes = self._serial = 0

    def admits(self, origin: Origin) -> bool:
        """Whether a record is worth extracting: it is in the sample, and its domain is not blocked."""
        if self.sample < 1 and not self.in_sample([origin["id"]])[0]:
            return False
        if self.domains and self.domains.blocks(origin.get("url")):
            self.drop(origin, LinkReason.BLOCKED_DOMAIN)
            return False
        return True

    def in_sample(self, row_ids: Sequence[str] | pa.ChunkedArray) -> np.ndarray:
        """Which ids to go on with. The others are counted."""
        if self.sample >= 1:
            return np.ones(len(row_ids), bool)
        chosen = ids.sampled(pa.chunked_array([row_ids], pa.string()), self.sample)
        self._task.tally("unsampled", len(chosen) - chosen.sum())
        return chosen

    def add_table(self, documents: pa.Table) -> None:
        self._join_pages()
        self._hold(documents)

    def add(self, origin: Origin, text: str) -> None:
        """`origin` may also hold what a page declares."""
        if not text or text.isspace():
            self.drop(origin, ExtractReason.NO_TEXT)
            return
        self._pages.append(origin | {"text": text.encode(errors="replace")})  # Arrow holds no lone surrogate
        self._page_bytes += len(text)
        if self._page_bytes > self._part_bytes // 8 or len(self._pages) >= BATCH_ROWS:
            self._join_pages()

    def drop(self, origin: Origin, reason: Reason, detail: str | None = None) -> None:
        self._dropped.append(origin | {"reason": reason.value, "detail": detail})
        if len(self._dropped) >= 64 * BATCH_ROWS:
            self._write_dropped()

    def close(self) -> None:
        self._join_pages()
        self._write_documents()
        self._write_dropped()

    def _join_pages(self) -> None:
        pages, self._pages, self._page_bytes = self._pages, [], 0
        if pages:
            self._hold(pa.Table.from_pylist(pages, tables.DOCUMENTS))

    def _hold(self, documents: pa.Table) -> None:
        if len(documents):
            schema = pa.schema([*tables.DOCUMENTS, *(f for f in documents.schema if tables.is_open(f.name))])
            self._batches.append(tables.conform(documents, schema))
            self._batch_bytes += self._batches[-1].nbytes
        if self._batch_bytes >= self._part_bytes:
            self._write_documents()

    def _write_documents(self) -> None:
        batches, self._batches, self._batch_bytes = self._batches, [], 0
        if batches:
            self._write(DOCUMENTS, columns.concat(batches))

    def _write_dropped(self) -> None:
        dropped, self._dropped = self._dropped, []
        if dropped:
            self._write(DROPPED, pa.Table.from_pylist(dropped, _DROPPED))

    def _write(self, output: str, rows: pa.Table) -> None:
        task = self._task
        if rows["source"].null_count:  # crawled pages have theirs already
            rows = ids.assign_to(task.build.source, rows)
        task.write_part(output, f"found/{task.index:05d}-{self._serial}.arrow", rows)
        if self._ids_may_repeat:
            serials = np.arange(self._serial, self._serial + len(rows))
            claims = pa.table([rows["id"], np.full(len(rows), task.index, np.int32), serials], schema=_CLAIMS)
            task.send(ids.partition(rows["id"], task.partitions), claims)
        self._serial += len(rows)


def rename_repeats(task: Task[Any]) -> None:
    """Sends a new id for each repeat, made from its number, to the task that will release it."""
    claims = task.receive(_CLAIMS)
    groups = claims["id"].combine_chunks().dictionary_encode().indices.to_numpy()
    order = np.argsort(groups, kind="stable")
    numbers = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    repeats, numbers = claims.take(order[numbers > 0]), numbers[numbers > 0]
    for start in range(0, len(repeats), 64 * BATCH_ROWS):
        some = repeats.slice(start, 64 * BATCH_ROWS)
        pairs = zip(some["id"].to_pylist(), numbers[start:], strict=False)
        new_ids = [ids.make_id(old, str(number)) for old, number in pairs]
        task.send(some["task"].to_numpy(), pa.table([new_ids, some["serial"]], schema=_RENAMES))


def release(task: Task[Any], parts: list[Part], schema: pa.Schema) -> None:
    """Keeps or drops the rows that the task of the same index found. All that it keeps get one schema."""
    renames = task.receive(_RENAMES).sort_by("serial")
    serials = renames["serial"].to_numpy()
    first = 0
    for part in parts:
        start, stop = np.searchsorted(serials, [first, first + part.rows])
        is_final = start == stop and part.output == DOCUMENTS and not task.build.takedowns
        if is_final and part.schema().equals(schema, check_metadata=True):
            task.forward(KEPT, part)
        else:
            rows = pa.concat_tables(part.batches())
            renamed = np.isin(np.arange(first, first + part.rows), serials[start:stop])
            new_ids = renames["id"][start:stop].combine_chunks()
            rows = rows.set_column(
                0, "id", pc.replace_with_mask(rows["id"].combine_chunks(), renamed, new_ids)
            )
            if (is_removed := takedowns.matching(rows, task.build.takedowns)).any():
                task.drop(rows.filter(is_removed).select(tables.ORIGIN.names), LinkReason.REMOVED)
                rows = rows.filter(~is_removed)
            if part.output != DOCUMENTS:
                task.drop(rows, rows["reason"], rows["detail"])
            elif len(rows):
                task.write_part(KEPT, f"{KEPT}/{task.index:05d}-{first}.arrow", columns.widen(rows, schema))
        first += part.rows

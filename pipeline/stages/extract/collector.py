"""What a task finds in its inputs. This is the only place where documents' text is stored whole."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from webtext.pipeline.common import ids
from webtext.pipeline.common.domains import DomainRules
from webtext.pipeline.corpus import takedowns
from webtext.pipeline.engine.task import Task
from webtext.schemas import columns, tables
from webtext.schemas.reasons.base import Reason
from webtext.schemas.reasons.extract import ExtractReason
from webtext.schemas.reasons.links import LinkReason

DOCUMENTS, DROPPED = "found_documents", "found_dropped"  # scratch outputs
BATCH_ROWS = 1024
STORED_BATCH_BYTES = 4 << 20  # every later read pays for each batch, and decompresses one for one document
PART_ROWS = 16_384  # dedup holds some kilobytes for each row of a part, however short its text

_DROPPED = pa.schema([*tables.ORIGIN, ("reason", pa.string()), ("detail", pa.string())])

Origin = dict[str, Any]  # some of ORIGIN's columns
Advance = tuple[int, float]  # records read since the last report, and the share of the portion in all


class Collector:
    """Parts hold about `part_bytes`, however much one file yields, since later tasks read them whole."""

    def __init__(self, task: Task[Any], part_bytes: int) -> None:
        self._task, self._part_bytes = task, part_bytes
        self.page_numbers = count()  # the same at each try of the task, for `task.guard`
        self.sample = task.build.sample  # of the records that come next
        links = task.settings.links
        self.domains = DomainRules(links) if links.block_domains or links.only_domains else None
        self._pages: list[Origin] = []
        self._dropped: list[Origin] = []
        self._batches: list[pa.Table] = []
        self._page_bytes = self._batch_bytes = self._batch_rows = 0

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
            self._batch_rows += len(documents)
        if self._batch_bytes >= self._part_bytes or self._batch_rows >= PART_ROWS:
            self._write_documents()

    def _write_documents(self) -> None:
        batches, self._batches, self._batch_bytes, self._batch_rows = self._batches, [], 0, 0
        if batches:
            documents = columns.concat(batches)
            for start in range(0, len(documents), 2 * PART_ROWS):
                self._write(DOCUMENTS, _in_large_batches(documents.slice(start, 2 * PART_ROWS)))

    def _write_dropped(self) -> None:
        dropped, self._dropped = self._dropped, []
        if dropped:
            self._write(DROPPED, pa.Table.from_pylist(dropped, _DROPPED))

    def _write(self, output: str, rows: pa.Table) -> None:
        task = self._task
        if rows["source"].null_count:  # crawled pages have theirs already
            rows = ids.assign_to(task.build.source, rows)
        if (is_removed := takedowns.matching(rows, task.build.takedowns)).any():
            removed = tables.conform(rows.filter(is_removed).select(tables.ORIGIN.names), _DROPPED)
            removed = columns.with_column(
                removed, "reason", pa.repeat(LinkReason.REMOVED.value, len(removed))
            )
            task.write_part(DROPPED, task.next_name(DROPPED), removed)
            rows = rows.filter(~is_removed)
        if len(rows):
            task.write_part(output, task.next_name(output), rows)


def _in_large_batches(rows: pa.Table) -> pa.Table:
    step = max(1, len(rows) * STORED_BATCH_BYTES // rows.nbytes)
    return pa.concat_tables(rows.slice(start, step).combine_chunks() for start in range(0, len(rows), step))

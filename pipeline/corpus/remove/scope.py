"""Finds the rows of a build that a list of takedowns covers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common.split import ORIGINAL_ID
from webtext.pipeline.corpus import takedowns
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.remove import private
from webtext.pipeline.engine.build import work_folder
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import typed_rows
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.pipeline.io.readers.unread_urls import own_urls
from webtext.schemas import tables
from webtext.schemas.manifest import Takedowns
from webtext.schemas.reasons import KEPT
from webtext.schemas.reasons.dedup import DedupReason
from webtext.schemas.reasons.links import LinkReason

Found = TypeVar("Found")
Read = Callable[..., Iterator[pa.Table]]  # some columns of one file, in batches

BATCH_ROWS = 1024
_ORIGIN = ["id", "source", "source_id", "url", "final_url"]
_COLUMNS = [*_ORIGIN, "stage", "reason", "duplicate_of", "shard", "row"]


class Scope(NamedTuple):
    takedowns: Takedowns  # with the ids of the copies, rewrites and redirecting links that were found
    rows: pa.Table  # of the ledger, before the takedown
    duplicates_left: int  # of those rows, on other sites. They are not covered, so a rerun may keep them
    unread_urls: list[str]  # by which rows were found that have no URL in the ledger

    @property
    def kept(self) -> pa.Table:
        return self.rows.filter(pc.field("reason") == KEPT)


def scope_of(dataset: Dataset, listed: Takedowns) -> Scope:
    new = listed - dataset.manifest.takedowns
    if new.texts or new.sketches:
        listed |= _search(dataset, "text", Takedowns(texts=listed.texts, sketches=new.sketches))
    unread = _unread_urls(dataset, listed) if new.domains or new.links else {}
    listed |= Takedowns(ids=tuple(unread))
    listed |= private.redirected_links(dataset.folder, listed)
    rows = covered_rows(dataset, listed)
    if rewrites := _search(dataset, ORIGINAL_ID, takedowns.of_rows(rows)) - listed:
        listed |= rewrites
        rows = covered_rows(dataset, listed)
    # A row that is covered only by where it led would be fetched again, so it is listed too.
    is_in_domain = takedowns.matching(rows.select(["url"]), Takedowns(domains=listed.domains))
    listed |= takedowns.of_rows(rows.filter(~is_in_domain))
    duplicates = duplicates_of(dataset, rows)
    return Scope(listed, rows, int((~takedowns.matching(duplicates, listed)).sum()), list(unread.values()))


def covered_rows(dataset: Dataset, listed: Takedowns) -> pa.Table:
    """The ledger's rows that match by id or URL."""
    return _ledger_rows(dataset, lambda rows: takedowns.matching(rows, listed))


def duplicates_of(dataset: Dataset, keepers: pa.Table) -> pa.Table:
    """The ledger's rows that dedup dropped in favour of these."""
    wanted = keepers["id"].combine_chunks()
    rows = _ledger_rows(dataset, lambda rows: pc.is_in(rows["duplicate_of"], wanted))
    return rows.filter(pc.field("reason") != DedupReason.IN_EARLIER_BUILD.value)


def _ledger_rows(dataset: Dataset, test: Callable[[pa.Table], np.ndarray]) -> pa.Table:
    """The rows that pass `test`, less those that were taken down before."""
    found = []
    for file in dataset.manifest.files_in("ledger"):
        with open_parquet(dataset.path(file)) as ledger:
            rows = tables.conform(ledger.read(_COLUMNS), tables.LEDGER).select(_COLUMNS)
        found.append(rows.filter(test(rows)))
    return pa.concat_tables(found).filter(pc.field("reason") != LinkReason.REMOVED.value)


def _search(dataset: Dataset, column: str, listed: Takedowns) -> Takedowns:
    """The ids of the documents, published or in private/work, that match by one column."""

    def search(read: Read) -> list[str]:
        matches = (rows.filter(takedowns.matching(rows, listed)) for rows in read(["id", column]))
        return [each for rows in matches for each in rows["id"].to_pylist()]

    return Takedowns(ids=tuple(set(_search_files(dataset, search)) - set(listed.ids)))


def _unread_urls(dataset: Dataset, listed: Takedowns) -> dict[str, str]:
    """By id, the listed URLs that documents with no `url` have in a field such as `metadata.url`."""
    is_listed = takedowns.url_test(listed)

    def search(read: Read) -> list[tuple[str, str]]:
        if not any(len(_without_url(rows)) for rows in read(["id", "url"])):
            return []
        found = []
        for rows in map(_without_url, read(["id", "url"], with_open=True)):
            arrays = {name: rows[name].combine_chunks() for name in rows.column_names}
            records = typed_rows.records_of(arrays, len(rows))
            found += [(record["id"], url) for record in records for url in own_urls(record) if is_listed(url)]
        return found

    return dict(_search_files(dataset, search))


def _without_url(rows: pa.Table) -> pa.Table:
    return rows.filter(pc.equal(pc.utf8_trim_whitespace(rows["url"].fill_null("")), ""))


def _search_files(dataset: Dataset, search: Callable[[Read], list[Found]]) -> list[Found]:
    """All that `search` finds in the files of text/ and private/work."""
    paths = [dataset.path(file) for file in dataset.manifest.files_in("text")]
    paths += [path for path in storage.walk(work_folder(dataset.folder)) if path.endswith(".arrow")]
    readers = (partial(_work_batches if path.endswith(".arrow") else shard_batches, path) for path in paths)
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return [each for some in threads.map(search, readers) for each in some]


def shard_batches(path: str, columns: Sequence[str], *, with_open: bool = False) -> Iterator[pa.Table]:
    with open_parquet(path) as shard:
        if columns := _to_read(shard.schema_arrow.names, columns, with_open):
            yield from map(pa.table, shard.iter_batches(BATCH_ROWS, columns=columns, use_threads=False))


def _work_batches(path: str, columns: Sequence[str], *, with_open: bool = False) -> Iterator[pa.Table]:
    with suppress(pa.ArrowInvalid), storage.open_file(path) as stored:  # a damaged part will be deleted
        names = pa.ipc.open_file(stored).schema.names
        if columns := _to_read(names, columns, with_open):
            options = pa.ipc.IpcReadOptions(included_fields=list(map(names.index, columns)))
            part = pa.ipc.open_file(stored, options=options)
            yield from (pa.table(part.get_batch(index)) for index in range(part.num_record_batches))


def _to_read(present: list[str], columns: Sequence[str], with_open: bool) -> list[str]:
    """No columns if one is missing."""
    if not set(columns) <= set(present):
        return []
    return [*columns, *filter(tables.is_open, present if with_open else ())]

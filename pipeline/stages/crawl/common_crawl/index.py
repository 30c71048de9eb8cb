"""Common Crawl's columnar index: for each crawl, some hundreds of Parquet files with a row for each capture.

Rows are roughly in the order of `url_surtkey`, which starts with the reversed host. In older crawls the
row groups overlap, so nothing is assumed but each group's own least and greatest key.
"""

import calendar
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import urls
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import listings
from webtext.pipeline.io.readers.faults import PAGE_STATUSES
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.pipeline.stages.crawl.common_crawl.captures import Capture
from webtext.pipeline.stages.crawl.visits import REDIRECT_STATUSES
from webtext.schemas.errors import InputError, UsageError

PAGES, REDIRECTS = "warc", "crawldiagnostics"  # the subsets of a crawl that hold them
BATCH_ROWS = 1 << 16

_KEY, _HOST, _URL, _REDIRECT = "url_surtkey", "url_host_name", "url", "fetch_redirect"
_STATUSES = {PAGES: PAGE_STATUSES, REDIRECTS: REDIRECT_STATUSES}
_PLACE = ["warc_filename", "warc_record_offset", "warc_record_length"]
_WWW = re.compile(r"(?:www\d*\.)*")


class IndexFile(NamedTuple):
    crawl: str
    subset: str
    path: str


class RowGroup(NamedTuple):
    number: int
    least: str  # of its keys
    greatest: str
    nbytes: int  # stored, of the columns that a lookup may read


def files_of(root: str, crawl: str) -> Iterator[IndexFile]:
    if not storage.exists(listing := f"{root}/crawl-data/{crawl}/cc-index-table.paths.gz"):
        raise UsageError(f"crawl.common_crawl: {crawl} has no index, for {listing} is not found")
    for path in listings.paths_in(storage.describe(listing), root).values():
        yield from (IndexFile(crawl, subset, path) for subset in _STATUSES if f"/subset={subset}/" in path)


def key_prefix(url: str) -> str:
    """How the key of each capture of a link starts.

    >>> key_prefix("https://www.news.example.com/a"), key_prefix("http://example.com:8080/")
    ('com,example,news)', 'com,example:8080)')
    """
    host, _ = urls.host_and_path(url)
    port = url.split("/", 3)[2].removeprefix(host)
    return ",".join(reversed(_WWW.sub("", host.strip("[]"), count=1).split("."))) + f"{port})"


def row_groups(file: IndexFile) -> Iterator[RowGroup]:
    """From the file's footer."""
    with open_parquet(file.path, by_chunk=True) as parquet:
        wanted = [_HOST, _URL, *_details(parquet, file.subset)]
        if missing := {_KEY, *wanted}.difference(parquet.schema_arrow.names):
            raise InputError(f"{file.path} is not of Common Crawl's index: it lacks {min(missing)}")
        for number in range(parquet.num_row_groups):
            if not (group := parquet.metadata.row_group(number)).num_rows:
                continue
            columns = {
                column.path_in_schema: column for column in map(group.column, range(group.num_columns))
            }
            nbytes = sum(columns[name].total_compressed_size for name in wanted)
            yield RowGroup(number, *_key_range(parquet, number, columns[_KEY].statistics), nbytes)


def _key_range(parquet: Any, group: int, statistics: Any) -> tuple[str, str]:
    if statistics and statistics.has_min_max:
        return statistics.min_raw.decode(errors="ignore"), statistics.max_raw.decode(errors="replace")
    # Early writers of Parquet left none that can be trusted.
    ends = [pc.min_max(rows[_KEY]).as_py() for rows in _batches(parquet, group, [_KEY])]
    return min(end["min"] for end in ends), max(end["max"] for end in ends)


def captures_of(
    file: IndexFile, groups: Sequence[int], hosts: set[str], targets: set[str]
) -> Iterator[list[Capture]]:
    """For each row group, the captures of the addresses with these ids. They belong to no link yet.

    The small column of hosts is read first, the URLs only if a host is wanted, and the rest only if a URL is.
    """
    with open_parquet(file.path, by_chunk=True) as parquet:
        for group in groups:
            found: dict[int, tuple[str, str]] = {}  # by row
            for rows, batch in _take(parquet, group, [_URL], _rows_of_hosts(parquet, group, hosts)):
                spellings = batch[_URL].fill_null("").to_pylist()
                named = zip(rows.tolist(), urls.identify_all(spellings)[0], spellings, strict=True)
                found |= {row: (target, url) for row, target, url in named if target in targets}
            taken = _take(parquet, group, _details(parquet, file.subset), np.array(list(found)))
            yield [
                _capture(*found[row], file.crawl, details)
                for rows, batch in taken
                for row, details in zip(rows.tolist(), batch.to_pylist(), strict=True)
                if details["fetch_status"] in _STATUSES[file.subset]
            ]


def _details(parquet: Any, subset: str) -> list[str]:
    """A redirect's record is needed only where the index does not say where it leads."""
    has_redirects = subset == REDIRECTS and _REDIRECT in parquet.schema_arrow.names
    return ["fetch_time", "fetch_status", *([_REDIRECT] if has_redirects else _PLACE)]


def _capture(target: str, url: str, crawl: str, details: dict[str, Any]) -> Capture:
    time = calendar.timegm(details["fetch_time"].utctimetuple()) * 1000
    place = (details[name] for name in _PLACE if name in details)
    return Capture("", target, url, crawl, time, details.get(_REDIRECT), *place)


def _rows_of_hosts(parquet: Any, group: int, hosts: set[str]) -> np.ndarray:
    is_wanted = []
    for rows in _batches(parquet, group, [_HOST]):
        names = rows[_HOST].fill_null("").dictionary_encode()
        of_name = np.array([urls.canonical_host(name) in hosts for name in names.dictionary.to_pylist()])
        is_wanted.append(of_name[names.indices.to_numpy()])
    return np.flatnonzero(np.concatenate(is_wanted))


def _take(
    parquet: Any, group: int, columns: list[str], rows: np.ndarray
) -> Iterator[tuple[np.ndarray, pa.RecordBatch]]:
    """These rows of a group, whose numbers rise, a batch at a time. With no rows, nothing is read."""
    start = 0
    for batch in _batches(parquet, group, columns) if len(rows) else ():
        here, rows = np.split(rows, [np.searchsorted(rows, start + len(batch))])
        yield here, batch.take(here - start)
        if not len(rows):
            return
        start += len(batch)


def _batches(parquet: Any, group: int, columns: list[str]) -> Iterator[pa.RecordBatch]:
    return parquet.iter_batches(BATCH_ROWS, [group], columns, use_threads=False)

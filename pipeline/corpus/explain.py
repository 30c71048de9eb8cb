"""Finds a link or document in the ledger, and tells its story."""

import os
import posixpath
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from webtext.pipeline.common import ids
from webtext.pipeline.common.url_secrets import mask_url
from webtext.pipeline.common.urls import identify, link_id
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.work import find_documents
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.parquet import read_row
from webtext.pipeline.io.readers.streams import plain_name
from webtext.schemas import tables
from webtext.schemas.manifest import FileEntry
from webtext.schemas.reasons import KEPT, meaning
from webtext.schemas.reasons.dedup import DedupReason
from webtext.schemas.settings import MAIN

Row = dict[str, Any]

CONFIRMED = "confirmed"  # in a row that was found by its real URL, and not by a masked one
LONGEST_VALUE = 200

_URLS = ("url", "final_url")
_ID = re.compile(f"[0-9a-f]{{{ids.ID_LENGTH}}}")


def find(dataset: Dataset, query: str) -> list[Row]:
    """The rows for an id, any spelling of a URL, the place a redirect led to, or an input's own id."""
    query = query.strip().encode(errors="replace").decode()  # an argument may hold bytes that are not UTF-8
    if _ID.fullmatch(query) and (rows := by_id(dataset, query)):
        return rows
    link = pa.array([link_id(query)])
    link_ids = [ids.in_source(link, source)[0].as_py() for source in dataset.manifest.sources or [MAIN]]
    rows = [row | {CONFIRMED: True} for each in link_ids for row in by_id(dataset, each)]
    if rows and all(entry.kind in ("reddit", "urls") for entry in dataset.manifest.inputs):
        return rows
    # A document from a file has its id from its content, so only a search finds it by URL.
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        searches = product({query, mask_url(query)}, dataset.manifest.files_in("ledger"))
        found = {
            row["id"]: row
            for rows in threads.map(lambda each: _search(dataset, *each), searches)
            for row in rows
        }
    if mask_url(query) != query:
        found = _by_real_url(dataset, found, query)
    return list((found | {row["id"]: row for row in rows}).values())


def spellings(query: str) -> list[str]:
    """The query, and then each ending of a file's path, since the ledger has it below the input's folder.

    >>> spellings("./papers/2024/x.txt.gz")
    ['./papers/2024/x.txt.gz', 'papers/2024/x.txt', '2024/x.txt', 'x.txt']
    """
    parts = plain_name(posixpath.normpath(query)).split("/")
    if storage.is_web(query) or not ("." in parts[-1] or os.path.isfile(query)):
        return [query]
    return list(dict.fromkeys([query, *("/".join(parts[start:]) for start in range(len(parts)))]))


def _by_real_url(dataset: Dataset, rows: dict[str, Row], query: str) -> dict[str, Row]:
    """Masked URLs may look alike. Where private/ still has the real ones, only the right rows stay."""
    for row_id, real in find_documents(dataset, rows).items():
        if real["source_id"] == query or link_id(query) in (link_id(real[name] or "") for name in _URLS):
            rows[row_id][CONFIRMED] = True
        else:
            del rows[row_id]
    return rows


def document(dataset: Dataset, row: Row) -> Row | None:
    """With its text and all its columns: from text/, or else from private/ for as long as that exists."""
    if row["shard"]:
        return read_row(f"{dataset.folder}/text/{row['shard']}", row["row"])
    before = None if row["reason"] == KEPT else row["stage"]
    return find_documents(dataset, [row["id"]], before).get(row["id"])


def by_id(dataset: Dataset, row_id: str) -> list[Row]:
    """Reads one row group: files divide the range of ids evenly, and each is sorted."""
    files = dataset.manifest.files_in("ledger")
    file = files[ids.ranges(ids.sort_keys(pa.array([row_id])), len(files))[0]]
    with storage.open_file(dataset.path(file)) as stored:
        ledger = pq.ParquetFile(stored)
        for group in range(ledger.num_row_groups):
            bounds = ledger.metadata.row_group(group).column(0).statistics
            if bounds and bounds.min <= row_id <= bounds.max:
                rows = ledger.read_row_group(group)
                return rows.filter(pc.equal(rows["id"], row_id)).to_pylist()
    return []


def _search(dataset: Dataset, query: str, file: FileEntry) -> list[Row]:
    wanted, url, is_url = identify(query)
    with storage.open_file(dataset.path(file)) as stored:
        ledger = pq.ParquetFile(stored)
        names = ledger.read(["source_id", "url", "final_url"], use_threads=False)
        hits = set(pc.indices_nonzero(pc.equal(names["source_id"], query)).to_pylist())
        for column in _URLS:
            candidates = pa.table({"url": names[column], "row": pa.arange(0, len(names))})
            for word in _invariant_words(url) if is_url else [query]:
                candidates = candidates.filter(
                    pc.match_substring(pc.ascii_lower(candidates["url"]), word.lower())
                )
            hits |= {row["row"] for row in candidates.to_pylist() if link_id(row["url"] or "") == wanted}
        return ledger.read().take(sorted(hits)).to_pylist() if hits else []


def _invariant_words(url: str) -> list[str]:
    """A few long runs of characters that every usual spelling of a canonical URL holds."""
    plain = re.sub(r"^\w+://|%..|xn--[\w-]+", " ", url)
    return sorted(re.findall(r"[A-Za-z0-9.-]+", plain), key=len, reverse=True)[:3]


def story(dataset: Dataset, row: Row, document: Row | None) -> Iterator[tuple[str, str]]:
    """What happened, in order, as labelled lines."""
    yield "id", row["id"]
    if len(dataset.manifest.sources) > 1:
        yield "source", row["source"]
    if row["url"]:
        yield "url", row["url"]
    if row["karma"] is not None or row["subreddit"]:
        place = f" in r/{row['subreddit']}" if row["subreddit"] else ""
        day = f" on {row['created']:%Y-%m-%d}" if row["created"] else ""
        yield "post", f"{row['source_id'] or 'posted'}{place}{day}, with karma {row['karma']}"
    elif row["source_id"]:
        yield "input id", row["source_id"]
    if row["fetched"]:
        redirect = f", after a redirect to {row['final_url']}" if row["final_url"] else ""
        archive = f", by {row['archive']}" if row.get("archive") else ""
        yield "fetched", f"{row['fetched']:%Y-%m-%d %H:%M:%S} UTC{archive}{redirect}"
    if row["language"]:
        yield "language", row["language"]
    for name, value in (document or {}).items():
        if value is not None and (tables.is_open(name) or name in tables.DECLARED.names):
            yield name, str(value)[:LONGEST_VALUE] + " …" * (len(str(value)) > LONGEST_VALUE)
    if document and all(document.get(name) is not None for name in tables.SCORES.names):
        numbers = (f"{name} {document[name]:.3f}" for name in ("quality", "spam", "adult"))
        yield "scores", f"{', '.join(numbers)}, kind {document['kind']}, topic {document['topic']}"
    if row["reason"] == KEPT:
        yield "kept", _place(dataset, row)
        if row["detail"]:
            yield "detail", row["detail"]
        return
    stated = (
        stage.meanings.get(row["reason"]) for stage in dataset.manifest.stages if stage.name == row["stage"]
    )
    why = next(stated, None) or meaning(row["reason"])
    yield "dropped", f"by the {row['stage']} stage, as {row['reason']}. {why}"
    if row["detail"]:
        yield "detail", row["detail"]
    if row["duplicate_of"]:
        kept = [] if row["reason"] == DedupReason.IN_EARLIER_BUILD else by_id(dataset, row["duplicate_of"])
        names = [
            f" ({other['url'] or other['source_id']})" for other in kept if other["url"] or other["source_id"]
        ]
        place = _place(dataset, kept[0]) if kept else "in an earlier build"
        yield "replaced", f"by {row['duplicate_of']}{''.join(names)}, {place}"


def _place(dataset: Dataset, row: Row) -> str:
    if row["reason"] != KEPT:
        return f"which the {row['stage']} stage dropped later"
    if row["shard"] is None:
        return f"so far: the build stopped after the {row['stage']} stage"
    paths = [f"{folder}/{row['shard']}" for folder in ("tokens", "text") if dataset.manifest.files_in(folder)]
    return f"in row {row['row']} of {' and '.join(paths)}"

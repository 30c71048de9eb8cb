"""Works out what a takedown covers."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import urls as links
from webtext.pipeline.common.ids import make_id
from webtext.pipeline.common.url_secrets import MASKED, mask_url
from webtext.pipeline.corpus import explain, takedowns
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.dropped_texts import find_documents
from webtext.pipeline.corpus.remove import private
from webtext.pipeline.io.readers.parquet import open_parquet, read_row
from webtext.schemas import tables
from webtext.schemas.errors import UsageError
from webtext.schemas.manifest import Takedowns

_COLUMNS = ["id", "source", "source_id", "url", "final_url", "reason", "duplicate_of", "shard", "row"]


class Removal(NamedTuple):
    takedowns: Takedowns
    rows: pa.Table  # of the ledger, as they were
    copies: int  # dropped as duplicates of those, and kept out with them
    unmatched: list[str]  # the domains and URLs that no row has


def find(dataset: Dataset, domains: Sequence[str], urls: Sequence[str], ids: Sequence[str]) -> Removal:
    if not (domains or urls or ids):
        raise UsageError("say what to remove, with --domain, --url or --id")
    named = [row for each in ids for row in _by_id(dataset, each)]
    masked = {url: _by_masked_url(dataset, url) for url in urls if MASKED in mask_url(url)}
    named += [row for found in masked.values() for row in found]
    real_urls = [url for url in urls if MASKED not in url]  # one copied from the ledger is no page's address
    by_name = Takedowns(links=tuple(map(_link, real_urls)), domains=tuple(map(_domain, domains)))
    listed = by_name | _of_rows(pa.Table.from_pylist(named, tables.LEDGER))
    rows = pa.concat_tables(batch.filter(takedowns.matching(batch, listed)) for batch in _ledger(dataset))
    keepers = rows["id"].combine_chunks()
    copies = pa.concat_tables(
        batch.filter(
            np.asarray(pc.is_in(batch["duplicate_of"], keepers)) & ~takedowns.matching(batch, listed)
        )
        for batch in _ledger(dataset)
    )
    # A link that only led there would be fetched again, if it were not listed itself.
    redirected = rows.filter(~takedowns.matching(rows.select(["id", "url"]), by_name))
    listed |= _of_rows(redirected) | _of_rows(copies)
    listed |= private.redirected_links(dataset.folder, listed)
    singles = rows.filter(~takedowns.matching(rows, Takedowns(domains=by_name.domains)))
    unmatched = _unmatched(rows, domains, [url for url in urls if not masked.get(url)])
    return Removal(listed | _of_texts(dataset, singles), rows, len(copies), unmatched)


def _unmatched(rows: pa.Table, domains: Sequence[str], urls: Sequence[str]) -> list[str]:
    addresses = {url for name in ("url", "final_url") for url in rows[name].drop_null().to_pylist()}
    hashes = {each for host in set(map(links.host_of, addresses)) for each in takedowns.domains_of(host)}
    hashes |= set(map(links.link_id, addresses if urls else ()))
    missing = [name for name in domains if _domain(name) not in hashes]
    return missing + [url for url in urls if links.link_id(url) not in hashes]


def _ledger(dataset: Dataset) -> Iterator[pa.Table]:
    for file in dataset.manifest.files_in("ledger"):
        with open_parquet(dataset.path(file)) as ledger:
            yield tables.conform(ledger.read(_COLUMNS), tables.LEDGER).select(_COLUMNS)


def _of_rows(rows: pa.Table) -> Takedowns:
    return Takedowns(ids=tuple(takedowns.plain_ids(rows).to_pylist()))


def _of_texts(dataset: Dataset, rows: pa.Table) -> Takedowns:
    """As they were extracted, or else as published. A duplicate's text is left to the document that stays."""
    rows = rows.filter(rows["duplicate_of"].is_null())
    documents = find_documents(dataset, rows["id"].to_pylist(), before="filter")
    for row in rows.filter(rows["shard"].is_valid()).to_pylist():
        if row["id"] not in documents:
            documents[row["id"]] = read_row(f"{dataset.folder}/text/{row['shard']}", row["row"])
    return Takedowns(texts=tuple(make_id(document["text"]) for document in documents.values()))


def _by_id(dataset: Dataset, query: str) -> list[dict[str, Any]]:
    rows = [row for row in explain.find(dataset, query) if query.strip() in (row["id"], row["source_id"])]
    if not rows:
        raise UsageError(f"--id {query}: no row of the ledger has that id or source_id. Nothing was removed")
    if len(rows) > 1:
        raise UsageError(
            f"--id {query} is the source_id of {len(rows):,} rows: `webtext explain` gives their ids"
        )
    return rows


def _by_masked_url(dataset: Dataset, url: str) -> list[dict[str, Any]]:
    """The ledger has such a URL only masked, and others may look the same there."""
    rows = explain.find(dataset, url)
    if sum(not row.get(explain.CONFIRMED) for row in rows) > 1:
        raise UsageError(
            f"{len(rows):,} rows have the URL {mask_url(url)}, and they can't be told apart: use --id"
        )
    return rows


def _link(url: str) -> str:
    link_id, shown, is_url = links.identify(url)
    if not is_url:
        raise UsageError(f"--url {shown} is not a web address: for a file, give --id")
    return link_id


def _domain(name: str) -> str:
    if not (host := links.listed_domain(name.strip())):
        raise UsageError(
            f"--domain {links.without_credentials(name)} is not a domain: for one page, give --url"
        )
    return make_id(host)

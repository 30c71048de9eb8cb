"""Turns the arguments of `webtext remove` into a list of takedowns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from publicsuffixlist import PublicSuffixList

from webtext.pipeline.common import urls as links
from webtext.pipeline.common.ids import make_id
from webtext.pipeline.common.url_secrets import MASKED, mask_url
from webtext.pipeline.corpus import explain, takedowns
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.remove.scope import Scope, covered_rows, duplicates_of
from webtext.pipeline.corpus.work import find_documents
from webtext.pipeline.io.readers.parquet import read_row
from webtext.schemas import tables
from webtext.schemas.errors import UsageError
from webtext.schemas.manifest import Takedowns
from webtext.schemas.reasons.dedup import DedupReason


class Request(NamedTuple):
    takedowns: Takedowns
    suffixes: list[str]  # the domains that are public suffixes
    textless: list[str]  # the ids of named rows that have no text here, so that copies can't be recognised


def resolve(dataset: Dataset, domains: Sequence[str], urls: Sequence[str], ids: Sequence[str]) -> Request:
    hosts = list(map(_host, domains))
    real_urls = [url for url in urls if MASKED not in url]  # one copied from the ledger is no page's address
    listed = Takedowns(links=tuple(map(_link, real_urls)))
    named = {query: _by_id(dataset, query) for query in map(str.strip, ids)}
    named |= {url: _by_masked_url(dataset, url) for url in urls if MASKED in mask_url(url)}
    for query, rows in named.items():
        names = (make_id(query),) if any(row["id"] != query for row in rows) else ()
        listed |= Takedowns(names=names) | takedowns.of_rows(pa.Table.from_pylist(rows, tables.LEDGER))
    of_copies, textless = _copies(dataset, covered_rows(dataset, listed)) if listed else (Takedowns(), [])
    suffixes = list(filter(PublicSuffixList(accept_unknown=False).is_public, hosts))
    return Request(listed | of_copies | Takedowns(domains=tuple(map(make_id, hosts))), suffixes, textless)


def unmatched(dataset: Dataset, scope: Scope, domains: Sequence[str], urls: Sequence[str]) -> list[str]:
    """The domains and URLs that no row in the scope has, and that were not taken down before."""
    addresses = {url for name in ("url", "final_url") for url in scope.rows[name].drop_null().to_pylist()}
    addresses |= set(scope.unread_urls)
    hashes = {each for host in set(map(links.host_of, addresses)) for each in takedowns.domains_of(host)}
    hashes |= set(map(links.link_id, addresses if urls else ()))
    missing = [name for name in domains if make_id(_host(name)) not in hashes]
    missing += [url for url in urls if hashes.isdisjoint(map(links.link_id, (url, mask_url(url))))]
    return [name for name in missing if not takedowns.covers_query(name, dataset.manifest.takedowns)]


def _copies(dataset: Dataset, rows: pa.Table) -> tuple[Takedowns, list[str]]:
    """What keeps these rows' copies out: their texts, and the ids of all that dedup took for copies.

    Also returns the ids of the rows for which no text was found.
    """
    duplicates = rows.filter(pc.field("reason") != DedupReason.IN_EARLIER_BUILD.value)
    keepers = covered_rows(dataset, Takedowns(ids=tuple(duplicates["duplicate_of"].drop_null().to_pylist())))
    family = pa.concat_tables([rows, keepers])
    texts = _texts(dataset, family)
    by_row = {row["id"]: texts.get(row["id"]) or texts.get(row["duplicate_of"]) for row in rows.to_pylist()}
    listed = takedowns.of_rows(pa.concat_tables([family, duplicates_of(dataset, family)]))
    listed |= takedowns.of_texts([text for some in by_row.values() for text in some or ()])
    return listed, [row_id for row_id, some in by_row.items() if not some]


def _texts(dataset: Dataset, rows: pa.Table) -> dict[str, list[str]]:
    """By id, as each was extracted and as it was published, as far as those are still there."""
    extracted = find_documents(dataset, rows["id"].to_pylist(), before="filter")
    texts = {row_id: [document["text"]] for row_id, document in extracted.items()}
    for row in rows.filter(rows["shard"].is_valid()).to_pylist():
        document = read_row(f"{dataset.folder}/text/{row['shard']}", row["row"])
        texts.setdefault(row["id"], []).append(document["text"])
    return texts


def _by_id(dataset: Dataset, query: str) -> list[dict[str, Any]]:
    rows = [row for row in explain.find(dataset, query) if query in (row["id"], row["source_id"])]
    if not rows and not takedowns.covers_query(query, dataset.manifest.takedowns):
        raise UsageError(f"--id {query}: no row of the ledger has that id or source_id. Nothing was removed")
    if len(rows) > 1:
        raise UsageError(
            f"--id {query} is the source_id of {len(rows):,} rows: `webtext explain` gives their ids"
        )
    return rows


def _by_masked_url(dataset: Dataset, url: str) -> list[dict[str, Any]]:
    """The ledger masks the secrets in a URL, so several URLs may look the same there."""
    if takedowns.covers_query(url, dataset.manifest.takedowns):  # any rows left are other pages'
        return []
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


def _host(name: str) -> str:
    if not (host := links.listed_domain(name.strip())):
        raise UsageError(
            f"--domain {links.without_credentials(name)} is not a domain: for one page, give --url"
        )
    return host

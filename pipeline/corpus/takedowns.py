"""What has been taken down from a build, and must stay out of every later run.

The list is in the manifest, so it holds only hashes. A copy in private/ outlasts a run that is killed.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids, urls
from webtext.pipeline.common.split import ORIGINAL_ID
from webtext.pipeline.corpus.dataset import TAKEDOWNS, previous_manifest, saved_takedowns
from webtext.pipeline.io import storage
from webtext.schemas.manifest import Takedowns
from webtext.schemas.reasons.links import LinkReason
from webtext.schemas.settings import MAIN

_LEFT_IN_LEDGER = ("id", "source", "stage", "reason")


def of_builds(folders: Iterable[str]) -> Takedowns:
    """All that these builds have taken down, with any takedown that is unfinished."""
    found = Takedowns()
    for folder in map(storage.absolute, folders):
        if manifest := previous_manifest(folder):
            found |= manifest.takedowns
        with suppress(PermissionError):  # of an earlier build, only the published files need be readable
            found |= saved_takedowns(folder)
    return found


def save(folder: str, takedowns: Takedowns) -> None:
    storage.write_bytes(f"{folder}/{TAKEDOWNS}", msgspec.json.encode(takedowns))


def of_rows(rows: pa.Table) -> Takedowns:
    """Lists the rows' ids, and the ids that they would have in the main source."""
    return Takedowns(ids=tuple(sorted({*rows["id"].to_pylist(), *_plain_ids(rows).to_pylist()})))


def of_texts(texts: Iterable[str]) -> Takedowns:
    """Lists each text's hash, to match its copies, and its sketch, to match its near-copies."""
    from webtext.pipeline.corpus import near_copies

    masked = _masked(pa.array(texts, pa.large_string()))
    return Takedowns(texts=tuple(_hashes(masked).to_pylist()), sketches=near_copies.sketches(masked))


def matching(rows: pa.Table, takedowns: Takedowns) -> np.ndarray:
    """Which links or documents are taken down: by id, by URL or where it led, as copies, or as rewrites."""
    found = np.zeros(len(rows), bool)
    if takedowns.ids:
        columns = [rows["id"], _plain_ids(rows)]
        if ORIGINAL_ID in rows.column_names and rows[ORIGINAL_ID].type in (pa.string(), pa.large_string()):
            columns.append(rows[ORIGINAL_ID])
        for column in columns:
            found |= _is_among(column, takedowns.ids)
    if takedowns.texts and "text" in rows.column_names:
        found |= _are_copies(rows["text"].combine_chunks().fill_null(""), takedowns)
    if takedowns.links or takedowns.domains:
        is_listed = url_test(takedowns)
        for name in {"url", "final_url"} & set(rows.column_names):
            found |= np.fromiter(map(is_listed, rows[name].to_pylist()), bool, len(rows))
    return found


def _are_copies(texts: pa.Array, takedowns: Takedowns) -> np.ndarray:
    from webtext.pipeline.corpus import near_copies

    masked = _masked(texts)
    found = _is_among(_hashes(masked), takedowns.texts)
    was_masked = np.asarray(pc.not_equal(texts, masked))  # format 2 stored the hashes of unmasked texts too
    found[was_masked] |= _is_among(_hashes(texts.filter(was_masked)), takedowns.texts)
    return found | near_copies.resembling(masked, takedowns.sketches) if takedowns.sketches else found


def _masked(texts: pa.Array) -> pa.Array:
    """Texts are compared masked, since only the masked one may be left when a document is taken down."""
    from webtext.pipeline.stages.filter.private_data import mask

    return mask(texts)


def _hashes(texts: pa.Array) -> pa.Array:
    return pa.array((ids.make_id(text.as_py()) for text in texts.cast(pa.large_binary())), pa.string())


def _is_among(values: pa.Array | pa.ChunkedArray, listed: tuple[str, ...]) -> np.ndarray:
    return np.array(pc.is_in(values, pa.array(listed, pa.string())), bool)


def redacted(ledger: pa.Table) -> pa.Table:
    """The ledger with nothing but the id, source and verdict of each row that was taken down."""
    is_removed = pc.equal(ledger["reason"], LinkReason.REMOVED.value)
    columns = [
        ledger[name] if name in _LEFT_IN_LEDGER else pc.if_else(is_removed, None, ledger[name])
        for name in ledger.column_names
    ]
    return pa.table(columns, schema=ledger.schema)


def covers_query(query: str, takedowns: Takedowns) -> bool:
    """Whether a URL or a source_id, which the ledger no longer shows, names something that was taken down."""
    is_url = urls.canonical(query) is not None
    return ids.make_id(query) in takedowns.names or (is_url and url_test(takedowns)(query))


def url_test(takedowns: Takedowns) -> Callable[[str | None], bool]:
    links, domains = set(takedowns.links), set(takedowns.domains)

    def is_listed(url: str | None) -> bool:
        if not url:
            return False
        if domains and not domains.isdisjoint(domains_of(urls.host_of(url))):
            return True
        return bool(links) and urls.link_id(url) in links

    return is_listed


@lru_cache(1 << 17)
def domains_of(host: str) -> tuple[str, ...]:
    """The hashes of a host and of each domain that it lies in."""
    _, dot, parent = host.partition(".")
    return ids.make_id(host), *(domains_of(parent) if dot else ())


def _plain_ids(rows: pa.Table) -> pa.Array:
    """These rows' ids as in the main source, so that renaming a source brings nothing back."""
    plain = rows["id"].combine_chunks()
    if "source" not in rows.column_names:
        return plain
    sources = rows["source"].combine_chunks()
    for source in set(sources.unique().to_pylist()) - {MAIN, None}:
        plain = pc.if_else(pc.equal(sources, source), ids.in_source(plain, source), plain)
    return plain

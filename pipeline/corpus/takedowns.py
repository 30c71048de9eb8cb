"""What has been taken down from a build, and must stay out of every later run.

The list is in the manifest, so it holds only hashes. A copy in private/ outlasts a run that is killed.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids, urls
from webtext.pipeline.corpus.dataset import previous_manifest
from webtext.pipeline.io import storage
from webtext.schemas.errors import InputError
from webtext.schemas.manifest import Takedowns
from webtext.schemas.settings import MAIN

FILE = "private/takedowns.json"


def of_builds(folders: Iterable[str]) -> Takedowns:
    found = Takedowns()
    for folder in folders:
        if manifest := previous_manifest(folder):
            found |= manifest.takedowns
        if storage.exists(path := f"{folder}/{FILE}"):
            try:
                found |= msgspec.json.decode(storage.read_bytes(path), type=Takedowns)
            except msgspec.DecodeError as error:
                raise InputError(f"{path} is damaged: {error}") from None
    return found


def save(folder: str, takedowns: Takedowns) -> None:
    storage.write_bytes(f"{folder}/{FILE}", msgspec.json.encode(takedowns))


def matching(rows: pa.Table, takedowns: Takedowns) -> np.ndarray:
    """Which of these links or documents are taken down, by their id, text, URL or where that led."""
    found = np.zeros(len(rows), bool)
    if takedowns.ids:
        found |= np.asarray(pc.is_in(plain_ids(rows), pa.array(takedowns.ids, pa.string())))
    if takedowns.texts and "text" in rows.column_names:
        hashes = pa.array((ids.make_id(text.as_py()) for text in rows["text"]), pa.string())
        found |= np.asarray(pc.is_in(hashes, pa.array(takedowns.texts, pa.string())))
    if takedowns.links or takedowns.domains:
        is_listed = url_test(takedowns)
        for name in {"url", "final_url"} & set(rows.column_names):
            found |= np.fromiter(map(is_listed, rows[name].to_pylist()), bool, len(rows))
    return found


def url_test(takedowns: Takedowns) -> Callable[[str | None], bool]:
    links, domains = set(takedowns.links), set(takedowns.domains)

    @lru_cache(1 << 16)
    def is_in_domains(host: str) -> bool:
        return not domains.isdisjoint(domains_of(host))

    def is_listed(url: str | None) -> bool:
        if not url:
            return False
        if domains and is_in_domains(urls.host_of(url)):
            return True
        return bool(links) and urls.link_id(url) in links

    return is_listed


def domains_of(host: str) -> list[str]:
    """The hashes of a host and of each domain that it lies in."""
    labels = host.split(".")
    return [ids.make_id(".".join(labels[start:])) for start in range(len(labels))]


def plain_ids(rows: pa.Table) -> pa.Array:
    """These rows' ids as in the main source, so that renaming a source brings nothing back."""
    plain = rows["id"].combine_chunks()
    if "source" not in rows.column_names:
        return plain
    sources = rows["source"].combine_chunks()
    for source in set(sources.unique().to_pylist()) - {MAIN, None}:
        plain = pc.if_else(pc.equal(sources, source), ids.in_source(plain, source), plain)
    return plain

"""Whether a build has all its files, whole, and no others."""

import os
import re
from collections import Counter
from collections.abc import Iterator

from webtext.pipeline.corpus.dataset import CARD, FOLDERS, Dataset
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.schemas.manifest import FileEntry, Manifest

_NUMBERED = re.compile(r"(.+)-\d+-of-(\d+)\.parquet")


def damage(dataset: Dataset, file: FileEntry) -> str | None:
    path = dataset.path(file)
    if not storage.exists(path):
        return f"{file.path} is missing"
    if file.path == CARD:  # the user's to edit
        return None
    if storage.sha256(path) != file.sha256:
        return f"{file.path} was damaged or changed: its checksum differs"
    if (size := storage.describe(path).size) != file.size:
        return f"{file.path} has {size:,} bytes, not {file.size:,}"
    if file.path.endswith(".parquet"):
        with open_parquet(path) as table:
            if table.metadata.num_rows != file.rows:
                return f"{file.path} has {table.metadata.num_rows:,} rows, not {file.rows or 0:,}"
    return None


def strays(dataset: Dataset) -> Iterator[str]:
    listed = {dataset.path(file) for file in dataset.manifest.files}
    for folder in FOLDERS:
        for path in storage.walk(f"{dataset.folder}/{folder}"):
            if path.endswith(".parquet") and path not in listed:
                yield f"{folder}/{os.path.basename(path)} is not in the manifest, but loaders may read it"


def gaps(manifest: Manifest) -> Iterator[str]:
    """Files that the manifest should list once, to judge by the others."""
    listed = Counter(file.path for file in manifest.files)
    expected = set()
    for series, count in {match.groups() for path in listed if (match := _NUMBERED.fullmatch(path))}:
        expected |= {f"{series}-{index:05d}-of-{count}.parquet" for index in range(int(count))}
    if manifest.until == "shards":
        names = {os.path.basename(path) for path in expected if path.startswith(("text/", "tokens/"))}
        expected |= {f"{folder}/{name}" for folder in ("text", "tokens") for name in names}
    if manifest.files_in("tokens") or manifest.vocab_size:
        expected |= {"tokenizer/tokenizer.json", "tokenizer/tokenizer_config.json"}
    if (pair := {"tokenizer/vocab.json", "tokenizer/merges.txt"}) & set(listed):
        expected |= pair
    yield from (f"{path} is missing from the manifest" for path in sorted(expected - set(listed)))
    yield from (f"{path} is in the manifest {count} times" for path, count in listed.items() if count > 1)

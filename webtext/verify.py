"""Checks a finished build against its manifest, and against itself."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from webtext.pipeline import storage
from webtext.pipeline.dataset import CARD, Dataset
from webtext.pipeline.vocab.encoder import load_encoder
from webtext.schemas.manifest import FileEntry
from webtext.schemas.reasons import KEPT


def problems(dataset: Dataset) -> list[str]:
    """Each names a file and its fault. Contents are read only once every checksum is right."""
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        found = [*threads.map(partial(_checksum, dataset), dataset.manifest.files), *_strays(dataset)]
        if not any(found):
            shards = dataset.manifest.files_in("tokens")
            found = [*_counts(dataset), *threads.map(partial(_round_trip, dataset), shards)]
    return [problem for problem in found if problem]


def _checksum(dataset: Dataset, file: FileEntry) -> str | None:
    if not storage.exists(dataset.path(file)):
        return f"{file.path} is missing"
    with storage.open_file(dataset.path(file)) as stored:
        if hashlib.file_digest(stored, "sha256").hexdigest() == file.sha256:  # type: ignore[call-overload]
            return None
    return f"{file.path} was {'edited' if file.path == CARD else 'damaged or changed'}: its checksum differs"


def _strays(dataset: Dataset) -> Iterator[str]:
    listed = {dataset.path(file) for file in dataset.manifest.files}
    for folder in ("tokens", "text", "ledger"):
        for path in storage.walk(f"{dataset.folder}/{folder}"):
            if path.endswith(".parquet") and path not in listed:
                yield f"{folder}/{os.path.basename(path)} is not in the manifest, but loaders may read it"


def _counts(dataset: Dataset) -> Iterator[str]:
    manifest = dataset.manifest
    reasons: Counter[str] = Counter()
    for file in manifest.files:
        if file.rows is None:
            continue
        with storage.open_file(dataset.path(file)) as stored:
            table = pq.ParquetFile(stored)
            if table.metadata.num_rows != file.rows:
                yield f"{file.path} has {table.metadata.num_rows:,} rows, not {file.rows:,}"
            if file.path.startswith("ledger/"):
                reasons.update(table.read(["reason"])["reason"].to_pylist())
    expected = sum((Counter(stage.drops) for stage in manifest.stages), Counter({KEPT: manifest.kept}))
    for reason in sorted(reasons | expected):
        if reasons[reason] != expected[reason]:
            yield f"ledger/ has {reasons[reason]:,} rows for {reason}, not {expected[reason]:,}"
    rows = sum(file.rows or 0 for file in manifest.files_in("text"))
    if manifest.files_in("text") and rows != manifest.kept:
        yield f"text/ has {rows:,} rows, but {manifest.kept:,} documents were kept"


def _round_trip(dataset: Dataset, file: FileEntry) -> str | None:
    """Every text must encode to its row's ids, and the first of each row group must come back from them."""
    encoder = load_encoder(f"{dataset.folder}/tokenizer")
    text_path = f"{dataset.folder}/text/{os.path.basename(file.path)}"
    count = 0
    with storage.open_file(dataset.path(file)) as token_file, storage.open_file(text_path) as text_file:
        token_groups, text_groups = pq.ParquetFile(token_file), pq.ParquetFile(text_file)
        for group in range(token_groups.num_row_groups):
            tokens = token_groups.read_row_group(group, ["id", "input_ids"], use_threads=False)
            texts = text_groups.read_row_group(group, ["id", "text"], use_threads=False)
            stored = tokens["input_ids"].combine_chunks()
            if (
                tokens["id"] != texts["id"]
                or encoder.encode_documents(texts["text"]).cast(stored.type) != stored
            ):
                return f"{file.path} is not the encoding of its text, in row group {group}"
            if encoder.decode(stored[0].as_py()[:-1]) != texts["text"][0].as_py() and encoder.is_lossless:
                return f"{file.path} does not decode to its text, in row group {group}"
            count += len(stored.flatten())
    return None if count == file.tokens else f"{file.path} has {count:,} tokens, not {file.tokens:,}"

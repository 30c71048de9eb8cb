"""Whether tokens/ is text/ as the build's tokenizer encodes it."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from webtext.kernels.strings import as_strings
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.pipeline.stages.vocab.encoder import load_encoder
from webtext.schemas.manifest import FileEntry

IDS_AT_ONCE = 1 << 20


def tokenizer_problems(dataset: Dataset) -> Iterator[str]:
    if dataset.manifest.files_in("tokenizer"):
        encoder = load_encoder(f"{dataset.folder}/tokenizer")
        for name in ("vocab_size", "end_of_text"):
            if (stated := getattr(dataset.manifest, name)) != (actual := getattr(encoder, name)):
                yield f"manifest.json gives {name} as {stated}, but the tokenizer's is {actual}"


def mismatch(dataset: Dataset, file: FileEntry) -> str | None:
    """Every text must encode to its row's ids, and the first of each row group must come back from them."""
    encoder = load_encoder(f"{dataset.folder}/tokenizer")
    text_path = f"{dataset.folder}/text/{os.path.basename(file.path)}"
    count = 0
    with open_parquet(dataset.path(file)) as tokens, open_parquet(text_path) as texts:
        if _group_sizes(tokens) != _group_sizes(texts):
            return f"{file.path} does not have the rows of its text"
        for group in range(tokens.num_row_groups):
            rows = _read(texts, group, "text")
            encoded = encoder.encode_documents(rows["text"])
            if encoder.is_lossless and not _decodes(encoder, encoded[0], rows["text"][:1]):
                return f"{file.path} does not decode to its text, in row group {group}"
            expected = rows["id"], _digest(encoded)
            del rows, encoded  # a document may be hundreds of megabytes
            rows = _read(tokens, group, "input_ids")
            if (rows["id"], _digest(stored := rows["input_ids"].chunk(0))) != expected:
                return f"{file.path} is not the encoding of its text, in row group {group}"
            count += len(stored.flatten())
            del rows, stored
    return None if count == file.tokens else f"{file.path} has {count:,} tokens, not {file.tokens or 0:,}"


def _group_sizes(file: pq.ParquetFile) -> list[int]:
    return [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]


def _read(file: pq.ParquetFile, group: int, column: str) -> pa.Table:
    pa.default_memory_pool().release_unused()
    rows = file.read_row_group(group, ["id", column], use_threads=False)
    pa.default_memory_pool().release_unused()
    return rows


def _runs(ids: pa.Array) -> Iterator[np.ndarray]:
    return (ids[start : start + IDS_AT_ONCE].to_numpy() for start in range(0, len(ids), IDS_AT_ONCE))


def _digest(documents: pa.ListArray) -> bytes:
    digest = xxhash.xxh3_128(documents.value_lengths().to_numpy().astype(np.int64).data)
    for run in _runs(documents.flatten()):
        digest.update(run.astype(np.uint32).data)
    return digest.digest()


def _decodes(tokenizer: Any, ids: pa.ListScalar, text: pa.ChunkedArray) -> bool:
    digest = xxhash.xxh3_128()
    for run in _runs(ids.values[:-1]):
        digest.update(tokenizer.decode_bytes(run))
    return digest.digest() == xxhash.xxh3_128_digest(as_strings(text).data.data)

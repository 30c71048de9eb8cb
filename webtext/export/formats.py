"""Each trainer's files, as a function from one split to the outputs that hold it."""

import os
import shutil
import struct
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import BinaryIO, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from webtext.export import json_lines
from webtext.export.folder import Output, Writing
from webtext.loader import Shard, TokenStream, open_shard
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.stages.shards.parquet import open_writer
from webtext.schemas.manifest import FileEntry

UINT16_IDS = 1 << 16
FILE_TOKENS = 100_000_000  # as llm.c has them
PACKED_FILE_TOKENS = 20_000_000  # one thread encodes a file, so there should be several
PACKED_GROUP_TOKENS = 1 << 20
GROUPS_PER_READ = 4

Group = TypeVar("Group")


class Split(NamedTuple):
    """One split of a build, and how it is to be exported."""

    dataset: Dataset
    name: str
    context: int
    workers: int

    @property
    def short_name(self) -> str:
        return "val" if self.name == "validation" else self.name

    @property
    def tokens(self) -> int:
        return self.dataset.manifest.tokens(self.name)

    @property
    def is_wide(self) -> bool:
        return (self.dataset.manifest.vocab_size or 0) > UINT16_IDS


def nanogpt(split: Split) -> list[Output]:
    """Bare uint16, with end-of-text after each document."""

    def write(file: BinaryIO) -> Writing:
        for tokens in _read_ahead(split, Shard.tokens):
            yield file.write(np.asarray(tokens, "<u2").data)

    return [Output((f"{split.short_name}.bin",), write)]


def llmc(split: Split) -> list[Output]:
    """A header of 256 int32, then uint16 with end-of-text before each document."""

    def write(start: int, stop: int, file: BinaryIO) -> Writing:
        stream = TokenStream(split.dataset, split.name)
        file.write(struct.pack("<3i", 20240520, 1, stop - start).ljust(256 * 4, b"\0"))
        if start == 0:  # the stream's last end-of-text moves to its front, and all else one place on
            file.write(struct.pack("<H", stream.end_of_text))
        for tokens in stream.read(max(0, start - 1), stop - 1):
            yield file.write(np.asarray(tokens, "<u2").data)

    return [
        Output((f"webtext_{split.short_name}_{index:06}.bin",), partial(write, *span))
        for index, span in enumerate(llmc_spans(split.tokens, split.name))
    ]


def llmc_spans(tokens: int, split: str) -> list[tuple[int, int]]:
    """The tokens of each file. modded-nanogpt opens a second training file before it reads the first."""
    most = min(FILE_TOKENS, -(-tokens // 2)) if split == "train" else FILE_TOKENS
    return _even_spans(tokens, most) if tokens else []


def megatron(split: Split) -> list[Output]:
    """Bare tokens with end-of-text after each document, and an index with one sequence for each."""
    id_type, type_code = (np.dtype("<i4"), 4) if split.is_wide else (np.dtype("<u2"), 8)
    count = split.dataset.manifest.rows("tokens", split.name)

    def write(data: BinaryIO, index: BinaryIO) -> Writing:
        index.write(b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, type_code, count, count + 1))
        written = 0
        with tempfile.TemporaryFile() as byte_offsets:  # they follow the last length
            for documents in _read_ahead(split, Shard.documents):
                starts = np.asarray(documents.offsets, np.int64)
                index.write(np.diff(starts).astype("<i4").data)
                byte_offsets.write((written + starts[:-1] * id_type.itemsize).astype("<i8").data)
                written += data.write(np.asarray(documents.values, id_type).view(np.uint8).data)
                yield None
            byte_offsets.seek(0)
            shutil.copyfileobj(byte_offsets, index)
        for start, stop in _even_spans(count + 1, 1 << 20):
            index.write(np.arange(start, stop, dtype="<i8").data)

    prefix = f"{split.name}_text_document"
    return [Output((f"{prefix}.bin", f"{prefix}.idx"), write)]


def packed(split: Split) -> list[Output]:
    """Parquet rows of exactly `context` ids. The tokens that fill no last row are left out."""
    context = split.context
    if split.tokens < context:
        return []
    id_field = pa.field("element", pa.uint32() if split.is_wide else pa.uint16(), nullable=False)
    schema = pa.schema([pa.field("input_ids", pa.list_(id_field, context), nullable=False)])
    group_tokens = max(1, PACKED_GROUP_TOKENS // context) * context

    def write(first_row: int, stop_row: int, file: BinaryIO) -> Writing:
        stream = TokenStream(split.dataset, split.name)
        with open_writer(file, schema) as writer:
            for tokens in _recut(stream.read(first_row * context, stop_row * context), group_tokens):
                rows = pa.FixedSizeListArray.from_arrays(tokens, type=schema.types[0])
                yield writer.write_table(pa.table([rows], schema=schema))

    spans = _even_spans(split.tokens // context, max(1, PACKED_FILE_TOKENS // context))
    return [
        Output((f"{split.name}-{index:05}-of-{len(spans):05}.parquet",), partial(write, *span))
        for index, span in enumerate(spans)
    ]


def jsonl(split: Split) -> list[Output]:
    """One object for each row of text/, in a file for each shard."""

    def write(entry: FileEntry, file: BinaryIO) -> Writing:
        with open_shard(split.dataset, entry) as shard:
            for group in range(shard.num_row_groups):
                yield from map(file.write, json_lines.encode(shard.read_row_group(group, use_threads=False)))

    return [
        Output((os.path.basename(entry.path).replace(".parquet", ".jsonl"),), partial(write, entry))
        for entry in split.dataset.require("text", split.name)
    ]


FORMATS: dict[str, Callable[[Split], list[Output]]] = {
    write.__name__: write for write in (nanogpt, llmc, megatron, packed, jsonl)
}


def _read_ahead(split: Split, decode: Callable[[Shard, int], Group]) -> Iterator[Group]:
    """The split's row groups in order, decoded by several threads for a format that has one file."""

    def read(entry: FileEntry, groups: range) -> list[Group]:
        with open_shard(split.dataset, entry) as shard:
            return [decode(shard, group) for group in groups]

    pending: deque[Future[list[Group]]] = deque()
    with ThreadPoolExecutor(split.workers) as pool:
        for entry in split.dataset.require("tokens", split.name):
            with open_shard(split.dataset, entry) as shard:
                group_count = shard.num_row_groups
            for start, stop in _even_spans(group_count, GROUPS_PER_READ):
                pending.append(pool.submit(read, entry, range(start, stop)))
                if len(pending) > split.workers:
                    yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


def _even_spans(total: int, most: int) -> list[tuple[int, int]]:
    """Cuts `total` into the fewest spans of at most `most`, so that no last one is tiny.

    >>> _even_spans(9, 4)
    [(0, 3), (3, 6), (6, 9)]
    """
    count = -(-total // most)
    return list(pairwise(total * index // count for index in range(count + 1)))


def _recut(pieces: Iterator[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The same values in arrays of `size`, and then any that are left."""
    rest = np.empty(0, np.uint16)
    for piece in pieces:
        rest = np.concatenate([rest, piece])
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    if len(rest):
        yield rest

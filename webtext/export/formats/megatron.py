"""Megatron: bare tokens with end-of-text after each document, and an index with one sequence for each."""

import shutil
import struct
import tempfile
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from webtext.export.advice import Export
from webtext.export.base import Format, Split, even_spans, read_ahead
from webtext.export.folder import Output, Writing
from webtext.loader import Shard


def _outputs(split: Split) -> list[Output]:
    id_type, type_code = (np.dtype("<i4"), 4) if split.is_wide else (np.dtype("<u2"), 8)
    count = split.documents

    def write(data: BinaryIO, index: BinaryIO) -> Writing:
        index.write(b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, type_code, count, count + 1))
        written = 0
        with tempfile.TemporaryFile() as byte_offsets:  # they follow the last length
            for documents in read_ahead(split, Shard.documents):
                starts = np.asarray(documents.offsets, np.int64)
                index.write(np.diff(starts).astype("<i4").data)
                byte_offsets.write((written + starts[:-1] * id_type.itemsize).astype("<i8").data)
                written += data.write(np.asarray(documents.values, id_type).view(np.uint8).data)
                yield None
            byte_offsets.seek(0)
            shutil.copyfileobj(byte_offsets, index)
        for start, stop in even_spans(count + 1, 1 << 20):
            index.write(np.arange(start, stop, dtype="<i8").data)

    prefix = f"{split.name}_text_document"
    return [Output((f"{prefix}.bin", f"{prefix}.idx"), write)]


def _megatron(export: Export) -> Iterator[str]:
    """It repeats a split as often as it needs to."""
    paths = zip(("train", "valid"), export.splits, strict=True)
    data = (
        f"--{flag}-data-path {export.path(f'{split}_text_document')}"
        for flag, split in paths
        if export.tokens(split)
    )
    yield f"Run it with {' '.join(data)}"
    yield f"Add --tokenizer-type HuggingFaceTokenizer --tokenizer-model {export.path('tokenizer')}"
    if validation := export.tokens("validation"):
        yield f"Any batch fits. Validation repeats itself after {validation:,} tokens."
    else:
        yield "Add --eval-iters 0, or build with shards.validation_fraction above 0."


FORMAT = Format(_outputs, trainers={"Megatron": _megatron})

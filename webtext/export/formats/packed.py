"""Parquet rows of exactly `context` ids. The tokens that fill no last row are left out."""

from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from webtext.export.base import Format, Split, even_spans
from webtext.export.folder import Output, Writing
from webtext.loader import TokenStream
from webtext.pipeline.stages.shards.parquet import open_writer
from webtext.schemas.wording import counted

FILE_TOKENS = 20_000_000  # one thread encodes a file, so there should be several
GROUP_TOKENS = 1 << 20


def _outputs(split: Split) -> list[Output]:
    context = split.context
    if split.tokens < context:
        return []
    id_field = pa.field("element", pa.uint32() if split.is_wide else pa.uint16(), nullable=False)
    schema = pa.schema([pa.field("input_ids", pa.list_(id_field, context), nullable=False)])
    group_tokens = max(1, GROUP_TOKENS // context) * context

    def write(first_row: int, stop_row: int, file: BinaryIO) -> Writing:
        stream = TokenStream(split.dataset, split.name)
        with open_writer(file, schema) as writer:
            for tokens in _rebatched(stream.read(first_row * context, stop_row * context), group_tokens):
                rows = pa.FixedSizeListArray.from_arrays(tokens, type=schema.types[0])
                yield writer.write_table(pa.table([rows], schema=schema))

    spans = even_spans(split.tokens // context, max(1, FILE_TOKENS // context))
    return [
        Output((f"{split.name}-{index:05}-of-{len(spans):05}.parquet",), partial(write, *span))
        for index, span in enumerate(spans)
    ]


def _rebatched(pieces: Iterator[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The same values in arrays of `size`, and then any that are left."""
    rest = np.empty(0, np.uint16)
    for piece in pieces:
        rest = np.concatenate([rest, piece])
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    if len(rest):
        yield rest


def _contents(split: Split) -> str:
    rows, rest = divmod(split.tokens, split.context)
    left_out = f"; left out the last {rest:,}, too few for a row" if rest else ""
    return f"{counted(rows, 'rows')} of {counted(split.context, 'tokens')}{left_out}"


FORMAT = Format(_outputs, contents=_contents)

"""Turns each document into its rows: one for validation, or one for each copy in each training split."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import split
from webtext.schemas import tables

SPLIT = "webtext.split"  # a row's split, by its place among the training splits. Validation comes last
IN_LEDGER = "webtext.in_ledger"  # true of a document's first copy in its first split
BATCH_BYTES = 64 << 20
ROW_BYTES = 256  # besides the text


def rows(documents: pa.Table, validation_cutoff: int) -> Iterator[pa.Table]:
    """In batches of bounded size, however many copies there are."""
    names, is_held_out = split.names_in(documents.schema), split.is_validation(documents, validation_cutoff)
    counts = np.stack(
        [*(split.copies(documents, name) * ~is_held_out for name in names), is_held_out], axis=1
    )
    if len(names) > 1 or counts.max() > 1:
        documents = tables.with_detail(documents, [_uses(names, each) for each in counts[:, :-1].tolist()])
    working = [
        name for name in documents.column_names if name.startswith("webtext.") and name != tables.DETAIL
    ]
    documents = documents.drop_columns(working)

    # A cell is a document in a split. Its rows are numbered from `starts` on, over all the cells.
    ends = counts.ravel().cumsum(dtype=np.int64)
    starts, width = ends - counts.ravel(), counts.shape[1]
    if ends[-1] == len(documents):
        edges = [0, len(documents)]
    else:
        sizes = (pc.binary_length(documents["text"]).to_numpy() + ROW_BYTES).repeat(width) * counts.ravel()
        at_bytes = np.arange(0, sizes.sum(), BATCH_BYTES)
        edges = np.unique(
            [*np.interp(at_bytes, [0, *sizes.cumsum()], [0, *ends]).astype(int), ends[-1]]
        ).tolist()
    for first, last in pairwise(edges):
        numbers = np.arange(first, last)
        cells = ends.searchsorted(numbers, side="right")
        batch = documents if len(edges) == 2 and last == len(documents) else documents.take(cells // width)
        batch = batch.append_column(tables.COPY_NUMBER, pa.array(numbers - starts[cells], pa.int32()))
        batch = batch.append_column(SPLIT, pa.array(cells % width, pa.int32()))
        yield batch.append_column(IN_LEDGER, pa.array(numbers == starts[cells - cells % width]))


def _uses(names: list[str], counts: list[int]) -> str | None:
    """For the ledger.

    >>> _uses(["train"], [3]), _uses(["train", "anneal"], [1, 2])
    ('trained on 3 times', 'in train, in anneal 2 times')
    """
    if len(names) == 1:
        return f"trained on {counts[0]} times" if counts[0] > 1 else None
    pairs = zip(names, counts, strict=True)
    return ", ".join(f"in {name}" + f" {count} times" * (count > 1) for name, count in pairs if count) or None

"""Which documents are held out for validation."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from webtext.pipeline import ids
from webtext.pipeline.engine.parts import Part

COLUMNS = ("id", "train_only")  # what `is_validation` reads
NEVER = np.iinfo(np.uint64).max


def validation_cutoff(parts: Sequence[Part], fraction: float) -> int:
    """The hash below which a document is held out. Where there are two documents, each split gets one."""
    cutoff = int(fraction * 2**64)
    documents = sum(part.rows for part in parts)
    if fraction == 0 or documents < 2:
        return 0
    if documents * min(fraction, 1 - fraction) > 100:  # the odds of an empty split are below e^-100
        return cutoff
    draws = (_draws(batch) for part in parts for batch in part.batches(COLUMNS))
    lowest, highest = zip(*((int(draw.min()), int(draw.max())) for draw in draws), strict=True)
    return min(max(cutoff, min(lowest) + 1), max(highest))


def is_validation(documents: pa.Table, cutoff: int) -> np.ndarray:
    return _draws(documents) < np.uint64(cutoff)


def _draws(documents: pa.Table) -> np.ndarray:
    train_only = documents["train_only"].fill_null(False).to_numpy()
    return np.where(train_only, NEVER, ids.hashes(documents["id"], ids.Purpose.VALIDATION))

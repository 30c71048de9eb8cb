"""Which documents are held out for validation: those whose id hashes below a cutoff, unless `train_only`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from webtext.pipeline import ids
from webtext.pipeline.engine.parts import Part

COLUMNS = ("id", "train_only")  # what `is_validation` reads
NEVER = np.iinfo(np.uint64).max
NEARLY_ALL = 0.9  # while this share is eligible the cutoff stays put, so other builds hold out the same ids


def validation_cutoff(parts: Sequence[Part], fraction: float) -> int:
    """The hash below which a document is held out. Where there are two documents, each split gets one.

    `fraction` is a share of all the documents, and is taken from the eligible ones.
    """
    documents = sum(part.rows for part in parts)
    if fraction == 0 or documents < 2 or not (eligible := _count_eligible(parts)):
        return 0
    if eligible < NEARLY_ALL * documents:
        fraction *= documents / eligible
    cutoff = min(int(fraction * 2**64), NEVER)
    if eligible * min(fraction, 1 - fraction) > 100:  # the odds of an empty split are below e^-100
        return cutoff
    draws = (_draws(batch) for part in parts for batch in part.batches(COLUMNS))
    lowest, highest = zip(*((int(draw.min()), int(draw.max())) for draw in draws), strict=True)
    return min(max(cutoff, min(lowest) + 1), max(highest))


def is_validation(documents: pa.Table, cutoff: int) -> np.ndarray:
    return _draws(documents) < np.uint64(cutoff)


def shortfall(parts: Sequence[Part], fraction: float) -> str | None:
    """What to tell the user if too few documents are eligible."""
    documents = sum(part.rows for part in parts)
    wanted = max(1, round(fraction * documents))
    if fraction == 0 or documents < 2 or (eligible := _count_eligible(parts)) >= wanted:
        return None
    outcome = f"the validation split has {eligible:,}" if eligible else "there is no validation split"
    return (
        f"{outcome}, where shards.validation_fraction asks for {wanted:,} of {documents:,} documents: the "
        "rest may resemble text that is trained on. A lower dedup.threshold removes more such near-copies"
    )


def _count_eligible(parts: Sequence[Part]) -> int:
    return sum(int((~_train_only(batch)).sum()) for part in parts for batch in part.batches(["train_only"]))


def _train_only(documents: pa.Table) -> np.ndarray:
    return documents["train_only"].fill_null(False).to_numpy()


def _draws(documents: pa.Table) -> np.ndarray:
    return np.where(_train_only(documents), NEVER, ids.hashes(documents["id"], ids.Purpose.VALIDATION))

"""Measures of each block, summed over spans of blocks and over path groups."""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.intrinsics import store_floats
from webtext.pipeline.stages.extract.html.ancestry import PATH_RECENT
from webtext.pipeline.stages.extract.html.block_words import COMMAS, STOPS
from webtext.pipeline.stages.extract.html.traits import HEADING, PARAGRAPH

MEASURES = 12
SIZE, PROSE = range(2)  # the first two


class Sums(NamedTuple):
    """A column for each measure."""

    before: np.ndarray  # prefix sums: a row for each block, and one for the total
    of_group: np.ndarray  # in the row of the group's first block


def sum_up(records: np.ndarray, counts: np.ndarray, wording: np.ndarray, facts: np.ndarray) -> Sums:
    sums = Sums(np.zeros((len(records) + 1, MEASURES)), np.zeros((len(records), MEASURES)))
    _sum_up(records, counts, wording, facts, np.empty(MEASURES, np.float32), sums)
    return sums


@lean_kernel
def _sum_up(
    records: np.ndarray,
    counts: np.ndarray,
    wording: np.ndarray,
    facts: np.ndarray,
    row: np.ndarray,
    sums: Sums,
) -> None:
    for block in range(len(records)):
        record, own, length = records[block], wording[block], wording[block]["length"]
        measures = (
            length,
            own["prose"],
            1,
            length * own["linked"],
            length * own["mean_weight"],
            length * own["recurrence"],
            length * facts[record["element"], PATH_RECENT],
            length * (record["traits"] & PARAGRAPH > 0),
            length * (own["copies"] > 1),
            counts[COMMAS, block] + counts[STOPS, block],
            record["traits"] & HEADING > 0,
            record["images"],
        )
        store_floats(row, 0, measures)
        for measure in range(MEASURES):
            sums.before[block + 1, measure] = sums.before[block, measure] + row[measure]
            sums.of_group[record["path_group"], measure] += row[measure]


@inlined
def put_pooled(row: np.ndarray, column: int, minuend: np.ndarray, subtrahend: np.ndarray) -> int:
    """Writes the difference of two rows of sums: its size, then each other measure divided by that."""
    size = minuend[SIZE] - subtrahend[SIZE]
    scale = 1 / size if size else 0.0
    for measure in range(MEASURES):
        row[np.uint64(column + measure)] = (minuend[measure] - subtrahend[measure]) * scale
    row[column + SIZE] = size
    return column + MEASURES


@inlined
def share_before(sums: Sums, measure: int, block: int) -> float:
    return sums.before[block, measure] / (sums.before[-1, measure] + 1)

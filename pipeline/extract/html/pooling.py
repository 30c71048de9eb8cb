"""Sums up what lies around each block."""

import numpy as np

from webtext.kernels.compiling import lean_kernel


def pool_spans(measures: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Sums each row of `measures` over spans of blocks. Block b's span s is `starts[s, b]:ends[s, b]`.

    The result has a row for each span and measure. The first measure is a size: the others are divided by it.
    """
    pooled = np.empty((len(starts) * len(measures), measures.shape[1]), np.float32)
    _pool_spans(measures, starts, ends, np.zeros((measures.shape[1] + 1, len(measures))), pooled)
    return pooled


def pool_groups(measures: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """As `pool_spans`, over the blocks that have the same number in `groups`."""
    pooled = np.empty_like(measures)
    _pool_groups(measures, groups, np.zeros((groups.max() + 1, len(measures))), pooled)
    return pooled


@lean_kernel
def _pool_spans(
    measures: np.ndarray, starts: np.ndarray, ends: np.ndarray, before: np.ndarray, pooled: np.ndarray
) -> None:
    measure_count, block_count = measures.shape
    for block in range(block_count):
        for measure in range(measure_count):
            before[block + 1, measure] = before[block, measure] + measures[measure, block]
    for span in range(len(starts)):
        row = np.uint64(span * measure_count)
        for block in range(block_count):
            start, end = np.uint64(starts[span, block]), np.uint64(ends[span, block])
            pooled[row, block] = size = before[end, 0] - before[start, 0]
            scale = 1 / size if size else 0.0
            for measure in range(np.uint64(1), np.uint64(measure_count)):
                pooled[row + measure, block] = (before[end, measure] - before[start, measure]) * scale


@lean_kernel
def _pool_groups(measures: np.ndarray, groups: np.ndarray, totals: np.ndarray, pooled: np.ndarray) -> None:
    for measure in range(len(measures)):
        for block in range(len(groups)):
            totals[groups[block], measure] += measures[measure, block]
        for block in range(len(groups)):
            size = totals[groups[block], 0] if measure else 1.0
            pooled[measure, block] = totals[groups[block], measure] / size

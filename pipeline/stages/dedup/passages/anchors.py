"""Anchors: a small sample of a text's hashes that misses no shared passage.

A passage's anchor is the least among the hashes of the shorter runs of words inside it. Equal passages have
equal anchors, and neighbouring passages mostly have the same one: at 50 words, a new one comes every 18.
So only anchors need to be traded, and then the few passages whose anchor occurs twice.
"""

from typing import NamedTuple

import numpy as np

from webtext.pipeline.common.matching.keyed import run_starts
from webtext.pipeline.common.matching.ngrams import hash_ngrams
from webtext.pipeline.common.matching.words import Hashes

_BASE = 0x9E3779B97F4A7C15


class Passages(NamedTuple):
    """Every passage of some texts, in order, and the runs of them that have one text and one anchor."""

    words: Hashes
    hashes: Hashes
    starts: np.ndarray  # of each run, in `hashes.values`
    anchors: np.ndarray  # of each run

    def run_rows(self) -> np.ndarray:
        return self.hashes.rows_of(self.starts)

    def in_runs(self, is_chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each passage of the chosen runs: its hash, its text's row, and how many words up to its end."""
        lengths = np.diff(self.starts, append=len(self.hashes.values))
        positions = np.flatnonzero(np.repeat(is_chosen, lengths))
        rows = np.repeat(self.run_rows()[is_chosen], lengths[is_chosen])
        passages_after = self.hashes.offsets[rows + 1] - 1 - positions
        return self.hashes.values[positions], rows, np.diff(self.words.offsets)[rows] - passages_after


def find_passages(words: Hashes, length: int) -> Passages:
    hashes = hash_ngrams(words, length)
    counts = np.diff(hashes.offsets)
    too_early = np.diff(words.offsets) - counts  # the words of each text at which no passage ends yet
    ends_one = np.repeat(np.tile([False, True], len(counts)), np.stack([too_early, counts], axis=1).ravel())
    anchors = _anchors(words.values, length)[ends_one]
    is_start = np.zeros(len(anchors), bool)
    is_start[run_starts(anchors)] = is_start[hashes.offsets[:-1][counts > 0]] = True
    starts = np.flatnonzero(is_start)
    # Least values are small, and the product spreads them over the partitions again.
    return Passages(words, hashes, starts, anchors[starts] * np.uint64(_BASE))


def _anchors(words: np.ndarray, length: int) -> np.ndarray:
    """For each word, the anchor of the `length` words that end there. Each step doubles a value's reach."""
    values, reach = words.copy(), 1
    while 4 * reach <= length:
        values[reach:] += values[:-reach] * np.uint64(pow(_BASE, reach, 2**64))
        reach *= 2
    runs = 1
    while step := min(runs, length - reach):
        values[step:] = np.minimum(values[step:], values[:-step])
        runs, reach = runs + step, reach + step
    return values

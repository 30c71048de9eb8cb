"""Chooses the blocks to keep: those that the model finds likely, and those that they need beside them."""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.pipeline.stages.extract.html.block_words import LAST_KIND, LENGTH, TRAILS_OFF
from webtext.pipeline.stages.extract.html.companions import keep_companions
from webtext.pipeline.stages.extract.html.headline import find_headline
from webtext.pipeline.stages.extract.html.layout import Layout
from webtext.pipeline.stages.extract.html.traits import HEADING, HEADLINE, ITEM

_THRESHOLD = 0.58  # of the expected score
_LEAST_CHANCE = 0.15  # of any block that is kept for its own sake
_MOST = 0.7  # of a table, or of the text that is marked up like a block
_LEAST_TEASERS = 3
_STEPS = 256  # between the chances 0 and 1


class Choice(NamedTuple):
    kept: np.ndarray  # the numbers of the blocks
    headline: int | None  # its block, which may or may not be kept


def choose(layout: Layout, chances: np.ndarray) -> Choice:
    """A table's row is kept or dropped whole, and so is a table that is mostly kept."""
    records, lengths = layout.blocks.records, layout.words.counts[LENGTH]
    rows, is_kept = records["row"], np.empty(len(records), np.bool_)
    chances = chances.copy()
    _doubt_teasers(records, layout.words.counts[LAST_KIND], np.zeros(len(records)), chances)
    if has_rows := np.count_nonzero(rows):
        by_row = np.bincount(rows, chances * lengths)[rows] / np.bincount(rows, lengths)[rows]
        chances = np.where(rows, by_row, chances).astype(np.float32)
    _keep_likely(lengths, chances, np.zeros((_STEPS + 1, 2)), is_kept)
    _keep_together(records, lengths, chances, np.zeros(len(records)), is_kept.copy(), is_kept)
    headline = find_headline(layout, is_kept)
    keep_companions(layout, headline, is_kept)
    if has_rows:
        parents = layout.tree.elements["parent"]
        tables = parents[parents[rows]]
        is_kept |= (rows > 0) & (np.bincount(tables, lengths * (is_kept - _MOST))[tables] > 0)
    return Choice(is_kept.nonzero()[0], headline)


@lean_kernel
def _doubt_teasers(records: np.ndarray, endings: np.ndarray, votes: np.ndarray, chances: np.ndarray) -> None:
    """Blocks that are marked up alike and mostly trail off are the openings of other pages."""
    for block in range(len(records)):
        votes[records[block]["kin"]] += 1 if endings[block] == TRAILS_OFF else -1
    for block in range(len(records)):
        if votes[records[block]["kin"]] >= _LEAST_TEASERS:
            chances[block] *= chances[block]


@lean_kernel
def _keep_likely(
    lengths: np.ndarray, chances: np.ndarray, by_chance: np.ndarray, is_kept: np.ndarray
) -> None:
    """A block raises the expected F1 score if its chance is above about half of that score.

    So the bar is lower on a page where nothing is sure.
    """
    expected_length = 0.0
    for block in range(len(chances)):
        step, expected = min(max(int(chances[block] * _STEPS), 0), _STEPS), chances[block] * lengths[block]
        by_chance[step, 0] += lengths[block]
        by_chance[step, 1] += expected
        expected_length += expected
    taken = found = expected_score = 0.0
    for step in range(_STEPS, -1, -1):
        taken, found = taken + by_chance[step, 0], found + by_chance[step, 1]
        expected_score = max(expected_score, 2 * found / (expected_length + taken) if taken else 0.0)
    for block in range(len(chances)):
        is_kept[block] = chances[block] > max(_THRESHOLD * expected_score, _LEAST_CHANCE)


@lean_kernel
def _keep_together(
    records: np.ndarray,
    lengths: np.ndarray,
    chances: np.ndarray,
    votes: np.ndarray,
    is_likely: np.ndarray,
    is_kept: np.ndarray,
) -> None:
    """Adds doubtful blocks whose loss would tear the text.

    These are a kept block's heading, an item between two kept blocks, and anywhere within the text, code
    and blocks whose likes are mostly kept.
    """
    first, last = len(records), 0
    for block in range(len(records)):
        votes[records[block]["kin"]] += lengths[block] * (is_likely[block] - _MOST)
        first, last = (min(first, block), block) if is_likely[block] else (first, last)
    for block in range(1, len(records) - 1):
        record = records[block]
        is_usual = first < block < last and (votes[record["kin"]] > 0 or record["code"] > 0)
        if chances[block] > _LEAST_CHANCE and (is_usual or _leads_on(record["traits"], is_likely, block)):
            is_kept[block] = True


@inlined
def _leads_on(traits: int, is_likely: np.ndarray, block: int) -> bool:
    is_heading = traits & (HEADING | HEADLINE) == HEADING
    return is_likely[block + 1] and (is_heading or (traits & ITEM > 0 and is_likely[block - 1]))

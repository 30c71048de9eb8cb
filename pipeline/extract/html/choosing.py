"""Chooses the blocks to keep: those that the model finds likely, and those that they need beside them."""

from typing import NamedTuple

import numpy as np

from webtext.pipeline.extract.html.block_words import LENGTH
from webtext.pipeline.extract.html.companions import keep_companions
from webtext.pipeline.extract.html.headline import find_headline
from webtext.pipeline.extract.html.layout import Layout
from webtext.pipeline.extract.html.lexicon import group_numbers
from webtext.pipeline.extract.html.traits import HEADING, HEADLINE, ITEM
from webtext.pipeline.extract.html.writing import table_rows

_THRESHOLD = 0.58  # of the expected score
_LEAST_CHANCE = 0.15  # of any block that is kept for its own sake
_MOST = 0.7  # of a table, or of the text that is marked up like a block


class Choice(NamedTuple):
    rows: np.ndarray  # from `table_rows`
    kept: np.ndarray  # the numbers of the blocks
    headline: int | None  # its block, which may or may not be kept


def choose(layout: Layout, chances: np.ndarray) -> Choice:
    """A table's row is kept or dropped whole, and so is a table that is mostly kept.

    A block raises the expected F1 score if its chance is above about half of that score, so the bar
    is lower on a page where nothing is sure.
    """
    lengths, rows = layout.words.counts[LENGTH].astype(np.float64), table_rows(layout)
    if not len(chances):
        return Choice(rows, np.zeros(0, np.int64), None)
    if has_rows := rows.any():
        by_row = np.bincount(rows, chances * lengths)[rows] / np.bincount(rows, lengths)[rows]
        chances = np.where(rows, by_row, chances)
    order = (-chances).argsort(kind="stable")
    found = (chances * lengths)[order].cumsum()
    expected_score = float((2 * found / (found[-1] + lengths[order].cumsum())).max())
    is_kept = chances > max(_THRESHOLD * expected_score, _LEAST_CHANCE)
    traits = layout.tree.elements["inherited"][layout.blocks.records["element"]]
    is_kept |= (chances > _LEAST_CHANCE) & _holds_together(layout, traits, is_kept)
    headline = find_headline(layout, traits, is_kept)
    keep_companions(layout, traits, headline, is_kept)
    if has_rows:
        parents = layout.tree.elements["parent"]
        is_kept |= (rows > 0) & _is_mostly_kept(parents[parents[rows]], lengths, is_kept)
    return Choice(rows, np.flatnonzero(is_kept), headline)


def _holds_together(layout: Layout, traits: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Blocks whose loss would tear the text.

    These are a kept block's heading, an item between two kept blocks, and anywhere within the text, code
    and blocks whose likes are mostly kept.
    """
    records = layout.blocks.records
    kin = group_numbers(layout.tree.elements["path"][records["element"]])
    is_usual = _is_mostly_kept(kin, layout.words.counts[LENGTH], is_kept)
    kept_so_far = is_kept.cumsum()
    is_needed = (is_usual | (records["code"] > 0)) & (kept_so_far > 0) & (kept_so_far < kept_so_far[-1])
    is_inner = (traits[1:-1] & ITEM > 0) & is_kept[:-2]
    is_heading = traits[1:-1] & (HEADING | HEADLINE) == HEADING
    is_needed[1:-1] |= (is_heading | is_inner) & is_kept[2:]
    return is_needed


def _is_mostly_kept(groups: np.ndarray, lengths: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """For each block, whether most of the text in its group is kept."""
    return np.bincount(groups, lengths * (is_kept - _MOST))[groups] > 0

"""Chooses the blocks to keep: those that the model finds likely, and those that they need beside them."""

from typing import NamedTuple

import numpy as np

from webtext.pipeline.extract.html.block_words import LAST_KIND, LENGTH, STOPS
from webtext.pipeline.extract.html.formulas.superscripts import END, write_scripts
from webtext.pipeline.extract.html.headline import find_headline
from webtext.pipeline.extract.html.layout import Layout
from webtext.pipeline.extract.html.lexicon import group_numbers
from webtext.pipeline.extract.html.traits import *
from webtext.pipeline.extract.html.writing import table_rows, write_text
import re

_THRESHOLD = 0.58  # of the expected score
_LEAST_CHANCE = 0.15  # of any block that is kept for its own sake
_MOST = 0.7  # of the text that is marked up like a block
_LEAD_LENGTH = 100  # characters, at least
_LEAD_REACH = 4  # blocks below the headline
_LEAD_CHANCE = 0.0
_DOLLAR = ord("$")
ON = set("lead thread notes formulas tables".split())


class Choice(NamedTuple):
    rows: np.ndarray  # from `table_rows`
    kept: np.ndarray  # the blocks' numbers
    headline: int | None  # its block, which may or may not be kept


def choose(layout: Layout, chances: np.ndarray) -> Choice:
    """A table's row is kept or dropped whole.

    A block raises the expected F1 score if its chance is above about half of that score, so the bar
    is lower on a page where nothing is sure.
    """
    lengths, rows = layout.words.counts[LENGTH].astype(np.float64), table_rows(layout)
    if not len(chances):
        return Choice(rows, np.zeros(0, np.int64), None)
    if rows.any():
        by_row = np.bincount(rows, chances * lengths)[rows] / np.bincount(rows, lengths)[rows]
        chances = np.where(rows, by_row, chances)
    order = (-chances).argsort(kind="stable")
    found = (chances * lengths)[order].cumsum()
    expected_score = float((2 * found / (found[-1] + lengths[order].cumsum())).max())
    is_kept = chances > max(_THRESHOLD * expected_score, _LEAST_CHANCE)
    traits = layout.tree.elements["inherited"][layout.blocks.records["element"]]
    is_kept |= (chances > _LEAST_CHANCE) & _holds_together(layout, traits, is_kept)
    headline = find_headline(layout, traits, is_kept)
    if headline is not None and "lead" in ON:
        _keep_lead(layout, traits, headline, is_kept, chances)
    if "thread" in ON: _keep_thread(layout, traits, is_kept)
    if "formulas" in ON: _keep_formulas(layout, is_kept)
    if "notes" in ON: _keep_notes(layout, traits, is_kept)
    if rows.any() and "tables" in ON:
        _keep_rows(layout, rows, is_kept)
    return Choice(rows, np.flatnonzero(is_kept), headline)


def _holds_together(layout: Layout, traits: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Blocks whose loss would tear the text.

    These are a kept block's heading, an item between two kept blocks, and anywhere within the text, code
    and blocks whose likes are mostly kept.
    """
    records, lengths = layout.blocks.records, layout.words.counts[LENGTH]
    kin = group_numbers(layout.tree.elements["path"][records["element"]])
    is_usual = np.bincount(kin, lengths * (is_kept - _MOST))[kin] > 0
    kept_so_far = is_kept.cumsum()
    is_needed = (is_usual | (records["code"] > 0)) & (kept_so_far > 0) & (kept_so_far < kept_so_far[-1])
    is_inner = (traits[1:-1] & ITEM > 0) & is_kept[:-2]
    is_heading = traits[1:-1] & (HEADING | HEADLINE) == HEADING
    is_needed[1:-1] |= (is_heading | is_inner) & is_kept[2:]
    return is_needed


def _keep_lead(layout: Layout, traits: np.ndarray, headline: int, is_kept: np.ndarray, chances) -> None:
    """Whole sentences just below the headline open the text, however they are set: a lead, or a question."""
    counts, linked = layout.words.counts, layout.blocks.records["linked"]
    if not is_kept[headline + 1 :].any():
        return
    for block in range(headline + 1, min(headline + 1 + _LEAD_REACH, len(is_kept))):
        is_prose = counts[LENGTH, block] >= _LEAD_LENGTH and counts[LAST_KIND, block] == STOPS
        if is_prose and 2 * linked[block] < counts[LENGTH, block] and not traits[block] & ~traits[headline] & BESIDE_TEXT:
            is_kept[block] |= chances[block] > _LEAD_CHANCE
            return


def _keep_thread(layout: Layout, traits: np.ndarray, is_kept: np.ndarray) -> None:
    """Where the text is all replies, they need the question before them, and the shortest of them count too."""
    counts, records = layout.words.counts, layout.blocks.records
    is_prose = (counts[LAST_KIND] == STOPS) & (2 * records["linked"] < counts[LENGTH])
    replies = np.flatnonzero(is_kept & is_prose)
    if len(replies) < 2 or not (traits[replies] & REPLY).all():
        return
    first, paths = replies[0], layout.tree.elements["path"][records["element"]]
    is_kept |= is_prose & np.isin(paths, paths[replies]) & (np.arange(len(paths)) > first)
    is_question = is_prose[:first] & (traits[:first] & ~traits[first] & (BESIDE_TEXT | MARGINS) == 0)
    if is_question.any() and counts[LENGTH, block := (counts[LENGTH, :first] * is_question).argmax()] >= _LEAD_LENGTH:
        is_kept[:first] |= paths[:first] == paths[block]


def _keep_formulas(layout: Layout, is_kept: np.ndarray) -> None:
    """A run of blocks that are only formulas stays with the text before it or after it."""
    text, offsets, _ = layout.blocks
    formulas = np.flatnonzero((text[offsets[:-1]] == _DOLLAR) & (text[offsets[1:] - 1] == _DOLLAR)).tolist()
    formulas = [block for block in formulas if layout.blocks.text_of(block).strip("$ ")]
    for block in formulas:
        is_kept[block] |= is_kept[max(block - 2, 0) : block].any()
    for block in reversed(formulas):
        is_kept[block] |= is_kept[block + 1 : block + 3].any()


def _keep_notes(layout: Layout, traits: np.ndarray, is_kept: np.ndarray) -> None:
    """Footnotes stay if the text before them has their marks."""
    notes = np.flatnonzero((traits & (NOTE | HIDDEN) == NOTE) & ~is_kept)
    if len(notes):
        for block in np.flatnonzero(is_kept & (traits & NOTE == 0)):
            if END in (text := layout.blocks.text_of(block)) and write_scripts(text).count("[") > text.count("[") - ("\ufdd2" in text):
                notes, lengths = notes[notes > block], layout.words.counts[LENGTH]
                is_kept[notes] = lengths[notes].sum() < lengths[is_kept].sum() / 2
                return


def _keep_rows(layout: Layout, rows: np.ndarray, is_kept: np.ndarray) -> None:
    """A table that is mostly kept is kept whole, so that no value loses its heading."""
    parents, cells = layout.tree.elements["parent"], np.flatnonzero(rows)
    tables, lengths = parents[parents[rows[cells]]], layout.words.counts[LENGTH, cells]
    is_kept[cells] |= np.bincount(tables, lengths * (is_kept[cells] - _MOST))[tables] > 0

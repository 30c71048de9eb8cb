"""Blocks that a text needs to make sense, whatever probability the model gives them."""

import re

import numpy as np

from webtext.pipeline.stages.extract.html.block_words import LAST_KIND, LENGTH, STOPS
from webtext.pipeline.stages.extract.html.formulas.superscripts import END, NOTED, RAISED, has_note_mark
from webtext.pipeline.stages.extract.html.layout import Layout
from webtext.pipeline.stages.extract.html.traits import BESIDE_TEXT, HIDDEN, MARGINS, NOTE, REPLY

_MIN_LEAD, _MIN_QUESTION = 100, 50  # characters
_LONGEST_QUESTION = 600
_LEAD_REACH = 4  # blocks below the headline
_FORMULA_REACH = 2  # blocks, since its number may stand between a formula and the text
_MIN_SMALL_PRINT = 500  # characters
_DOLLAR, _MARKER_START = ord("$"), END.encode()[0]
_FORMULA = re.compile(r"\$+[^$]+\$+[ .,;]*(?:\([\w.]+\))?")


def keep_companions(layout: Layout, headline: int | None, is_kept: np.ndarray) -> None:
    """Adds to `is_kept`."""
    counts, traits = layout.words.counts, layout.blocks.records["traits"]
    is_prose = (counts[LAST_KIND] == STOPS) & (2 * layout.blocks.records["linked"] < counts[LENGTH])
    if headline is not None:
        _keep_lead(layout, traits, is_prose, headline, is_kept)
    _keep_thread(layout, traits, is_prose, is_kept)
    first_bytes = layout.blocks.text.take(layout.blocks.offsets[:-1])
    if _DOLLAR in first_bytes.tobytes():
        _keep_formulas(layout, first_bytes, is_kept)
    if _MARKER_START in first_bytes.tobytes() or np.count_nonzero(traits & NOTE):
        _keep_notes(layout, first_bytes, is_kept)


def _keep_lead(
    layout: Layout, traits: np.ndarray, is_prose: np.ndarray, headline: int, is_kept: np.ndarray
) -> None:
    """Whole sentences just below the headline open the text, however they are set: a lead, or a question."""
    group = layout.blocks.records["path_group"]
    for block in range(headline + 1, min(headline + 1 + _LEAD_REACH, len(is_kept))):
        if (
            is_prose[block]
            and _may_open(layout, block)
            and not traits[block] & ~traits[headline] & BESIDE_TEXT
        ):
            if not is_kept[block] and is_kept[block:].any():
                gap = slice(block, block + is_kept[block:].argmax())
                is_kept[gap] = group[gap] == group[block]
            return


def _may_open(layout: Layout, block: int) -> bool:
    length = layout.words.counts[LENGTH, block]
    return length >= _MIN_LEAD or (length >= _MIN_QUESTION and is_question(layout, block))


def is_question(layout: Layout, block: int) -> bool:
    return layout.blocks.text_of(block).endswith(("?", "？", "؟"))


def _keep_thread(layout: Layout, traits: np.ndarray, is_prose: np.ndarray, is_kept: np.ndarray) -> None:
    """Where the text is all replies, the question before them stays, and so do the shortest of them.

    Where it is only a short question, what look like readers' comments are its answers.
    """
    replies, lengths = (is_kept & is_prose).nonzero()[0], layout.words.counts[LENGTH]
    if not len(replies):
        return
    if not traits[first := replies[0]] & REPLY:
        if is_question(layout, replies[-1]) and lengths[replies].sum() < _LONGEST_QUESTION:
            is_kept[first:] |= (is_prose & (traits & (REPLY | BESIDE_TEXT) == REPLY))[first:]
        return
    if len(replies) < 2 or not (traits[replies] & REPLY).all():
        return
    group = layout.blocks.records["path_group"]
    is_kept[first:] |= (is_prose & np.isin(group, group[replies]))[first:]
    may_ask = is_prose & (traits & ~traits[first] & (BESIDE_TEXT | MARGINS) == 0)
    lengths = (lengths * may_ask)[:first]
    if lengths.any() and _may_open(layout, lengths.argmax()):
        is_kept[:first] |= group[:first] == group[lengths.argmax()]


def _keep_formulas(layout: Layout, first_bytes: np.ndarray, is_kept: np.ndarray) -> None:
    """Blocks that are only a formula stay with the text before them or after them."""
    starts_so = (first_bytes == _DOLLAR).nonzero()[0].tolist()
    formulas = [block for block in starts_so if _FORMULA.fullmatch(layout.blocks.text_of(block))]
    for block in formulas + formulas[::-1]:
        is_kept[block] = is_kept[max(block - _FORMULA_REACH, 0) : block + _FORMULA_REACH + 1].any()


def _keep_notes(layout: Layout, first_bytes: np.ndarray, is_kept: np.ndarray) -> None:
    """Footnotes stay if the text before them has marks. Those over half its length are small print."""
    blocks, traits = layout.blocks, layout.blocks.records["traits"]
    is_note = traits & NOTE > 0
    for block in (first_bytes == _MARKER_START).nonzero()[0]:
        is_note[block] |= blocks.text_of(block).startswith((RAISED, NOTED))
    notes, lengths = (is_note & ~is_kept & (traits & HIDDEN == 0)).nonzero()[0], layout.words.counts[LENGTH]
    for block in np.flatnonzero(is_kept & ~is_note).tolist():
        if has_note_mark(blocks.text_of(block)):
            notes = notes[notes > block]
            is_kept[notes] = lengths[notes].sum() < lengths[is_kept].sum() / 2 + _MIN_SMALL_PRINT
            return

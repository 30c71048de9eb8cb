"""Chooses the blocks to keep: those that the model finds likely, and those that they need beside them."""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.pipeline.stages.extract.html.block_words import ENDS_WITH_ELLIPSIS, LAST_KIND, LENGTH
from webtext.pipeline.stages.extract.html.companions import is_question, keep_companions
from webtext.pipeline.stages.extract.html.container import favour_container
from webtext.pipeline.stages.extract.html.headline import find_headline
from webtext.pipeline.stages.extract.html.layout import Layout
from webtext.pipeline.stages.extract.html.traits import (
    FORUM,
    HEADING,
    HEADLINE,
    HIDDEN,
    ITEM,
    PARAGRAPH,
    POP_UP,
    REPLY,
)

_THRESHOLD = 0.6  # on a page whose expected score is 1
_MIN_PROBABILITY = 0.15  # below it, only companions.py keeps a block
_MAJORITY = 0.7  # of a table's text, or of a path group's
_MIN_TEASERS = 3
_MIN_POST, _REPLY_ODDS = 60, 20  # characters, and a factor
_STEPS = 256  # between the probabilities 0 and 1


class Choice(NamedTuple):
    kept: np.ndarray  # the numbers of the blocks
    headline: int | None  # its block, which may or may not be kept


def choose(layout: Layout, probabilities: np.ndarray) -> Choice:
    """A table's row is kept or dropped whole, and so is a table that is mostly kept."""
    records, lengths = layout.blocks.records, layout.words.counts[LENGTH]
    rows, is_kept = records["row"], np.empty(len(records), np.bool_)
    probabilities = probabilities.copy()
    _favour_replies(records, lengths, probabilities)
    _penalise_teasers(records, layout.words.counts[LAST_KIND], np.zeros(len(records)), probabilities)
    if has_rows := np.count_nonzero(rows):
        by_row = np.bincount(rows, probabilities * lengths)[rows] / np.bincount(rows, lengths)[rows]
        probabilities = np.where(rows, by_row, probabilities).astype(np.float32)
    _keep_likely(lengths, favour_container(layout, probabilities), np.zeros((_STEPS + 1, 2)), is_kept)
    _keep_together(records, lengths, probabilities, np.zeros(len(records)), is_kept.copy(), is_kept)
    headline = find_headline(layout, is_kept)
    keep_companions(layout, headline, is_kept)
    if np.count_nonzero(records["traits"][is_kept] & HIDDEN):
        _drop_pop_ups(layout, is_kept)
    if has_rows:
        is_kept |= (rows > 0) & (np.bincount(rows, is_kept)[rows] > 0)
        parents = layout.tree.elements["parent"]
        tables = parents[parents[rows]]
        is_kept |= (rows > 0) & (np.bincount(tables, lengths * (is_kept - _MAJORITY))[tables] > 0)
    return Choice(is_kept.nonzero()[0], headline)


def _favour_replies(records: np.ndarray, lengths: np.ndarray, probabilities: np.ndarray) -> None:
    """Some forums call their posts comments, and the model then keeps only the opening one."""
    traits = records["traits"]
    if np.bitwise_or.reduce(traits) & (FORUM | REPLY) != FORUM | REPLY:
        return
    expected, is_reply, is_long = probabilities * lengths, traits & REPLY > 0, lengths > _MIN_POST
    is_post = is_long & (records["linked"] == 0)
    is_thread = 2 * expected[traits & FORUM > 0].sum() > expected.sum() and (is_reply & is_post).any()
    are_rejected = 2 * expected[is_reply & is_long].sum() < lengths[is_reply & is_long].sum()
    text_follows = (is_post & ~is_reply & (probabilities > 0.5))[(is_reply & is_post).argmax() :].any()
    if is_thread and are_rejected and not text_follows:
        replies = probabilities[is_reply]
        probabilities[is_reply] = _REPLY_ODDS * replies / (_REPLY_ODDS * replies + 1 - replies)


def _drop_pop_ups(layout: Layout, is_kept: np.ndarray) -> None:
    """Hidden text is a pop-up if it is named like one, or is a lone block after a paragraph.

    Other hidden text is often a tab or the answer to a question, and a script may reveal a whole article.
    """
    traits, lengths = layout.blocks.records["traits"], layout.words.counts[LENGTH]
    is_hidden = traits & HIDDEN > 0
    is_pop_up = is_hidden & (traits & POP_UP > 0)
    after_paragraph = is_kept & (traits & (PARAGRAPH | HIDDEN | HEADING) == PARAGRAPH)
    for block in (np.flatnonzero((is_hidden & is_kept)[1:] & after_paragraph[:-1]) + 1).tolist():
        is_pop_up[block] |= not (is_hidden[block + 1 : block + 2].any() or is_question(layout, block - 1))
    if 2 * lengths[is_kept & is_pop_up].sum() < lengths[is_kept].sum():
        is_kept &= ~is_pop_up


@lean_kernel
def _penalise_teasers(
    records: np.ndarray, endings: np.ndarray, votes: np.ndarray, probabilities: np.ndarray
) -> None:
    """A path group whose blocks mostly end in an ellipsis is a list of teasers for other pages."""
    for block in range(len(records)):
        votes[records[block]["path_group"]] += 1 if endings[block] == ENDS_WITH_ELLIPSIS else -1
    for block in range(len(records)):
        if votes[records[block]["path_group"]] >= _MIN_TEASERS:
            probabilities[block] *= probabilities[block] * probabilities[block]


@lean_kernel
def _keep_likely(
    lengths: np.ndarray, probabilities: np.ndarray, histogram: np.ndarray, is_kept: np.ndarray
) -> None:
    """Keeps the blocks above a threshold that follows the page's best expected F1 score.

    It falls steeply on a page where no block is certain, such as a listing. The exponent is tuned.
    """
    expected_length = 0.0
    for block in range(len(probabilities)):
        step, expected = (
            min(max(int(probabilities[block] * _STEPS), 0), _STEPS),
            probabilities[block] * lengths[block],
        )
        histogram[step, 0] += lengths[block]
        histogram[step, 1] += expected
        expected_length += expected
    taken = found = expected_score = 0.0
    for step in range(_STEPS, -1, -1):
        taken, found = taken + histogram[step, 0], found + histogram[step, 1]
        expected_score = max(expected_score, 2 * found / (expected_length + taken) if taken else 0.0)
    for block in range(len(probabilities)):
        is_kept[block] = probabilities[block] > max(_THRESHOLD * expected_score**3, _MIN_PROBABILITY)


@lean_kernel
def _keep_together(
    records: np.ndarray,
    lengths: np.ndarray,
    probabilities: np.ndarray,
    votes: np.ndarray,
    is_likely: np.ndarray,
    is_kept: np.ndarray,
) -> None:
    """Adds uncertain blocks whose loss would leave a gap in the text.

    These are a kept block's heading, a list item between two kept blocks, and, between the first kept block
    and the last, code and blocks whose path group is mostly kept.
    """
    first, last = len(records), 0
    for block in range(len(records)):
        votes[records[block]["path_group"]] += lengths[block] * (is_likely[block] - _MAJORITY)
        first, last = (min(first, block), block) if is_likely[block] else (first, last)
    for block in range(1, len(records) - 1):
        record = records[block]
        is_usual = first < block < last and (votes[record["path_group"]] > 0 or record["code"] > 0)
        if probabilities[block] > _MIN_PROBABILITY and (
            is_usual or _joins_kept_text(record["traits"], is_likely, block)
        ):
            is_kept[block] = True


@inlined
def _joins_kept_text(traits: int, is_likely: np.ndarray, block: int) -> bool:
    is_heading = traits & (HEADING | HEADLINE) == HEADING
    return is_likely[block + 1] and (is_heading or (traits & ITEM > 0 and is_likely[block - 1]))

"""Finds a page's headline, and starts its text with it."""

import re

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.pipeline.stages.extract.html.block_words import Words
from webtext.pipeline.stages.extract.html.layout import Layout
from webtext.pipeline.stages.extract.html.traits import HEADING, HEADLINE, MARGINS

_MAX_WORDS, _MAX_TITLE_WORDS = 40, 100  # of a headline, and that it is compared with
_MIN_SCORE = 0.8
_MIN_PROSE = 12  # words
_MAX_CANDIDATES = 12
_NEAR = 30  # blocks
_PARTING = re.compile(r" (?:[-–—·•»]|::) |\s?[|｜]\s?")


def find_headline(layout: Layout, is_kept: np.ndarray) -> int | None:
    """The block that is most like the page's title, or else an <h1> near the start of the text."""
    scores, title = np.zeros(len(is_kept) + 1), layout.summary.keys[: layout.summary.offsets[1]]
    _score_blocks(layout.blocks.records, layout.words, title[:_MAX_TITLE_WORDS], is_kept, scores)
    for _ in range(_MAX_CANDIDATES):
        if scores[best := int(scores.argmax())] <= _MIN_SCORE:
            break
        if not _names_the_site(layout.blocks.text_of(best), layout.title):
            return best
        scores[best] = 0
    return None


@lean_kernel
def _score_blocks(
    records: np.ndarray, words: Words, title: np.ndarray, is_kept: np.ndarray, scores: np.ndarray
) -> None:
    """Scores each <h1>, and the nearest headings and other blocks that come before the text."""
    start, tried = _start_of_text(words.offsets, is_kept), 0
    for block in range(len(records) - 1 if start >= 0 else -1, -1, -1):
        record, own = records[block], words.keys[words.offsets[block] : words.offsets[block + 1]]
        is_before = block <= start and (record["traits"] & HEADING > 0 or start - block <= 3)
        is_candidate = record["traits"] & HEADLINE > 0 or (is_before and tried < _MAX_CANDIDATES)
        if is_candidate and 0 < len(own) <= _MAX_WORDS:
            nearness = 1 / (1 + abs(block - start) / _NEAR) / (1 + (block > start))
            scores[block], tried = _score(record, _likeness(own, title), nearness), tried + is_before


@inlined
def _start_of_text(offsets: np.ndarray, is_kept: np.ndarray) -> int:
    """The first kept block of prose, or else the first kept block, or else -1."""
    start = -1
    for block in range(len(is_kept)):
        if is_kept[block] and offsets[block + 1] - offsets[block] > _MIN_PROSE:
            return block
        start = block if is_kept[block] and start < 0 else start
    return start


@inlined
def _likeness(own: np.ndarray, title: np.ndarray) -> float:
    """Half a title may name the site, so the other half is enough."""
    shared = _count_shared(own, title)
    return shared / _count_shared(own, own) * min(2 * shared / max(_count_shared(title, title), 1), 1.0)


@inlined
def _count_shared(keys: np.ndarray, others: np.ndarray) -> int:
    """How many different keys are among the others."""
    count = 0
    for place in range(len(keys)):
        count += _holds(others, keys[place]) and not _holds(keys[:place], keys[place])
    return count


@inlined
def _holds(keys: np.ndarray, key: np.uint64) -> bool:
    matches = 0
    for place in range(len(keys)):
        matches += keys[place] == key
    return matches > 0


@inlined
def _score(record: np.void, likeness: float, nearness: float) -> float:
    traits = record["traits"]
    score = likeness + 0.3 * nearness + 0.1 * (traits & HEADING > 0)
    if record["linked"]:  # often a link to the home page
        return score + 0.1 if traits & HEADING else score - 0.6 * (traits & MARGINS > 0)
    return score + (0.55 + 0.2 * (nearness > 0.5) if traits & HEADLINE else 0.0)


def _names_the_site(text: str, title: str) -> bool:
    return title.endswith(text) and text == _PARTING.split(title)[-1] != headline_of_title(title)


def headline_of_title(title: str) -> str:
    """Its first part, unless that is only a word or two before a much longer one.

    >>> headline_of_title("How to make tea | The Bugle"), headline_of_title("Bugle » How to make tea")
    ('How to make tea', 'How to make tea')
    """
    parts = _PARTING.split(title)
    longest = max(parts, key=len)
    return (parts[0] if parts[0].count(" ") > 1 or 2 * len(parts[0]) > len(longest) else longest).strip()


def start_with(headline: str, text: str, gap: str) -> str:
    r"""`gap` is what parts the paragraphs.

    >>> start_with("Tea", "Drinks\nTea\nWarm the pot.", "\n")
    'Tea\nDrinks\nWarm the pot.'
    """
    if not (headline and text):
        return text
    copies = {headline, one_line := " ".join(headline.split()), f"- {headline}"}
    return gap.join([one_line, *(each for each in text.split(gap) if each not in copies)])

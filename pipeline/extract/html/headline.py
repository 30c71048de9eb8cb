"""Finds a page's headline, and starts its text with it."""

import re

import numpy as np

from webtext.pipeline.extract.html.layout import Layout
from webtext.pipeline.extract.html.traits import HEADING, HEADLINE, MARGINS

_MOST_WORDS = 40  # of a headline
_LEAST_PROSE = 12  # words
_MOST_CANDIDATES = 12
_NEAR = 30  # blocks
_PARTING = re.compile(r" (?:[-–—·•»]|::) |\s?[|｜]\s?")


def find_headline(layout: Layout, traits: np.ndarray, is_kept: np.ndarray) -> int | None:
    """The block that is most like the page's title, or else an <h1> near the start of the text."""
    if not is_kept.any():
        return None
    offsets = layout.words.offsets
    sizes = offsets[1:] - offsets[:-1]
    start = int((is_kept * (1 + (sizes > _LEAST_PROSE))).argmax())
    is_candidate = traits & HEADLINE > 0
    is_candidate[:start] |= traits[:start] & HEADING > 0
    is_candidate[max(start - 3, 0) : start + 1] = True
    candidates = (is_candidate & (sizes > 0) & (sizes <= _MOST_WORDS)).nonzero()[0].tolist()
    candidates.sort(key=lambda block: (not traits[block] & HEADLINE, abs(block - start)))
    title = set(layout.summary.keys[: layout.summary.offsets[1]].tolist())
    scores = {
        block: _score(layout, block, traits[block], start, title) for block in candidates[:_MOST_CANDIDATES]
    }
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] > 0.8 else None


def _score(layout: Layout, block: int, traits: int, start: int, title: set[int]) -> float:
    keys, offsets, _, _ = layout.words
    own = set(keys[offsets[block] : offsets[block + 1]].tolist())
    shared = len(own & title)
    if shared == len(own) and _names_the_site(layout.blocks.text_of(block), layout.title):
        return 0
    likeness = shared / len(own) * min(2 * shared / max(len(title), 1), 1)  # half a title may name the site
    nearness = 1 / (1 + abs(block - start) / _NEAR) / (1 + (block > start))
    score = likeness + 0.3 * nearness + 0.1 * bool(traits & HEADING)
    if layout.blocks.records["linked"][block]:  # often a way home
        return score + 0.1 if traits & HEADING else score - 0.6 * bool(traits & MARGINS)
    return score + (0.55 + 0.2 * (nearness > 0.5) if traits & HEADLINE else 0)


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

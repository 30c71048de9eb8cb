"""Finds a page's headline, and starts its text with it."""

import re

import numpy as np

from webtext.pipeline.extract.html.layout import Layout
from webtext.pipeline.extract.html.traits import HEADING, HEADLINE, HIDDEN

_MOST_WORDS = 40
_MOST_CANDIDATES = 12  # the nearest to the start of the text
_SEPARATOR = re.compile(r" [-–—|·•»:/]+ |｜| ?\| ?")


def find_headline(layout: Layout, traits: np.ndarray, is_kept: np.ndarray) -> int | None:
    """The block near the start of the text that is most like the page's title, or else the nearest <h1>."""
    if not is_kept.any():
        return None
    words, summary = layout.words, layout.summary
    title = set(summary.keys[: summary.offsets[1]].tolist())
    kept, sizes = np.flatnonzero(is_kept), np.diff(words.offsets)
    start = int(kept[(sizes[kept] > 12).argmax()])  # the first block of prose
    is_candidate = (traits & HEADING > 0) & (sizes <= _MOST_WORDS) & (sizes > 0)
    is_candidate[max(start - 3, 0) : start + 1] |= sizes[max(start - 3, 0) : start + 1] <= _MOST_WORDS
    is_candidate[start + 1 :] &= traits[start + 1 :] & HEADLINE > 0
    is_h1 = traits & HEADLINE > 0
    candidates = np.flatnonzero(is_candidate)
    candidates = candidates[np.argsort(abs(candidates - start) // (1 + 50 * is_h1[candidates]), kind="stable")]
    best, best_score = None, 0.5
    for block in candidates[:_MOST_CANDIDATES].tolist():
        own = set(words.keys[words.offsets[block] : words.offsets[block + 1]].tolist())
        shared = len(own & title)
        likeness = shared / max(len(own), 1) * min(2 * shared / max(len(title), 1), 1)
        is_link = layout.blocks.records["linked"][block] > 0
        nearness = 1 / (1 + abs(block - start) / 30) / (1 + (block > start))
        score = likeness + is_h1[block] * (0.55 - 0.2 * is_link) + 0.3 * nearness - 0.3
        score += 0.2 * is_h1[block] * (not is_link) * (nearness > 0.5)
        score += 0.1 * bool(traits[block] & HEADING)
        if score > best_score:
            best, best_score = block, score
    return best


def headline_of_title(title: str) -> str:
    """The longest part of "Tea | The Bugle"."""
    return max(_SEPARATOR.split(title), key=len).strip()

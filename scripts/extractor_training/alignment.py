"""Finds which of a page's blocks a labelled text was taken from."""

import re
from collections import defaultdict

import numpy as np

from extractor_training.pages import shingles

_SHINGLE = 4


def align(blocks: list[list[str]], truth: list[str]) -> tuple[np.ndarray, float]:
    """The share of each block's words that are found in `truth`, and the share of `truth` that is found.

    Each word of `truth` is claimed once, by long blocks first. A block that could be anywhere, like "Home",
    or that occurs twice, counts where it follows on from a neighbour.
    """
    places = defaultdict(list)
    for size in range(1, _SHINGLE + 1):
        for place, shingle in enumerate(shingles(truth, size)):
            places[shingle].append(place)
    found = [
        [places.get(shingle, []) for shingle in shingles(words, min(len(words), _SHINGLE) or 1)]
        for words in blocks
    ]
    support = np.array([sum(map(bool, each)) * (len(each) > 2) for each in found], float)
    nearby = np.convolve(np.sqrt(support), 1 / (1 + np.abs(np.arange(-8, 9))))[8:-8] if blocks else support
    owners = np.full(len(truth), -1)
    targets = np.zeros(len(blocks))
    for index in sorted(range(len(blocks)), key=lambda index: (-min(len(blocks[index]), 12), -nearby[index])):
        if blocks[index]:
            targets[index] = _claim(index, len(blocks[index]), found[index], owners)
    for index in range(1, len(blocks) - 1):
        if not blocks[index]:
            targets[index] = min(targets[index - 1], targets[index + 1])
    return targets, float(np.mean(owners >= 0)) if truth else 0.0


def _claim(index: int, length: int, found: list[list[int]], owners: np.ndarray) -> float:
    size = min(length, _SHINGLE)
    claims: set[int] = set()
    last = -2
    for starts in found:
        free = [
            start
            for start in starts[:60]
            if start + size - 1 not in claims and owners[start : start + size].max() < 0
        ]
        if length <= _SHINGLE:
            free = [start for start in free if _distance(index, start, size, owners) <= 12 * length]
        if free:
            last = (
                last + 1
                if last + 1 in free
                else min(free, key=lambda start: _distance(index, start, size, owners))
            )
            claims.update(range(last, last + size))
    share = min(len(claims) / length, 1.0)
    if share < 0.4:
        return 0.0
    owners[list(claims)] = index
    return share


def _distance(index: int, start: int, size: int, owners: np.ndarray) -> int:
    """How many blocks away the nearest owner of the words around a place is."""
    around = owners[max(start - 12, 0) : start + size + 12]
    return int(np.abs(around[around >= 0] - index).min(initial=1000))


def tokens(text: str) -> list[str]:
    """Words, and single characters of Chinese and Japanese."""
    return re.findall(r"[^\W\u2e80-\u9fff]+|\w", text.lower())

"""Learns which class names and which words go with main text. Each site has one vote on each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from extractor_training.examples import Example
from webtext.pipeline.stages.extract.html.block_words import LENGTH
from webtext.pipeline.stages.extract.html.features import Vocabulary
from webtext.pipeline.stages.extract.html.lexicon import Lexicon, make_lexicon

MIN_SITES = 6  # so that no site's own names are learnt
_PRIOR_VOTES = 8  # additive smoothing: every key starts with this many votes for the average


class Votes(NamedTuple):
    """For each key that a site uses, how much of the text that comes with it is main text."""

    keys: np.ndarray
    sites: np.ndarray
    shares: np.ndarray


def count_votes(examples: Sequence[Example]) -> tuple[Votes, Votes]:
    """The votes on names, and those on words."""
    by_site: dict[int, list[Example]] = {}
    for example in examples:
        by_site.setdefault(example.site, []).append(example)
    all_votes = []
    for occurrences in (_name_occurrences, _word_occurrences):
        votes = []
        for site, pages in by_site.items():
            keys, shares, weights = map(np.concatenate, zip(*map(occurrences, pages), strict=True))
            keys, which = np.unique(keys, return_inverse=True)
            shares = np.bincount(which, shares * weights) / np.bincount(which, weights)
            votes.append((keys, np.full(len(keys), site), shares))
        all_votes.append(Votes(*map(np.concatenate, zip(*votes, strict=True))))
    return all_votes[0], all_votes[1]


def learn_vocabulary(votes: tuple[Votes, Votes], sites: Sequence[int]) -> Vocabulary:
    """From the votes of `sites` alone."""
    return Vocabulary(_learn(votes[0], sites, MIN_SITES), _learn(votes[1], sites, 2 * MIN_SITES))


def _learn(votes: Votes, sites: Sequence[int], min_sites: int) -> Lexicon:
    counted = np.isin(votes.sites, sites)
    keys, which, counts = np.unique(votes.keys[counted], return_inverse=True, return_counts=True)
    average = votes.shares[counted].mean()
    shares = (np.bincount(which, votes.shares[counted]) + _PRIOR_VOTES * average) / (counts + _PRIOR_VOTES)
    weights = np.log(shares / (1 - shares) * (1 - average) / average)
    is_common = counts >= min_sites
    return make_lexicon(keys[is_common], weights[is_common].round(2).astype(np.float32))


def _name_occurrences(example: Example) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    tree, lengths = example.layout.tree, example.layout.words.counts[LENGTH].astype(float)
    elements = tree.elements[tree.elements["end_block"] > 0]
    before, main_before = (np.append(0, each.cumsum()) for each in (lengths, lengths * example.targets))
    first, end = elements["first_block"], elements["end_block"]
    sizes = before[end] - before[first]
    shares = (main_before[end] - main_before[first]) / sizes
    counts = elements["names_end"] - elements["names_start"]
    places = np.arange(counts.sum()) + np.repeat(elements["names_end"] - counts.cumsum(), counts)
    return tree.names[places], shares.repeat(counts), np.sqrt(sizes).repeat(counts)


def _word_occurrences(example: Example) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    words = example.layout.words
    return words.keys, example.targets.repeat(np.diff(words.offsets)), np.ones(len(words.keys))

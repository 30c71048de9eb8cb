"""The numbers that the model judges a block by: a row for each feature, a column for each block.

None depends on the page's address. Changing any means training again, with scripts/train_extractor.py.
"""

from typing import NamedTuple

import numpy as np

from webtext.pipeline.extract.html.ancestry import DEPTH, NOWHERE, PATH_RECENT, ROLE_SHARES
from webtext.pipeline.extract.html.block_words import (
    CAPITALS,
    COMMAS,
    DIGITS,
    ENDS_WITH_COLON,
    FIRST_KIND,
    LAST_KIND,
    LENGTH,
    SMALL_LETTERS,
    STOPS,
    TRAILS_OFF,
)
from webtext.pipeline.extract.html.layout import Layout
from webtext.pipeline.extract.html.lexicon import Lexicon, group_numbers
from webtext.pipeline.extract.html.pooling import pool_groups, pool_spans
from webtext.pipeline.extract.html.surroundings import ANCESTOR_SPANS, Surroundings, distances_from, survey
from webtext.pipeline.extract.html.traits import HEADING, HEADLINE, PAGE_ROLES, PARAGRAPH
from webtext.pipeline.extract.html.wording import weigh_words

_FIRST_KINDS = np.array([[CAPITALS], [SMALL_LETTERS], [DIGITS]], np.float32)
_LAST_KINDS = np.array([[STOPS], [ENDS_WITH_COLON], [TRAILS_OFF], [DIGITS]], np.float32)
_PAGE_ROLE_ROWS = ROLE_SHARES + np.array(PAGE_ROLES)


class Vocabulary(NamedTuple):
    """Weights that are positive for what goes with main text, and negative for what goes with the rest."""

    names: Lexicon
    words: Lexicon


class _Reading(NamedTuple):
    """What each block's own text shows."""

    length: np.ndarray
    word_count: np.ndarray  # plus one, to divide by
    linked: np.ndarray  # the share of it in links
    prose: np.ndarray  # the length that is not in links, if the block is a sentence or more
    copies: np.ndarray  # how many blocks have the same text
    is_first_copy: np.ndarray
    tone: np.ndarray  # the mean weight of its words
    lowest_weight: np.ndarray
    first_weight: np.ndarray
    echo: np.ndarray
    in_title: np.ndarray  # how many of its words are in the page's title
    in_description: np.ndarray


def describe(layout: Layout, vocabulary: Vocabulary) -> np.ndarray:
    """The page must have a block."""
    around = survey(layout, vocabulary.names)
    text = _read(layout, vocabulary.words, around.places)
    return np.concatenate(
        [*_own(layout, text, around), *_positional(text, around), *_pooled(layout, text, around)],
        dtype=np.float32,
    )


def _read(layout: Layout, word_weights: Lexicon, places: np.ndarray) -> _Reading:
    words, (_, offsets, records) = layout.words, layout.blocks
    length = words.counts[LENGTH]
    word_count = words.offsets[1:] - words.offsets[:-1] + 1
    linked = records["linked"] / (offsets[1:] - offsets[:-1])
    texts = group_numbers(words.hashes)
    copies = np.bincount(texts)[texts]
    firsts = np.full(4 * len(texts), len(texts))
    np.minimum.at(firsts, texts, places)
    prose = length * (1 - linked) * (length > np.where(words.counts[LAST_KIND] == STOPS, 50, 150)) / copies
    wording = weigh_words(words, layout.summary, word_weights, prose > 50)
    return _Reading(length, word_count, linked, prose, copies, firsts[texts] == places, *wording)


def _own(layout: Layout, text: _Reading, around: Surroundings) -> list[np.ndarray]:
    """The block's text and markup."""
    records, counts = layout.blocks.records, layout.words.counts
    return [
        np.array([*text, records["runs"], records["images"], records["tags"], records["breaks"]], np.float32),
        np.array([records["bold"], records["italic"], records["code"]]) / text.length,
        np.array([text.length, text.in_title, text.in_description]) / text.word_count,
        counts[COMMAS:FIRST_KIND] / text.length,
        counts[FIRST_KIND] == _FIRST_KINDS,
        counts[LAST_KIND] == _LAST_KINDS,
        around.facts,
        around.ancestor_facts,
    ]


def _positional(text: _Reading, around: Surroundings) -> list[np.ndarray]:
    """Where the block lies from the headline, the heading before it, and the middle of the prose."""
    places, names, depth = around.places, around.facts[PATH_RECENT], around.facts[DEPTH]
    is_heading, is_headline = around.traits & HEADING > 0, around.traits & HEADLINE > 0
    likeness = (text.in_title * text.in_title / text.word_count + 0.1) * (2 - text.linked)
    headline = int((likeness * (1 + is_heading + 4 * is_headline)).argmax())
    is_below = places > headline
    headings = np.maximum.accumulate(places * is_heading)
    before = _shares_before(text.prose)
    favoured = text.prose * (names * 3 + text.tone * 4 + 1).clip(0.05, 4)
    middle = int((_shares_before(favoured)[1:] > 0.4).argmax())
    starts, ends = around.starts[ANCESTOR_SPANS], around.ends[ANCESTOR_SPANS]
    rows = [
        _shares_before(text.length)[:-1],
        before[:-1],
        1 - before[1:],
        before[:-1] - before[headline],
        places - headline,
        *distances_from(headline, around),
        *distances_from(middle, around),
        around.kin == around.kin[middle],
        names - names[middle],
        around.junction_shares[:-1],
        around.junction_shares[1:],
        depth - around.junction_depths[:-1],
        depth - around.junction_depths[1:],
        places - headings,
        headings == headline,
        np.minimum.accumulate(text.tone[headings] * is_below),  # whether "Related stories" has gone by
        np.minimum.accumulate(names * is_below),
    ]
    return [
        np.array(rows, np.float32),
        np.array([text.tone, text.lowest_weight, text.linked, names]).take(headings, 1),
        before.take(ends) - before.take(starts),
        (places - starts) / (ends - starts),
        text.tone.take(starts),
    ]


def _pooled(layout: Layout, text: _Reading, around: Surroundings) -> list[np.ndarray]:
    """A few measures, summed over each span around the block, over its kin, and over the page."""
    length, counts = text.length, layout.words.counts
    rows = [
        length,
        text.prose,
        np.ones(len(length)),
        length * text.linked,
        length * text.tone,
        length * text.echo,
        length * around.facts[PATH_RECENT],
        length * (around.traits & PARAGRAPH > 0),
        length * (text.copies > 1),
        counts[COMMAS] + counts[STOPS],
        around.traits & HEADING > 0,
        layout.blocks.records["images"],
    ]
    measures = np.array(rows, np.float32)
    by_kin = pool_groups(measures, around.kin)
    kin_prose = by_kin[0] * by_kin[1]
    in_roles = (around.facts[_PAGE_ROLE_ROWS] < NOWHERE) * length
    totals = np.concatenate([measures, in_roles]).sum(axis=1, dtype=np.float64)
    page = np.concatenate([totals[:1], totals[1:] / totals[0], layout.declarations])
    return [
        pool_spans(measures, around.starts, around.ends),
        by_kin,
        np.array([by_kin[0] / totals[0], kin_prose / (kin_prose.max() + 1)]),
        page.astype(np.float32).repeat(len(length)).reshape(len(page), -1),
    ]


def _shares_before(amounts: np.ndarray) -> np.ndarray:
    """The share of the total that comes before each block, and before the end."""
    before = np.zeros(len(amounts) + 1)
    amounts.cumsum(out=before[1:])
    return before / (before[-1] + 1)

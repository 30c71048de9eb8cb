"""The numbers that the model judges a block by: a row for each block, a column for each feature.

None depends on the page's address. Changing any means training again, with scripts/train_extractor.py.
Each `_put` function writes its features from `row[column]` on, and returns the next free column.
"""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.intrinsics import store_floats
from webtext.pipeline.stages.extract.html.ancestry import (
    ABSENT,
    DEPTH,
    FACTS,
    PATH_RECENT,
    ROLE_SHARES,
    SHARE,
    TENTH,
    THIRD,
    WIDER,
    trace_ancestry,
)
from webtext.pipeline.stages.extract.html.block_words import (
    CAPITALS,
    COMMAS,
    DIGITS,
    ENDS_WITH_COLON,
    ENDS_WITH_ELLIPSIS,
    FIRST_KIND,
    LAST_KIND,
    SMALL_LETTERS,
    STOPS,
)
from webtext.pipeline.stages.extract.html.layout import Layout
from webtext.pipeline.stages.extract.html.lexicon import Lexicon
from webtext.pipeline.stages.extract.html.pooling import PROSE, SIZE, Sums, put_pooled, share_before, sum_up
from webtext.pipeline.stages.extract.html.surroundings import locate_blocks
from webtext.pipeline.stages.extract.html.traits import PAGE_ROLES
from webtext.pipeline.stages.extract.html.wording import read_wording

FEATURES = 284
_WINDOWS = ((-1, 0), (1, 2), (-6, 0), (1, 7))  # the block before, the block after, and six on either side


class Vocabulary(NamedTuple):
    """Weights that are positive for what goes with main text, and negative for what goes with the rest."""

    names: Lexicon
    words: Lexicon


class _Page(NamedTuple):
    elements: np.ndarray
    facts: np.ndarray  # and `above`, of each element's Ancestry
    above: np.ndarray
    records: np.ndarray  # and the next four, for each block
    counts: np.ndarray
    wording: np.ndarray
    sums: Sums
    positions: np.ndarray
    headline: int
    middle: int


def describe(layout: Layout, vocabulary: Vocabulary) -> np.ndarray:
    """The page must have a block."""
    records, counts = layout.blocks.records, layout.words.counts
    facts, above = trace_ancestry(layout.tree, layout.blocks.offsets, vocabulary.names)
    wording = read_wording(layout.blocks, layout.words, layout.summary, vocabulary.words)
    sums, located = sum_up(records, counts, wording, facts), locate_blocks(records, wording, facts)
    features = np.empty((len(records), FEATURES), np.float32)
    page = _Page(layout.tree.elements, facts, above, records, counts, wording, sums, *located)
    if _describe(page, layout.declarations, features) != FEATURES:
        raise RuntimeError("FEATURES is not the number of features that are written")
    return features


@lean_kernel
def _describe(page: _Page, declarations: tuple[bool, bool, bool], features: np.ndarray) -> int:
    """The first features are the page's, and common to all blocks."""
    common = store_floats(features[0], _put_page(features[0], 0, page), declarations)
    most_prose = 0.0
    for group in range(len(features)):
        most_prose = max(most_prose, page.sums.of_group[group, PROSE])
    for block in range(len(features)):
        row = features[block]
        column = _put_some(row, 0, features[0], common)
        column = _put_text(row, column, page, block)
        column = _put_some(row, column, page.facts[page.records[block]["element"]], FACTS)
        column = _put_position(row, column, page, block)
        column = _put_ancestors(row, column, page, block)
        column = _put_neighbours(row, column, page, block, most_prose)
    return column


@inlined
def _put_some(row: np.ndarray, column: int, values: np.ndarray, count: int) -> int:
    for index in range(count):
        row[np.uint64(column + index)] = values[index]
    return column + count


@inlined
def _put_page(row: np.ndarray, column: int, page: _Page) -> int:
    """The page's measures, and the shares of its text that lie in articles, comments and the like."""
    before = page.sums.before
    column = put_pooled(row, column, before[-1], before[0])
    for role in PAGE_ROLES:
        length = 0.0
        for block in range(len(page.records)):
            is_within = page.facts[page.records[block]["element"], ROLE_SHARES + role] < ABSENT
            length += is_within * page.wording[block]["length"]
        column = store_floats(row, column, (length / before[-1, SIZE],))
    return column


@inlined
def _put_text(row: np.ndarray, column: int, page: _Page, block: int) -> int:
    """The block's own text and markup."""
    record, own, counts = page.records[block], page.wording[block], page.counts
    length, words = own["length"], own["word_count"]
    column = store_floats(row, column, (length, words, length / words, own["linked"], own["prose"]))
    column = store_floats(row, column, (own["copies"], own["is_first_copy"], own["recurrence"]))
    column = store_floats(row, column, (own["mean_weight"], own["lowest_weight"], own["first_weight"]))
    for shared in (own["in_title"], own["in_description"]):
        column = store_floats(row, column, (shared, shared / words))
    column = store_floats(row, column, (record["runs"], record["images"], record["tags"], record["breaks"]))
    for marked in (record["bold"], record["italic"], record["code"]):
        column = store_floats(row, column, (marked / length,))
    for kind in (CAPITALS, SMALL_LETTERS, DIGITS):
        column = store_floats(row, column, (counts[FIRST_KIND, block] == kind,))
    for kind in (STOPS, ENDS_WITH_COLON, ENDS_WITH_ELLIPSIS, DIGITS):
        column = store_floats(row, column, (counts[LAST_KIND, block] == kind,))
    for kind in range(COMMAS, FIRST_KIND):
        column = store_floats(row, column, (counts[kind, block] / length,))
    return column


@inlined
def _put_position(row: np.ndarray, column: int, page: _Page, block: int) -> int:
    """Where the block lies from the headline, the middle, its neighbours and the heading before it."""
    records, facts, headline, middle = page.records, page.facts, page.headline, page.middle
    position, depth = page.positions[block], _fact(page, block, DEPTH)
    heading, to_headline, to_middle = position["heading"], position["to_headline"], position["to_middle"]
    before = records[block]["junction"]
    after = records[block + 1]["junction"] if block + 1 < len(records) else 0
    values = (
        share_before(page.sums, SIZE, block),
        share_before(page.sums, PROSE, block),
        1 - share_before(page.sums, PROSE, block + 1),
        share_before(page.sums, PROSE, block) - share_before(page.sums, PROSE, headline),
        block - headline,
        to_headline["share"],
        depth - to_headline["depth"],
        _fact(page, headline, DEPTH) - to_headline["depth"],
        to_middle["share"],
        depth - to_middle["depth"],
        _fact(page, middle, DEPTH) - to_middle["depth"],
        records[block]["path_group"] == records[middle]["path_group"],
        _fact(page, block, PATH_RECENT) - _fact(page, middle, PATH_RECENT),
        facts[before, SHARE],
        facts[after, SHARE],
        depth - facts[before, DEPTH],
        depth - facts[after, DEPTH],
        block - heading,
        heading == headline,
        position["lowest_heading_weight"],
        position["lowest_names"],
        page.wording[heading]["mean_weight"],
        page.wording[heading]["lowest_weight"],
        page.wording[heading]["linked"],
        _fact(page, heading, PATH_RECENT),
    )
    return store_floats(row, column, values)


@inlined
def _fact(page: _Page, block: int, fact: int) -> float:
    return page.facts[page.records[block]["element"], fact]


@inlined
def _put_ancestors(row: np.ndarray, column: int, page: _Page, block: int) -> int:
    """Five elements around the block: their names, what they hold, and its place in them."""
    owner, above, sums = page.records[block]["element"], page.above, page.sums
    holds_more = page.elements[owner]["end_block"] - page.elements[owner]["first_block"] > 1
    parent = owner if holds_more else above[owner, WIDER]
    grandparent = above[parent, WIDER]
    outer = above[grandparent, WIDER]
    for ancestor in (parent, grandparent, outer, above[owner, TENTH], above[owner, THIRD]):
        start, end = page.elements[ancestor]["first_block"], page.elements[ancestor]["end_block"]
        prose = share_before(sums, PROSE, end) - share_before(sums, PROSE, start)
        place = (block - start) / (end - start)
        column = store_floats(row, column, (prose, place, page.wording[start]["mean_weight"]))
        column = _put_some(row, column, page.facts[ancestor], DEPTH)
        column = put_pooled(row, column, sums.before[end], sums.before[start])
    return column


@inlined
def _put_neighbours(row: np.ndarray, column: int, page: _Page, block: int, most_prose: float) -> int:
    """The blocks on either side, and its path group."""
    before, of_group = page.sums.before, page.sums.of_group[page.records[block]["path_group"]]
    for start, end in _WINDOWS:
        start, end = min(max(block + start, 0), len(page.records)), min(block + end, len(page.records))
        column = put_pooled(row, column, before[end], before[start])
    column = put_pooled(row, column, of_group, before[0])
    return store_floats(row, column, (of_group[SIZE] / before[-1, SIZE], of_group[PROSE] / (most_prose + 1)))

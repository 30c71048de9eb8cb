"""Where each block stands on its page: among its neighbours, under its ancestors, beside its likes."""

from typing import NamedTuple

import numpy as np

from webtext.pipeline.extract.html.ancestry import DEPTH, SHARE, TENTH, WIDER, trace_ancestry
from webtext.pipeline.extract.html.layout import Layout
from webtext.pipeline.extract.html.lexicon import Lexicon, group_numbers

# The block before, the block after, and six on either side.
_WINDOW_STARTS = np.array([[-1], [1], [-6], [1]])
_WINDOW_ENDS = np.array([[0], [2], [0], [7]])
ANCESTOR_SPANS = slice(len(_WINDOW_STARTS), None)


class Surroundings(NamedTuple):
    """Every array has a column for each block."""

    places: np.ndarray  # 0, 1, 2 ...
    traits: np.ndarray
    facts: np.ndarray  # of `Ancestry`, for the block's own element
    ancestor_facts: np.ndarray  # the first few of those, for five of its ancestors
    starts: np.ndarray  # of spans of blocks: the windows, then those ancestors
    ends: np.ndarray
    kin: np.ndarray  # equal for blocks that are marked up alike
    junction_shares: (
        np.ndarray
    )  # of the element that holds the block and the one before. One extra, at the end
    junction_depths: np.ndarray


def survey(layout: Layout, name_weights: Lexicon) -> Surroundings:
    elements, (_, offsets, records) = layout.tree.elements, layout.blocks
    count, owners = len(records), records["element"]
    facts, above = trace_ancestry(layout.tree, offsets / offsets[-1], name_weights)
    firsts, ends, wider = elements["first_block"], elements["end_block"], above[:, WIDER]
    parents = np.where((ends - firsts)[owners] > 1, owners, wider[owners])
    grandparents = wider[parents]
    ancestors = np.array([parents, grandparents, wider[grandparents], *above.take(owners, 0).T[TENTH:]])
    places = np.arange(count)
    junctions = np.concatenate([records["junction"], [0]])
    return Surroundings(
        places,
        elements["inherited"][owners],
        facts.take(owners, 0).T,
        facts[:, :DEPTH].T.take(ancestors.ravel(), 1).reshape(-1, count),
        np.concatenate([np.maximum(places + _WINDOW_STARTS, 0), firsts.take(ancestors)]),
        np.concatenate([np.minimum(places + _WINDOW_ENDS, count), ends.take(ancestors)]),
        group_numbers(elements["path"][owners]),
        facts[:, SHARE][junctions],
        facts[:, DEPTH][junctions],
    )


def distances_from(landmark: int, around: Surroundings) -> list[np.ndarray]:
    """For the innermost element that holds both a block and block `landmark`: its share of the page, and how
    far below it each of the two lies."""
    shares = _accumulate_outwards(np.maximum, around.junction_shares, landmark)
    depths = _accumulate_outwards(np.minimum, around.junction_depths, landmark)
    shares[landmark], depths[landmark] = 0, around.facts[DEPTH, landmark]
    return [shares, around.facts[DEPTH] - depths, depths[landmark] - depths]


def _accumulate_outwards(choose: np.ufunc, junctions: np.ndarray, landmark: int) -> np.ndarray:
    before, after = junctions[landmark:0:-1], junctions[landmark + 1 : -1]
    return np.concatenate([choose.accumulate(before)[::-1], junctions[:1], choose.accumulate(after)])

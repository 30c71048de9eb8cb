"""What the elements above a block say about it."""

from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.intrinsics import trailing_zeros
from webtext.pipeline.stages.extract.html.lexicon import Lexicon, look_up
from webtext.pipeline.stages.extract.html.traits import ROLE_COUNT, ROLES
from webtext.pipeline.stages.extract.html.tree import Tree

# Columns of `Ancestry.facts`. Elements that wrap the very same blocks count as one, and pool their names.
LOWEST, HIGHEST, TOTAL, SHARE, DEPTH, PATH_LOWEST, PATH_HIGHEST, PATH_TOTAL, PATH_RECENT = range(9)
ROLE_SHARES = 9  # for each role, the share of the page that the nearest element with that role holds
ABSENT = 2.0
FACTS = ROLE_SHARES + ROLE_COUNT

# Columns of `Ancestry.above`: the nearest element with more blocks, and with a tenth and a third of the page.
WIDER, TENTH, THIRD = range(3)


class Ancestry(NamedTuple):
    """A row for each element. LOWEST, HIGHEST and TOTAL are of the weights of its names."""

    facts: np.ndarray
    above: np.ndarray


def trace_ancestry(tree: Tree, offsets: np.ndarray, name_weights: Lexicon) -> Ancestry:
    """`offsets` are those of the page's blocks."""
    count = len(tree.elements)
    ancestry = Ancestry(np.empty((count, FACTS), np.float32), np.zeros((count, 3), np.int64))
    _trace(tree, offsets, name_weights, ancestry)
    return ancestry


@lean_kernel
def _trace(tree: Tree, offsets: np.ndarray, name_weights: Lexicon, ancestry: Ancestry) -> None:
    facts, above = ancestry
    for column in range(FACTS):
        facts[0, column] = 0 if column < ROLE_SHARES else ABSENT
    for index in range(1, len(tree.elements)):
        element = tree.elements[index]
        parent = element["parent"]
        for column in range(FACTS):
            facts[index, column] = facts[parent, column]
        if not element[
            "end_block"
        ]:  # it holds no text, but may lie between blocks: it takes its parent's facts
            continue
        first, end = element["first_block"], element["end_block"]
        is_wrapped = end - first == tree.elements[parent]["end_block"] - tree.elements[parent]["first_block"]
        share, roles = (offsets[end] - offsets[first]) / offsets[-1], element["traits"] & ROLES
        while roles:
            facts[index, ROLE_SHARES + trailing_zeros(roles)] = share
            roles &= roles - 1
        if not is_wrapped:
            facts[index, LOWEST] = facts[index, HIGHEST] = facts[index, TOTAL] = 0
            facts[index, DEPTH] += 1
        facts[index, SHARE] = share
        _weigh_names(tree, index, name_weights, facts, share)
        above[index, WIDER] = above[parent, WIDER] if is_wrapped else parent
        above[index, TENTH] = index if share >= 1 / 10 and end - first > 1 else above[parent, TENTH]
        above[index, THIRD] = index if share >= 1 / 3 and end - first > 1 else above[parent, THIRD]


@inlined
def _weigh_names(tree: Tree, index: int, name_weights: Lexicon, facts: np.ndarray, share: float) -> None:
    lowest = highest = total = 0.0
    for name in range(tree.elements[index]["names_start"], tree.elements[index]["names_end"]):
        weight = np.float64(look_up(name_weights, tree.names[name]))
        lowest, highest, total = min(lowest, weight), max(highest, weight), total + weight
    facts[index, LOWEST] = min(np.float64(facts[index, LOWEST]), lowest)
    facts[index, HIGHEST] = max(np.float64(facts[index, HIGHEST]), highest)
    facts[index, TOTAL] += total
    discount = 1 - share * share  # a name on the whole page, like "has-sidebar", says nothing about a block
    facts[index, PATH_LOWEST] = min(np.float64(facts[index, PATH_LOWEST]), lowest * discount)
    facts[index, PATH_HIGHEST] = max(np.float64(facts[index, PATH_HIGHEST]), highest * discount)
    facts[index, PATH_TOTAL] += (lowest + highest) * discount
    facts[index, PATH_RECENT] = 0.75 * facts[index, PATH_RECENT] + lowest + highest

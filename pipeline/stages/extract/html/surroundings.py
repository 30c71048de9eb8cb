"""Where each block stands on its page: from the headline, from the middle of the prose, below a heading."""

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.pipeline.stages.extract.html.ancestry import DEPTH, PATH_RECENT, SHARE
from webtext.pipeline.stages.extract.html.traits import HEADING, HEADLINE

# The lowest common ancestor of a block and a landmark: its share of the page, and its depth
_ANCESTOR = np.dtype([("share", np.float32), ("depth", np.float32)])
POSITION = np.dtype(
    [
        ("to_headline", _ANCESTOR),
        ("to_middle", _ANCESTOR),
        ("heading", np.int32),  # the last one so far
        (
            "lowest_heading_weight",
            np.float32,
        ),  # since the headline: low after a heading like "Related stories"
        ("lowest_names", np.float32),
    ]
)


def locate_blocks(records: np.ndarray, wording: np.ndarray, facts: np.ndarray) -> tuple[np.ndarray, int, int]:
    """A POSITION for each block, and the two landmarks: the likeliest headline and the middle block."""
    positions = np.empty(len(records), POSITION)
    return positions, *_locate(records, wording, facts, positions)


@lean_kernel
def _locate(
    records: np.ndarray, wording: np.ndarray, facts: np.ndarray, positions: np.ndarray
) -> tuple[int, int]:
    headline, middle = _likeliest_headline(records, wording), _middle(records, wording, facts)
    _find_common_ancestors(records, facts, headline, positions["to_headline"])
    _find_common_ancestors(records, facts, middle, positions["to_middle"])
    heading, weight, names = 0, 0.0, 0.0
    for block in range(len(records)):
        heading = block if records[block]["traits"] & HEADING else heading
        if block > headline:
            weight = min(weight, wording[heading]["mean_weight"])
            names = min(names, facts[records[block]["element"], PATH_RECENT])
        position = positions[block]
        position["heading"], position["lowest_heading_weight"], position["lowest_names"] = (
            heading,
            weight,
            names,
        )
    return headline, middle


@inlined
def _likeliest_headline(records: np.ndarray, wording: np.ndarray) -> int:
    best, best_score = 0, 0.0
    for block in range(len(records)):
        own, traits = wording[block], records[block]["traits"]
        likeness = (own["in_title"] * own["in_title"] / own["word_count"] + 0.1) * (2 - own["linked"])
        score = likeness * (1 + (traits & HEADING > 0) + 4 * (traits & HEADLINE > 0))
        if score > best_score:
            best, best_score = block, score
    return best


@inlined
def _middle(records: np.ndarray, wording: np.ndarray, facts: np.ndarray) -> int:
    """The block two fifths of the way through the prose. Prose that looks like main text counts more."""
    total, so_far = 1.0, 0.0
    for block in range(len(records)):
        total += _weighted_prose(wording[block], facts[records[block]["element"], PATH_RECENT])
    for block in range(len(records)):
        so_far += _weighted_prose(wording[block], facts[records[block]["element"], PATH_RECENT])
        if so_far > 0.4 * total:
            return block
    return 0


@inlined
def _weighted_prose(own: np.void, names: float) -> float:
    return own["prose"] * min(max(names * 3 + own["mean_weight"] * 4 + 1, 0.05), 4.0)


@inlined
def _find_common_ancestors(
    records: np.ndarray, facts: np.ndarray, landmark: int, ancestors: np.ndarray
) -> None:
    """Goes outwards from the landmark, and keeps the widest element that joins two blocks on the way."""
    ancestors[landmark]["share"], ancestors[landmark]["depth"] = 0, facts[records[landmark]["element"], DEPTH]
    for step in (-1, 1):
        share, depth = 0.0, np.inf
        for block in range(landmark + step, -1 if step < 0 else len(records), step):
            junction = records[block + (step < 0)]["junction"]
            share, depth = max(share, facts[junction, SHARE]), min(depth, facts[junction, DEPTH])
            ancestors[block]["share"], ancestors[block]["depth"] = share, depth

"""Where each block stands on its page: from the headline, from the middle of the prose, below a heading."""

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.pipeline.stages.extract.html.ancestry import DEPTH, PATH_RECENT, SHARE
from webtext.pipeline.stages.extract.html.traits import HEADING, HEADLINE

# Of the innermost element that holds both a block and a landmark: its share of the page, and its depth
_WAY = np.dtype([("share", np.float32), ("depth", np.float32)])
POSITION = np.dtype(
    [
        ("to_headline", _WAY),
        ("to_middle", _WAY),
        ("heading", np.int32),  # the last one so far
        ("lowest_heading_tone", np.float32),  # since the headline: whether "Related stories" has gone by
        ("lowest_names", np.float32),
    ]
)


def survey(records: np.ndarray, wording: np.ndarray, facts: np.ndarray) -> tuple[np.ndarray, int, int]:
    """A POSITION for each block, and the two landmarks: the likeliest headline and the middle block."""
    positions = np.empty(len(records), POSITION)
    return positions, *_survey(records, wording, facts, positions)


@lean_kernel
def _survey(
    records: np.ndarray, wording: np.ndarray, facts: np.ndarray, positions: np.ndarray
) -> tuple[int, int]:
    headline, middle = _likeliest_headline(records, wording), _middle(records, wording, facts)
    _trace_ways(records, facts, headline, positions["to_headline"])
    _trace_ways(records, facts, middle, positions["to_middle"])
    heading, tone, names = 0, 0.0, 0.0
    for block in range(len(records)):
        heading = block if records[block]["traits"] & HEADING else heading
        if block > headline:
            tone = min(tone, wording[heading]["tone"])
            names = min(names, facts[records[block]["element"], PATH_RECENT])
        position = positions[block]
        position["heading"], position["lowest_heading_tone"], position["lowest_names"] = heading, tone, names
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
        total += _favoured(wording[block], facts[records[block]["element"], PATH_RECENT])
    for block in range(len(records)):
        so_far += _favoured(wording[block], facts[records[block]["element"], PATH_RECENT])
        if so_far > 0.4 * total:
            return block
    return 0


@inlined
def _favoured(own: np.void, names: float) -> float:
    return own["prose"] * min(max(names * 3 + own["tone"] * 4 + 1, 0.05), 4.0)


@inlined
def _trace_ways(records: np.ndarray, facts: np.ndarray, landmark: int, ways: np.ndarray) -> None:
    """Goes outwards from the landmark, and keeps the widest element that joins two blocks on the way."""
    ways[landmark]["share"], ways[landmark]["depth"] = 0, facts[records[landmark]["element"], DEPTH]
    for step in (-1, 1):
        share, depth = 0.0, np.inf
        for block in range(landmark + step, -1 if step < 0 else len(records), step):
            junction = records[block + (step < 0)]["junction"]
            share, depth = max(share, facts[junction, SHARE]), min(depth, facts[junction, DEPTH])
            ways[block]["share"], ways[block]["depth"] = share, depth

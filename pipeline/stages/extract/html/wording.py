"""What a block's own words say about it."""

import numpy as np

from webtext.kernels.compiling import as_int, inlined, lean_kernel
from webtext.kernels.hashing import mix
from webtext.pipeline.stages.extract.html.block_words import LAST_KIND, LENGTH, STOPS, Words
from webtext.pipeline.stages.extract.html.blocks import Blocks
from webtext.pipeline.stages.extract.html.lexicon import Lexicon, first_equals, look_up

WORDING = np.dtype(
    [
        ("length", np.float32),
        ("word_count", np.float32),  # plus one, to divide by
        ("linked", np.float32),  # the share of it in links
        ("prose", np.float32),  # the length that is not in links, if the block is a sentence or more
        ("copies", np.float32),  # how many blocks have the same text
        ("is_first_copy", np.float32),
        ("mean_weight", np.float32),  # the mean weight of its words
        ("lowest_weight", np.float32),
        ("first_weight", np.float32),
        ("recurrence", np.float32),  # how often prose elsewhere uses its rarer words, up to twice each
        ("in_title", np.float32),  # how many of its words are in the page's title
        ("in_description", np.float32),
    ]
)

_MIN_SENTENCE, _MIN_UNPUNCTUATED = 50, 150  # characters of prose
# A page's words are tallied in slots. Words whose hashes collide count as one, which does no harm.
_SLOT_BITS = 13
_USES, _IN_TITLE, _IN_DESCRIPTION = range(3)


def read_wording(blocks: Blocks, words: Words, summary: Words, weights: Lexicon) -> np.ndarray:
    """A WORDING for each block. `summary` has the words of the page's title and of its description."""
    wording, tally = np.zeros(len(blocks.records), WORDING), np.zeros((1 << _SLOT_BITS, 3), np.uint8)
    _read(blocks, words, first_equals(words.hashes), summary, weights, tally, wording)
    return wording


@lean_kernel
def _read(
    blocks: Blocks,
    words: Words,
    firsts: np.ndarray,
    summary: Words,
    weights: Lexicon,
    tally: np.ndarray,
    wording: np.ndarray,
) -> None:
    for word in range(len(summary.keys)):
        tally[_slot(summary.keys[word]), _IN_TITLE if word < summary.offsets[1] else _IN_DESCRIPTION] = 1
    for first in firsts:
        wording[first]["copies"] += 1
    for block in range(len(wording)):
        own = wording[block]
        own["copies"], own["is_first_copy"] = wording[firsts[block]]["copies"], firsts[block] == block
        _measure(blocks, words, block, own)
        for word in range(words.offsets[block], words.offsets[block + 1] * _is_prose(own)):
            slot = _slot(words.keys[np.uint64(word)])
            tally[slot, _USES] += tally[slot, _USES] < 3  # its own use, and two more
    for block in range(len(wording)):
        _weigh(words.keys[words.offsets[block] : words.offsets[block + 1]], weights, tally, wording[block])


@inlined
def _measure(blocks: Blocks, words: Words, block: int, own: np.void) -> None:
    own["length"] = words.counts[LENGTH, block]
    own["word_count"] = words.offsets[block + 1] - words.offsets[block] + 1
    own["linked"] = blocks.records[block]["linked"] / (blocks.offsets[block + 1] - blocks.offsets[block])
    if own["length"] > (_MIN_SENTENCE if words.counts[LAST_KIND, block] == STOPS else _MIN_UNPUNCTUATED):
        own["prose"] = own["length"] * (1 - own["linked"]) / own["copies"]


@inlined
def _is_prose(own: np.void) -> bool:
    return own["prose"] > _MIN_SENTENCE


@inlined
def _weigh(keys: np.ndarray, weights: Lexicon, tally: np.ndarray, own: np.void) -> None:
    total = lowest = weight = 0.0
    rare = recurrences = in_title = in_description = 0
    for word in range(len(keys) - 1, -1, -1):
        key = keys[np.uint64(word)]
        slot, weight = _slot(key), float(look_up(weights, key))
        total, lowest = total + weight, min(lowest, weight)
        rare += weight == 0
        recurrences += (weight == 0) * min(as_int(tally[slot, _USES]) - _is_prose(own), 2)
        in_title += tally[slot, _IN_TITLE]
        in_description += tally[slot, _IN_DESCRIPTION]
    own["mean_weight"], own["lowest_weight"], own["first_weight"] = total / own["word_count"], lowest, weight
    own["recurrence"], own["in_title"], own["in_description"] = (
        recurrences / (rare + 1),
        in_title,
        in_description,
    )


@inlined
def _slot(key: np.uint64) -> np.uint64:
    return mix(key) >> np.uint64(64 - _SLOT_BITS)

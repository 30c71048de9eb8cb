"""What a block's words say about it."""

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.hashing import mix
from webtext.pipeline.extract.html.block_words import Words
from webtext.pipeline.extract.html.lexicon import Lexicon, look_up

# A page's words are tallied in slots. Those that share one count as the same word: a harmless blur.
_SLOT_BITS = 13
_USES, _IN_TITLE, _IN_DESCRIPTION = range(3)


def weigh_words(words: Words, summary: Words, weights: Lexicon, is_prose: np.ndarray) -> np.ndarray:
    """Six rows, with a column for each block:

    - the mean, the lowest and the first of its words' weights
    - its echo: how often prose elsewhere on the page uses its rarer words, up to twice each
    - how many of its words are in the page's title, and in the page's description
    """
    rows = np.empty((6, len(is_prose)), np.float32)
    _weigh(words, summary, weights, is_prose, np.zeros((1 << _SLOT_BITS, 3), np.uint8), rows)
    return rows


@lean_kernel
def _weigh(
    words: Words, summary: Words, weights: Lexicon, is_prose: np.ndarray, tally: np.ndarray, rows: np.ndarray
) -> None:
    for word in range(len(summary.keys)):
        tally[_slot(summary.keys[word]), _IN_TITLE if word < summary.offsets[1] else _IN_DESCRIPTION] = 1
    for block in range(len(is_prose)):
        for word in range(words.offsets[block], words.offsets[block + 1] * is_prose[block]):
            slot = _slot(words.keys[np.uint64(word)])
            tally[slot, _USES] += tally[slot, _USES] < 3  # its own use, and two more
    for block in range(len(is_prose)):
        start, end = words.offsets[block], words.offsets[block + 1]
        total = lowest = weight = 0.0
        rare = echoes = in_title = in_description = 0
        for word in range(end - 1, start - 1, -1):
            key = words.keys[np.uint64(word)]
            slot, weight = _slot(key), float(look_up(weights, key))
            total, lowest = total + weight, min(lowest, weight)
            rare += weight == 0
            echoes += (weight == 0) * min(np.int64(tally[slot, _USES]) - is_prose[block], 2)
            in_title += tally[slot, _IN_TITLE]
            in_description += tally[slot, _IN_DESCRIPTION]
        rows[0, block], rows[1, block], rows[2, block] = total / (end - start + 1), lowest, weight
        rows[3, block], rows[4, block], rows[5, block] = echoes / (rare + 1), in_title, in_description


@inlined
def _slot(key: np.uint64) -> np.uint64:
    return mix(key) >> np.uint64(64 - _SLOT_BITS)

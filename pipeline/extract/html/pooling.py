"""Kernels that sum up what lies in or around each block."""

import numpy as np

from webtext.pipeline.extract.html.lexicon import Lexicon, look_up
from webtext.pipeline.extract.html.words import Words
from webtext.tokenizer.kernels.compiling import lean_kernel

_TOPIC_SLOTS, _SLOT_SHIFT = 1 << 13, np.uint64(40)


def weigh_words(words: Words, lexicon: Lexicon) -> np.ndarray:
    """Three rows: the total, the lowest and the first of the weights of each block's words."""
    weights = np.zeros((3, len(words.hashes)), np.float32)
    _weigh_words(words, lexicon, weights)
    return weights


def weigh_echoes(words: Words, common_words: Lexicon, is_prose: np.ndarray) -> np.ndarray:
    """How far each block is on the page's topic: how often prose elsewhere uses its rarer words, up to twice."""
    echoes, uses = np.zeros(len(is_prose), np.float32), np.zeros(_TOPIC_SLOTS, np.int32)
    _weigh_echoes(words, common_words, is_prose, np.empty(len(words.keys), np.uint16), uses, echoes)
    return echoes


def pool_spans(measures: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Sums each row of `measures` over spans of blocks. Block b's span s is `starts[s, b]:ends[s, b]`.

    The result has a row for each span and measure. The first measure is a size: the others are divided by it.
    """
    pooled = np.empty((len(starts) * len(measures), measures.shape[1]), np.float32)
    _pool_spans(measures, starts, ends, np.zeros((measures.shape[1] + 1, len(measures))), pooled)
    return pooled


def pool_groups(measures: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """As `pool_spans`, over the blocks that have the same number in `groups`."""
    pooled = np.empty_like(measures)
    _pool_groups(measures, groups, np.zeros((groups.max() + 1, len(measures))), pooled)
    return pooled


@lean_kernel
def _weigh_words(words: Words, lexicon: Lexicon, weights: np.ndarray) -> None:
    for block in range(len(words.hashes)):
        total = lowest = weight = np.float32(0)
        for word in range(words.offsets[block + 1] - 1, words.offsets[block] - 1, -1):
            weight = look_up(lexicon, words.keys[np.uint64(word)])
            total, lowest = total + weight, min(lowest, weight)
        weights[0, block], weights[1, block], weights[2, block] = total, lowest, weight


@lean_kernel
def _weigh_echoes(
    words: Words,
    common_words: Lexicon,
    is_prose: np.ndarray,
    slots: np.ndarray,
    uses: np.ndarray,
    echoes: np.ndarray,
) -> None:
    """Words that share a slot count as one, which blurs the result a little. Slot 0 is for common words."""
    for block in range(len(echoes)):
        for word in range(words.offsets[block], words.offsets[block + 1]):
            key = words.keys[word]
            slots[word] = (key >> _SLOT_SHIFT) % np.uint64(_TOPIC_SLOTS) * (look_up(common_words, key) == 0)
            uses[slots[word]] += is_prose[block]
    for block in range(len(echoes)):
        total = rare = 0
        for word in range(words.offsets[block], words.offsets[block + 1]):
            total += (slots[word] != 0) * min(uses[slots[word]] - is_prose[block], 2)
            rare += slots[word] != 0
        echoes[block] = total / (rare + 1)


@lean_kernel
def _pool_spans(
    measures: np.ndarray, starts: np.ndarray, ends: np.ndarray, before: np.ndarray, pooled: np.ndarray
) -> None:
    measure_count, block_count = measures.shape
    for block in range(block_count):
        for measure in range(measure_count):
            before[block + 1, measure] = before[block, measure] + measures[measure, block]
    for span in range(len(starts)):
        row = np.uint64(span * measure_count)
        for block in range(block_count):
            start, end = np.uint64(starts[span, block]), np.uint64(ends[span, block])
            pooled[row, block] = size = before[end, 0] - before[start, 0]
            scale = 1 / size if size else 0.0
            for measure in range(np.uint64(1), np.uint64(measure_count)):
                pooled[row + measure, block] = (before[end, measure] - before[start, measure]) * scale


@lean_kernel
def _pool_groups(measures: np.ndarray, groups: np.ndarray, totals: np.ndarray, pooled: np.ndarray) -> None:
    for measure in range(len(measures)):
        for block in range(len(groups)):
            totals[groups[block], measure] += measures[measure, block]
        for block in range(len(groups)):
            size = totals[groups[block], 0] if measure else 1.0
            pooled[measure, block] = totals[groups[block], measure] / size

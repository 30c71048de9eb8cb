"""Recognises the copies of a text from its sketch, which is four bits of each value of its MinHash signature.

Sketches are published. A whole signature is not, since its values can be traced back to phrases of the text.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.pipeline.common.matching import minhash
from webtext.pipeline.common.matching.keyed import join

THRESHOLD = 0.7  # the Jaccard similarity of a near-copy, as in dedup by default
MARGIN = 0.09  # two standard deviations of the estimate
BATCH_ROWS = 1024


class _Index(NamedTuple):
    sketches: np.ndarray
    keys: np.ndarray  # the band keys of all sketches, sorted
    owners: np.ndarray  # the sketch that each key belongs to


def sketches(texts: pa.Array) -> tuple[str, ...]:
    """In hexadecimal. A text with no words has none."""
    found, has_words = _sketch(texts)
    return tuple(sketch.tobytes().hex() for sketch in found[has_words])


def resembling(texts: pa.Array, stored: tuple[str, ...]) -> np.ndarray:
    """Which texts are copies or near-copies of one that has any of these sketches."""
    index, found = _index(stored), np.zeros(len(texts), bool)
    for start in range(0, len(texts), BATCH_ROWS):
        own, has_words = _sketch(texts[start : start + BATCH_ROWS])
        keys = _band_keys(own)
        left, right = join(keys.ravel(), index.keys)
        rows = left // keys.shape[1]
        similarities = minhash.estimate_similarity(own[rows], index.sketches[index.owners[right]])
        found[start + rows[(similarities >= THRESHOLD - MARGIN) & has_words[rows]]] = True
    return found


def _sketch(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    signatures = minhash.sign(texts, minhash.scheme_for(THRESHOLD))["signature"]
    return minhash.sketches_of(signatures), (signatures != minhash.NO_VALUE).any(axis=1)


@lru_cache(1)
def _index(stored: tuple[str, ...]) -> _Index:
    decoded = np.frombuffer(bytes.fromhex("".join(stored)), np.uint64).reshape(len(stored), -1)
    keys = _band_keys(decoded)
    order = keys.argsort(axis=None)
    return _Index(decoded, keys.ravel()[order], order // keys.shape[1])


def _band_keys(sketches: np.ndarray) -> np.ndarray:
    """A band is 16 bits of a sketch. Two texts at the threshold share none of the 32 once in 20,000 times."""
    bands = sketches.view(np.uint16)
    return bands | np.arange(bands.shape[1], dtype=np.uint32) << 16

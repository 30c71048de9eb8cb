import random

import numpy as np
import pytest
from datasketch import MinHash, MinHashLSH
from dedup import plain_words

from webtext.kernels.strings import as_strings
from webtext.pipeline.common.matching import minhash
from webtext.pipeline.common.matching.words import hash_words
from webtext.pipeline.stages.dedup import jaccard


@pytest.fixture(scope="module")
def texts():
    """Of every small length, and with few distinct words, so that they repeat shingles and share them."""
    rng = random.Random(0)
    return [
        " ".join(rng.choices(["a", "B", "中"], k=length)) for length in [*range(1, 40), *range(100, 900, 20)]
    ]


def their_minhashes(texts):
    shingles = minhash.shingles_of(hash_words(as_strings(texts)))
    return MinHash.bulk([row.tolist() for row in shingles.rows()], hashfunc=lambda value: value & 0xFFFFFFFF)


def test_signatures_equal_datasketchs(texts):
    signatures = minhash.sign([*texts, ""], minhash.scheme_for(0.7))["signature"]
    assert signatures.tolist() == [each.hashvalues.tolist() for each in their_minhashes([*texts, ""])]


@pytest.mark.parametrize("threshold", [0.5, 0.7, 0.85])
def test_buckets_equal_datasketchs(texts, threshold):
    index, theirs = MinHashLSH(threshold, weights=(0.05, 0.95)), their_minhashes(texts)
    for row, each in enumerate(theirs):
        index.insert(row, each)
    scheme = minhash.scheme_for(threshold)
    keys = minhash.band_keys(minhash.sign(texts, scheme)["signature"], scheme)
    for row, each in enumerate(theirs):
        assert np.flatnonzero(np.isin(keys, keys[row]).any(axis=1)).tolist() == sorted(index.query(each))


def test_similarities_are_exact_and_estimates_are_near(texts):
    left, right = np.random.default_rng(0).integers(0, len(texts), (2, 300))
    sets = jaccard.shingle_sets([texts[:30], texts[30:]])
    found = jaccard.similarities(sets, left, sets, right)
    assert found.tolist() == [
        plain_words.jaccard(texts[a], texts[b]) for a, b in zip(left, right, strict=True)
    ]
    sketches = minhash.sketches_of(minhash.sign(texts, minhash.scheme_for(0.7))["signature"])
    errors = minhash.estimate_similarity(sketches[left], sketches[right]) - found
    assert abs(errors.mean()) < 0.02 and errors.std() < 0.05


def test_datasketch_is_asked_again_only_for_another_threshold_or_version(tmp_path, monkeypatch):
    asked, ask, scheme_for = [], minhash._ask_datasketch, minhash.scheme_for.__wrapped__
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(minhash, "_ask_datasketch", lambda value: asked.append(value) or ask(value))
    assert scheme_for(0.7) == scheme_for(0.7) != scheme_for(0.5)
    assert asked == [0.7, 0.5]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:100])
    assert scheme_for(0.7).bands == 21
    monkeypatch.setattr(minhash, "version", lambda name: "99")
    assert scheme_for(0.7).bands == 21 and asked == [0.7, 0.5, 0.7, 0.7]

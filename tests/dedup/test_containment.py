import random

import numpy as np
import pyarrow as pa
import pytest
from support import documents, given, make_build, rows, run_stages

from webtext.pipeline.common.matching import words
from webtext.pipeline.common.matching.ngrams import hash_ngrams
from webtext.pipeline.stages.dedup import containment
from webtext.pipeline.stages.dedup.stage import DEDUP, SIGN


def article(rng, length):
    return " ".join(f"w{rng.randrange(10**6)}x" for _ in range(length))


def test_fingerprints_are_the_least_of_each_window():
    rng = random.Random(0)
    texts = [article(rng, length) for length in (300, 0, 19, 20, 21, 49, 50, 51, 5, 1000)] + [
        "la di da " * 200
    ]
    [(_, batch)] = words.batches(pa.array(texts))
    hashed = words.hash_words(batch)
    found = containment.fingerprints(hashed).to_pylist()
    for packed, ngrams in zip(found, hash_ngrams(hashed, containment.NGRAM_WORDS).rows(), strict=True):
        starts = range(max(len(ngrams) - containment.WINDOW + 1, min(len(ngrams), 1)))
        least = np.array(
            list(dict.fromkeys(min(ngrams[at : at + containment.WINDOW]) for at in starts)), np.uint64
        )
        assert packed == b"".join(
            key.tobytes()[: containment.KEY_BYTES] for key in containment.scramble(least)
        )


@pytest.mark.parametrize(("parts", "passage_words"), [(1, 0), (5, 0), (5, 500)])
def test_what_lies_mostly_inside_other_documents_is_never_held_out(
    tmp_path, monkeypatch, parts, passage_words
):
    for module in ("parts", "stage"):
        monkeypatch.setattr(f"webtext.pipeline.engine.{module}.piece_bytes", lambda total: total // 4 + 1)
    rng = random.Random(parts)
    inside = [article(rng, rng.randint(55, 150)) for _ in range(30)]
    digests = [" ".join(inside[start : start + 3]) for start in range(0, 30, 3)]
    quoted, twice = article(rng, 100), article(rng, 200)
    free = [f"{quoted} {article(rng, 400)}" for _ in range(5)] + [f"{twice} {twice}"]
    copied = article(rng, 300)  # its copy goes, and so does not count
    table = documents([*inside, *digests, *free, copied, copied])
    source = given("filter", *(table.take(list(range(part, len(table), parts))) for part in range(parts)))
    state = run_stages(make_build(tmp_path, {"dedup": {"passage_words": passage_words}}), source, SIGN, DEDUP)
    kept = rows(state, "dedup")
    assert {row["text"] for row in kept if row["train_only"]} == {*inside, *digests}
    assert len(kept) == len(table) - 1

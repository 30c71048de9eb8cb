"""The stored counts of a text, against Python's own."""

import random
import unicodedata

import pyarrow as pa
import pytest

from webtext.pipeline.common.counts import text_counts


@pytest.mark.parametrize("seed", range(5))
def test_words_and_marks_are_pythons(seed):
    rng = random.Random(seed)
    rare = [*"\t\n\x0b\x1c\x1f\x00\x1b!\x7f\x85\xa0é\u0301\u2003\u3000हिं😀", "x" * 63, " " * 64]
    weights = [40, 12, *[seed / 4] * len(rare)]
    texts = ["".join(rng.choices(["a", " ", *rare], weights, k=rng.randrange(200))) for _ in range(300)]
    expected = [
        (len(text.encode()), len(text.split()), sum(unicodedata.category(each)[0] == "M" for each in text))
        for text in texts
    ]
    assert list(zip(*text_counts(pa.array(texts)).to_pydict().values(), strict=True)) == expected

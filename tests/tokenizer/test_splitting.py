import itertools

import numpy as np
import pytest

from webtext.kernels.strings import as_strings
from webtext.tokenizer.splitting import pre_token_starts

from .oracles import hard_texts, split_by_regex


def split(texts):
    strings = as_strings(texts)
    data, bounds = strings.data.tobytes(), [*np.flatnonzero(pre_token_starts(strings)), len(strings.data)]
    return [data[start:end].decode() for start, end in itertools.pairwise(bounds)]


def check(texts):
    assert split(texts) == [piece for text in texts for piece in split_by_regex(text)]


def test_the_worked_example():
    assert split(["we'll  go!"]) == ["we", "'ll", " ", " go", "!"]


@pytest.mark.parametrize("seed", range(3))
def test_hard_texts_split_as_the_pattern_does(seed):
    check(list(hard_texts(seed, 1500)))


def test_a_text_of_many_batches():
    check(["".join(hard_texts(3, 1000))])


def test_every_short_text_at_every_place_around_a_step():
    endings = ["".join(pieces) for pieces in itertools.product(["'", "l", "s", " ", "\u3000", "𐐀"], repeat=4)]
    check(["x" * place + ending for place in range(49, 58) for ending in endings])


def test_nothing_reaches_into_the_next_text():
    check(["we'", "ll", "we'l", "l", "a  ", "b", " ", "c", "", "1", "2"])


def test_characters_newer_than_unicode_16_have_no_class():
    assert split(["a\u088fb"]) == ["a", "\u088f", "b"]  # a letter since Unicode 17
    assert split(["a\ua7cbb"]) == ["a\ua7cbb"]  # a letter since Unicode 16

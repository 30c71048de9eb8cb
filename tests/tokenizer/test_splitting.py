import itertools
import random

import numpy as np
import pytest

from webtext import UsageError
from webtext.kernels.strings import as_strings
from webtext.tokenizer import patterns
from webtext.tokenizer.splitting import pre_token_starts

from .oracles import LLAMA, NAMES, NANOCHAT, QWEN, hard_texts, published, split_by_regex


def split(texts, *pattern):
    strings = as_strings(texts)
    starts = np.flatnonzero(pre_token_starts(strings, patterns.choose(*pattern)))
    data = strings.data.tobytes()
    return [data[start:end].decode() for start, end in itertools.pairwise([*starts, len(data)])]


def check(texts, *pattern):
    regex = published(*pattern)
    assert patterns.choose(*pattern).family != patterns.OTHER
    assert split(texts, *pattern) == [piece for text in texts for piece in split_by_regex(text, regex)]


def test_the_worked_examples():
    assert split(["we'll  go!"]) == ["we", "'ll", " ", " go", "!"]
    assert split(["(go!!\n  \n  7"], "cl100k") == ["(go", "!!\n", "  \n", " ", " ", "7"]
    assert split(["We'LL useHTML 12345"], "o200k") == ["We'LL", " use", "HTML", " ", "123", "45"]


@pytest.mark.parametrize("max_digits", [None, 1, 2, 70])
@pytest.mark.parametrize("name", NAMES)
def test_hard_texts_split_as_the_pattern_does(name, max_digits):
    texts = list(hard_texts(max_digits or 0, 800))
    check([*texts, "".join(texts[:300])], name, max_digits)  # the last takes many batches


@pytest.mark.parametrize("regex", [LLAMA, QWEN, NANOCHAT, *map(published, NAMES)])
def test_published_spellings_run_on_the_kernels(regex):
    check(list(hard_texts(5, 500)), regex)


@pytest.mark.parametrize(
    ("name", "alphabet"),
    [
        ("gpt2", "'ls \u3000𐐀"),
        ("cl100k", "'L \n…𝟘"),
        ("o200k", "'sA日\u0301!"),
        ("o200k", "\n/\u0301… a"),
    ],
)
def test_every_short_text_at_every_place_around_a_step(name, alphabet):
    endings = ["".join(pieces) for pieces in itertools.product(alphabet, repeat=4)]
    check(["x" * place + ending for place in range(49, 58) for ending in endings], name)


@pytest.mark.parametrize("name", [*NAMES, LLAMA])
def test_runs_longer_than_a_window(name):
    generator, pieces = random.Random(0), [*" \n\u2003A𐐀a日\u0301!/7٣", "'s", "\n/"]
    runs = (generator.choice(pieces) * generator.choice((1, 1, 2, 70)) for _ in itertools.count())
    check(["".join(itertools.islice(runs, 5)) for _ in range(1000)], name)


@pytest.mark.parametrize("name", NAMES)
def test_nothing_reaches_into_the_next_text(name):
    texts = [
        "we'",
        "ll",
        "we'l",
        "l",
        "a  ",
        "b",
        " ",
        "c",
        "",
        "1",
        "234",
        "!",
        "\n",
        "\n  ",
        "\n",
        "日A",
        "a",
    ]
    check(texts, name)


def test_characters_newer_than_unicode_16_have_no_class():
    assert split(["a\u088fb"]) == ["a", "\u088f", "b"]  # a letter since Unicode 17
    assert split(["a\ua7cbb"]) == ["a\ua7cbb"]  # a letter since Unicode 16


def test_another_expression_keeps_the_text_between_its_matches():
    assert split(["é, 日本b!", "", "?"], r"(\p{L})\p{L}*") == ["é", ", ", "日本b", "!", "?"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cl100k_base"], "no pattern named 'cl100k_base'"),
        ([""], "no pattern named"),
        (["[a"], "not a regular expression"),
        ([r"\S+", 2], "max_digits is for gpt2, cl100k, o200k"),
        (["cl100k", 0], "from 1 to 1000"),
    ],
)
def test_a_wrong_pattern_is_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        patterns.choose(*arguments)

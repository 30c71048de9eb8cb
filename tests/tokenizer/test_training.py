import random
from collections import Counter

import pyarrow as pa
import pytest

from webtext import Tokenizer, UsageError, WebtextError
from webtext.tokenizer.batches import batches
from webtext.tokenizer.counting import COUNTS, count_pre_tokens, sum_counts
from webtext.tokenizer.training import learn_merges
from webtext.tokenizer.vocabulary import END_OF_TEXT, from_merges

from .oracles import hard_texts, hugging_face_merges, prose, split_by_regex

pytestmark = pytest.mark.filterwarnings("ignore:too little text")


def merges_of(counts, most):
    table = pa.table([list(counts), list(counts.values())], schema=COUNTS)
    return Tokenizer(from_merges(learn_merges(table, most), [END_OF_TEXT])).merges


def test_the_textbook_case():
    tokenizer = Tokenizer.train(["bell"] * 3 + ["big"] * 4 + ["small"] * 5 + ["tall"] * 2, vocab_size=261)
    assert tokenizer.merges == [(b"l", b"l"), (b"a", b"ll"), (b"m", b"all"), (b"s", b"mall")]
    assert tokenizer.special_tokens == {END_OF_TEXT: 260}


def test_counts_equal_those_of_the_pattern():
    generator = random.Random(0)
    texts = [*hard_texts(0, 500), " ".join(str(generator.getrandbits(50)) for _ in range(30_000))]
    expected = Counter(piece.encode() for text in texts for piece in split_by_regex(text))
    whole = count_pre_tokens(batches(texts))
    pieces = sum_counts(count_pre_tokens(batches(texts[start::3])) for start in range(3))
    for table in (whole, pieces):
        assert sorted(zip(*table.to_pydict().values(), strict=True)) == sorted(expected.items())


@pytest.mark.parametrize("seed", range(12))
def test_merges_equal_hugging_faces_on_hard_texts(seed):
    texts, size = list(hard_texts(seed, 150)), (300, 700, 50_000)[seed % 3]
    assert Tokenizer.train(texts, size).merges == hugging_face_merges(texts, size)


@pytest.mark.parametrize("size", [258, 300, 3000])
def test_merges_equal_hugging_faces_on_prose(size):
    assert Tokenizer.train(pa.array(prose()), size).merges == hugging_face_merges(prose(), size)


def test_runs_of_one_character():
    texts = ["a" * length for length in (1, 2, 3, 5, 64, 65, 1001)] + ["ab" * 77, "aab" * 50]
    assert Tokenizer.train(texts, 400).merges == hugging_face_merges(texts, 400)


def test_rare_pairs_are_learnt_when_the_common_ones_run_out():
    assert merges_of({b"ab": 10**9, b"cd": 500, b"ef": 1}, 5) == [(b"a", b"b"), (b"c", b"d"), (b"e", b"f")]


def test_counts_have_64_bits():
    counts = {b"ab": 2**32 + 1, b"cd": 2**31 + 5, b"efg": 2**40, b"xy": 7}
    assert merges_of(counts, 4) == [(b"e", b"f"), (b"ef", b"g"), (b"a", b"b"), (b"c", b"d")]


def test_no_token_mixes_classes():
    tokenizer = Tokenizer.train(["dog. 100点"] * 50, 1000)
    assert [tokenizer.decode([id]) for id in tokenizer.encode("dog. 100点")] == ["dog", ".", " 100", "点"]


@pytest.mark.parametrize(("texts", "size"), [([], 257), ([""], 257), (["abc"], 259)])
def test_too_little_text_is_reported(texts, size):
    with pytest.warns(UserWarning, match=f"too little text for 1,000 tokens: the vocabulary has {size}"):
        assert Tokenizer.train(texts, 1000).vocab_size == size


@pytest.mark.parametrize(
    ("pattern", "english", "cause"),
    [
        ("gpt2", 0, "vowel"),
        ("cl100k", 0, "vowel"),
        ("o200k", 0, "little"),
        ("gpt2", 50, "little"),
    ],
)
def test_a_pattern_that_breaks_words_is_blamed_for_a_small_vocabulary(pattern, english, cause):
    texts = ["सभी मनुष्यों को गौरव", *["all human beings are born free"] * english]
    with pytest.warns(UserWarning, match=cause):
        Tokenizer.train(texts, 1000, pattern=pattern)


def test_extra_special_tokens_come_before_end_of_text():
    tokenizer = Tokenizer.train(prose(), 300, special_tokens=["<|user|>", END_OF_TEXT, "<pad>"])
    assert tokenizer.special_tokens == {"<|user|>": 297, "<pad>": 298, END_OF_TEXT: 299}
    assert max(tokenizer.encode("<|user|><pad>")) < 297


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vocab_size": 256}, "must be from 257"),
        ({"vocab_size": 10**9}, "to 2,000,000"),
        ({"special_tokens": ["the"]}, "could also be an ordinary one"),
        ({"special_tokens": "<pad>"}, "not one string"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(UsageError, match=message):
        Tokenizer.train(["text"], **arguments)


def test_a_job_too_large_for_the_machine_is_refused(monkeypatch):
    monkeypatch.setattr("webtext.tokenizer.training.MOST_CELLS", 1000)
    with pytest.raises(WebtextError, match="train on a sample"):
        Tokenizer.train(prose())


def test_one_string_is_not_taken_for_its_characters():
    with pytest.raises(TypeError, match="put it in a list"):
        Tokenizer.train("some text")

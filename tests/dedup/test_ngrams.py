import gzip
import json
import random
import unicodedata

import numpy as np
import pytest
from dedup import plain_words

from webtext.kernels.strings import as_strings
from webtext.pipeline.common.matching.keyed import first_of_group, join, places
from webtext.pipeline.common.matching.ngrams import hash_ngrams, spell_ngram
from webtext.pipeline.common.matching.words import batches, composed, hash_words

ALPHABET = "aAbB19  \n.,'-_éÉßжЖσςΣıİ中文かカーกิ\u0301\xad\xa0“😀\ufe0f𠀋한कि"


def random_texts(seed):
    rng = random.Random(seed)
    alphabets = [
        ALPHABET,
        "aAzZ09 .@[`{/:",
        "aA" * 40 + " ",
        "aAs" * 9 + " ,ßé\xad",
    ]  # words over 64 bytes too
    lengths = [0, 1, 2, 9, 63, 64, 65, 200]
    return ["".join(rng.choices(rng.choice(alphabets), k=rng.choice(lengths))) for _ in range(500)]


def assert_same_up_to_naming(hashes, expected):
    assert [len(row) for row in hashes.rows()] == [len(row) for row in expected]
    flat = [item for row in expected for item in row]
    pairs = set(zip(hashes.values.tolist(), flat, strict=True))
    assert len(pairs) == len(set(flat)) == len(set(hashes.values.tolist()))


def hashed(text):
    return hash_words(as_strings([text])).values.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_words_and_ngrams_are_those_of_plain_python(seed):
    texts = random_texts(seed)
    words = hash_words(as_strings(texts))
    assert_same_up_to_naming(words, [plain_words.words(text) for text in texts])
    for length in (1, 5, 13):
        assert_same_up_to_naming(hash_ngrams(words, length), [plain_words.ngrams(t, length) for t in texts])


def test_words_of_real_languages(shared_data):
    with gzip.open(shared_data / "languages.jsonl.gz") as file:
        texts = [json.loads(line)["text"][:1000] for line in file]
    assert_same_up_to_naming(hash_words(as_strings(texts)), [plain_words.words(text) for text in texts])


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("Don't  PANIC,\r\n42!", "don’t panic 42"),
        ("Straße", "STRASSE"),
        ("Fußgängerstraße Ostseestraße.", "FUSSGÄNGERSTRASSE OSTSEESTRASSE."),
        ("οδός", "ΟΔΌΣ"),
        ("ılık", "ILIK"),
        ("hy\xadphen", "hyphen"),
        ("你好，世界。", "你好 世界"),
    ],
)
def test_case_punctuation_and_space_do_not_matter(left, right):
    assert hashed(left) == hashed(right) != []


def test_a_word_has_one_hash_wherever_it_stands():
    for text in random_texts(5):
        assert hashed(text) == hashed(f"   {text}{' ' * 100}") == hashed(f"— {text}—")


def test_no_two_short_words_collide():
    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    words = [a + b + c for a in letters for b in letters for c in ("", *letters)]
    assert len(set(hashed(" ".join(words)))) == len(words)


def test_a_short_text_is_one_ngram_on_request():
    words = hash_words(as_strings(["cat", "", "dog", "Cat.", "cat cat"]))
    assert not len(hash_ngrams(words, 5).values)
    assert_same_up_to_naming(hash_ngrams(words, 5, short_texts_whole=True), [["c"], [], ["d"], ["c"], ["cc"]])


def test_a_spelled_ngram_has_the_same_words():
    for text in random_texts(7)[:100]:
        for index, expected in list(enumerate(plain_words.ngrams(text, 5)))[::7]:
            spelled = spell_ngram(as_strings([text]).data, 5, index)
            assert tuple(plain_words.words(spelled)) == expected


def test_batches_hold_every_text_once(monkeypatch):
    monkeypatch.setattr("webtext.pipeline.common.matching.words.BATCH_BYTES", 100)
    texts, seen = random_texts(1), []
    for start, (data, offsets) in batches(texts):
        assert start == len(seen)
        seen += [part.tobytes().decode() for part in np.split(data, offsets[1:-1])]
    assert seen == [unicodedata.normalize("NFC", text) for text in texts]
    assert not list(batches([]))


def test_no_letter_is_skipped_that_needs_composing():
    letters = [chr(point) for point in range(0x400) if unicodedata.category(chr(point))[0] in "LMN"]
    letters = [letter for letter in letters if letter not in "ĲĳǄǅǆǇǈǉǊǋǌ"] + list("한がऩ\u212b\uf900")
    texts = [form for letter in letters for form in {letter, unicodedata.normalize("NFD", letter)}]
    for text in texts:
        assert composed(as_strings([text])).data.tobytes().decode() == unicodedata.normalize("NFC", text)


@pytest.mark.parametrize(
    ("printed", "plain"),
    [("oﬃce staﬀ ﬁnd ﬂags", "office staff find flags"), ("ĳs", "ijs"), ("ﺳﻼﻡ", "سلام"), ("⼈⼝", "人口")],
)
def test_a_ligature_is_its_letters_wherever_it_stands(printed, plain):
    for start in range(0, 130, 7):
        texts = composed(as_strings(["a", " " * start + printed, "x² ™"]))
        assert texts.data.tobytes().decode() == f"a{' ' * start}{plain}x² ™"


def test_keyed_tools_against_loops():
    rng = np.random.default_rng(0)
    keys, others, order = rng.integers(0, 30, 200), np.sort(rng.integers(10, 50, 80)), rng.permutation(200)
    pairs = [(i, j) for i, key in enumerate(keys) for j, other in enumerate(others) if key == other]
    assert list(zip(*join(keys, others), strict=True)) == pairs
    assert places(keys).tolist() == [list(keys[:i]).count(key) for i, key in enumerate(keys)]
    assert first_of_group(keys, order).tolist() == [next(i for i in order if keys[i] == key) for key in keys]

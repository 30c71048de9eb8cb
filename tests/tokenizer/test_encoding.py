import itertools
import pickle
import random
import string
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
import tokenizers

from webtext import InputError, Tokenizer, UsageError
from webtext.tokenizer import encoding

from .oracles import as_tiktoken, hard_texts, prose


@pytest.fixture(scope="module")
def trained():
    return Tokenizer.train([*prose(), *hard_texts(0, 300)], 4000)


@pytest.fixture(scope="module")
def gpt2():
    try:
        return Tokenizer.load("openai-community/gpt2")
    except UsageError as error:
        pytest.skip(str(error))


def check(tokenizer, texts):
    expected = list(map(as_tiktoken(tokenizer).encode_ordinary, texts))
    assert tokenizer.encode_batch(texts).to_pylist() == expected
    assert list(map(tokenizer.encode, texts)) == expected  # now from the cache
    assert list(map(tokenizer.decode, expected)) == texts


def test_gpt2s_published_ids(gpt2):
    assert gpt2.encode("I have a book about AXGC99.") == [40, 423, 257, 1492, 546, 43051, 15916, 2079, 13]
    assert (gpt2.vocab_size, gpt2.end_of_text) == (50257, 50256)
    check(gpt2, list(hard_texts(1, 2000)))


def test_ids_equal_tiktokens(trained):
    check(trained, [*hard_texts(2, 3000), *prose(seed=1, documents=20)])


def test_every_character_round_trips(trained):
    text = "".join(map(chr, itertools.chain(range(0xD800), range(0xE000, 0x110000))))
    assert trained.decode(trained.encode_batch([text])[0]) == text


def test_pre_tokens_of_every_length(trained):
    generator = random.Random(0)
    lengths = [*range(1, 200), 4093, 4094, 4095, 4096, 10_000, 270_000]
    check(trained, ["".join(generator.choices("etaoin", k=length)) for length in lengths])
    check(trained, [char * length for char in "a \x00日" for length in range(1, 140)])


def test_long_texts_in_scripts_that_the_vocabulary_partly_knows(trained):
    generator = random.Random(0)
    alphabets = ["оеаиж日本語未知", "é's ’…\u3000", "٣²1日", "\u3000\xa0 \n", "😀…'!"]
    check(trained, ["".join(generator.choices(alphabet, k=20_000)) for alphabet in alphabets])
    check(trained, list(hard_texts(3, 40, longest=10_000)))


@pytest.mark.parametrize("newline", [None, "", "\n"])
@pytest.mark.parametrize("ending", [b"", b"\xff"])
def test_an_open_file_is_its_lines(trained, tmp_path, newline, ending):
    path = tmp_path / "lines.txt"
    path.write_bytes("один \r\n\n two\r日本".encode() * 30_000 + ending)
    with path.open(encoding="utf-8", errors="surrogateescape", newline=newline) as file:
        lines = list(file)
        file.seek(0)
        assert trained.encode_batch(file).equals(trained.encode_batch(lines))


def test_a_million_repeats():
    tokenizer = Tokenizer.train(["a" * 2**20], 256 + 20 + 1)
    assert tokenizer.encode("a" * (2**20 + 3)) == [275, 256, 64]


def test_a_tiny_cache_changes_nothing(trained, monkeypatch):
    monkeypatch.setattr(encoding, "CACHE_BYTES", 128)
    check(Tokenizer(trained.vocabulary), list(prose(seed=2, documents=10)))


def test_lone_surrogates_as_in_tiktoken(trained):
    texts = ["a\ud800b", "\ud83d\ude00", "\udfff"]
    expected = list(map(as_tiktoken(trained).encode_ordinary, texts))
    assert list(map(trained.encode, texts)) == trained.encode_batch(texts).to_pylist() == expected


def test_end_of_text_in_a_document_is_ordinary_text(trained):
    ids = trained.encode_documents(["a<|endoftext|>b", ""]).to_pylist()
    assert [row.count(trained.end_of_text) for row in ids] == [1, 1]
    assert trained.decode(ids[0]) == "a<|endoftext|>b<|endoftext|>"


@pytest.mark.parametrize(
    "form",
    [
        iter,
        pa.array,
        np.array,
        lambda texts: pa.array(["skipped", *texts], pa.large_string())[1:],
        lambda texts: pa.array(texts, pa.string_view()),
        lambda texts: pa.chunked_array([texts[:1], [], texts[1:]], pa.string()),
        lambda texts: pa.array([text or None for text in texts]),
    ],
)
def test_every_form_of_batch(trained, form):
    texts = ["one two", "", "три"]
    ids = trained.encode_batch(form(texts))
    assert ids.type == pa.list_(pa.uint16())
    assert ids.to_pylist() == list(map(trained.encode, texts))


def test_rows_keep_their_own_ids_across_batches(trained):
    texts = [""] * 1500 + ["a"] * 1500 + [text for size in range(500, 530) for text in (" a" * size, "")]
    expected = [[*ids, trained.end_of_text] for ids in map(as_tiktoken(trained).encode_ordinary, texts)]
    assert trained.encode_documents(texts).to_pylist() == expected


def test_no_texts(trained):
    assert trained.encode_batch([]).to_pylist() == trained.encode_batch(pa.array([])).to_pylist() == []
    assert (trained.encode(""), trained.decode([])) == ([], "")


@pytest.mark.parametrize("texts", ["one string", [b"bytes"], [None], pa.array([1])])
def test_what_is_not_text_is_refused(trained, texts):
    with pytest.raises(TypeError):
        trained.encode_batch(texts)


@pytest.mark.parametrize(
    ("size", "id_type"), [(65_536, pa.uint16()), (65_537, pa.uint32()), (70_000, pa.uint32())]
)
def test_ids_widen_above_65536_tokens(size, id_type, tmp_path):
    generator = random.Random(0)
    text = " ".join("".join(generator.choices(string.ascii_letters, k=6)) for _ in range(30_000))
    Tokenizer.train([text], size).save(tmp_path)
    tokenizer = Tokenizer.load(tmp_path)
    ids = tokenizer.encode_documents([text, text])
    expected = [*tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(text).ids, size - 1]
    assert ids.type == pa.list_(id_type)
    assert ids.to_pylist() == [expected, expected]
    assert tokenizer.decode(expected[:-1]) == text


@pytest.mark.parametrize("form", [list, tuple, np.array, pa.array, lambda ids: pa.scalar(ids), iter])
def test_every_form_of_ids(trained, form):
    for text in ("", "a", "привет, world", prose()[0] * 10):
        assert trained.decode(form(trained.encode(text))) == text


def test_ids_that_stop_inside_a_character(trained):
    ids = trained.encode("a🙃")[:-1]
    assert trained.decode(ids) == "a\ufffd"
    assert trained.decode_bytes(ids) == "a🙃".encode()[:-1]


@pytest.mark.parametrize("wrong", [4000, 7999, 8000, -1, -4000, -4001, -8000, -8001, 2**16, 2**32, 2**70])
def test_an_id_out_of_range_is_named(trained, wrong):
    for ids in ([wrong], [5, wrong], [5] * 5000 + [wrong]):
        with pytest.raises(
            InputError, match=f"id {wrong} is out of range: this vocabulary has ids 0 to 3999"
        ):
            trained.decode(ids)
    with pytest.raises(InputError, match="out of range"):
        trained.token_bytes(wrong)


@pytest.mark.parametrize("ids", [[1, 2.5], [[1, 2], [3, 4]], [[1], [2, 3]], ["1", "2"], [1, None]])
def test_an_id_must_be_a_whole_number(trained, ids):
    with pytest.raises(InputError, match="whole number"):
        trained.decode(ids)


def test_threads_share_one_tokenizer(trained):
    shared, work = Tokenizer(trained.vocabulary), [prose(seed, 30) for seed in range(8)] * 3
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(shared.encode_batch, work))
    assert results == list(map(trained.encode_batch, work))


def test_pickling_leaves_the_cache_behind(trained):
    ids, pickled = trained.encode(prose()[0]), pickle.dumps(trained)
    assert len(pickled) < 500_000
    assert pickle.loads(pickled).encode(prose()[0]) == ids


def test_it_stands_alone():
    code = (
        "import sys, webtext.commands.tokenizer; from webtext import Tokenizer;"
        "Tokenizer.train(['ab'], 258).encode('ab'); assert 'apache_beam' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

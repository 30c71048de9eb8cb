"""Training, encoding and saving with each pattern, beside tiktoken and Hugging Face's tokenizers."""

import base64
import json
import pickle

import pytest
import tiktoken
import tokenizers

from webtext import InputError, Tokenizer, UsageError
from webtext.cli import main

from .oracles import NANOCHAT, as_tiktoken, hard_texts, hugging_face_merges, prose, published

OWN = r"\p{L}+|\p{N}{1,3}+|\s+$|[^\p{L}\p{N}]"
CHOICES = [
    ("cl100k", None),
    ("cl100k", 1),
    ("o200k", None),
    ("o200k", 2),
    ("gpt2", 2),
    (NANOCHAT, None),
    (OWN, None),
]
TRAINING = [*prose(documents=30), *hard_texts(0, 300)]
TEXTS = [*hard_texts(7, 400), "".join(hard_texts(8, 200)), *prose(seed=3, documents=3)]


@pytest.fixture(scope="module", params=CHOICES, ids=lambda choice: f"{choice[0]:.6}-{choice[1]}")
def choice(request):
    return dict(zip(("pattern", "max_digits"), request.param, strict=True))


@pytest.fixture(scope="module")
def trained(choice):
    return Tokenizer.train(TRAINING, 1500, special_tokens=["<|user|>"], **choice)


def test_merges_equal_hugging_faces(trained, choice):
    assert trained.merges == hugging_face_merges(
        TRAINING, 1499, published(**choice).replace("+$|[", r"+\Z|[")
    )


def test_ids_equal_tiktokens_and_round_trip(trained, choice):
    expected = list(map(as_tiktoken(trained, published(**choice)).encode_ordinary, TEXTS))
    assert trained.encode_batch(TEXTS).to_pylist() == expected
    assert list(map(pickle.loads(pickle.dumps(trained)).encode, TEXTS)) == expected
    assert list(map(trained.decode, expected)) == TEXTS


def test_the_saved_folder_gives_the_same_ids(trained, tmp_path):
    trained.save(tmp_path)
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    theirs.encode_special_tokens = True
    expected = trained.encode_batch(TEXTS).to_pylist()
    assert [each.ids for each in theirs.encode_batch(TEXTS)] == expected
    assert theirs.decode_batch(expected) == TEXTS
    assert Tokenizer.load(tmp_path).encode_batch(TEXTS).to_pylist() == expected
    (tmp_path / "tokenizer.json").unlink()
    assert Tokenizer.load(tmp_path).pattern == trained.pattern


def test_the_tiktoken_file_gives_the_same_ids(trained, choice, tmp_path):
    trained.save(path := tmp_path / "ours.tiktoken")
    ranks = {base64.b64decode(token): int(id) for token, id in map(str.split, path.read_text().splitlines())}
    theirs = tiktoken.Encoding("ours", pat_str=trained.pattern, mergeable_ranks=ranks, special_tokens={})
    loaded = Tokenizer.load(path, special_tokens=["<|user|>"], **choice)
    assert list(map(theirs.encode, TEXTS)) == loaded.encode_batch(TEXTS).to_pylist()
    assert loaded.encode_documents(TEXTS) == trained.encode_documents(TEXTS)


def test_a_pattern_that_is_missing_or_at_odds_with_the_files(tmp_path):
    trained = Tokenizer.train(TRAINING, 1500, pattern="cl100k")
    trained.save(tmp_path / "ours.tiktoken")
    trained.save(tmp_path)
    with pytest.raises(InputError, match="does not record its pattern"):
        Tokenizer.load(tmp_path / "ours.tiktoken")
    with pytest.raises(UsageError, match="records its own pattern"):
        Tokenizer.load(tmp_path, pattern="o200k")


@pytest.mark.filterwarnings("ignore:too little text")
def test_a_loose_pattern_never_learns_a_special_tokens_name(tmp_path):
    text = "<|endoftext|> <pad> word"
    Tokenizer.train([text] * 9, 300, pattern=r"\S+", special_tokens=["<pad>"]).save(tmp_path)
    loaded = Tokenizer.load(tmp_path)
    assert loaded.decode(loaded.encode(text)) == text
    assert max(loaded.encode(text)) < min(loaded.special_tokens.values())


def test_the_commands_take_a_pattern(tmp_path, capsys):
    (tmp_path / "texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in prose()))
    options, path = ["--pattern", "cl100k", "--max-digits", "1"], str(tmp_path / "ours.tiktoken")
    assert (
        main(
            ["tokenizer", "train", str(tmp_path / "texts.jsonl"), "-o", path, "--vocab-size", "900", *options]
        )
        == 0
    )
    assert main(["tokenizer", "encode", "-t", path, *options, prose()[12]]) == 0
    expected = Tokenizer.train(prose(), 900, pattern="cl100k", max_digits=1).encode(prose()[12])
    assert capsys.readouterr().out.split() == list(map(str, expected))

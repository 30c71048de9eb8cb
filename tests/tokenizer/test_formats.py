import base64
import json
import pickle
import random

import pytest
import tiktoken
import tokenizers

from webtext import InputError, Tokenizer, UsageError
from webtext.tokenizer import files
from webtext.tokenizer.foreign import ForeignTokenizer, open_any

from .oracles import LLAMA, PATTERN, hard_texts, prose, published, save_foreign

EXTRA = ["<|user|>", "<é pad>"]
TEXTS = [*hard_texts(5, 300), *prose(seed=3, documents=5)]


@pytest.fixture(scope="module")
def trained():
    return Tokenizer.train([*prose(), *hard_texts(0, 300)], 1500, special_tokens=EXTRA)


@pytest.fixture
def folder(trained, tmp_path):
    trained.save(tmp_path)
    return tmp_path


@pytest.fixture
def gpt2_folder(folder):
    (folder / "tokenizer.json").unlink()
    return folder


def same(loaded, trained):
    mine, theirs = loaded.vocabulary, trained.vocabulary
    assert (mine.tokens, mine.merges.tolist()) == (theirs.tokens, theirs.merges.tolist())
    assert (mine.special_tokens, mine.end_of_text) == (theirs.special_tokens, theirs.end_of_text)


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_a_folder_loads_by_any_of_its_names(trained, folder):
    names = {"tokenizer.json", "tokenizer_config.json", "vocab.json", "merges.txt"}
    assert {path.name for path in folder.iterdir()} == names
    for source in (folder, str(folder), *folder.iterdir()):
        same(Tokenizer.load(source), trained)
    same(Tokenizer.load((folder / "tokenizer.json").rename(folder / "mine.json")), trained)


def test_a_builds_folder_loads(trained, tmp_path):
    trained.save(tmp_path / "tokenizer")
    same(Tokenizer.load(tmp_path), trained)


def test_hugging_face_gives_the_same_ids(trained, folder):
    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert theirs.get_vocab_size() == trained.vocab_size
    assert theirs.encode("<|user|><é pad><|endoftext|>").ids == list(trained.special_tokens.values())
    theirs.encode_special_tokens = True
    assert [each.ids for each in theirs.encode_batch(TEXTS)] == trained.encode_batch(TEXTS).to_pylist()
    assert theirs.decode_batch(trained.encode_documents(TEXTS).to_pylist()) == TEXTS


def test_gpt2s_two_files(trained, gpt2_folder):
    merges = (gpt2_folder / "merges.txt").read_text()
    assert merges.startswith("#version: 0.2\n") and merges.endswith("\n")
    same(Tokenizer.load(gpt2_folder), trained)
    (gpt2_folder / "tokenizer_config.json").unlink()
    same(Tokenizer.load(gpt2_folder), trained)


def test_files_as_windows_saves_them(trained, gpt2_folder):
    for path in gpt2_folder.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    same(Tokenizer.load(gpt2_folder), trained)


def test_a_tiktoken_file(trained, tmp_path):
    trained.save(path := tmp_path / "ours.tiktoken")
    same(Tokenizer.load(path, special_tokens=EXTRA), trained)
    ranks = {base64.b64decode(token): int(id) for token, id in map(str.split, path.read_text().splitlines())}
    theirs = tiktoken.Encoding("ours", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens={})
    assert list(map(theirs.encode, TEXTS)) == trained.encode_batch(TEXTS).to_pylist()


@pytest.mark.parametrize("alphabet", ["a", "ab", "aab", "ACGT"])
def test_a_tiktoken_file_gives_back_the_merges_of_long_tokens(tmp_path, alphabet):
    with pytest.warns(match="too little text"):
        trained = Tokenizer.train(["".join(random.Random(0).choices(alphabet, k=50_001))])
    trained.save(path := tmp_path / "long.tiktoken")
    assert Tokenizer.load(path).merges == trained.merges


def test_a_vocabulary_that_hugging_face_trained(tmp_path):
    """Its special tokens come first, so its ids are not ours."""
    theirs = tokenizers.ByteLevelBPETokenizer()
    theirs.train_from_iterator(prose(), 900, special_tokens=["<|endoftext|>", "PAD"], show_progress=False)
    theirs.save(str(tmp_path / "tokenizer.json"))
    ours, texts = Tokenizer.load(tmp_path), [text for text in TEXTS if "<|" not in text]
    assert (ours.special_tokens, ours.end_of_text) == ({"<|endoftext|>": 0, "PAD": 1}, 0)
    assert ours.encode_batch(texts).to_pylist() == [each.ids for each in theirs.encode_batch(texts)]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("vocab.json", lambda data: data[:5000], "vocab.json of .* is damaged"),
        ("vocab.json", lambda data: b"[1]", "vocab.json of .* is damaged: Expected `object`"),
        ("vocab.json", lambda data: data.decode().encode("utf-16"), "is not UTF-8"),
        ("vocab.json", lambda data: data.replace(b":300,", b":301,"), "share the id 301"),
        ("vocab.json", lambda data: data.replace(b":300,", b":1" + b"0" * 19 + b","), "numbered|damaged"),
        ("merges.txt", lambda data: b"".join(data.splitlines(True)[:900]), "do not match: no merge makes"),
        ("merges.txt", lambda data: b"", "do not match: no merge makes"),
        ("merges.txt", lambda data: data + b"zz qq\n", "do not match: merge 1242 needs the token 'zz'"),
        ("merges.txt", lambda data: data + b"a b c\n", "merges.txt of .* merge 1242 is not two tokens"),
        ("tokenizer_config.json", lambda data: b'{"eos_token": "<x>"}', "names the eos_token '<x>'"),
    ],
)
def test_damage_is_named(gpt2_folder, name, damage, message):
    (gpt2_folder / name).write_bytes(damage((gpt2_folder / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        Tokenizer.load(gpt2_folder)


@pytest.mark.parametrize("content", [b"", b"{}", b'{"model": {"vocab": 3}}', b"version https://git-lfs"])
def test_a_damaged_tokenizer_json_is_named(folder, content):
    (folder / "tokenizer.json").write_bytes(content)
    with pytest.raises(InputError, match=r"tokenizer\.json of .* is damaged"):
        open_any(files.read(folder))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: [*lines, b"not base64!"], "line 1498 is not a token"),
        (lambda lines: [*lines, lines[0]], "line 1498 repeats"),
        (lambda lines: lines[1:], "no token for the byte 33"),
        (lambda lines: lines[:-5] + lines[-1:], "no token has the id|no merge of earlier"),
        (lambda lines: [*lines, base64.b64encode(b".\n") + b" 1497"], r"would cut its token '\.\\n'"),
    ],
)
def test_a_wrong_tiktoken_file_is_named(trained, tmp_path, damage, message):
    trained.save(path := tmp_path / "ours.tiktoken")
    path.write_bytes(b"\n".join(damage(path.read_bytes().splitlines())))
    with pytest.raises(InputError, match=message):
        Tokenizer.load(path)


def test_what_is_missing_is_named(gpt2_folder):
    with pytest.raises(UsageError, match="no such file or folder"):
        Tokenizer.load(gpt2_folder / "absent")
    (gpt2_folder / "merges.txt").unlink()
    with pytest.raises(InputError, match="only one of"):
        Tokenizer.load(gpt2_folder)


BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
DIGITS = {"type": "Digits", "individual_digits": True}


def split_first(regex, behavior="Isolated"):
    split = {"type": "Split", "pattern": {"Regex": regex}, "behavior": behavior, "invert": False}
    return {"type": "Sequence", "pretokenizers": [split, BYTE_LEVEL | {"use_regex": False}]}


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content.update(normalizer={"type": "Lowercase"}),
        lambda content: content.update(pre_tokenizer=BYTE_LEVEL | {"add_prefix_space": True}),
        lambda content: content.update(pre_tokenizer=BYTE_LEVEL | {"use_regex": False}),
        lambda content: content.update(
            pre_tokenizer={"type": "Sequence", "pretokenizers": [DIGITS, BYTE_LEVEL]}
        ),
        lambda content: content.update(pre_tokenizer=split_first(r"\S+|\s+")),
        lambda content: content.update(pre_tokenizer=split_first(published("cl100k"))),  # {1,3}+ repeats here
        lambda content: content.update(pre_tokenizer=split_first(LLAMA, "Contiguous")),
    ],
)
def test_another_design_never_meets_our_splitter(folder, change):
    edit_json(folder / "tokenizer.json", change)
    with pytest.raises(InputError, match="not a byte-level BPE of GPT-2's design"):
        Tokenizer.load(folder)
    texts = ["Say 1000 <|user|> and <|endoftext|>", *TEXTS[:50]]
    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    theirs.encode_special_tokens = True
    ours = open_any(files.read(folder))
    assert ours.encode_batch(texts).to_pylist() == [each.ids for each in theirs.encode_batch(texts)]


def test_a_foreign_tokenizer_keeps_its_own_end_of_text(tmp_path):
    plain, text = save_foreign(tmp_path, prose()), prose()[0]
    foreign = pickle.loads(pickle.dumps(open_any(files.read(tmp_path))))
    assert isinstance(foreign, ForeignTokenizer) and not foreign.is_lossless
    assert (foreign.vocab_size, foreign.end_of_text) == (400, 2)
    assert foreign.encode_documents([text, ""]).to_pylist() == [[*plain.encode(text).ids, 2], [2]]
    assert 2 not in foreign.encode("an </s> inside")
    assert foreign.decode(foreign.encode(text)) == text
    assert b"".join(map(foreign.token_bytes, foreign.encode(text))) == b" " + text.encode()
    with pytest.raises(InputError, match="id 400 is out of range"):
        foreign.decode([400])


def test_a_foreign_tokenizer_needs_an_end_of_text(tmp_path):
    save_foreign(tmp_path, prose(), eos_token=None)
    with pytest.raises(InputError, match="has no end-of-text token"):
        open_any(files.read(tmp_path))
    (tmp_path / "config.json").write_text('{"eos_token_id": [2, 1]}')
    assert open_any(files.read(tmp_path)).end_of_text == 2

"""Tokenizers in the styles of Llama 3 and Qwen run on our kernels, and give their own library's ids."""

import json
import random

import pytest
import tokenizers
import unicodedata2

from webtext import InputError, Tokenizer, UsageError
from webtext.tokenizer.vocabulary import spell

from .oracles import LLAMA, QWEN, hard_texts, prose, trained_by_hugging_face

WHOLE = ["zzqq", " жж日本", "z" * 70, "日本"]  # no merge makes them
TEXTS = [
    *hard_texts(9, 500),
    *prose(seed=3, documents=3),
    *WHOLE,
    *(f"x{word}1{word}x" for word in WHOLE),
    *(
        "<think>",
        "a <think> b</think><|endoftext|>",
        "<\u212a>",
        "e\u0301<think>\u0301",
        "\u1100\u1161\u11a8",
    ),
]


def save(folder, pattern, *, nfc=False, whole=False, added=(), start=False):
    """Returns the library's own reading of the files."""
    tokenizer = trained_by_hugging_face([*prose(documents=30), *hard_texts(0, 200)], 1000, pattern)
    description = json.loads(tokenizer.to_str())
    description["model"]["ignore_merges"] = whole
    for word in WHOLE * whole:
        description["model"]["vocab"].setdefault(spell(word.encode()), len(description["model"]["vocab"]))
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(description))
    tokenizer.normalizer = tokenizers.normalizers.NFC() if nfc else None
    tokenizer.add_special_tokens(["<|endoftext|>"])
    tokenizer.add_tokens(list(added))
    if start:
        special = [("<|endoftext|>", tokenizer.token_to_id("<|endoftext|>"))]
        tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<|endoftext|> $A", None, special)
    tokenizer.save(str(folder / "tokenizer.json"))
    tokenizer.encode_special_tokens = True
    return lambda texts: [each.ids for each in tokenizer.encode_batch(texts, add_special_tokens=False)]


@pytest.mark.parametrize(
    ("pattern", "design"),
    [
        (LLAMA, {"whole": True, "start": True}),
        (QWEN, {"nfc": True}),
        (
            QWEN,
            {"nfc": True, "added": [tokenizers.AddedToken("<think>", lstrip=True, normalized=False), "<K>"]},
        ),
        (None, {"whole": True, "added": ["</think>", "   "]}),
    ],
)
def test_ids_equal_the_librarys(tmp_path, pattern, design):
    expected = save(tmp_path, pattern, **design)(TEXTS)
    ours = Tokenizer.load(tmp_path)
    assert ours.encode_documents(TEXTS).to_pylist() == [[*ids, ours.end_of_text] for ids in expected]
    assert list(map(ours.encode, TEXTS)) == expected  # now from the cache
    assert list(ours.special_tokens) == ["<|endoftext|>"]
    if ours.is_lossless:
        assert list(map(ours.decode, expected)) == TEXTS
    ours.save(tmp_path / "copy")
    assert (tmp_path / "copy/tokenizer.json").read_bytes() == (tmp_path / "tokenizer.json").read_bytes()
    assert Tokenizer.load(tmp_path / "copy").end_of_text == ours.end_of_text


def test_nfc_is_the_librarys_for_every_character_that_it_touches(tmp_path):
    characters = [
        char
        for char in map(chr, range(0x30000))
        if unicodedata2.combining(char) or unicodedata2.normalize("NFD", char) != char
    ]
    characters = [char for char in characters if not "갂" <= char <= "힣"]
    generator = random.Random(0)
    texts = [
        text
        for char in characters
        for text in (
            char,
            unicodedata2.normalize("NFD", char),
            f"a\u0345{char}{generator.choice(characters)}",
        )
    ]
    expected = save(tmp_path, QWEN, nfc=True)(texts)
    assert Tokenizer.load(tmp_path).encode_batch(texts).to_pylist() == expected


def test_a_special_token_that_a_word_would_become_is_left_to_the_library(tmp_path):
    save(tmp_path, LLAMA, whole=True)
    description = json.loads((tmp_path / "tokenizer.json").read_text())
    word = {"content": "zzqq", "id": description["model"]["vocab"]["zzqq"]}
    description["added_tokens"].append(description["added_tokens"][0] | word)
    (tmp_path / "tokenizer.json").write_text(json.dumps(description))
    with pytest.raises(InputError, match="takes an added token for a word"):
        Tokenizer.load(tmp_path)


def test_a_tiktoken_file_cannot_hold_nfc(tmp_path):
    save(tmp_path, QWEN, nfc=True)
    with pytest.raises(UsageError, match="NFC step"):
        Tokenizer.load(tmp_path).save(tmp_path / "ours.tiktoken")

"""Our tokenizer's files, opened by `transformers`."""

import random

import pytest

from webtext import Tokenizer

transformers = pytest.importorskip("transformers", reason="needs the environment of scripts/test-probe.sh")

PIECES = (*"'' \n\r\t\xa0stTaA019.!/é́日😀", "'ll", " the", "<|endoftext|>", "<|user|>")
TEXTS = ["".join(random.Random(seed).choices(PIECES, k=seed)) for seed in range(300)]


@pytest.mark.parametrize("pattern", ["gpt2", "cl100k", "o200k", r"\p{L}+|\p{N}{1,2}+"])
def test_auto_tokenizer_gives_the_same_ids(tmp_path, pattern):
    ours = Tokenizer.train(TEXTS, 700, special_tokens=["<|user|>", "<é pad>"], pattern=pattern)
    ours.save(tmp_path)
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert (len(theirs), theirs.eos_token_id) == (ours.vocab_size, ours.end_of_text)
    assert theirs(TEXTS, split_special_tokens=True)["input_ids"] == ours.encode_batch(TEXTS).to_pylist()

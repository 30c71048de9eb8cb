"""Independent implementations to compare with, and text that is hard to split."""

import json
import random
from functools import cache
from unittest import mock

import regex
import tiktoken
import tokenizers
import unicodedata2
from tiktoken_ext import openai_public

from webtext.tokenizer.vocabulary import unspell

PATTERN = r"""'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""
NAMES = ("gpt2", "cl100k", "o200k")
LLAMA = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
QWEN = LLAMA.replace("{1,3}", "")
NANOCHAT = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]"
    r"|\s+(?!\S)|\s+"
)


def published(pattern, max_digits=None):
    """A named pattern as tiktoken itself defines it. Any other stands for itself."""
    if pattern in ("cl100k", "o200k"):
        with mock.patch.object(openai_public, "load_tiktoken_bpe"):  # or it would download the ranks
            pattern = getattr(openai_public, f"{pattern}_base")()["pat_str"]
    pattern = PATTERN if pattern == "gpt2" else pattern
    if max_digits:
        return regex.sub(r"\\p\{N\}(\+|\{1,3\}\+?)", rf"\\p{{N}}{{1,{max_digits}}}", pattern)
    return pattern


PIECES = (
    *"''''    \n\n\t\r\x0b\x0c\x1c\x00\x7f\x85\xa0\u2003\u3000\u2028\u200b\ufeff",
    *"stmdrvelSTaab019.!-/:@[`{",
    *"é́ßжЖ日本語点ก٣½²😀𐐀𝟘’",
    *("'s", "'re", "'ll", "'ve", "<|endoftext|>", " the", "ing", "aaaa", "abab"),
    *("'S", "'LL", "'Ve", "'ſ", "\n/", "\r\n", "12345", "ǅ", "ʰ", "\u093e", "\U0001d165"),
)


def hard_texts(seed, count, longest=120):
    generator = random.Random(seed)
    for _ in range(count):
        alphabet = generator.sample(PIECES, generator.choice((2, 4, 8, len(PIECES))))
        yield "".join(generator.choices(alphabet, k=generator.randrange(longest)))


@cache
def prose(seed=0, documents=200):
    """Made-up words with a long tail, in two scripts."""
    generator = random.Random(seed)
    alphabets = ("etaoinshrdlucmfwyp", "etaoinshr", "оеаинтсрвл")
    words = ["".join(generator.choices(alphabets[n % 3], k=generator.randint(1, 11))) for n in range(3000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return tuple(" ".join(generator.choices(words, weights, k=150)) + f". {n}\n" for n in range(documents))


def split_by_regex(text, pattern=PATTERN):
    """The published pattern. Characters newer than Unicode 16 stand in as one that has no class."""
    stand_ins = "".join("\ue000" if unicodedata2.category(char) == "Cn" else char for char in text)
    return [text[match.start() : match.end()] for match in regex.finditer(pattern, stand_ins)]


def trained_by_hugging_face(texts, vocab_size, pattern=None):
    tokenizer, steps = tokenizers.Tokenizer(tokenizers.models.BPE()), tokenizers.pre_tokenizers
    tokenizer.pre_tokenizer = steps.ByteLevel(add_prefix_space=False, use_regex=not pattern)
    if pattern:
        split = steps.Split(tokenizers.Regex(pattern.replace("{1,3}+", "{1,3}")), "isolated")  # its dialect
        tokenizer.pre_tokenizer = steps.Sequence([split, tokenizer.pre_tokenizer])
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=vocab_size - 1, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def hugging_face_merges(texts, vocab_size, pattern=None):
    tokenizer = trained_by_hugging_face(texts, vocab_size, pattern)
    return [
        (unspell(left), unspell(right)) for left, right in json.loads(tokenizer.to_str())["model"]["merges"]
    ]


def as_tiktoken(tokenizer, pattern=PATTERN):
    special = dict(tokenizer.special_tokens)
    ranks = {
        tokenizer.token_bytes(id): id for id in range(tokenizer.vocab_size) if id not in special.values()
    }
    return tiktoken.Encoding("oracle", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special)


def save_foreign(folder, texts, *, eos_token="</s>"):
    """A small tokenizer in Llama's style, which asks for truncation and a token before each text."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.decoder = tokenizers.decoders.Metaspace()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=["<unk>", "<s>", "</s>"],
        initial_alphabet=list("</>"),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    plain = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.enable_truncation(8)
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": eos_token}))
    return plain

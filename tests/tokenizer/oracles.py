"""Independent implementations to compare with, and text that is hard to split."""

import json
import random
from functools import cache

import regex
import tiktoken
import tokenizers
import unicodedata2

from webtext.tokenizer.vocabulary import unspell

PATTERN = r"""'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""

PIECES = (
    *"''''    \n\n\t\r\x0b\x0c\x1c\x00\x7f\x85\xa0\u2003\u3000\u2028\u200b\ufeff",
    *"stmdrvelSTaab019.!-/:@[`{",
    *"é́ßжЖ日本語点ก٣½²😀𐐀𝟘’",
    *("'s", "'re", "'ll", "'ve", "<|endoftext|>", " the", "ing", "aaaa", "abab"),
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


def split_by_regex(text):
    """The published pattern. Characters newer than Unicode 16 stand in as one that has no class."""
    stand_ins = "".join("\ue000" if unicodedata2.category(char) == "Cn" else char for char in text)
    return [text[match.start() : match.end()] for match in regex.finditer(PATTERN, stand_ins)]


def hugging_face_merges(texts, vocab_size):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=vocab_size - 1, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return [
        (unspell(left), unspell(right)) for left, right in json.loads(tokenizer.to_str())["model"]["merges"]
    ]


def as_tiktoken(tokenizer):
    special = dict(tokenizer.special_tokens)
    ranks = {
        tokenizer.token_bytes(id): id for id in range(tokenizer.vocab_size) if id not in special.values()
    }
    return tiktoken.Encoding("oracle", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens=special)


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

"""Writes Hugging Face's tokenizer.json, and GPT-2's vocab.json with merges.txt."""

from typing import Any

import msgspec

from webtext.tokenizer.description import PATTERN_KEY
from webtext.tokenizer.files import CONFIG, MERGES, TOKENIZER, VOCAB
from webtext.tokenizer.patterns import DEFAULT, Pattern
from webtext.tokenizer.vocabulary import Vocabulary, spell

ANY_DESIGN = "PreTrainedTokenizerFast"  # the class of `transformers` that follows tokenizer.json as it is

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}


def write_vocabulary(vocabulary: Vocabulary) -> dict[str, bytes]:
    """The files of a tokenizer's folder, by name."""
    names = list(map(spell, vocabulary.tokens))
    for name, id in (vocabulary.special_tokens | vocabulary.extras.matched_tokens).items():
        names[id] = name
    pattern, end_of_text = vocabulary.pattern, names[vocabulary.end_of_text]
    if original := vocabulary.extras.description:
        return {
            TOKENIZER: original,
            CONFIG: write_config({"tokenizer_class": ANY_DESIGN, "eos_token": end_of_text}),
        }
    ids = {name: id for id, name in enumerate(names)}
    merges = [
        f"{names[left]} {names[right]}" for left, right in zip(*vocabulary.merges.T[:2].tolist(), strict=True)
    ]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    description = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": id, "content": name} | flags for name, id in vocabulary.special_tokens.items()
        ],
        "normalizer": None,
        "pre_tokenizer": _pre_tokenizer(pattern),
        "post_processor": _BYTE_LEVEL,
        "decoder": _BYTE_LEVEL,
        "model": {"type": "BPE", "vocab": ids, "merges": merges},
    }
    config = {
        "tokenizer_class": "GPT2Tokenizer" if pattern == DEFAULT else ANY_DESIGN,
        **dict.fromkeys(("bos_token", "eos_token", "unk_token"), end_of_text),
        "additional_special_tokens": [name for name in vocabulary.special_tokens if name != end_of_text],
        "add_prefix_space": False,
        "clean_up_tokenization_spaces": False,
        **({PATTERN_KEY: pattern.regex} if pattern != DEFAULT else {}),
    }
    return {
        TOKENIZER: msgspec.json.encode(description),
        CONFIG: write_config(config),
        VOCAB: msgspec.json.encode(ids),
        MERGES: "\n".join(["#version: 0.2", *merges, ""]).encode(),
    }


def write_config(config: dict[str, Any]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(config)) + b"\n"


def _pre_tokenizer(pattern: Pattern) -> dict[str, Any]:
    if pattern == DEFAULT:
        return _BYTE_LEVEL
    regex = {"Regex": pattern.for_hugging_face}
    split = {"type": "Split", "pattern": regex, "behavior": "Isolated", "invert": False}
    return {"type": "Sequence", "pretokenizers": [split, _BYTE_LEVEL | {"use_regex": False}]}

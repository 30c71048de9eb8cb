"""Reads and writes Hugging Face's tokenizer.json, and GPT-2's vocab.json with merges.txt."""

import itertools
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from webtext.schemas.errors import InputError, UsageError
from webtext.tokenizer.description import Description, ForeignDesign, declared_special_tokens, end_of_text_id
from webtext.tokenizer.files import CONFIG, MERGES, RANKS_SUFFIX, TOKENIZER, VOCAB, Files
from webtext.tokenizer.ranks import read_ranks
from webtext.tokenizer.vocabulary import (
    BYTE_SPELLINGS,
    ID_BITS,
    MOST_TOKENS,
    Vocabulary,
    crosses_pre_tokens,
    spell,
    unspell,
)


def read_vocabulary(files: Files, extra_special: Sequence[str] = ()) -> Vocabulary:
    """Raises ForeignDesign if our splitter and merges would not give the ids that the files define."""
    if RANKS_SUFFIX in files.contents:
        return _check_pattern(files, read_ranks(files, extra_special))
    if extra_special:
        raise UsageError(f"{files.source} lists its own special tokens: name them only for a .tiktoken file")
    if TOKENIZER in files.contents:
        description = files.json(TOKENIZER, Description)
        if difference := description.difference():
            raise ForeignDesign(files, difference)
        added = {token.content: token.id for token in description.added_tokens}
        return _assemble(files, description.model.vocab | added, description.model.merges, list(added))
    if files.json(CONFIG).get("add_prefix_space"):
        raise ForeignDesign(files, "it adds a space before each text")
    lines = files.text(MERGES).splitlines()
    merges = [line for line in lines if line.strip() and not line.startswith("#version")]
    ids = files.json(VOCAB, dict[str, int])
    return _check_pattern(files, _assemble(files, ids, merges, declared_special_tokens(files)))


def _check_pattern(files: Files, vocabulary: Vocabulary) -> Vocabulary:
    """These formats don't say how text is split, but the tokens betray a pattern looser than ours."""
    tokens = [vocabulary.tokens[id] for id in vocabulary.merges[:, 2].tolist()]
    for token, crosses in zip(tokens, crosses_pre_tokens(tokens), strict=True):
        if crosses:
            raise ForeignDesign(
                files, f"GPT-2's pattern would cut its token {token.decode(errors='replace')!r}"
            )
    return vocabulary


def _assemble(files: Files, ids: dict[str, int], merges: Sequence[Any], named: Sequence[str]) -> Vocabulary:
    names = sorted(ids, key=ids.__getitem__)
    for first, second in itertools.pairwise(names):
        if ids[first] == ids[second]:
            raise files.damaged(_name(files, VOCAB), f"{first!r} and {second!r} share the id {ids[first]}")
    if names and not 0 <= ids[names[0]] <= ids[names[-1]] < MOST_TOKENS >= len(merges):
        raise ForeignDesign(files, f"its ids and merges are not numbered from 0 to at most {MOST_TOKENS:,}")
    table = _merge_table(files, ids, merges)
    if names and ids[names[-1]] >= len(names):
        raise ForeignDesign(files, "its ids skip a number")
    if missing := set(BYTE_SPELLINGS) - ids.keys():
        raise ForeignDesign(files, f"it has no token for the byte {BYTE_SPELLINGS.index(min(missing))}")
    is_made = np.zeros(len(ids), np.bool_)
    is_made[table[:, 2]] = is_made[[ids[name] for name in BYTE_SPELLINGS]] = True
    special = {names[id]: id for id in np.flatnonzero(~is_made).tolist()}
    for name in special:
        halves = ((name[:cut], name[cut:]) for cut in range(1, min(len(name), 1000)))
        if name not in named and any(left in ids and right in ids for left, right in halves):
            raise _mismatch(files, f"no merge makes the token {name!r}")
    tokens = [name.encode() if name in special else unspell(name) for name in names]
    if None in tokens:
        raise _mismatch(files, f"the token {names[tokens.index(None)]!r} is not made of bytes")
    return Vocabulary(tokens, table, special, end_of_text_id(files, ids))  # type: ignore[arg-type]


def _merge_table(files: Files, ids: dict[str, int], merges: Sequence[Any]) -> np.ndarray:
    numbers: list[int] = []
    for number, merge in enumerate(merges, 1):
        try:
            left, right = merge.split() if isinstance(merge, str) else merge
            numbers += ids[left], ids[right], ids[left + right]
        except ValueError:
            problem = f"merge {number} is not two tokens: {merge!r:.80}"
            raise files.damaged(_name(files, MERGES), problem) from None
        except KeyError as error:
            raise _mismatch(files, f"merge {number} needs the token {error}, which is not listed") from None
    table = np.array(numbers, np.int64).reshape(-1, 3)
    if not np.diff(np.sort(table[:, 0] << ID_BITS | table[:, 1])).all():
        raise ForeignDesign(files, "it lists a merge twice")
    return table


def _name(files: Files, part: str) -> str:
    """The file that holds the tokens, or the merges."""
    return part if part in files.contents else TOKENIZER


def _mismatch(files: Files, problem: str) -> InputError:
    halves = f"{VOCAB} and {MERGES}" if MERGES in files.contents else "the tokens and merges"
    return InputError(f"{halves} of {files.source} do not match: {problem}")


def write_vocabulary(vocabulary: Vocabulary) -> dict[str, bytes]:
    """The four files of a tokenizer's folder, by name."""
    names = list(map(spell, vocabulary.tokens))
    for name, id in vocabulary.special_tokens.items():
        names[id] = name
    ids = {name: id for id, name in enumerate(names)}
    merges = [
        f"{names[left]} {names[right]}" for left, right in zip(*vocabulary.merges.T[:2].tolist(), strict=True)
    ]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    description = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": id, "content": name} | flags for name, id in vocabulary.special_tokens.items()
        ],
        "normalizer": None,
        "pre_tokenizer": byte_level,
        "post_processor": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": ids, "merges": merges},
    }
    end_of_text = names[vocabulary.end_of_text]
    config = {
        "tokenizer_class": "GPT2Tokenizer",
        **dict.fromkeys(("bos_token", "eos_token", "unk_token"), end_of_text),
        "additional_special_tokens": [name for name in vocabulary.special_tokens if name != end_of_text],
        "add_prefix_space": False,
        "clean_up_tokenization_spaces": False,
    }
    return {
        TOKENIZER: msgspec.json.encode(description),
        CONFIG: msgspec.json.format(msgspec.json.encode(config)) + b"\n",
        VOCAB: msgspec.json.encode(ids),
        MERGES: "\n".join(["#version: 0.2", *merges, ""]).encode(),
    }

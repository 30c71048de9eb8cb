"""What a tokenizer knows: its tokens, its merges, its special tokens and its pattern."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from webtext.kernels.strings import as_strings
from webtext.schemas.errors import UsageError
from webtext.tokenizer.patterns import DEFAULT, OTHER, Pattern
from webtext.tokenizer.splitting import pre_token_starts

END_OF_TEXT = "<|endoftext|>"
ID_BITS = 21
MOST_TOKENS = 2_000_000

# GPT-2 numbers the printable bytes first. Its files spell each byte as one printable character.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_UNPRINTABLE = sorted(set(range(256)) - set(_PRINTABLE))
BYTE_ORDER = _PRINTABLE + _UNPRINTABLE
BYTE_IDS = np.argsort(BYTE_ORDER).astype(np.int32)
BYTE_SPELLINGS = "".join(
    chr(byte if byte in _PRINTABLE else 256 + _UNPRINTABLE.index(byte)) for byte in range(256)
)

_BYTES_OF_SPELLINGS = codecs.charmap_build(BYTE_SPELLINGS)


def spell(token: bytes) -> str:
    """A token as the files write it: b" the" is "Ġthe"."""
    return codecs.charmap_decode(token, "strict", BYTE_SPELLINGS)[0]  # type: ignore[arg-type]


def unspell(spelling: str) -> bytes | None:
    """None if `spelling` has a character that stands for no byte."""
    try:
        return codecs.charmap_encode(spelling, "strict", _BYTES_OF_SPELLINGS)[0]
    except UnicodeEncodeError:
        return None


def crosses_pre_tokens(tokens: Sequence[bytes], pattern: Pattern = DEFAULT) -> list[bool]:
    """Which tokens the pattern cuts where they stand alone. With GPT-2's, no training makes those."""
    texts = [token.decode(errors="ignore") for token in tokens]  # a token may start or end inside a character
    strings = as_strings(texts)
    pieces = np.diff(np.concatenate([[0], pre_token_starts(strings, pattern).cumsum()])[strings.offsets])
    return [
        count > 1 and text not in ("'r", "'v", "'l")
        for count, text in zip(pieces.tolist(), texts, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Extras:
    """What a pretrained tokenizer may do beyond splitting and merging."""

    description: bytes = b""  # its tokenizer.json, if it does more than ours do
    composes: bool = False  # it brings text to the form NFC
    takes_whole: bool = False  # a pre-token that is a token is not merged: `ignore_merges`
    matched_tokens: dict[str, int] = field(default_factory=dict)  # added, but not special, so found in text


NO_EXTRAS = Extras()


@dataclass(frozen=True, eq=False)
class Vocabulary:
    tokens: list[bytes]  # by id; a special token is here as its UTF-8
    merges: np.ndarray  # int64: the left, right and merged id of each merge, in order
    special_tokens: dict[str, int]
    end_of_text: int
    pattern: Pattern = DEFAULT
    extras: Extras = NO_EXTRAS

    @cached_property
    def byte_ids(self) -> np.ndarray:
        """The id of each single byte."""
        special = set(self.special_tokens.values())
        ids = {token[0]: id for id, token in enumerate(self.tokens) if len(token) == 1 and id not in special}
        return np.array([ids[byte] for byte in range(256)], np.int64)


def special_names(extra: Sequence[str], pattern: Pattern = DEFAULT) -> list[str]:
    """The special tokens of a new vocabulary, in order: the extra ones, then end-of-text."""
    if isinstance(extra, str):
        raise UsageError("special tokens are a list of names, not one string")
    for name in sorted(set(extra) - {END_OF_TEXT}):
        token = unspell(name) or name.encode()
        is_safe = len(token) > 1 if pattern.family == OTHER else crosses_pre_tokens([token], pattern)[0]
        if not is_safe:
            raise UsageError(f"the special token {name!r} could also be an ordinary one: try <|{name}|>")
    return [*dict.fromkeys(name for name in extra if name != END_OF_TEXT), END_OF_TEXT]


def merges_wanted(vocab_size: int, special: Sequence[str]) -> int:
    least = 256 + len(special)
    if not least <= vocab_size <= MOST_TOKENS:
        raise UsageError(
            f"the vocabulary size must be from {least} (the bytes and the special tokens) "
            f"to {MOST_TOKENS:,}, not {vocab_size:,}"
        )
    return vocab_size - least


def from_merges(pairs: np.ndarray, special: Sequence[str], pattern: Pattern = DEFAULT) -> Vocabulary:
    """Numbers the bytes, then the merges, then the special tokens, of which the last ends a text."""
    tokens = [bytes([byte]) for byte in BYTE_ORDER]
    for left, right in zip(*pairs.T.tolist(), strict=True):
        tokens.append(tokens[left] + tokens[right])
    merges = np.column_stack([pairs, np.arange(256, len(tokens))])
    special_tokens = {name: id for id, name in enumerate(special, len(tokens))}
    tokens += [name.encode() for name in special]
    return Vocabulary(tokens, merges, special_tokens, len(tokens) - 1, pattern)


def shortfall(vocabulary: Vocabulary, vocab_size: int) -> str | None:
    """What to tell the user if training ran out of pairs."""
    if len(vocabulary.tokens) == vocab_size:
        return None
    return f"too little text for {vocab_size:,} tokens: the vocabulary has {len(vocabulary.tokens):,}"

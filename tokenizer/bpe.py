"""The tokenizer that users hold."""

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pyarrow as pa

from webtext.kernels.strings import Strings
from webtext.tokenizer import files, formats
from webtext.tokenizer.batches import AnyTexts, batches, expected_bytes, id_lists, id_type, join_bytes, utf8
from webtext.tokenizer.counting import count_pre_tokens
from webtext.tokenizer.decoding import Ids, checked_id, join_tokens, token_table
from webtext.tokenizer.encoding import SPARE_IDS, Workspace, encode_strings, new_workspace
from webtext.tokenizer.keys import LONGEST_KEY
from webtext.tokenizer.merging import Merges, index_merges
from webtext.tokenizer.ranks import write_ranks
from webtext.tokenizer.training import learn_merges
from webtext.tokenizer.vocabulary import Vocabulary, from_merges, merges_wanted, shortfall, special_names

_SEEDS = 1 << 17  # a larger vocabulary's later tokens are too rare to be worth a place in the cache


class Tokenizer:
    """Byte-level BPE, as in GPT-2. It never changes, can be shared between threads, and can be pickled.

    >>> tokenizer = Tokenizer.load("openai-community/gpt2")
    >>> tokenizer.encode("I have a book")
    [40, 423, 257, 1492]
    >>> tokenizer.decode([40, 423, 257, 1492])
    'I have a book'
    """

    is_lossless = True  # decoding gives back the very text

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.vocab_size, self.end_of_text = len(vocabulary.tokens), vocabulary.end_of_text
        self._id_type = id_type(self.vocab_size)
        self._idle: list[Workspace] = []  # a call takes one and puts it back, so threads share none

    @classmethod
    def train(cls, texts: AnyTexts, vocab_size: int = 50257, *, special_tokens: Sequence[str] = ()) -> Self:
        """Learns from an iterable of str, which is read once, or from Arrow strings.

        `vocab_size` counts the 256 bytes, the merges, `special_tokens`, and `<|endoftext|>` last.
        Too little text gives a smaller vocabulary, and a warning.
        """
        special = special_names(special_tokens)
        wanted = merges_wanted(vocab_size, special)
        vocabulary = from_merges(learn_merges(count_pre_tokens(batches(texts)), wanted), special)
        if message := shortfall(vocabulary, vocab_size):
            warnings.warn(message, stacklevel=2)
        return cls(vocabulary)

    @classmethod
    def load(cls, source: str | os.PathLike[str], *, special_tokens: Sequence[str] = ()) -> Self:
        """Reads a folder, a tokenizer.json, a vocab.json beside its merges.txt, a .tiktoken or a hub model.

        A .tiktoken file lists no special tokens: name any extra ones as they were named in training.
        """
        return cls(formats.read_vocabulary(files.read(source), special_tokens))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a folder that Hugging Face's libraries open, or one file if `path` ends in .tiktoken."""
        folder, name = os.path.split(path)
        if name.endswith(files.RANKS_SUFFIX):
            files.write(folder, {name: write_ranks(self.vocabulary)})
        else:
            files.write(path, formats.write_vocabulary(self.vocabulary))

    @property
    def special_tokens(self) -> Mapping[str, int]:
        """Their ids, by name. No text encodes to them, not even their own names."""
        return MappingProxyType(self.vocabulary.special_tokens)

    @property
    def merges(self) -> list[tuple[bytes, bytes]]:
        tokens = self.vocabulary.tokens
        return [(tokens[left], tokens[right]) for left, right, _ in self.vocabulary.merges.tolist()]

    def encode(self, text: str) -> list[int]:
        data = utf8(text)
        offsets = np.frombuffer(bytes(8) + len(data).to_bytes(8, "little"), np.int64)
        ids = np.empty(len(data) + SPARE_IDS, self._id_type)
        space = self._take_workspace()
        strings = Strings(np.frombuffer(data, np.uint8), offsets)
        count = encode_strings(self._merges, space, strings, -1, ids, np.zeros(2, np.int64))
        self._idle.append(space)
        return ids[:count].tolist()

    def encode_batch(self, texts: AnyTexts) -> pa.Array:
        """A list of ids for each text: uint16, or uint32 above 65,536 tokens."""
        return self._encode_all(texts, -1)

    def encode_documents(self, texts: AnyTexts) -> pa.Array:
        """As `encode_batch`, with end-of-text after each text."""
        return self._encode_all(texts, self.end_of_text)

    def decode(self, ids: Ids) -> str:
        """Ids that stop inside a character give U+FFFD there."""
        return join_tokens(self._token_table, self.vocab_size, ids).decode("utf-8", "replace")

    def decode_bytes(self, ids: Ids) -> bytes:
        return bytes(join_tokens(self._token_table, self.vocab_size, ids))

    def token_bytes(self, id: int) -> bytes:
        return self.vocabulary.tokens[checked_id(id, self.vocab_size)]

    def __reduce__(self) -> Any:
        return type(self), (self.vocabulary,)

    def __repr__(self) -> str:
        return f"<Tokenizer of {self.vocab_size:,} tokens>"

    @cached_property
    def _merges(self) -> Merges:
        return index_merges(self.vocabulary)

    @cached_property
    def _token_table(self) -> np.ndarray:
        return token_table(self.vocabulary.tokens)

    def _take_workspace(self) -> Workspace:
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_workspace()

    def _new_workspace(self) -> Workspace:
        """Its cache starts with the tokens themselves: the commonest words, merged faster in bulk."""
        commonest_last = self.vocabulary.tokens[_SEEDS::-1]
        space, tokens = (
            new_workspace(),
            join_bytes([each for each in commonest_last if len(each) <= LONGEST_KEY]),
        )
        ids = np.empty(len(tokens.data) + SPARE_IDS, self._id_type)
        encode_strings(self._merges, space, tokens, -1, ids, np.zeros_like(tokens.offsets))
        return space

    def _encode_all(self, texts: AnyTexts, last_id: int) -> pa.Array:
        space = self._take_workspace()
        ids = np.empty(expected_bytes(texts), self._id_type)  # pages that are never written take no memory
        all_offsets, written = [np.zeros(1, np.int64)], 0
        for strings in batches(texts):
            room = written + len(strings.data) + len(strings.offsets) + SPARE_IDS
            if room > len(ids):
                smaller, ids = ids, np.empty(max(room, 2 * len(ids)), self._id_type)
                ids[:written] = smaller[:written]
            offsets = np.full(len(strings.offsets), written)
            written = encode_strings(self._merges, space, strings, last_id, ids, offsets)
            all_offsets.append(offsets[1:])
        self._idle.append(space)
        ids.resize(written, refcheck=False)
        return id_lists(ids, np.concatenate(all_offsets))

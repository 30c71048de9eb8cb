"""The tokenizer that users hold."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pyarrow as pa

from webtext.kernels.strings import Strings
from webtext.tokenizer import files, formats, patterns
from webtext.tokenizer.batches import AnyTexts, batches, expected_bytes, id_lists, id_type, join_bytes, utf8
from webtext.tokenizer.decoding import Ids, checked_id, join_tokens, token_table
from webtext.tokenizer.encoding import SPARE_IDS, Workspace, encode_strings, new_workspace
from webtext.tokenizer.keys import LONGEST_KEY
from webtext.tokenizer.merging import Merges, index_merges
from webtext.tokenizer.ranks import write_ranks
from webtext.tokenizer.saving import write_vocabulary
from webtext.tokenizer.splitting import new_splitter
from webtext.tokenizer.vocabulary import Vocabulary, merges_wanted, shortfall, special_names
from webtext.tokenizer.whole_tokens import WholeTokens, index_tokens

_SEEDS = 1 << 17  # a larger vocabulary's later tokens are too rare to be worth a place in the cache


class Tokenizer:
    """Byte-level BPE, as in GPT-2. It never changes, can be shared between threads, and can be pickled.

    >>> tokenizer = Tokenizer.load("openai-community/gpt2")
    >>> tokenizer.encode("I have a book")
    [40, 423, 257, 1492]
    >>> tokenizer.decode([40, 423, 257, 1492])
    'I have a book'
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.vocab_size, self.end_of_text = len(vocabulary.tokens), vocabulary.end_of_text
        self.is_lossless = not (vocabulary.extras.composes or vocabulary.extras.matched_tokens)
        self._id_type = id_type(self.vocab_size)
        self._idle: list[Workspace] = []  # a call takes one and puts it back, so threads share none

    @classmethod
    def train(
        cls,
        texts: AnyTexts,
        vocab_size: int = 50257,
        *,
        special_tokens: Sequence[str] = (),
        pattern: str = "gpt2",
        max_digits: int | None = None,
    ) -> Self:
        """Learns from an iterable of str, which is read once, or from Arrow strings.

        `vocab_size` counts the 256 bytes, the merges, `special_tokens`, and `<|endoftext|>` last.
        Too little text, or a pattern that breaks its words, gives a smaller vocabulary and a warning.

        `pattern` cuts the text into pre-tokens: "gpt2", "cl100k", "o200k" or a regular expression.
        `max_digits` changes how many digits a named one leaves together.
        """
        from webtext.tokenizer.counting import count_pre_tokens
        from webtext.tokenizer.training import has_many_marks, learn_vocabulary  # slow to import

        chosen = patterns.choose(pattern, max_digits)
        special = special_names(special_tokens, chosen)
        merges_wanted(vocab_size, special)  # refuses a wrong size before the texts are read
        counts = count_pre_tokens(batches(texts), chosen)
        vocabulary = learn_vocabulary(counts, vocab_size, special, chosen)
        if message := shortfall(vocabulary, vocab_size):
            if chosen.cuts_at_marks and has_many_marks(counts):
                message = (
                    "the pattern cuts this text's words at vowel signs and other combining marks, so the "
                    f"vocabulary has {len(vocabulary.tokens):,} of {vocab_size:,} tokens: "
                    'use the pattern "o200k"'
                )
            warnings.warn(message, stacklevel=2)
        return cls(vocabulary)

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str],
        *,
        special_tokens: Sequence[str] = (),
        pattern: str | None = None,
        max_digits: int | None = None,
    ) -> Self:
        """Reads a folder, a tokenizer.json, a vocab.json beside its merges.txt, a .tiktoken or a hub model.

        A .tiktoken file records neither its pattern nor any extra special tokens: give them as in training.
        """
        return cls(
            formats.read_vocabulary(files.read(source), special_tokens, patterns.given(pattern, max_digits))
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a folder that Hugging Face's libraries open, or one file if `path` ends in .tiktoken."""
        folder, name = os.path.split(path)
        if name.endswith(files.RANKS_SUFFIX):
            files.write(folder, {name: write_ranks(self.vocabulary)})
        else:
            files.write(path, write_vocabulary(self.vocabulary))

    @property
    def special_tokens(self) -> Mapping[str, int]:
        """Their ids, by name. No text encodes to them, not even their own names."""
        return MappingProxyType(self.vocabulary.special_tokens)

    @property
    def pattern(self) -> str:
        """The regular expression that cuts text into pre-tokens, as tiktoken's `pat_str`."""
        return self.vocabulary.pattern.regex

    @property
    def merges(self) -> list[tuple[bytes, bytes]]:
        tokens = self.vocabulary.tokens
        return [(tokens[left], tokens[right]) for left, right, _ in self.vocabulary.merges.tolist()]

    def encode(self, text: str) -> list[int]:
        if not self.is_lossless:
            return self.encode_batch([text])[0].as_py()
        data = utf8(text)
        offsets = np.frombuffer(bytes(8) + len(data).to_bytes(8, "little"), np.int64)
        ids = np.empty(len(data) + SPARE_IDS, self._id_type)
        space = self._take_workspace()
        strings = Strings(np.frombuffer(data, np.uint8), offsets)
        count = self._encode(space, strings, -1, ids, np.zeros(2, np.int64))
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
    def _whole(self) -> WholeTokens | None:
        return index_tokens(self.vocabulary) if self.vocabulary.extras.takes_whole else None

    @cached_property
    def _prepare(self) -> Callable[[Strings], Iterable[Strings | list[int]]]:
        if self.is_lossless:
            return lambda strings: [strings]
        from webtext.tokenizer.preparing import Preparer  # with Arrow's functions, which are slow to import

        return Preparer(self.vocabulary.extras).pieces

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
        tokens = join_bytes([each for each in commonest_last if len(each) <= LONGEST_KEY])
        splitter = new_splitter(self.vocabulary.pattern, join_bytes([]))
        if splitter.given is not None:  # `regex` would be slow, and can't read parts of characters
            splitter = splitter._replace(given=np.zeros(len(tokens.data) + 1, np.uint8))
        space, ids = new_workspace(splitter), np.empty(len(tokens.data) + SPARE_IDS, self._id_type)
        encode_strings(self._merges, self._whole, space, tokens, -1, ids, np.zeros_like(tokens.offsets))
        return space

    def _encode(
        self, space: Workspace, strings: Strings, last_id: int, ids: np.ndarray, offsets: np.ndarray
    ) -> int:
        if space.splitter.given is not None:
            space = space._replace(splitter=new_splitter(self.vocabulary.pattern, strings))
        return encode_strings(self._merges, self._whole, space, strings, last_id, ids, offsets)

    def _encode_all(self, texts: AnyTexts, last_id: int) -> pa.Array:
        space = self._take_workspace()
        ids = np.empty(expected_bytes(texts), self._id_type)  # pages that are never written take no memory
        all_offsets, written = [np.zeros(1, np.int64)], 0
        for piece in chain.from_iterable(map(self._prepare, batches(texts))):
            room = written + sum(map(len, piece if isinstance(piece, Strings) else [piece])) + SPARE_IDS
            if room > len(ids):
                smaller, ids = ids, np.empty(max(room, 2 * len(ids)), self._id_type)
                ids[:written] = smaller[:written]
            if isinstance(piece, Strings):
                offsets = np.full(len(piece.offsets), written)
                self._encode(space, piece, last_id, ids, offsets)
            else:
                offsets = np.array([written, written + len(piece) + (last_id >= 0)])
                ids[written : offsets[1]] = piece + [last_id] * (last_id >= 0)
            written = int(offsets[-1])
            all_offsets.append(offsets[1:])
        self._idle.append(space)
        ids.resize(written, refcheck=False)
        return id_lists(ids, np.concatenate(all_offsets))

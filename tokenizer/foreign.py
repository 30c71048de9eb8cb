"""Tokenizers of other designs, such as Gemma's and T5's, which the `tokenizers` library runs."""

import itertools
import re
from typing import Any

import numpy as np
import pyarrow as pa

from webtext.tokenizer.batches import AnyTexts, batches, id_lists, id_type
from webtext.tokenizer.bpe import Tokenizer
from webtext.tokenizer.decoding import Ids, checked_id, checked_ids
from webtext.tokenizer.description import ForeignDesign, end_of_text_id
from webtext.tokenizer.files import TOKENIZER, Files
from webtext.tokenizer.formats import read_vocabulary
from webtext.tokenizer.library import Library
from webtext.tokenizer.patterns import Pattern
from webtext.tokenizer.vocabulary import unspell

_BATCH_BYTES = 1 << 20  # the library takes some hundred bytes for each token that it returns
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


class ForeignTokenizer:
    """Answers as `Tokenizer` does. It adds no token of its own accord, and neither pads nor truncates."""

    is_lossless = False  # it may normalise text, or have no token for a character

    def __init__(self, files: Files) -> None:
        self._library, self._files = Library(files), files
        ids = self._library.tokenizer.get_vocab()
        self.vocab_size, self.end_of_text = max(ids.values(), default=0) + 1, end_of_text_id(files, ids)

    def encode(self, text: str) -> list[int]:
        return self._encode_all([text], [])[0].as_py()

    def encode_batch(self, texts: AnyTexts) -> pa.Array:
        return self._encode_all(texts, [])

    def encode_documents(self, texts: AnyTexts) -> pa.Array:
        return self._encode_all(texts, [self.end_of_text])

    def decode(self, ids: Ids) -> str:
        numbers = checked_ids(ids, self.vocab_size).tolist()
        return self._library.tokenizer.decode(numbers, skip_special_tokens=False)

    def token_bytes(self, id: int) -> bytes:
        name = self._library.tokenizer.id_to_token(checked_id(id, self.vocab_size)) or ""
        if self._library.spells_bytes:
            return unspell(name) or name.encode()
        byte = _BYTE_TOKEN.fullmatch(name)
        return bytes.fromhex(byte[1]) if byte else name.replace("▁", " ").encode()

    def __reduce__(self) -> Any:
        return type(self), (self._files,)

    def _encode_all(self, texts: AnyTexts, ending: list[int]) -> pa.Array:
        width = id_type(self.vocab_size)
        rows = [np.empty(0, width)]
        for data, offsets in batches(texts):
            spans = itertools.pairwise(offsets.tolist())
            for _, group in itertools.groupby(spans, key=lambda span: span[0] // _BATCH_BYTES):
                batch = [data[start:end].tobytes().decode() for start, end in group]
                rows += [np.array([*ids, *ending], width) for ids in self._library.encode(batch)]
        return id_lists(np.concatenate(rows), np.cumsum([len(row) for row in rows]))


def open_any(files: Files, pattern: Pattern | None = None) -> Tokenizer | ForeignTokenizer:
    """Our own tokenizer wherever it gives the same ids."""
    try:
        return Tokenizer(read_vocabulary(files, pattern=pattern))
    except ForeignDesign:
        if TOKENIZER not in files.contents or pattern:
            raise
        return ForeignTokenizer(files)

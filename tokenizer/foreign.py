"""Tokenizers of other designs, such as Llama's and Qwen's, which the `tokenizers` library runs."""

import itertools
import re
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from webtext.tokenizer.batches import AnyTexts, batches, id_lists, id_type
from webtext.tokenizer.bpe import Tokenizer
from webtext.tokenizer.decoding import Ids, checked_id, checked_ids
from webtext.tokenizer.description import ForeignDesign, end_of_text_id
from webtext.tokenizer.files import TOKENIZER, Files
from webtext.tokenizer.formats import read_vocabulary
from webtext.tokenizer.vocabulary import unspell

_BATCH_BYTES = 1 << 20  # the library takes some hundred bytes for each token that it returns
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


class ForeignTokenizer:
    """Answers as `Tokenizer` does. It adds no token of its own accord, and neither pads nor truncates."""

    is_lossless = False  # it may normalise text, or have no token for a character

    def __init__(self, files: Files) -> None:
        import tokenizers

        description = files.json(TOKENIZER) | {"truncation": None, "padding": None}
        if description["model"].get("dropout"):
            description["model"]["dropout"] = None
        try:
            library: Any = tokenizers.Tokenizer.from_str(msgspec.json.encode(description).decode())
            self._options = {"add_special_tokens": False}
            if hasattr(library, "compile"):  # since version 1.0
                library, self._options["encode_special_tokens"] = library.compile(), True
            else:
                library.encode_special_tokens = True
        except Exception as error:  # before 1.0 it raises nothing narrower
            raise files.damaged(TOKENIZER, error) from None
        self._library, self._files = library, files
        ids = library.get_vocab()
        self.vocab_size, self.end_of_text = max(ids.values(), default=0) + 1, end_of_text_id(files, ids)
        self._spells_bytes = b'"ByteLevel"' in msgspec.json.encode(description.get("decoder"))

    def encode(self, text: str) -> list[int]:
        return self._encode_all([text], [])[0].as_py()

    def encode_batch(self, texts: AnyTexts) -> pa.Array:
        return self._encode_all(texts, [])

    def encode_documents(self, texts: AnyTexts) -> pa.Array:
        return self._encode_all(texts, [self.end_of_text])

    def decode(self, ids: Ids) -> str:
        return self._library.decode(checked_ids(ids, self.vocab_size).tolist(), skip_special_tokens=False)

    def token_bytes(self, id: int) -> bytes:
        name = self._library.id_to_token(checked_id(id, self.vocab_size)) or ""
        if self._spells_bytes:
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
                encodings = self._library.encode_batch(batch, **self._options)
                rows += [np.array([*encoding.ids, *ending], width) for encoding in encodings]
        return id_lists(np.concatenate(rows), np.cumsum([len(row) for row in rows]))


def open_any(files: Files) -> Tokenizer | ForeignTokenizer:
    """Our own tokenizer wherever it gives the same ids."""
    try:
        return Tokenizer(read_vocabulary(files))
    except ForeignDesign:
        if TOKENIZER not in files.contents:
            raise
        return ForeignTokenizer(files)

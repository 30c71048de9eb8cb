"""Runs a tokenizer.json through Hugging Face's `tokenizers`."""

from typing import Any

import msgspec

from webtext.tokenizer.files import TOKENIZER, Files


class Library:
    """It adds no token of its own accord, matches no special token, and neither pads nor truncates."""

    def __init__(self, files: Files) -> None:
        import tokenizers

        description = files.json(TOKENIZER) | {"truncation": None, "padding": None}
        if description["model"].get("dropout"):
            description["model"]["dropout"] = None
        self.spells_bytes = b'"ByteLevel"' in msgspec.json.encode(description.get("decoder"))
        self._options = {"add_special_tokens": False}
        try:
            self.tokenizer: Any = tokenizers.Tokenizer.from_str(msgspec.json.encode(description).decode())
            if hasattr(self.tokenizer, "compile"):  # since version 1.0
                self.tokenizer, self._options["encode_special_tokens"] = self.tokenizer.compile(), True
            else:
                self.tokenizer.encode_special_tokens = True
        except Exception as error:  # before 1.0 it raises nothing narrower
            raise files.damaged(TOKENIZER, error) from None

    def encode(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch(texts, **self._options)]

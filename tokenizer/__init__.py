"""Byte-level BPE, as in GPT-2: split, count, train, encode, and the file formats. It needs no Beam."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from webtext.tokenizer.bpe import Tokenizer

__all__ = ["Tokenizer"]


def __getattr__(name: str) -> Any:
    if name != "Tokenizer":  # imported on first use, since many want only the kernels' primitives
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("webtext.tokenizer.bpe").Tokenizer

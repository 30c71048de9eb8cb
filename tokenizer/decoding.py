"""Ids to bytes."""

from collections.abc import Iterable, Sequence
from operator import index, itemgetter
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from webtext.schemas.errors import InputError
from webtext.tokenizer.kernels.strings import as_strings

Ids: TypeAlias = Sequence[int] | np.ndarray | pa.Array | pa.ChunkedArray | pa.ListScalar


def checked_ids(ids: Ids, vocab_size: int) -> np.ndarray:
    """The ids as a flat array of integers, all in range."""
    array = np.asarray(ids.values if isinstance(ids, pa.ListScalar) else ids)
    if (
        array.ndim == 1
        and array.dtype.kind in "iu"
        and len(array)
        and 0 <= array.min() <= array.max() < vocab_size
    ):
        return array
    return np.array(list(_check_each(array.tolist() if array.ndim else ids, vocab_size)), np.int64)


def _check_each(ids: Iterable[Any], vocab_size: int) -> Iterable[int]:
    for id in ids:
        try:
            number = index(id)
        except TypeError:
            raise InputError(f"an id must be a whole number, not {id!r:.40}") from None
        if not 0 <= number < vocab_size:
            raise InputError(f"id {number} is out of range: this vocabulary has ids 0 to {vocab_size - 1}")
        yield number


class Decoder:
    def __init__(self, tokens: list[bytes]) -> None:
        self._tokens = pa.array(tokens, pa.large_binary())
        # Python joins strings faster than bytes. A negative id lands on a None, which can't be joined.
        self._latin: list[Any] = [token.decode("latin-1") for token in tokens] + [None] * len(tokens)

    def text(self, ids: Ids) -> str:
        if type(ids) is list and len(ids) > 1:
            try:
                joined = "".join(itemgetter(*ids)(self._latin))
            except (IndexError, TypeError):
                pass  # the general way names the cause
            else:
                return joined if joined.isascii() else joined.encode("latin-1").decode(errors="replace")
        return self.bytes(ids).decode(errors="replace")

    def bytes(self, ids: Ids) -> bytes:
        return as_strings(self._tokens.take(checked_ids(ids, len(self._tokens)))).data.tobytes()

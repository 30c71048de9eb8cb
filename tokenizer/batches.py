"""Turns whatever texts a caller has into batches that kernels can read."""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate
from operator import length_hint
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from webtext.kernels.strings import Strings, as_strings, strings_from

AnyTexts: TypeAlias = Iterable[str] | pa.Array | pa.ChunkedArray

_BATCH_BYTES = 1 << 18  # small enough to stay in the processor's cache between copying and reading


def utf8(text: str) -> bytes:
    """UTF-8 has no lone surrogates. As in tiktoken, they become U+FFFD, and pairs of them are joined."""
    try:
        return str.encode(text)
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    except TypeError:
        raise TypeError(f"a text must be a str, not {type(text).__name__}") from None


def batches(texts: AnyTexts) -> Iterator[Strings]:
    """Arrow strings are read in place, and a null counts as empty."""
    if isinstance(texts, str | bytes):
        raise TypeError("expected several texts, not one: put it in a list")
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        if texts.type not in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
            raise TypeError(f"an Arrow array of texts must hold strings, not {texts.type}")
        yield from map(as_strings, texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts])
        return
    if isinstance(texts, io.TextIOBase):
        yield from map(_joined_lines, iter(partial(texts.readlines, _BATCH_BYTES), []))
        return
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += length_hint(text) + 16
        if size > _BATCH_BYTES:
            yield _joined(batch)
            batch, size = [], 0
    yield _joined(batch)


def expected_bytes(texts: AnyTexts) -> int:
    """A guess at the size of the texts, with some room to spare, made without reading an iterator."""
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        return texts.nbytes + 64
    if not isinstance(texts, list | tuple):
        return 0
    stride = len(texts) // 2000 + 1
    return sum(map(length_hint, texts[::stride])) * stride * 9 // 8 + 2 * len(texts) + 64


def _joined(texts: list[str]) -> Strings:
    try:
        return join_bytes(list(map(str.encode, texts)))
    except (UnicodeEncodeError, TypeError):
        return join_bytes(list(map(utf8, texts)))


def _joined_lines(lines: list[str]) -> Strings:
    """Arrow is faster on short strings, but leaves its UTF-8 in each, so it only gets those that we own."""
    try:
        return as_strings(lines)
    except UnicodeEncodeError:
        return _joined(lines)


def join_bytes(pieces: list[bytes]) -> Strings:
    offsets = np.fromiter(accumulate(map(len, pieces), initial=0), np.int64, len(pieces) + 1)
    return strings_from(np.frombuffer(b"".join(pieces), np.uint8), offsets)


def id_lists(ids: np.ndarray, offsets: np.ndarray) -> pa.Array:
    """An Arrow list array over `ids`. It is a large list only where 32-bit offsets would overflow."""
    kind, width = (pa.ListArray, np.int32) if len(ids) < 2**31 else (pa.LargeListArray, np.int64)
    return kind.from_arrays(_wrap(offsets.astype(width)), _wrap(ids))


def _wrap(numbers: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, pa.py_buffer(numbers)]
    )


def id_type(vocab_size: int) -> np.dtype:
    return np.dtype(np.uint16 if vocab_size <= 65_536 else np.uint32)

"""Turns whatever texts a caller has into batches that kernels can read."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from webtext.tokenizer.kernels.strings import Strings, as_strings, strings_from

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
    pieces, offsets = [], [0]
    for piece in map(utf8, texts):
        pieces.append(piece)
        offsets.append(offsets[-1] + len(piece))
        if offsets[-1] + len(offsets) > _BATCH_BYTES:
            yield _joined(pieces, offsets)
            pieces, offsets = [], [0]
    yield _joined(pieces, offsets)


def _joined(pieces: list[bytes], offsets: list[int]) -> Strings:
    return strings_from(np.frombuffer(b"".join(pieces), np.uint8), np.array(offsets))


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

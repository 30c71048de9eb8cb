"""Ids, and the choices that are made by hashing them."""

import struct
from collections.abc import Iterable
from enum import IntEnum

import numpy as np
import pyarrow as pa
import xxhash

from webtext.schemas.columns import with_column
from webtext.schemas.settings import MAIN

ID_LENGTH = 24  # hex digits: at 96 bits, a collision among 5 billion links has odds of 1 in 6 billion


class Purpose(IntEnum):
    """Each gives a hash that is independent of the others."""

    SAMPLE = 1
    VALIDATION = 2
    SHUFFLE = 3
    PARTITION = 4
    VOCABULARY = 5
    SELECTION = 6


def make_id(*fields: str | bytes) -> str:
    """The id of whatever these fields identify."""
    digest = xxhash.xxh3_128()
    for field in fields:
        data = field.encode(errors="surrogatepass") if isinstance(field, str) else field
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()[:ID_LENGTH]


def in_source(ids: pa.Array | pa.ChunkedArray, source: str) -> pa.Array | pa.ChunkedArray:
    """The ids that these links or documents have in a source, so that two sources never share one.

    They are unchanged in the main source. In any other, a second call gives the first ids back.
    """
    if source == MAIN:
        return ids
    digits = np.frombuffer(bytes.fromhex(_characters(ids).tobytes().decode()), np.uint8)
    mixed = digits.reshape(-1, ID_LENGTH // 2) ^ np.frombuffer(bytes.fromhex(make_id(source)), np.uint8)
    return pa.array(np.frombuffer(mixed.tobytes().hex().encode(), f"S{ID_LENGTH}")).cast(pa.string())


def assign_to(source: str, rows: pa.Table) -> pa.Table:
    """Rows that were just read, with their source and their ids in it."""
    rows = with_column(rows, "id", in_source(rows["id"], source))
    return with_column(rows, "source", pa.repeat(source, len(rows)))


def make_ids(*columns: Iterable[bytes]) -> list[str]:
    """The `make_id` of each row, twice as fast on short ones."""
    pieces: list[Iterable[bytes]] = []
    for column in map(list, columns):
        pieces += map(struct.Struct("<Q").pack, map(len, column)), column
    digests = map(xxhash.xxh3_128_hexdigest, map(b"".join, zip(*pieces, strict=True)))
    return [digest[:ID_LENGTH] for digest in digests]


def hashes(ids: pa.Array | pa.ChunkedArray, purpose: Purpose, seed: int | np.ndarray = 0) -> np.ndarray:
    """A uniform uint64 for each id."""
    state = np.full(len(ids), seed << 8 | int(purpose), np.uint64)
    for word in (0, *_characters(ids).view("<u8").T):
        state = (state ^ word) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> 32) * np.uint64(0xD6E8FEB86659FD93)
        state ^= state >> 32
    return state


def ranges(keys: np.ndarray, count: int) -> np.ndarray:
    """Which of `count` equal ranges each uint64 falls in. A larger key never gets a smaller range."""
    return ((keys >> 32) * np.uint64(count) >> 32).astype(np.int64)


def partition(ids: pa.Array | pa.ChunkedArray, count: int) -> np.ndarray:
    return ranges(hashes(ids, Purpose.PARTITION), count)


def sampled(
    ids: pa.Array | pa.ChunkedArray, fraction: float, purpose: Purpose = Purpose.SAMPLE
) -> np.ndarray:
    """Which ids are in a sample. A larger fraction takes all that a smaller one does."""
    return hashes(ids, purpose) >> 11 < fraction * 2**53


def sort_keys(ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A uniform uint64 for each id, which grows with the id: its first 16 digits."""
    digits = _characters(ids)[:, :16].tobytes().decode()
    return np.frombuffer(bytes.fromhex(digits), ">u8").astype(np.uint64)


def _characters(ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """One row of ASCII bytes for each id."""
    fixed = pa.chunked_array([ids] if isinstance(ids, pa.Array) else ids).cast(pa.binary(ID_LENGTH))
    fixed = fixed.combine_chunks()
    data = np.frombuffer(
        fixed.buffers()[1] or b"", np.uint8, len(fixed) * ID_LENGTH, fixed.offset * ID_LENGTH
    )
    return data.reshape(-1, ID_LENGTH)

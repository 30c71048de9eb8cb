"""What choosing must know of each document's text and address. It is stored once, so no choice reads text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from webtext.kernels.compiling import lean_kernel
from webtext.kernels.intrinsics import LANES, bytes_between, count_ones, trailing_zeros, window
from webtext.kernels.strings import Strings, as_strings
from webtext.kernels.unicode import MARK, SPACE, decode_utf8, flags_of
from webtext.pipeline.common import urls
from webtext.schemas import tables

_UP_TO_PATH = r"^(?P<start>(?:[^/?#]*//)?[^/?#]*)"
_ONE = np.uint64(1)


def sites(documents: pa.Table) -> pa.Array:
    """The registered domain of each document, after any redirect. Null where there is no URL."""
    addresses = pc.coalesce(documents["final_url"], documents["url"]).combine_chunks()
    starts = pc.struct_field(pc.extract_regex(addresses, _UP_TO_PATH), "start").dictionary_encode()
    names = [urls.registrable_domain(urls.host_of(start)) or None for start in starts.dictionary.to_pylist()]
    return pa.array(names, pa.string()).take(starts.indices)


def site_hashes(documents: pa.Table) -> pa.Array:
    names = sites(documents).dictionary_encode()
    hashes = [xxhash.xxh3_64_intdigest(name.encode()) for name in names.dictionary.to_pylist()]
    return pa.array(hashes, pa.uint64()).take(names.indices).fill_null(0)


def text_counts(texts: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Words are what `str.split` gives.

    >>> text_counts(pa.array(["two  words", "हिंदी"])).to_pydict()
    {'webtext.bytes': [10, 15], 'webtext.words': [2, 1], 'webtext.marks': [0, 3]}
    """
    strings, words, marks = as_strings(texts), np.zeros(len(texts), np.int64), np.zeros(len(texts), np.int64)
    _count(strings, words, marks)
    return pa.table({tables.BYTES: np.diff(strings.offsets), tables.WORDS: words, tables.MARKS: marks})


@lean_kernel
def _count(strings: Strings, words: np.ndarray, marks: np.ndarray) -> None:
    """Takes a run of up to 64 ASCII characters at once, and any other character alone."""
    for row in range(len(words)):
        position, end = strings.offsets[row], strings.offsets[row + 1]
        follows_space = True
        while position < end:
            if strings.data[np.uint64(position)] < 128:
                block = window(strings.data, position)
                length = min(trailing_zeros(bytes_between(block, 128, 255)), end - position)
                spaces = bytes_between(block, 9, 13) | bytes_between(block, 28, 32)
                starts = ~spaces & (spaces << _ONE | np.uint64(follows_space))
                words[row] += count_ones(starts << np.uint64(LANES - length))
                position, follows_space = position + length, spaces >> np.uint64(length - 1) & _ONE != 0
            else:
                code_point, position = decode_utf8(strings.data, position)
                flags = flags_of(code_point)
                words[row] += follows_space & (flags & SPACE == 0)
                marks[row] += flags & MARK != 0
                follows_space = flags & SPACE != 0

"""What choosing must know of each document's text and address. It is stored once, so no choice reads text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from webtext.kernels.compiling import lean_kernel
from webtext.kernels.strings import Strings, as_strings
from webtext.kernels.unicode import MARK, SPACE, decode_utf8, flags_of
from webtext.pipeline.common import urls
from webtext.schemas import tables

_UP_TO_PATH = r"^(?P<start>(?:[^/?#]*//)?[^/?#]*)"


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
    for row in range(len(words)):
        position, end = strings.offsets[row], strings.offsets[row + 1]
        follows_space, word_count, mark_count = True, 0, 0
        while position < end:
            code_point, position = decode_utf8(strings.data, position)
            flags = flags_of(code_point)
            is_space = (flags & SPACE != 0) | (code_point >> 2 == 7)  # Python splits at 0x1C to 0x1F too
            word_count += follows_space & (not is_space)
            mark_count += flags & MARK != 0
            follows_space = is_space
        words[row], marks[row] = word_count, mark_count

"""Shingles, their MinHash signatures, and the bucket keys and sketches that are cut from those.

The permutations and the banding are datasketch's, and so are the signatures, given the low 32 bits of each
shingle's hash. A signature only proposes a pair, so the banding is weighted for recall.
"""

from contextlib import suppress
from functools import cache
from importlib.metadata import version

import msgspec
import numpy as np
import xxhash

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.file_cache import FileCache
from webtext.kernels.hashing import EMPTY
from webtext.kernels.intrinsics import unchecked
from webtext.kernels.strings import Strings, Texts, read_only
from webtext.pipeline.common.matching.ngrams import hash_ngrams
from webtext.pipeline.common.matching.words import Hashes, batches, hash_words

SHINGLE_WORDS = 5
PERMUTATIONS = 128
SKETCH_WORDS = PERMUTATIONS // 16
NO_VALUE = 2**32 - 1  # fills the signature of a text without words
ERROR_WEIGHTS = (0.05, 0.95)  # a false candidate costs one comparison, but a missed one stays in the corpus
FEW_SHINGLES = 32  # a text with no more distinct ones is short

# Only a short text has `size` and `shingles`, in ascending order. `digest` stands for a text's words.
SHINGLE_SET = {"size": np.uint8, "shingles": (np.uint64, FEW_SHINGLES)}
SIGNED = np.dtype([("digest", "S16"), ("signature", np.uint32, PERMUTATIONS), *SHINGLE_SET.items()])

_AT_ONCE = 8


class Scheme(msgspec.Struct, frozen=True):
    """datasketch's permutations and banding."""

    multipliers: list[int]
    addends: list[int]
    bands: int
    band_length: int


@cache
def scheme_for(threshold: float) -> Scheme:
    """datasketch takes most of a second to import, so its answer is kept on disk."""
    files = FileCache(__file__)
    name = f"datasketch-{version('datasketch')}-{PERMUTATIONS}-{ERROR_WEIGHTS[0]}-{threshold}.json"
    for data in files.read(name):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(data, type=Scheme)
    scheme = _ask_datasketch(threshold)
    files.write(name, msgspec.json.encode(scheme))
    return scheme


def _ask_datasketch(threshold: float) -> Scheme:
    from datasketch import MinHash, MinHashLSH

    index = MinHashLSH(min(threshold, 0.95), PERMUTATIONS, ERROR_WEIGHTS)  # it refuses thresholds near 1
    multipliers, addends = MinHash(PERMUTATIONS, scheme="affine32").permutations
    return Scheme(multipliers.tolist(), addends.tolist(), index.b, index.r)


def shingles_of(words: Hashes) -> Hashes:
    return hash_ngrams(words, SHINGLE_WORDS, short_texts_whole=True)


def sign(texts: Texts, scheme: Scheme) -> np.ndarray:
    """A SIGNED record for each text."""
    signed = (sign_words(batch, hash_words(batch), scheme) for _, batch in batches(texts))
    return np.concatenate([np.zeros(0, SIGNED), *signed])


def sign_words(texts: Strings, words: Hashes, scheme: Scheme) -> np.ndarray:
    """The same, for texts whose words are hashed already."""
    shingles, signed = shingles_of(words), np.zeros(len(texts.offsets) - 1, SIGNED)
    signed["signature"] = signatures_of(shingles, scheme)
    few, sizes = np.full((len(signed), FEW_SHINGLES), EMPTY), np.zeros(len(signed), np.uint8)
    _collect_few(shingles, few, sizes)
    signed["size"], signed["shingles"][sizes > 0] = sizes, np.sort(few[sizes > 0])
    digests = []
    for row, hashes in enumerate(words.rows()):
        # A text without words, such as "👍", is a copy only of the same bytes.
        content = hashes if len(hashes) else texts.data[texts.offsets[row] : texts.offsets[row + 1]]
        digests.append(xxhash.xxh3_128_digest(content.data))
    signed["digest"] = digests
    return signed


def signatures_of(shingles: Hashes, scheme: Scheme) -> np.ndarray:
    signatures = np.full((len(shingles.offsets) - 1, PERMUTATIONS), NO_VALUE, np.uint32)
    multipliers, addends = read_only(np.array([scheme.multipliers, scheme.addends], np.uint32))
    _minimise(shingles, np.empty(len(shingles.values), np.uint32), multipliers, addends, signatures)
    return signatures


def few_shingles(records: np.ndarray) -> Hashes:
    """The sets in records that have `size` and `shingles`."""
    sizes = records["size"].astype(np.int64)
    values = records["shingles"][np.arange(FEW_SHINGLES) < sizes[:, None]]
    return Hashes(values, np.concatenate([[0], sizes.cumsum()]))


@lean_kernel
def _collect_few(shingles: Hashes, few: np.ndarray, sizes: np.ndarray) -> None:
    """Each text's distinct shingles. Its size is 0 if they are too many."""
    for row in range(len(sizes)):
        for place in range(shingles.offsets[row], shingles.offsets[row + 1]):
            slot = 0
            while slot < sizes[row] and few[row, slot] != shingles.values[place]:
                slot += 1
            if slot == FEW_SHINGLES:
                sizes[row] = 0
                break
            few[row, slot], sizes[row] = shingles.values[place], max(sizes[row], slot + 1)


@lean_kernel
def _minimise(
    shingles: Hashes, mixed: np.ndarray, multipliers: np.ndarray, addends: np.ndarray, signatures: np.ndarray
) -> None:
    """Takes a few shingles at a time, to load each permutation less often. A repeat changes no minimum."""
    for place in range(len(mixed)):
        mixed[place] = _premix(shingles.values[place])
    for row in range(len(shingles.offsets) - 1):
        signature, last = signatures[row], shingles.offsets[row + 1] - 1
        for place in range(shingles.offsets[row], last + 1, _AT_ONCE):
            for index in range(PERMUTATIONS):
                least = signature[index]
                for step in range(_AT_ONCE):
                    value = unchecked(mixed)[min(place + step, last)]
                    least = min(least, np.uint32(multipliers[index] * value + addends[index]))
                signature[index] = least


@inlined
def _premix(shingle: np.uint64) -> np.uint32:
    """MurmurHash3's finaliser of the low 32 bits, which datasketch applies before it permutes."""
    value = np.uint32(shingle)
    value = np.uint32((value ^ value >> np.uint32(16)) * np.uint32(0x85EBCA6B))
    value = np.uint32((value ^ value >> np.uint32(13)) * np.uint32(0xC2B2AE35))
    return np.uint32(value ^ value >> np.uint32(16))


def band_keys(signatures: np.ndarray, scheme: Scheme) -> np.ndarray:
    """For each signature, the key of its bucket in each band. These keys are even."""
    bands = signatures[:, : scheme.bands * scheme.band_length].reshape(-1, scheme.bands, scheme.band_length)
    keys = np.broadcast_to(np.arange(scheme.bands, dtype=np.uint64) << 32, bands.shape[:2])
    for place in range(scheme.band_length):
        keys = scramble(keys ^ bands[:, :, place])
    return keys & ~np.uint64(1)


def value_keys(values: np.ndarray, permutation: int) -> np.ndarray:
    """The keys of buckets in which documents share one value of their signatures. These keys are odd."""
    return scramble(values.astype(np.uint64) | permutation << 32) | np.uint64(1)


def scramble(keys: np.ndarray) -> np.ndarray:
    keys = keys * np.uint64(0x9E3779B97F4A7C15)
    return keys ^ keys >> 32


def sketches_of(signatures: np.ndarray) -> np.ndarray:
    """Four bits of each value: an eighth of the size, for nearly as good an estimate."""
    nibbles = signatures.astype(np.uint8) & 15
    return np.ascontiguousarray(nibbles[:, ::2] << 4 | nibbles[:, 1::2]).view(np.uint64)


def estimate_similarity(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of each pair of sketches. Its standard deviation is at most 0.05."""
    differences = left ^ right
    differences |= differences >> 2
    differences |= differences >> 1
    unequal = np.bitwise_count(differences & 0x1111111111111111).sum(axis=1) / PERMUTATIONS
    return 1 - unequal * 16 / 15  # one in 16 unequal values has the same four bits

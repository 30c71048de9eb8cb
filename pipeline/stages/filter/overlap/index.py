"""The n-grams of benchmark files, ready to be looked up.

N-grams are compared by their hashes, which have 61 random bits. An index holds under 2^26 of them, so the
odds that an n-gram matches by accident are below 2^-35, or 3e-11.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.kernels.strings import Strings, as_arrow, as_strings
from webtext.pipeline.common.matching.keyed import join
from webtext.pipeline.common.matching.ngrams import hash_ngrams
from webtext.pipeline.common.matching.words import Hashes, composed, hash_words
from webtext.pipeline.io import storage
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.filter.overlap.evidence import distinctive_ngrams, without_labels
from webtext.pipeline.stages.filter.overlap.items import has_records, read_items
from webtext.schemas.errors import UsageError

MAX_TEXT_BYTES = 100 << 20  # in all files. GSM8K's test set has 0.7 MB, MMLU's 7 MB


class Benchmark(NamedTuple):
    name: str
    items: int
    short_items: int  # with no line or field as long as an n-gram


class NgramIndex:
    """An entry is one distinct n-gram of one file. Entries are in order of hash, and then of file."""

    def __init__(self, files: Sequence[File], length: int, across_fields: bool) -> None:
        self.length = length
        self.benchmarks: list[Benchmark] = []
        self._bytes_left = MAX_TEXT_BYTES
        distinct = [
            self._read(file, name, across_fields) for file, name in zip(files, _names(files), strict=True)
        ]
        sizes = [len(hashes) for hashes, _ in distinct]
        hashes, repeats = map(np.concatenate, zip(*distinct, strict=True))
        del distinct
        order = np.argsort(hashes, kind="stable")
        self.hashes, self.repeats = hashes[order], repeats[order]
        self.files = np.repeat(np.arange(len(files), dtype=np.min_scalar_type(len(files))), sizes)[order]
        del hashes, repeats, order
        # A bitmap of the hashes' top bits rules out nearly all other n-grams before the slower search.
        bits = min(len(self.hashes).bit_length() + 5, 27)
        self._shift = np.uint64(64 - bits)
        self._bitmap = np.zeros(1 << bits, bool)
        self._bitmap[self.hashes >> self._shift] = True

    def matches(self, ngrams: Hashes) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of a position in `ngrams.values` and an entry equal to it, in order of position."""
        positions = np.flatnonzero(self._bitmap[(ngrams.values >> self._shift).view(np.int64)])
        found, entries = join(ngrams.values[positions], self.hashes)
        return positions[found], entries

    def _read(self, file: File, name: str, across_fields: bool) -> tuple[np.ndarray, np.ndarray]:
        """The file's distinct n-grams, and how often each occurs."""
        fields: list[str] = []
        bounds, quizzes = [0], []
        for item in read_items(file):
            fields += item.fields
            bounds.append(len(fields))
            if item.quiz:
                quizzes.append(item.quiz)
            self._bytes_left -= sum(len(field.encode()) for field in item.fields)
            if self._bytes_left < 0:
                limit = f"{MAX_TEXT_BYTES >> 20} MiB of text, which is the limit"
                raise UsageError(f"with {file.path}, the benchmarks hold more than {limit}")
        texts = composed(as_strings(fields))
        del fields
        ngrams, offsets = hash_ngrams(hash_words(texts), self.length)
        short_items = np.count_nonzero(np.diff(offsets[bounds]) == 0)
        self.benchmarks.append(Benchmark(name, len(bounds) - 1, int(short_items)))
        if across_fields:
            runs = bounds if has_records(file) else [0, bounds[-1]]  # lines may be wrapped prose
            quiz_texts = composed(as_strings(list(chain.from_iterable(quizzes))))
            quiz_runs = list(accumulate(map(len, quizzes), initial=0))
            ngrams = np.concatenate([*self._passages(texts, runs), *self._passages(quiz_texts, quiz_runs)])
        if not len(ngrams):
            raise UsageError(
                f"{file.path} yields no {self.length}-gram: it has no item of {self.length} words"
            )
        hashes, repeats = np.unique(ngrams, return_counts=True)
        return hashes, repeats.astype(np.uint32)

    def _passages(self, fields: Strings, runs: list[int]) -> Iterator[np.ndarray]:
        """The n-grams as written, and without the labels of choices."""
        yield distinctive_ngrams(fields, runs, self.length)
        column = as_arrow(fields, pa.large_string())
        if not (bare := without_labels(column)).equals(column):
            yield distinctive_ngrams(as_strings(bare), runs, self.length)


def load_index(paths: Sequence[str], length: int, *, across_fields: bool) -> NgramIndex:
    """With `across_fields`, n-grams run on through a record's fields, and from line to line of text.

    They are then those that keep a document out, as evidence.py chooses them.
    """
    files = []
    for path in dict.fromkeys(map(storage.absolute, paths)):
        try:
            files.append(storage.describe(path))
        except FileNotFoundError:
            raise UsageError(f"there is no benchmark file {path}") from None
    return _cached_index(tuple(files), length, across_fields)


_cached_index = lru_cache(maxsize=1)(NgramIndex)


def _names(files: Sequence[File]) -> list[str]:
    """Each file's name, with as few of its folders as tell it from the others: the ledger is published."""
    paths = [file.path.encode(errors="replace").decode().split("/") for file in files]
    endings = [["/".join(path[-depth:]) for depth in range(1, len(path) + 1)] for path in paths]
    uses = Counter(ending for choices in endings for ending in choices)
    return [next((ending for ending in choices if uses[ending] == 1), choices[-1]) for choices in endings]

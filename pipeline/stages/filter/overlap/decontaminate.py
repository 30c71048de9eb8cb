"""Finds the documents that share a passage with a benchmark."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.kernels.strings import Strings, Texts, as_arrow, as_strings
from webtext.pipeline.common.matching.ngrams import hash_ngrams, spell_ngram
from webtext.pipeline.common.matching.words import batches, hash_words
from webtext.pipeline.stages.filter.overlap.evidence import without_labels
from webtext.pipeline.stages.filter.overlap.index import NgramIndex, load_index

PASSAGE_WORDS = 13


class Benchmarks(NamedTuple):
    ngrams: NgramIndex | None

    @property
    def notes(self) -> list[str]:
        """What the user should know about the files."""
        return [
            f"{name}: {short:,} of {items:,} items are too short to match safely"
            f" (no line or field of {PASSAGE_WORDS} words)"
            for name, items, short in (self.ngrams.benchmarks if self.ngrams else ())
            if short
        ]

    def find(self, texts: Texts) -> list[str | None]:
        """For each text, its first passage that a benchmark has too, with that file's name. Or else None."""
        details: list[str | None] = [None] * len(texts)
        if not (index := self.ngrams):
            return details
        for start, batch in batches(texts):
            column = as_arrow(batch, pa.large_string())
            bare = without_labels(column)
            changed = np.flatnonzero(pc.not_equal(bare, column))
            for row, detail in _first_matches(index, as_strings(bare.take(changed))):
                details[start + changed[row]] = detail
            for row, detail in _first_matches(index, batch):
                details[start + row] = detail
        return details


def _first_matches(index: NgramIndex, texts: Strings) -> Iterator[tuple[int, str]]:
    ngrams = hash_ngrams(hash_words(texts), PASSAGE_WORDS)
    positions, entries = index.matches(ngrams)
    rows, firsts = np.unique(ngrams.rows_of(positions), return_index=True)
    for row, position, entry in zip(rows, positions[firsts], entries[firsts], strict=True):
        text = texts.data[texts.offsets[row] : texts.offsets[row + 1]]
        passage = spell_ngram(text, PASSAGE_WORDS, position - ngrams.offsets[row])
        yield row, f"{index.benchmarks[index.files[entry]].name}: {passage}"


def load_benchmarks(paths: Sequence[str]) -> Benchmarks:
    """Reads the files, unless this process has read them and they are unchanged. Refuses a useless one."""
    return Benchmarks(load_index(paths, PASSAGE_WORDS, across_fields=True) if paths else None)

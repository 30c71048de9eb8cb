"""The GPT-2 paper's measure of overlap: the share of a benchmark's 8-grams that a corpus holds too."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Struct

from webtext.pipeline.common.matching.keyed import places
from webtext.pipeline.common.matching.ngrams import hash_ngrams
from webtext.pipeline.common.matching.words import batches, hash_words
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.text_slices import TextSlice, check_present, text_slices
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors.pool import Pool
from webtext.pipeline.engine.loop import run_stages
from webtext.pipeline.engine.parts import bundle
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.stage import Phase, Stage, once
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io import storage
from webtext.pipeline.stages.filter.overlap.index import NgramIndex, load_index

NGRAM_WORDS = 8
ORIGIN_COLUMNS = ["id", "source_id", "url"]
FOUND, MATCHES = "found", "matches"  # channels


class Match(Struct):
    id: str
    source_id: str | None
    url: str | None
    ngrams: int  # how many of the benchmark's this one document holds


class Overlap(Struct):
    """An n-gram counts as often as it occurs in the benchmark."""

    name: str
    items: int
    short_items: int
    ngrams: int
    in_corpus: int
    in_train: int
    worst: list[Match] = []


class Query(NamedTuple):
    paths: Sequence[str]
    worst: int  # documents to name for each benchmark

    def load(self) -> NgramIndex:
        return load_index(self.paths, NGRAM_WORDS, across_fields=False)


def measure_overlap(
    dataset: Dataset,
    paths: Sequence[str],
    *,
    worst: int = 5,
    workers: int = 1,
    progress: Progress | None = None,
) -> list[Overlap]:
    """Only reads the build: the job works in a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="webtext-overlap-") as folder:
        stage = overlap_stage(dataset, paths, worst)
        with Pool(workers, progress) as pool:
            record = run_stages(Build(output=folder, workers=workers), [stage], pool, progress).current
    return msgspec.convert(record.facts["overlaps"], list[Overlap])


def overlap_stage(dataset: Dataset, paths: Sequence[str], worst: int) -> Stage:
    check_present(dataset, dataset.require("text"))
    query = Query([storage.absolute(path) for path in paths], worst)
    query.load()  # a useless file is refused before the job starts
    pieces = bundle(text_slices(dataset))
    phases = (
        Phase(partial(search, query), over=lambda state: pieces, weight=20),
        Phase(partial(add_up, query), over=once),
    )
    return Stage("overlap", find=lambda build: query, phases=phases)


def search(query: Query, task: Task[list[TextSlice]]) -> None:
    index = query.load()
    matches = []
    for text_slice in task.piece:
        found = np.zeros(len(index.hashes), bool)
        for documents in text_slice.batches([*ORIGIN_COLUMNS, "text"]):
            for start, batch in batches(documents["text"]):
                ngrams = hash_ngrams(hash_words(batch), NGRAM_WORDS)
                positions, entries = index.matches(ngrams)
                if len(entries):
                    found[entries] = True
                    origins = documents.select(ORIGIN_COLUMNS)[start:]
                    matches.append(_matches(index, origins, ngrams.rows_of(positions), entries))
            matches = _worst(matches, query.worst)
            task.advance(len(documents))
        is_train = pa.repeat(os.path.basename(text_slice.path).startswith("train"), np.count_nonzero(found))
        task.send(0, pa.table({"entry": np.flatnonzero(found), "is_train": is_train}), FOUND)
    for table in matches:
        task.send(0, table, MATCHES)


def add_up(query: Query, task: Task[None]) -> None:
    index = query.load()
    in_corpus, in_train = np.zeros((2, len(index.hashes)), bool)
    for found in task.receive_batches(FOUND):
        in_corpus[found["entry"].to_numpy()] = True
        in_train[found.filter(found["is_train"])["entry"].to_numpy()] = True
    counts = [
        np.bincount(index.files[chosen], index.repeats[chosen], len(index.benchmarks)).astype(int).tolist()
        for chosen in (slice(None), in_corpus, in_train)
    ]
    overlaps = [Overlap(*benchmark, *row) for benchmark, *row in zip(index.benchmarks, *counts, strict=True)]
    for table in _worst(task.receive_batches(MATCHES), query.worst):
        for match in table.to_pylist():
            overlaps[match["file"]].worst.append(msgspec.convert(match, Match))
    task.record("overlaps", msgspec.to_builtins(overlaps))


def _matches(index: NgramIndex, origins: pa.Table, rows: np.ndarray, entries: np.ndarray) -> pa.Table:
    """One row for each document and file that share an n-gram. Repeats within the document don't count."""
    distinct = places(rows << 32 | entries) == 0
    rows, entries = rows[distinct], entries[distinct]
    pairs, pair_of = np.unique(rows << 32 | index.files[entries], return_inverse=True)
    ngrams = np.bincount(pair_of, index.repeats[entries]).astype(int)
    return (
        origins.take(pairs >> 32)
        .append_column("file", [pairs & 0xFFFFFFFF])
        .append_column("ngrams", [ngrams])
    )


def _worst(tables: Iterable[pa.Table], count: int) -> list[pa.Table]:
    """The `count` worst matches of each file, as one table or none."""
    if not (tables := list(tables)):
        return []
    matches = pa.concat_tables(tables).sort_by([("ngrams", "descending"), ("id", "ascending")])
    return [matches.filter(places(matches["file"].to_numpy()) < count)]

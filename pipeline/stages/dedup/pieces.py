"""How the stage's documents, this build's and those of earlier builds, are divided among tasks."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from webtext.pipeline.common.matching.minhash import Scheme, scheme_for
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.text_slices import TextSlice, check_present, text_slices
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part, bundle
from webtext.pipeline.engine.stage import State
from webtext.pipeline.io import storage
from webtext.pipeline.stages.dedup.ranks import THIS_BUILD
from webtext.schemas.columns import concat
from webtext.schemas.errors import UsageError

# What a document weighs for each band, however short its text. These keep a task's records within memory.
PIECE_BYTES_PER_BAND = 200
PARTITION_BYTES_PER_BAND = 64

SIGNATURES, FINGERPRINTS = "signatures", "fingerprints"  # the outputs of signing.py
KEEPERS = "keepers"  # an output: for each duplicate that is dropped, the id of the document that stays
UNCUT = "uncut"  # the layers of the documents that stay, while their passages are yet to be cut


@dataclass(frozen=True)
class DocumentPiece:
    """Each phase that works on pieces gets the same ones, so a task's index stands for its documents."""

    build: int  # its place in `dedup.against`, or THIS_BUILD
    slices: Sequence[Part | TextSlice]
    scratch: Sequence[Part]  # what earlier phases wrote for this piece

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[tuple[int, pa.Table]]:
        """The documents, each batch with the number of its first row in the piece."""
        row = 0
        for each in self.slices:
            for batch in each.batches(columns):
                yield row, batch
                row += len(batch)

    def take(self, rows: np.ndarray, columns: Sequence[str]) -> pa.Table:
        """The documents of these rows, which are in ascending order."""
        if self.build == THIS_BUILD:
            chosen = ((part, np.isin(np.arange(own.start, own.stop), rows)) for part, own in self.parts())
            return concat(
                [batch for part, only in chosen if only.any() for batch in part.batches(columns, only)]
            )
        return concat(
            [
                batch.filter(np.isin(start + np.arange(len(batch)), rows))
                for start, batch in self.batches(columns)
            ]
        )

    def parts(self) -> Iterator[tuple[Part, slice]]:
        """This build's parts, each with its rows in the piece."""
        start = 0
        for part in self.slices:
            if isinstance(part, Part):
                yield part, slice(start, start + part.rows)
                start += part.rows


@dataclass(frozen=True)
class MinHashPiece(DocumentPiece):
    threshold: float
    scheme: Scheme


def pieces(state: State) -> list[MinHashPiece]:
    """A plan for the phases that compare whole documents."""
    if not state.input or (threshold := state.build.settings.dedup.threshold) is None:
        return []
    scheme = scheme_for(threshold)
    found = divide(state, state.input, scheme.bands * PIECE_BYTES_PER_BAND)
    signed = zip(state.output(SIGNATURES), state.output(FINGERPRINTS), strict=True)  # for each input part
    return [
        MinHashPiece(
            piece.build,
            piece.slices,
            [*piece.scratch, *(output for _ in piece.parts() for output in next(signed))],
            threshold,
            scheme,
        )
        for piece in found
    ]


def divide(state: State, parts: Sequence[Part], row_bytes: int) -> list[DocumentPiece]:
    """This build's pieces come first. No document weighs less than `row_bytes`."""
    if not parts:
        return []
    bundles: list[tuple[int, Sequence[Part | TextSlice]]] = [
        (THIS_BUILD, run) for run in bundle(parts, least_row_bytes=row_bytes)
    ]
    for number, dataset in enumerate(earlier_builds(state.build)):
        bundles += [(number, run) for run in bundle(text_slices(dataset, row_bytes))]
    scratch = defaultdict(list)
    for part in state.current.parts:
        scratch[part.task].append(part)
    return [DocumentPiece(build, run, scratch[index]) for index, (build, run) in enumerate(bundles)]


def partition_bytes(state: State) -> int:
    """The stage's size as its partitions see it: they get records of buckets or of passages, and no text."""
    documents, settings = sum(part.rows for part in state.input), state.build.settings.dedup
    text_bytes = sum(part.nbytes for part in state.input) // 4  # for the fingerprints
    if settings.passage_words:
        text_bytes = sum(each.nbytes for piece in divide(state, state.input, 0) for each in piece.slices)
    if not documents or settings.threshold is None:
        return text_bytes
    documents += sum(dataset.manifest.kept for dataset in earlier_builds(state.build))
    return max(text_bytes, documents * scheme_for(settings.threshold).bands * PARTITION_BYTES_PER_BAND)


def earlier_builds(build: Build) -> list[Dataset]:
    return [Dataset.open(folder) for folder in build.settings.dedup.against]


def name_of(folder: str) -> str:
    """An earlier build as the ledger names it, which is published and so gives no path."""
    return os.path.basename(storage.absolute(folder)).encode(errors="replace").decode()


def find_earlier_text(build: Build) -> object:
    """The earlier builds' text. Where they lie makes no difference."""
    earlier = [os.path.realpath(storage.absolute(folder)) for folder in build.settings.dedup.against]
    if os.path.realpath(build.output) in earlier:
        raise UsageError(f"dedup.against names {build.output}, the output: build into a new folder")
    contents = []
    for dataset in earlier_builds(build):
        files = dataset.require("text") if dataset.manifest.kept else []
        check_present(dataset, files)
        contents.append((name_of(dataset.folder), [file.sha256 for file in files]))
    return contents

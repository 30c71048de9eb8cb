"""Where a build's documents are stored, in pieces that can be read on their own.

private/work has all of them, the dropped ones too. Where that is gone or is an older release's, text/ has
the kept ones. A document is known by its piece and its ROW there.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from webtext.pipeline.corpus import work
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.engine import layers
from webtext.pipeline.engine.layers import ROW
from webtext.pipeline.engine.parts import Part, read
from webtext.pipeline.engine.records import KEPT, Record, passed_on
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.parquet import naming_damage, open_parquet
from webtext.pipeline.stages.publish import runs
from webtext.schemas import columns
from webtext.schemas.manifest import FileEntry
from webtext.schemas.tables import COPY_NUMBER, WORDS

SHARD_PIECE_BYTES = 8 << 20  # compressed

Texts = Iterator[tuple[np.ndarray, pa.Array | pa.ChunkedArray]]  # batches of rows, and their texts


@dataclass(frozen=True)
class WorkPiece:
    """One of extract's parts. Each document is as the last stage to keep it left it."""

    versions: Sequence[Part]  # one for each stage; a later one has more layers and fewer rows
    has_kept_rows: bool  # false if some stage dropped all of it

    @property
    def size(self) -> int:
        return self.versions[0].size

    @property
    def schema_key(self) -> str:
        return self.versions[-1].columns

    @property
    def files(self) -> list[Part]:
        return [replace(self.versions[-1], layers=()), *self.versions[-1].layers]

    @cached_property
    def _text_files(self) -> list[Part]:
        return [file for file in self.files if "text" in _stored_schema(file).names]

    def fingerprint(self) -> object:
        """Two pieces that share it have the same texts."""
        return tuple(file.digest for file in self._text_files)

    def schema(self) -> pa.Schema:
        return columns.common_schema(part.schema() for part in (self.versions[-1], self.versions[0]))

    def kept_rows(self) -> np.ndarray:
        return read(self.versions[-1:], [ROW])[ROW].to_numpy() if self.has_kept_rows else np.empty(0, int)

    def read(self, names: Collection[str], rows: np.ndarray | None = None) -> pa.Table:
        """ROW and those of these columns that it has, in order of ROW. For `text`, use `texts`."""
        found: list[pa.Table] = []
        seen = np.empty(0, int)
        for part in reversed({part.rows: part for part in self.versions}.values()):
            with _naming_damage(part):
                table = read([part], [ROW, *(name for name in part.schema().names if name in names)])
            own = table[ROW].to_numpy()
            is_wanted = ~np.isin(own, seen) & (rows is None or np.isin(own, rows))
            found.append(table.filter(is_wanted))
            seen = own
            if rows is not None and sum(map(len, found)) == len(rows):
                break
        return columns.concat(found).sort_by(ROW)

    def texts(self, rows: np.ndarray | None = None) -> Texts:
        """Each text once, in any order. A batch may hold rows that were not asked for."""
        replaced = np.empty(0, int)
        for file in reversed(self._text_files):
            for own, texts in _text_batches(file, rows):
                if not (is_latest := np.asarray(texts.is_valid()) & ~np.isin(own, replaced)).all():
                    own, texts = own[is_latest], texts.filter(is_latest)
                yield own, texts
                if file is not self._text_files[0]:
                    replaced = np.concatenate([replaced, own])


def _stored_schema(file: Part) -> pa.Schema:
    with storage.open_file(file.path) as stored, _naming_damage(file):
        return pa.ipc.open_file(stored).schema


def _text_batches(file: Part, rows: np.ndarray | None) -> Texts:
    """Only the batches that hold any of `rows` have their text decompressed."""
    with storage.open_file(file.path) as stored, _naming_damage(file):
        names = pa.ipc.open_file(stored).schema.names

        def reader(name: str) -> pa.ipc.RecordBatchFileReader:
            fields = [place for place, each in enumerate(names) if each in (name, ROW)]
            options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
            return pa.ipc.open_file(stored, options=options)

        texts, first = reader("text"), 0
        leading = texts if rows is None else reader("id")
        for number in range(texts.num_record_batches):
            batch = leading.get_batch(number)
            own, first = layers.positions(batch, first), first + len(batch)
            if rows is None or np.isin(rows, own).any():
                yield own, (batch if rows is None else texts.get_batch(number))["text"]


def _naming_damage(file: Part) -> AbstractContextManager[None]:
    return naming_damage(f"{file.folder} is damaged, so delete it and build again")


@dataclass(frozen=True)
class ShardPiece:
    """The row groups of a file in text/ that start within a range of rows. Copies are left out."""

    path: str
    file: FileEntry
    starts: range
    schema_key = ""

    @property
    def size(self) -> int:
        return self.file.size * len(self.starts) // (self.file.rows or 1)

    def fingerprint(self) -> object:
        return self.file.sha256, self.starts

    def schema(self) -> pa.Schema:
        with open_parquet(self.path) as parquet:
            stored = [field for field in parquet.schema_arrow if field.name != COPY_NUMBER]
        return pa.schema([*stored, pa.field(WORDS, pa.int64())])

    def kept_rows(self) -> np.ndarray:
        return self.read([])[ROW].to_numpy()

    def read(self, names: Collection[str], rows: np.ndarray | None = None) -> pa.Table:
        groups = self._groups(names, rows)
        if WORDS in names:
            groups = map(_with_words_for_text, self._groups({*names, "text"}, rows))
        found = columns.concat(list(groups) or [pa.table({ROW: np.empty(0, int)})])
        return found if rows is None else found.filter(np.isin(found[ROW], rows))

    def texts(self, rows: np.ndarray | None = None) -> Texts:
        return ((group[ROW].to_numpy(), group["text"]) for group in self._groups(["text"], rows))

    def _groups(self, names: Collection[str], rows: np.ndarray | None) -> Iterator[pa.Table]:
        with open_parquet(self.path, by_chunk=True) as parquet:
            own = [name for name in parquet.schema_arrow.names if name in (*names, COPY_NUMBER)]
            sizes = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]
            for group, (size, start) in enumerate(zip(sizes, accumulate(sizes, initial=0), strict=False)):
                places = np.arange(start, start + size)
                if start in self.starts and (rows is None or np.isin(rows, places).any()):
                    table = parquet.read_row_group(group, own, use_threads=False)
                    table = table.append_column(ROW, pa.array(places))
                    yield table.filter(table[COPY_NUMBER].to_numpy() == 0) if COPY_NUMBER in own else table


def _with_words_for_text(table: pa.Table) -> pa.Table:
    """text/ does not store the counts of words."""
    from webtext.pipeline.common.counts import text_counts  # loads numba

    return table.append_column(WORDS, text_counts(table["text"])[WORDS]).drop_columns("text")


Piece = WorkPiece | ShardPiece


def in_work(dataset: Dataset) -> list[WorkPiece]:
    """Empty unless all of the work is there."""
    run = runs.load(dataset.folder, dataset.manifest)
    if not (run and run.stages) or len(done := work.records_of(dataset)) < len(run.stages):
        return []
    pieces = _pieces(done)
    paths = [file.path for piece in pieces for file in piece.files]
    if dataset.manifest.takedowns and not all(path.startswith(f"{dataset.folder}/") for path in paths):
        return []  # a takedown does not clean the work of a build that was reused
    return pieces if all(storage.each(storage.exists, paths, near=dataset.folder)) else []


def _pieces(done: list[Record]) -> list[WorkPiece]:
    extracted = (part for record in done if record.keeps == "documents" for part in record.of(KEPT))
    versions: dict[tuple[str, ...], list[Part]] = {_paths(part)[:2]: [] for part in extracted}

    def key(part: Part) -> tuple[str, ...]:
        """Two inputs that are alike share a file, and differ in the layer that gives their ids."""
        return _paths(part)[:2] if _paths(part)[:2] in versions else (part.path,)

    for count, record in enumerate(done, 1):
        for part in passed_on(done[:count], record.branch):
            versions.get(key(part), []).append(part)
    last = set(map(key, passed_on(done)))
    return [WorkPiece(parts, name in last) for name, parts in versions.items() if parts]


def _paths(part: Part) -> tuple[str, ...]:
    return tuple(file.path for file in (part, *part.layers))


def in_shards(dataset: Dataset) -> list[ShardPiece]:
    pieces = []
    for file in dataset.manifest.files_in("text"):
        count = file.rows or 0
        step = max(count * SHARD_PIECE_BYTES // file.size, 1)
        ranges = (range(start, min(start + step, count)) for start in range(0, count, step))
        pieces += [ShardPiece(dataset.path(file), file, starts) for starts in ranges]
    return pieces

"""One version of a finished build, and its documents' texts."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from webtext.pipeline.corpus.dataset import MANIFEST, TAKEDOWNS, Dataset
from webtext.pipeline.corpus.query import pieces
from webtext.pipeline.corpus.query.pieces import Piece
from webtext.pipeline.engine import machine
from webtext.pipeline.engine.layers import ROW
from webtext.pipeline.io import storage
from webtext.schemas import columns, reasons
from webtext.schemas.errors import WebtextError
from webtext.schemas.settings import VALIDATION

# A document's place is the number of its piece, and then ROW_BITS for its row there.
PLACE = "webtext.place"
ROW_BITS = 32
NO_TEXT = 1 << 62  # places from here on are of ledger rows that no piece holds
MOST_THREADS = 8

Row = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")


class Changed(WebtextError):
    """A build or a takedown has replaced files since the snapshot was opened."""


class Snapshot:
    """All reads are from one version of the build, provided that `check` passes afterwards."""

    def __init__(self, folder: str) -> None:
        self.version = version_of(storage.absolute(folder))
        self.dataset = Dataset.open(folder)
        self.manifest = self.dataset.manifest
        in_work = pieces.in_work(self.dataset)
        self.has_dropped_texts = bool(in_work)
        self.pieces: Sequence[Piece] = in_work or pieces.in_shards(self.dataset)

    def check(self) -> None:
        if version_of(self.dataset.folder) != self.version:
            raise Changed(f"{self.dataset.folder} was rebuilt or had a takedown meanwhile: try again")

    @cached_property
    def schema(self) -> pa.Schema:
        """Of the pieces."""
        distinct = {piece.schema_key: piece for piece in self.pieces}.values()
        return columns.storable(columns.common_schema(piece.schema() for piece in distinct))

    @property
    def has_repeats(self) -> bool:
        """Whether a document may lie in two pieces, as it does in text/ if two splits have it."""
        return not self.has_dropped_texts and len(set(self.manifest.splits) - {VALIDATION}) > 1

    def read(self, number: int, names: Collection[str], rows: np.ndarray | None = None) -> pa.Table:
        """PLACE and these columns of a piece's documents, in order of place."""
        found = self.pieces[number].read(set(names) - {"text"}, rows)
        wanted = pa.schema(field for field in self.schema if field.name in names and field.name != "text")
        table = columns.widen(found, wanted.insert(0, found.field(ROW)))
        return table.set_column(0, PLACE, pa.array(places_of(number, found[ROW].to_numpy())))

    def documents(self, places: Iterable[int], names: Collection[str] = ()) -> dict[int, Row]:
        """By place, each one's text and these columns. Dropped texts are not yet masked."""

        def read(number: int) -> list[Row]:
            rows = np.array(sorted(wanted[number]))
            texts: dict[int, str] = {}
            for own, batch in self.pieces[number].texts(rows):
                is_wanted = np.isin(own, rows)
                texts |= zip(
                    places_of(number, own[is_wanted]), batch.filter(is_wanted).to_pylist(), strict=True
                )
            found = self.read(number, names, rows).to_pylist() if names else [{PLACE: int(p)} for p in texts]
            return [row | {"text": texts[row[PLACE]]} for row in found]

        wanted: dict[int, set[int]] = {}
        for place in places:
            if place < NO_TEXT:
                number, row = divmod(place, 1 << ROW_BITS)
                wanted.setdefault(number, set()).add(row)
        return {row.pop(PLACE): row for rows in in_threads(read, wanted) for row in rows}

    def meaning(self, reason: str) -> str:
        """A user's stage may have explained its own reasons."""
        explained = (stage.meanings[reason] for stage in self.manifest.stages if reason in stage.meanings)
        return next(explained, reasons.meaning(reason))

    def masks(self, source: str | None) -> bool:
        """Whether the build masks private data in this source's texts."""
        settings = self.manifest.settings
        own = settings.get("sources", {}).get(source, {}).get("filter", {})
        return (settings.get("filter", {}) | own).get("mask_pii", True)


def version_of(folder: str) -> tuple[str | None, ...]:
    """A build takes the manifest away first and writes it last. A takedown begins by saving its list."""

    def stamp(name: str) -> str | None:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            return storage.describe(f"{folder}/{name}").stamp
        return None

    return stamp(MANIFEST), stamp(TAKEDOWNS)


def places_of(piece: int, rows: np.ndarray) -> np.ndarray:
    return (piece << ROW_BITS) + rows.astype(np.int64)


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on all cores. It prefetches an item for each thread, and pauses when its consumer does."""
    count = min(machine.cores(), MOST_THREADS)
    threads = ThreadPoolExecutor(count)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(threads.submit(function, item))
            if len(pending) > count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)

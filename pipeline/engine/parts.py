"""Parts: the files that tasks commit and later tasks read."""

import hashlib
import io
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from msgspec import Struct, field
from msgspec.structs import force_setattr, replace

from webtext.pipeline.engine.layers import Reader
from webtext.pipeline.io import storage
from webtext.schemas.columns import common_schema as unite
from webtext.schemas.columns import concat

WRITE_OPTIONS = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
SMALLEST_PIECE, USUAL_PIECE, LARGEST_PIECE = 8 << 20, 64 << 20, 128 << 20  # in bytes
MOST_PIECES = 80_000  # beyond which pieces grow, so that the driver can hold their parts and addresses
SCRATCH = ".scratch"  # ends the name of a file that is not Arrow, and is never published
MANY_PARTS = 500  # for which listing a folder is quicker than asking after each


class Part(Struct, frozen=True, gc=False):
    output: str  # what it holds, such as "kept" or "ledger"
    task: int  # the index of the task that wrote it
    folder: str
    name: str
    size: int  # of the file
    checksum: str = field(name="sha256")  # see `hasher`
    rows: int = 0
    nbytes: int = 0  # of the rows in memory
    columns: str = ""  # a digest of its schema
    layers: tuple["Part", ...] = ()  # what later stages made of its rows: see layers.py

    def __post_init__(self) -> None:
        for name in ("output", "folder", "columns"):  # a million parts share a few of these
            force_setattr(self, name, sys.intern(getattr(self, name)))

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"

    @property
    def digest(self) -> str:
        """Stands for the rows, wherever they are stored."""
        return " ".join(file.checksum[:24] for file in (self, *self.layers))

    def under(self, layer: "Part") -> "Part":
        nbytes, columns = self.nbytes * layer.rows // max(self.rows, 1), self.columns + layer.columns
        return replace(self, layers=(*self.layers, layer), rows=layer.rows, nbytes=nbytes, columns=columns)

    def schema(self) -> pa.Schema:
        with self._open() as reader:
            return reader.schema

    def batches(
        self, columns: Sequence[str] | None = None, only: np.ndarray | None = None
    ) -> Iterator[pa.Table]:
        """The rows, in order, or those that the mask `only` chooses. ROW can be asked for as a column.

        Columns that are not asked for, and batches with no chosen row, are not decompressed.
        """
        with self._open() as reader:
            yield from reader.batches(columns, only)

    def with_ids(self, ids: pa.Array, columns: Sequence[str] | None = None) -> pa.Table:
        """The rows that have these ids."""
        is_wanted = np.asarray(pc.is_in(read([self], ["id"])["id"], ids))
        return pa.concat_tables(self.batches(columns, is_wanted))

    @contextmanager
    def _open(self) -> Iterator[Reader]:
        """With no stamp, since a second attempt at a task may store the same bytes again."""
        with ExitStack() as stack:
            stored = (storage.File(each.path, each.size, "") for each in (self, *self.layers))
            files = [stack.enter_context(storage.open_file(file)) for file in stored]
            yield Reader(files, [layer.output for layer in self.layers])


def read(parts: Iterable[Part], columns: Sequence[str] | None = None) -> pa.Table:
    """The rows of one or more parts, in order."""
    parts = list(parts)
    batches = storage.each(lambda part: list(part.batches(columns)), parts, near=parts[0].folder)
    return concat([batch for of_part in batches for batch in of_part])


def are_intact(parts: Sequence[Part]) -> bool:
    """Whether these parts and their layers are as they were written.

    An object store guards its bytes with checksums of its own, so there the sizes tell.
    """
    if not parts:
        return True
    parts = [file for part in parts for file in (part, *part.layers)]
    paths, folder = [part.path for part in parts], parts[0].folder
    if not any(map(storage.is_remote, paths)):
        with ThreadPoolExecutor(storage.REQUESTS_AT_ONCE) as threads:
            return all(threads.map(_has_its_checksum, parts))
    if len(parts) < MANY_PARTS:
        files = storage.each(storage.describe, paths, near=folder)
    else:
        files = _list_stages({part.folder for part in parts})
    unseen = {(part.path, part.size) for part in parts}
    unseen.difference_update((file.path, file.size) for file in files)
    return not unseen


def _list_stages(folders: set[str]) -> Iterator[storage.File]:
    """Lists the files in these folders of work, and others of the same stages, but not the whole of work/."""
    by_stage = defaultdict(list)
    for folder in folders:
        by_stage[folder.rpartition("-")[0]].append(folder)
    for own in by_stage.values():
        if storage.is_remote(prefix := os.path.commonprefix(own)):  # noqa: RUF071 (a store lists by prefix)
            yield from storage.store_of(prefix).starting_with(prefix)
        else:
            yield from (file for folder in own for file in storage.list_files(folder))


def _has_its_checksum(part: Part) -> bool:
    with open(part.path, "rb") as file:
        return hashlib.file_digest(file, lambda: hasher(part.name)).hexdigest() == part.checksum


def hasher(name: str) -> Any:
    """A file that may be published has SHA-256. For the others, XXH3 shows damage in a tenth of the time."""
    return xxhash.xxh3_128() if name.endswith((".arrow", SCRATCH)) else hashlib.sha256()


def common_schema(parts: Iterable[Part]) -> pa.Schema:
    """One that holds the rows of all. Only one part of each schema is opened."""
    return unite(part.schema() for part in {part.columns: part for part in parts}.values())


def piece_bytes(total: int) -> int:
    """How much one task takes of `total` bytes: enough pieces to share out, none too large for memory.

    Nor is one so small that it is mostly a task's fixed cost, of files to write and patterns to compile.
    """
    return max(SMALLEST_PIECE, min(total // 16, USUAL_PIECE), min(total // MOST_PIECES, LARGEST_PIECE))


class _Weighed(Protocol):
    @property
    def nbytes(self) -> int: ...


Weighed = TypeVar("Weighed", bound=_Weighed)


def bundle(
    items: Sequence[Weighed], least_bytes: int = 0, *, least_row_bytes: int = 0
) -> list[list[Weighed]]:
    """Neighbouring parts, or anything else with `nbytes`, joined into pieces of work.

    `least_row_bytes` is what a part's row weighs, however short its text.
    """
    weights = [max(item.nbytes, least_row_bytes and least_row_bytes * item.rows) for item in items]  # type: ignore[attr-defined]
    limit = max(least_bytes, piece_bytes(sum(weights)))
    bundles: list[list[Weighed]] = []
    filled = 0
    for item, weight in zip(items, weights, strict=True):
        if not bundles or filled + weight > limit:
            bundles.append([])
            filled = 0
        bundles[-1].append(item)
        filled += weight
    return bundles


class ChecksumWriter(io.RawIOBase):
    """Passes bytes on to a file, and keeps their count and checksum."""

    def __init__(self, file: BinaryIO, name: str = "") -> None:
        self._file = file
        self._size = 0
        self.digest = hasher(name)
        self.rows = self.content_bytes = 0  # these and `schema` are the writer's to set
        self.schema: pa.Schema | None = None

    def as_part(self, output: str, task: int, folder: str, name: str) -> Part:
        columns = hashlib.sha256(self.schema.serialize()).hexdigest()[:12] if self.schema else ""
        checksum = self.digest.hexdigest()
        return Part(output, task, folder, name, self._size, checksum, self.rows, self.content_bytes, columns)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        self._file.write(view)
        self.digest.update(view)
        self._size += len(view)
        return len(view)

    def tell(self) -> int:
        return self._size

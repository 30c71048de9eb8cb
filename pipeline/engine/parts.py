"""Parts: the files that tasks commit and later tasks read."""

import hashlib
import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO, Protocol, TypeVar

import pyarrow as pa
from msgspec import Struct
from msgspec.structs import force_setattr, replace

from webtext.pipeline.io import storage
from webtext.schemas.columns import common_schema as unite
from webtext.schemas.columns import concat

WRITE_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
SMALLEST_PIECE, USUAL_PIECE, LARGEST_PIECE = 8 << 20, 64 << 20, 128 << 20  # in bytes
MOST_PIECES = 80_000  # beyond which pieces grow, so that the driver can hold their parts and addresses
MANY_PARTS = 500  # for which listing a folder is quicker than asking after each


class Part(Struct, frozen=True, gc=False):
    output: str  # what it holds, such as "kept" or "ledger"
    task: int  # the index of the task that wrote it
    folder: str
    name: str
    size: int  # of the file
    sha256: str
    rows: int = 0
    nbytes: int = 0  # of the rows in memory
    columns: str = ""  # a digest of its schema
    beside: tuple["Part", ...] = ()  # more columns for the same rows, which are read as its own

    def __post_init__(self) -> None:
        for field in ("output", "folder", "columns"):  # a million parts share a few of these
            force_setattr(self, field, sys.intern(getattr(self, field)))

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"

    def schema(self) -> pa.Schema:
        with self._open() as file:
            own = pa.ipc.open_file(file).schema
        return _joined_schema(own, [part.schema() for part in self.beside])

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The rows, as they were written. Columns not asked for are not decompressed."""
        added = [read([part]) for part in self.beside]
        more = [column for table in added for column in table.columns]
        with self._open() as file:
            own = pa.ipc.open_file(file).schema
            schema = _joined_schema(own, [table.schema for table in added])
            wanted = [schema.names.index(name) for name in columns or schema.names]
            stored = sorted({place for place in wanted if place < len(own)}) or [0]
            options = pa.ipc.IpcReadOptions(included_fields=stored, use_threads=False)
            reader, start = pa.ipc.open_file(file, options=options), 0
            chosen = pa.schema([schema[place] for place in wanted], schema.metadata)
            for batch in map(reader.get_batch, range(reader.num_record_batches)):
                arrays = dict(zip(stored, batch.columns, strict=True))
                arrays |= enumerate((column.slice(start, len(batch)) for column in more), len(own))
                yield pa.Table.from_arrays([arrays[place] for place in wanted], schema=chosen)
                start += len(batch)

    def joined(self, other: "Part") -> "Part":
        """With the columns of a part that has a row for each of this one's."""
        assert other.rows == self.rows
        return replace(self, beside=(*self.beside, other), columns=self.columns + other.columns)

    def _open(self) -> BinaryIO:
        """With no stamp, since a second attempt at its task may store the same bytes again."""
        return storage.open_file(storage.File(self.path, self.size, ""))


def _joined_schema(own: pa.Schema, added: Sequence[pa.Schema]) -> pa.Schema:
    """A column whose name an added one takes becomes input_NAME."""
    fields = [field for schema in added for field in schema]
    taken = {field.name.lower() for field in fields}  # SQL ignores case
    names = own.names
    for place, name in enumerate(names):
        while names[place].lower() in taken or (names[place] != name and names.count(names[place]) > 1):
            names[place] = f"input_{names[place]}"
    return pa.schema([*map(pa.Field.with_name, own, names), *fields], own.metadata) if fields else own


def read(parts: Iterable[Part], columns: Sequence[str] | None = None) -> pa.Table:
    """The rows of one or more parts, in order."""
    parts = list(parts)
    batches = storage.each(lambda part: list(part.batches(columns)), parts, near=parts[0].folder)
    return concat([batch for of_part in batches for batch in of_part])


def are_intact(parts: Sequence[Part]) -> bool:
    """Whether these parts of one folder are as they were written.

    An object store guards its bytes with checksums of its own, so there the sizes tell.
    """
    if not parts:
        return True
    paths, folder = [part.path for part in parts], parts[0].folder
    if not storage.is_remote(folder):
        with ThreadPoolExecutor(storage.REQUESTS_AT_ONCE) as threads:
            return list(threads.map(storage.sha256, paths)) == [part.sha256 for part in parts]
    few = len(parts) < MANY_PARTS
    files = storage.each(storage.describe, paths, near=folder) if few else storage.list_files(folder)
    sizes = {file.path: file.size for file in files}
    return [sizes.get(path) for path in paths] == [part.size for part in parts]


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


def bundle(items: Sequence[Weighed], least_bytes: int = 0) -> list[list[Weighed]]:
    """Neighbouring parts, or anything else with `nbytes`, joined into pieces of work."""
    limit = max(least_bytes, piece_bytes(sum(item.nbytes for item in items)))
    bundles: list[list[Weighed]] = []
    filled = 0
    for item in items:
        if not bundles or filled + item.nbytes > limit:
            bundles.append([])
            filled = 0
        bundles[-1].append(item)
        filled += item.nbytes
    return bundles


class ChecksumWriter(io.RawIOBase):
    """Passes bytes on to a file, and keeps their count and SHA-256."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = 0
        self.digest = hashlib.sha256()
        self.rows = self.content_bytes = 0  # these and `schema` are the writer's to set
        self.schema: pa.Schema | None = None

    def as_part(self, output: str, task: int, folder: str, name: str) -> Part:
        columns = hashlib.sha256(self.schema.serialize()).hexdigest()[:12] if self.schema else ""
        sha256 = self.digest.hexdigest()
        return Part(output, task, folder, name, self._size, sha256, self.rows, self.content_bytes, columns)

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

"""The files that a takedown writes, which wait in private/ until all are whole."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from webtext.pipeline.corpus.dataset import PRIVATE_REPORT, Dataset
from webtext.pipeline.corpus.verify.files import damage
from webtext.pipeline.engine.parts import ChecksumWriter
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.pipeline.stages.shards.splicing import splice
from webtext.schemas.errors import InputError
from webtext.schemas.manifest import FileEntry

FOLDER = "private/work/remove"


class StagedFiles:
    """Threads may work on different files at once."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.entries = {file.path: file for file in dataset.manifest.files}  # as the manifest will list them
        self.moves: dict[str, str] = {}  # each file's current path, by the name that it will get
        self.removals: list[str] = []

    def current_path(self, name: str) -> str:
        return f"{self.dataset.folder}/{self.moves.get(name, name)}"

    @contextmanager
    def create(self, name: str) -> Iterator[ChecksumWriter]:
        with storage.create(f"{self.dataset.folder}/{FOLDER}/{name}") as stored:
            yield (file := ChecksumWriter(stored))
        self.moves[name] = f"{FOLDER}/{name}"
        if name != PRIVATE_REPORT:
            self.entries[name] = FileEntry(name, file.tell(), file.digest.hexdigest())

    def rename(self, old: str, new: str) -> None:
        self.entries[new], self.moves[new] = replace(self.entries.pop(old), path=new), old

    def delete(self, name: str) -> None:
        del self.entries[name]
        self.removals.append(name)

    def rewrite(
        self,
        old: FileEntry,
        name: str,
        replacement: Callable[[Any, int], pa.Table | None],
        most_rows: int | None = None,
    ) -> None:
        """Copies a Parquet file. `replacement(file, group)` gives a row group's new rows, or None."""
        if fault := damage(self.dataset, old):  # a new checksum would hide it
            raise InputError(f"{fault}. Delete it and run the build again, which will finish the takedown")
        path = self.dataset.path(old)
        with open_parquet(path) as table, storage.open_file(path) as source, self.create(name) as target:
            splice(source, target, lambda group: replacement(table, group), most_rows)
        self.entries[name] = replace(self.entries[name], rows=old.rows, tokens=old.tokens)
        if name != old.path:
            self.delete(old.path)

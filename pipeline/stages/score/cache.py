"""Stored scores, so that none is computed twice for the same document, whatever changes upstream.

A score is stored under a hash of what its scorer reads. Before scoring, the documents' hashes meet the
stored ones in the exchange. New scores are saved as they come, outside the task, so a crash loses few.
"""

import re
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common.ids import make_ids
from webtext.pipeline.engine import records
from webtext.pipeline.engine.parts import WRITE_OPTIONS
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io import storage
from webtext.schemas import columns, mixed_values

HASH = "webtext.hash"
SECONDS_BETWEEN_SAVES = 20
_OPENED = b"opened"  # a file's metadata: what the user's code had read when it gave these scores

Stamps = dict[str, str | None]


class CacheFile(NamedTuple):
    path: str
    nbytes: int  # about, in memory


def is_cache_file(path: str) -> bool:
    return bool(re.search(r"/work/(score-)?cache-\w+/[^/]+/\w+\.arrow$", path))


def list_files(folders: Iterable[str]) -> list[CacheFile]:
    files = (file for folder in folders for file in storage.list_files(folder))
    return [CacheFile(file.path, 4 * file.size) for file in files if is_cache_file(file.path)]


def hashes(documents: pa.Table) -> pa.Array:
    """Of each document's text and other values. A column that it lacks counts as one that is null."""
    others = [_named_values(documents, name) for name in sorted(set(documents.column_names) - {"text"})]
    texts = documents["text"].cast(pa.large_binary()).to_pylist()
    return pa.array(make_ids(texts, map(b"".join, zip(*others, strict=True))), pa.string())


def _named_values(documents: pa.Table, name: str) -> list[bytes]:
    """Spelt as in a mixed column, and so the same however other files have widened the column's type."""
    values = mixed_values.values_of(documents.field(name), documents[name].combine_chunks())
    cells = mixed_values.cells(values).to_pylist()
    return [b"" if cell is None else repr((name, cell)).encode() for cell in cells]


def read(task: Task[Any], files: Sequence[CacheFile]) -> Iterator[pa.Table]:
    """HASH and the scores. A file is passed over if it is damaged, or if what its code read has changed."""
    for scores in filter(None, storage.each(_read_file, files, near=task.build.output)):
        opened = msgspec.json.decode(scores.schema.metadata[_OPENED])
        if records.stamps(opened) == opened:
            task.depend_on(opened)
            yield scores.drop_columns("id").replace_schema_metadata()


def _read_file(file: CacheFile) -> pa.Table | None:
    try:
        return pa.ipc.open_file(storage.read_bytes(file.path)).read_all()
    except (FileNotFoundError, pa.ArrowInvalid):
        return None


def look_up(wanted: pa.Array | pa.ChunkedArray, stored: pa.Table) -> tuple[np.ndarray, pa.Table]:
    """Which hashes are stored, and the scores of those."""
    rows = pc.index_in(wanted, stored[HASH].combine_chunks())
    return np.asarray(rows.is_valid()), stored.take(rows.drop_null()).drop_columns(HASH)


class Writer:
    def __init__(self, folder: str) -> None:
        self._folder, self._saved_at = folder, time.monotonic()
        self._waiting: list[pa.Table] = []
        self._opened: Stamps = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.save()  # also after an error

    def add(self, hashes: pa.Array, ids: pa.ChunkedArray, scores: pa.Table, opened: Stamps) -> None:
        """A takedown finds its scores by `ids`."""
        self._waiting.append(scores.append_column(HASH, hashes).append_column("id", ids))
        self._opened |= opened
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        waiting, self._waiting, self._saved_at = self._waiting, [], time.monotonic()
        if not waiting:
            return
        scores = columns.concat(waiting).replace_schema_metadata({_OPENED: msgspec.json.encode(self._opened)})
        with (
            storage.create(f"{self._folder}/{uuid.uuid4().hex[:12]}.arrow") as file,
            pa.ipc.new_file(file, scores.schema, options=WRITE_OPTIONS) as writer,
        ):
            writer.write_table(scores.combine_chunks())

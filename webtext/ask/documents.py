"""Chooses the documents to ask about."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.ask.condition import Condition
from webtext.pipeline.common.ids import ID_LENGTH
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import parquet
from webtext.pipeline.stages.filter.private_data import mask
from webtext.schemas.errors import UsageError


class Document(NamedTuple):
    id: str
    original_id: str  # its own id, or for a rewrite its original's
    url: str | None
    text: str  # as published
    masked: str


_SCHEMA = pa.schema(dict.fromkeys(Document._fields, pa.string()))


class Chosen:
    """Documents in a temporary file with no name. They are read several times, and may not fit in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._reader = pa.ipc.open_file(file)

    def __iter__(self) -> Iterator[Document]:
        for number in range(self._reader.num_record_batches):
            yield from map(Document, *self._reader.get_batch(number).to_pydict().values())


@contextmanager
def choose(dataset: Dataset, where: str | None, limit: int | None) -> Iterator[Chosen]:
    """Each training document once. A limit takes the lowest ids, so a larger sample holds a smaller one."""
    held_out = dataset.manifest.files_in("text", "validation")
    files = [storage.describe(dataset.path(file)) for file in dataset.require("text") if file not in held_out]
    condition = Condition(where, dataset) if where is not None else None
    ids, is_wanted = _ids_and_matches(files, condition)
    if not is_wanted.any():
        raise UsageError(f"{dataset.folder} has no training document{' that --where takes' * bool(where)}")
    _, first_copies = np.unique(ids[is_wanted], return_index=True)
    is_chosen = np.zeros(len(ids), bool)
    is_chosen[np.flatnonzero(is_wanted)[first_copies[:limit]]] = True
    with tempfile.TemporaryFile() as spool:
        with pa.ipc.new_file(spool, _SCHEMA, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            for rows in _batches(files, ["id", "original_id", "url", "text"]):
                here, is_chosen = np.split(is_chosen, [len(rows)])
                if here.any():
                    writer.write(_as_documents(rows.filter(here)))
        yield Chosen(spool)


def _ids_and_matches(files: Sequence[storage.File], where: Condition | None) -> tuple[np.ndarray, np.ndarray]:
    ids, matches = [np.empty(0, f"S{ID_LENGTH}")], [np.empty(0, bool)]
    columns = sorted({"id", *(where.columns if where else ())})
    for rows in _batches(files, columns):
        ids.append(np.array(rows["id"].to_pylist(), f"S{ID_LENGTH}"))
        matches.append(where.truths(rows) if where else np.ones(len(rows), bool))
    return np.concatenate(ids), np.concatenate(matches)


def _batches(files: Sequence[storage.File], columns: Sequence[str]) -> Iterator[pa.Table]:
    """With those of the columns that the files have."""
    for file in files:
        yield from (pa.Table.from_batches([rows]) for rows, _ in parquet.batches(file, None, columns))


def _as_documents(rows: pa.Table) -> pa.Table:
    """A rewrite of a rewrite names the first original, so that its takedown or holdout applies to both."""
    originals = rows["id"]
    if "original_id" in rows.column_names and rows["original_id"].type == pa.string():
        is_ours = pc.match_substring_regex(rows["original_id"], f"^[0-9a-f]{{{ID_LENGTH}}}$").fill_null(False)
        originals = pc.if_else(is_ours, rows["original_id"], originals)
    masked = mask(rows["text"])  # the build may have had masking off
    return pa.table([rows["id"], originals, rows["url"], rows["text"], masked], schema=_SCHEMA)

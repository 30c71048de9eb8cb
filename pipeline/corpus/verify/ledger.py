"""Whether the ledger has one row for each id, adds up to the manifest, and points at the rows of text/."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.schemas.manifest import FileEntry
from webtext.schemas.reasons import KEPT
from webtext.schemas.tables import COPY_NUMBER


def problems(dataset: Dataset) -> Iterator[str]:
    manifest = dataset.manifest
    reasons: Counter[str] = Counter()
    placed: Counter[str] = Counter()  # by shard, the sum of `_place_hashes`
    last_id = ""
    for file in manifest.files_in("ledger"):
        for rows in _batches(dataset, file, ["id", "reason", "shard", "row"]):
            if fault := _disorder(last_id, rows["id"]):
                yield f"{file.path} {fault}"
                return
            last_id = rows["id"][-1].as_py()
            reasons.update(rows["reason"].to_pylist())
            rows = rows.filter(rows["shard"].is_valid())
            hashed = rows.append_column(
                "hash", [_place_hashes(rows["id"], rows["row"].fill_null(-1).to_numpy())]
            )
            totals = hashed.group_by("shard", use_threads=False).aggregate([("hash", "sum")])
            placed.update(dict(zip(totals["shard"].to_pylist(), totals["hash_sum"].to_pylist(), strict=True)))

    expected = sum((Counter(stage.drops) for stage in manifest.stages), Counter({KEPT: manifest.kept}))
    for reason in sorted(reasons | expected, key=str):
        if reasons[reason] != expected[reason]:
            yield f"ledger/ has {reasons[reason]:,} rows for {reason}, not {expected[reason]:,}"
    yield from _misplaced(dataset, placed)


def _disorder(last_id: str, row_ids: pa.ChunkedArray) -> str | None:
    """The ledger is sorted by id, so a repeat shows without remembering any."""
    is_proper = pc.match_substring_regex(row_ids, f"^[0-9a-f]{{{ids.ID_LENGTH}}}$")
    if not pc.all(is_proper, skip_nulls=False).as_py():
        return "has a row without a proper id"
    before = pa.chunked_array([[last_id], *row_ids[:-1].chunks], row_ids.type)
    if (row := pc.index(pc.greater(row_ids, before), False).as_py()) < 0:
        return None
    fault = "twice" if row_ids[row] == before[row] else "twice, or out of order"
    return f"has the id {row_ids[row]} {fault}"


def _misplaced(dataset: Dataset, placed: Counter[str]) -> Iterator[str]:
    """The ledger places a document's first copy in the first split that holds it."""
    manifest, documents = dataset.manifest, 0
    training = [split for split in manifest.splits if split != "validation"]
    earlier = np.empty(0, np.uint64)  # the hashes of the ids in the training splits so far, sorted
    for split in manifest.splits:
        seen = [earlier]
        for file in manifest.files_in("text", split):
            start = total = 0
            for rows in _batches(dataset, file, ["id", COPY_NUMBER]):
                hashes = ids.hashes(rows["id"], ids.Purpose.PARTITION)
                is_placed = np.ones(len(rows), bool)
                if COPY_NUMBER in rows.column_names:
                    is_placed = rows[COPY_NUMBER].to_numpy() == 0
                if split in training:
                    is_placed &= earlier.searchsorted(hashes) == earlier.searchsorted(hashes, "right")
                elif not is_placed.all():
                    yield f"{file.path} holds a copy of a document"
                if split in training[:-1]:
                    seen.append(hashes[is_placed])
                total += int(_place_hashes(rows["id"], np.arange(start, start + len(rows)))[is_placed].sum())
                start, documents = start + len(rows), documents + int(is_placed.sum())
            if (placed.pop(os.path.basename(file.path), 0) - total) % 2**64:
                yield f"{file.path} does not hold the documents that ledger/ places there"
        earlier = np.sort(np.concatenate(seen))
    yield from (f"text/{name} is missing, but ledger/ places documents there" for name in sorted(placed))
    if documents and documents != manifest.kept:
        yield f"text/ has {documents:,} documents, but {manifest.kept:,} were kept"


def _place_hashes(row_ids: pa.ChunkedArray, rows: np.ndarray) -> np.ndarray:
    """A hash of each id with its row. Two sets of those are the same if their sums are, in any order."""
    return ids.hashes(row_ids, ids.Purpose.PARTITION) * (2 * rows.astype(np.uint64) + 1)


def _batches(dataset: Dataset, file: FileEntry, columns: Sequence[str]) -> Iterator[pa.Table]:
    """With those of the columns that the file has."""
    with open_parquet(dataset.path(file)) as table:
        columns = [name for name in columns if name in table.schema_arrow.names]
        for batch in table.iter_batches(columns=columns, use_threads=False):
            yield pa.Table.from_batches([batch])

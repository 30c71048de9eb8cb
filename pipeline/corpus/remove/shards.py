"""Takes documents out of text/ and tokens/. Only the row groups that hold one are decoded."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.remove.staging import StagedFiles
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.pipeline.stages.shards import mix, parquet


class ShardChange(NamedTuple):
    split: str
    name: str
    new_name: str | None  # None for a shard that is left empty
    goes: np.ndarray  # a boolean for each row


def plan(dataset: Dataset, gone: pa.Array) -> list[ShardChange]:
    """For the shards that hold any of these ids. If one is left empty, the others are numbered anew."""
    changes = []
    for split in dataset.manifest.splits:
        masks = {}
        for file in dataset.manifest.files_in("text", split):
            with open_parquet(dataset.path(file)) as shard:
                masks[os.path.basename(file.path)] = np.asarray(pc.is_in(shard.read(["id"])["id"], gone))
        staying = [name for name, goes in masks.items() if not goes.all()]
        names = {name: f"{split}-{at:05d}-of-{len(staying):05d}.parquet" for at, name in enumerate(staying)}
        changes += [ShardChange(split, name, names.get(name), goes) for name, goes in masks.items()]
    return [change for change in changes if change.goes.any() or change.new_name != change.name]


def apply(files: StagedFiles, changes: list[ShardChange]) -> Counter[str]:
    """Returns what leaves the counts of the shards stage."""
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return sum(threads.map(partial(_change_shard, files), changes), Counter())


def _change_shard(files: StagedFiles, change: ShardChange) -> Counter[str]:
    folders = list(filter(files.dataset.manifest.files_in, ("text", "tokens")))
    if not change.goes.any():
        for folder in folders:
            files.rename(f"{folder}/{change.name}", f"{folder}/{change.new_name}")
        return Counter()
    documents, *tokens = (_change_file(files, change, folder) for folder in folders)
    lost = Counter({f"{change.split}_documents": len(documents), "text_bytes": _total(documents)})
    if tokens:
        lost[f"{change.split}_tokens"] = _total(tokens[0])
        if change.split == "train":
            lost += mix.counts(documents, tokens[0]["length"].to_numpy())
    return lost


def _change_file(files: StagedFiles, change: ShardChange, folder: str) -> pa.Table:
    """Returns the `_summary` of the rows that went."""
    old, name = files.entries[f"{folder}/{change.name}"], f"{folder}/{change.new_name}"
    with open_parquet(files.dataset.path(old)) as shard:
        sizes = [shard.metadata.row_group(group).num_rows for group in range(shard.num_row_groups)]
        if change.new_name is None:
            files.delete(old.path)
            return pa.concat_tables(_summary(shard.read_row_group(group)) for group in range(len(sizes)))
    masks, leaving = np.split(change.goes, np.cumsum(sizes)[:-1]), []
    staying = int((~change.goes).sum())
    # Row groups stay as they are, unless too few are left for a trainer's ranks.
    is_regrouped = sum(not goes.all() for goes in masks) < parquet.LEAST_GROUPS

    def without_them(shard: Any, group: int) -> pa.Table | None:
        if not (is_regrouped or masks[group].any()):
            return None
        rows = shard.read_row_group(group, use_threads=False)
        leaving.append(_summary(rows.filter(masks[group])))
        return rows.filter(~masks[group])

    files.rewrite(old, name, without_them, parquet.rows_per_group(staying) if is_regrouped else None)
    lost = pa.concat_tables(leaving)
    tokens = old.tokens and old.tokens - _total(lost)
    files.entries[name] = replace(files.entries[name], rows=staying, tokens=tokens)
    return lost


def _summary(rows: pa.Table) -> pa.Table:
    """Each row's `length`, in tokens or else in bytes, and the columns that the manifest counts by."""
    if "input_ids" in rows.column_names:
        return pa.table({"length": pc.list_value_length(rows["input_ids"])})
    counted = rows.select([name for name in (*mix.COLUMNS, "text") if name in rows.column_names])
    return counted.append_column("length", pc.binary_length(rows["text"]))


def _total(summary: pa.Table) -> int:
    return pc.sum(summary["length"], min_count=0).as_py()

"""Writes the published files again without the documents that are taken down."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from webtext.pipeline.corpus import takedowns
from webtext.pipeline.corpus.dataset import CARD, PRIVATE_REPORT, Dataset
from webtext.pipeline.corpus.remove import reports
from webtext.pipeline.corpus.verify.files import damage
from webtext.pipeline.engine.parts import ChecksumWriter
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.pipeline.stages.publish import card
from webtext.pipeline.stages.publish.swap import Amendment
from webtext.pipeline.stages.shards import mix, parquet
from webtext.schemas.columns import with_column
from webtext.schemas.errors import InputError
from webtext.schemas.manifest import SPLITS, FileEntry, Manifest, StageEntry, Takedowns
from webtext.schemas.reasons import KEPT
from webtext.schemas.reasons.links import LinkReason

STAGE = "remove"  # as the ledger and the manifest name it
STAGING = "private/work/remove"


def amendment(dataset: Dataset, listed: Takedowns) -> Amendment:
    change = _Change(dataset, listed)
    for split in SPLITS:
        change.clean_shards(split)
    for file in dataset.manifest.files_in("ledger"):
        change.clean_ledger(file)
    manifest = change.manifest()
    texts = reports.render(dataset, manifest, change.current_path) | {CARD: card.render(manifest)}
    for name, text in texts.items():
        with change.staged(name) as written:
            written.write(text.encode())
    moves = [(path, name) for name, path in change.moves.items()]
    return Amendment(change.manifest(), moves, change.removals)


class _Change:
    def __init__(self, dataset: Dataset, listed: Takedowns) -> None:
        self._dataset, self._listed = dataset, listed
        self._files = {file.path: file for file in dataset.manifest.files}
        self.moves: dict[str, str] = {}  # by a file's name, where it lies until the change is made
        self.removals: list[str] = []
        # For each shard that changes, its new name and the rows that go.
        self._shards: dict[str, tuple[str, np.ndarray]] = {}
        self._counts: Counter[str] = Counter()  # what leaves the counts of the shards stage
        self._removed: Counter[str | None] = Counter()  # kept documents, by source

    def current_path(self, name: str) -> str:
        return f"{self._dataset.folder}/{self.moves.get(name, name)}"

    @contextmanager
    def staged(self, name: str) -> Iterator[ChecksumWriter]:
        with storage.create(f"{self._dataset.folder}/{STAGING}/{name}") as stored:
            yield (file := ChecksumWriter(stored))
        self.moves[name] = f"{STAGING}/{name}"
        if name != PRIVATE_REPORT:
            rows = file.rows if name.endswith(".parquet") else None
            self._files[name] = FileEntry(name, file.tell(), file.digest.hexdigest(), rows)

    def clean_shards(self, split: str) -> None:
        """A shard that is left empty goes, and the others are numbered anew."""
        masks = {
            os.path.basename(file.path): self._matching(file)
            for file in self._dataset.manifest.files_in("text", split)
        }
        staying = [name for name, goes in masks.items() if not goes.all()]
        names = {
            name: f"{split}-{index:05d}-of-{len(staying):05d}.parquet" for index, name in enumerate(staying)
        }
        for name, goes in masks.items():
            if goes.any() or names[name] != name:
                self._shards[name] = names.get(name, name), np.flatnonzero(goes)
                self._counts[f"{split}_documents"] += int(goes.sum())
                if split == "train" and goes.any() and self._dataset.manifest.tokens():
                    self._counts += self._mix_of(name, goes)
                for folder in filter(self._dataset.manifest.files_in, ("text", "tokens")):
                    new = f"{folder}/{names[name]}" if name in names else None
                    self._clean_shard(f"{folder}/{name}", new, goes, split)

    def _mix_of(self, shard: str, chosen: np.ndarray) -> Counter[str]:
        with open_parquet(f"{self._dataset.folder}/text/{shard}") as table:
            labels = table.read([name for name in mix.COLUMNS if name in table.schema_arrow.names])
        groups = self._row_groups(self._files[f"tokens/{shard}"])
        lengths = np.concatenate([pc.list_value_length(rows["input_ids"]).to_numpy() for _, rows in groups])
        return mix.counts(labels.filter(chosen), lengths[chosen]) if labels.num_columns else Counter()

    def _clean_shard(self, old: str, new: str | None, goes: np.ndarray, split: str) -> None:
        """`new` is None for a shard that is left empty."""
        entry, lost = self._files.pop(old), Counter[str]()

        def staying() -> Iterator[pa.Table]:
            for start, rows in self._row_groups(entry):
                leaving = rows.filter(goes[start : start + len(rows)])
                if entry.tokens is None:
                    lost["text_bytes"] += pc.sum(pc.binary_length(leaving["text"]), min_count=0).as_py()
                else:
                    lost[f"{split}_tokens"] += len(pc.list_flatten(leaving["input_ids"]))
                yield rows.filter(~goes[start : start + len(rows)])

        if new:
            self._write(new, entry, staying(), self._most_rows_in_group(entry, goes))
            tokens = entry.tokens and entry.tokens - lost[f"{split}_tokens"]
            self._files[new] = replace(self._files[new], tokens=tokens)
        else:
            list(staying())  # only to count what is lost
        self._counts += lost
        if new != old:
            self.removals.append(old)

    def _most_rows_in_group(self, shard: FileEntry, goes: np.ndarray) -> int | None:
        """Row groups stay as they are, unless too few are left for a trainer's ranks."""
        with open_parquet(self._dataset.path(shard)) as table:
            sizes = [table.metadata.row_group(group).num_rows for group in range(table.num_row_groups)]
        groups = np.repeat(range(len(sizes)), sizes)[~goes]
        return parquet.rows_per_group(len(groups)) if len(np.unique(groups)) < parquet.LEAST_GROUPS else None

    def clean_ledger(self, file: FileEntry) -> None:
        groups = [rows for _, rows in self._row_groups(file)]
        if (updated := list(map(self._updated, groups))) != groups:
            self._write(file.path, file, updated)

    def _updated(self, rows: pa.Table) -> pa.Table:
        """Kept rows that go get their new reason, and the others their new places."""
        goes = takedowns.matching(rows, self._listed)
        was_kept = goes & np.asarray(pc.equal(rows["reason"], KEPT))
        sources = rows.filter(was_kept).to_pydict().get("source", [None] * was_kept.sum())
        self._removed.update(sources)
        shards, places = rows["shard"].to_numpy(), rows["row"].fill_null(0).to_numpy().copy()
        for name in self._shards.keys() & set(rows["shard"].unique().to_pylist()):
            here = np.asarray(pc.equal(rows["shard"], name).fill_null(False))
            shards[here], gone = self._shards[name]
            places[here] -= np.searchsorted(gone, places[here])
        may_quote_it = goes & np.asarray(rows["duplicate_of"].is_null())  # a duplicate's detail never does
        columns = {
            "stage": pc.if_else(was_kept, STAGE, rows["stage"]),
            "reason": pc.if_else(was_kept, LinkReason.REMOVED.value, rows["reason"]),
            "detail": pc.if_else(may_quote_it, None, rows["detail"]),
            "text_bytes": pc.if_else(was_kept, None, rows["text_bytes"]),
            "shard": pa.array(shards, pa.string(), mask=was_kept),
            "row": pa.array(places, mask=was_kept | np.asarray(rows["row"].is_null())),
        }
        for name, values in columns.items():
            rows = with_column(rows, name, values)
        return rows

    def manifest(self) -> Manifest:
        old = self._dataset.manifest
        return replace(
            old,
            takedowns=self._listed,
            stages=self._after_removal(old.stages, self._removed.total()),
            sources={
                name: self._after_removal(stages, self._removed[name]) for name, stages in old.sources.items()
            },
            files=[self._files[name] for name in sorted(self._files)],
        )

    def _after_removal(self, stages: list[StageEntry], count: int) -> list[StageEntry]:
        last = next(stage for stage in reversed(stages) if stage.kept is not None)
        total = count + (last.drops[LinkReason.REMOVED] if last.name == STAGE else 0)
        drops, kept = {LinkReason.REMOVED.value: total}, (last.kept or 0) - count
        entry = StageEntry(STAGE, kept, drops, {}, {}, [], 0.0, 0.0, 0.0, 0, reused=False, keeps=last.keeps)
        others = [
            replace(stage, counts={name: value - self._counts[name] for name, value in stage.counts.items()})
            for stage in stages
            if stage.name != STAGE
        ]
        return [*others, entry] if total else others

    def _matching(self, file: FileEntry) -> np.ndarray:
        with open_parquet(self._dataset.path(file)) as table:
            batches = table.iter_batches(columns=["id", "source", "url", "final_url"])
            return np.concatenate([takedowns.matching(pa.table(batch), self._listed) for batch in batches])

    def _row_groups(self, file: FileEntry) -> Iterator[tuple[int, pa.Table]]:
        with open_parquet(self._dataset.path(file)) as table:
            start = 0
            for group in range(table.num_row_groups):
                yield start, (rows := table.read_row_group(group))
                start += len(rows)

    def _write(
        self, name: str, like: FileEntry, groups: Iterable[pa.Table], most_rows: int | None = None
    ) -> None:
        if fault := damage(self._dataset, like):  # a new checksum would hide it
            raise InputError(f"{fault}. Delete it and run the build again, which will finish the takedown")
        with open_parquet(self._dataset.path(like)) as table:
            schema = table.schema_arrow
        with self.staged(name) as file, parquet.open_writer(file, schema) as writer:
            for rows in filter(len, groups):
                writer.write_table(rows, most_rows)
                file.rows += len(rows)

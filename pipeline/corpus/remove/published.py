"""Writes the published files that a takedown changes: shards, the ledger, the manifest and what shows it."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from webtext.pipeline.corpus import takedowns
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.remove import reports, shards
from webtext.pipeline.corpus.remove.scope import Scope
from webtext.pipeline.corpus.remove.shards import ShardChange
from webtext.pipeline.corpus.remove.staging import StagedFiles
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.pipeline.stages.publish import descriptions
from webtext.pipeline.stages.publish.swap import Amendment
from webtext.pipeline.stages.select import labels
from webtext.schemas.columns import with_column
from webtext.schemas.configuration import from_published
from webtext.schemas.manifest import FileEntry, Manifest, StageEntry
from webtext.schemas.reasons import KEPT
from webtext.schemas.reasons.links import LinkReason

STAGE = "remove"  # as the ledger and the manifest name it
REMOVED = LinkReason.REMOVED.value


def amendment(dataset: Dataset, scope: Scope) -> Amendment:
    files, gone = StagedFiles(dataset), scope.rows["id"].combine_chunks()
    changes = shards.plan(dataset, gone)
    lost = shards.apply(files, changes)
    for file in dataset.manifest.files_in("ledger"):
        _change_ledger(files, file, gone, {change.name: change for change in changes})
    manifest = _with_files(_recounted(dataset.manifest, scope, lost), files)
    evidence = reports.gather(dataset, manifest, files.current_path)
    manifest = descriptions.with_tallies(manifest, evidence.statistics)
    for name, text in descriptions.render(manifest, from_published(manifest.settings), evidence).items():
        with files.create(name) as written:
            written.write(text.encode())
    moves = [(path, name) for name, path in sorted(files.moves.items())]
    return Amendment(_with_files(manifest, files), moves, files.removals)


def _with_files(manifest: Manifest, files: StagedFiles) -> Manifest:
    return replace(manifest, files=[files.entries[name] for name in sorted(files.entries)])


def _change_ledger(
    files: StagedFiles, file: FileEntry, gone: pa.Array, changes: Mapping[str, ShardChange]
) -> None:
    with open_parquet(files.dataset.path(file)) as ledger:
        groups = [ledger.read_row_group(group) for group in range(ledger.num_row_groups)]
    updates = [None if (new := _updated(rows, gone, changes)) == rows else new for rows in groups]
    if any(rows is not None for rows in updates):
        files.rewrite(file, file.path, lambda _, group: updates[group])


def _updated(rows: pa.Table, gone: pa.Array, changes: Mapping[str, ShardChange]) -> pa.Table:
    """The rows that go get their new reason, and the others their new places."""
    goes = np.asarray(pc.is_in(rows["id"], gone))
    shard_names, places = rows["shard"].to_numpy(), rows["row"].fill_null(0).to_numpy().copy()
    for name in changes.keys() & set(rows["shard"].unique().to_pylist()):
        here = np.asarray(pc.equal(rows["shard"], name).fill_null(False))
        shard_names[here] = changes[name].new_name
        places[here] -= np.searchsorted(np.flatnonzero(changes[name].goes), places[here])
    columns = {
        "stage": pc.if_else(goes & np.asarray(pc.equal(rows["reason"], KEPT)), STAGE, rows["stage"]),
        "reason": pc.if_else(goes, REMOVED, rows["reason"]),
        "shard": pa.array(shard_names, pa.string()),
        "row": pa.array(places, mask=np.asarray(rows["row"].is_null())),
    }
    for name, values in columns.items():
        rows = with_column(rows, name, values)
    return takedowns.redacted(rows)


def _recounted(old: Manifest, scope: Scope, lost: Counter[str]) -> Manifest:
    def updated(stages: list[StageEntry], rows: pa.Table) -> list[StageEntry]:
        return list(map(labels.hidden, _after_removal(stages, rows, lost)))

    return replace(
        old,
        key=None if scope.duplicates_left else old.key,
        takedowns=scope.takedowns,
        recipe=replace(old.recipe, amended=True) if old.recipe and len(scope.rows) else old.recipe,
        stages=updated(old.stages, scope.rows),
        sources={
            name: updated(stages, scope.rows.filter(pc.field("source") == name))
            for name, stages in old.sources.items()
        },
    )


def _after_removal(stages: list[StageEntry], rows: pa.Table, lost: Counter[str]) -> list[StageEntry]:
    """A dropped row stays with the stage that dropped it. The kept ones go to a stage of their own."""
    verdicts = Counter(zip(rows["stage"].to_pylist(), rows["reason"].to_pylist(), strict=True))
    entries = []
    for stage in (stage for stage in stages if stage.name != STAGE):
        moved = Counter({reason: verdicts[stage.name, reason] for reason in stage.drops})
        drops = Counter(stage.drops) - moved + Counter({REMOVED: moved.total()})
        counts = {name: value - lost[name] * (stage.name == "shards") for name, value in stage.counts.items()}
        entries.append(replace(stage, drops=dict(drops), counts=counts))
    last = next(stage for stage in reversed(stages) if stage.kept is not None)
    count = sum(number for (_, reason), number in verdicts.items() if reason == KEPT)
    if total := count + (last.drops[REMOVED] if last.name == STAGE else 0):
        kept, drops = (last.kept or 0) - count, Counter({REMOVED: total})
        entries.append(StageEntry(STAGE, kept, drops, {}, {}, [], 0.0, 0.0, 0.0, 0, False, last.keeps))
    return entries

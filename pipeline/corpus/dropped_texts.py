"""Finds documents in a build's private/work, where the dropped ones stay as they were before they went."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.engine import records
from webtext.pipeline.engine.build import work_folder
from webtext.pipeline.engine.lifecycle import RECORD
from webtext.pipeline.engine.parts import read
from webtext.pipeline.engine.records import KEPT, Record
from webtext.pipeline.io import storage
from webtext.pipeline.stages.publish import runs


def stored_records(output: str) -> Iterator[Record]:
    """Of the stages that have finished in this folder, in any run. Their parts are not checked."""
    for path in sorted(storage.walk(work_folder(output))):
        folder = path.rpartition("/")[0]
        if path == records.path_of(folder, RECORD) and (record := records.read(Record, folder, RECORD)):
            yield replace(record, folder=folder)


def find_documents(
    dataset: Dataset, ids: Collection[str], before: str | None = None
) -> dict[str, dict[str, Any]]:
    """By id, each document that is still there, as the last stage to keep it before `before` left it."""
    run = runs.load(dataset.folder, dataset.manifest)
    stored = [
        record
        for folder in (dataset.folder, *(run.reuse if run else ()))
        for record in stored_records(folder)
    ]
    names = [stage.name for stage in dataset.manifest.stages]
    found: dict[str, dict[str, Any]] = {}
    for name in reversed(names[: names.index(before) if before in names else None]):
        for part in (part for record in stored if record.stage == name for part in record.of(KEPT)):
            if not (wanted := set(ids) - set(found)):
                return found
            is_wanted = pc.field("id").isin(pa.array(wanted, pa.string()))
            with suppress(FileNotFoundError, pa.ArrowInvalid):  # the work is the user's to delete
                if "text" in part.schema().names and len(read([part], ["id"]).filter(is_wanted)):
                    found |= {row["id"]: row for row in read([part]).filter(is_wanted).to_pylist()}
    return found

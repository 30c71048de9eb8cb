"""A finished build's private/work, where every document stays as it reached each stage, dropped or not."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.engine import records
from webtext.pipeline.engine.build import work_folder
from webtext.pipeline.engine.lifecycle import RECORD
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import Record, passed_on
from webtext.pipeline.io import storage
from webtext.pipeline.stages.publish import runs


def stored_records(output: str) -> Iterator[Record]:
    """Of the stages that have finished in this folder, in any run. Their parts are not checked."""
    for path in sorted(storage.walk(work_folder(output))):
        folder = path.rpartition("/")[0]
        if path == records.path_of(folder, RECORD) and (record := records.read(Record, folder, RECORD)):
            yield record


def records_of(dataset: Dataset) -> list[Record]:
    """Of the stages that made this build, in order, as far as they are still there."""
    run = runs.load(dataset.folder, dataset.manifest)
    outputs = dataset.folder, *(run.reuse if run else ())
    if not run or not run.stages:  # formats 1 and 2 name no folders
        names = [stage.name for stage in dataset.manifest.stages]
        stored = [record for output in outputs for record in stored_records(output) if record.stage in names]
        return sorted(stored, key=lambda record: names.index(record.stage))
    if run.reuse and run.takedowns != records.digest(dataset.manifest.takedowns):
        return []  # a takedown has cleaned only this build's share of the work
    found = []
    for name in run.stages:
        copies = (records.read(Record, f"{work_folder(output)}/{name}", RECORD) for output in outputs)
        if not (record := next(filter(None, copies), None)):
            break
        found.append(record)
    return found


def reaching(done: list[Record], stage: str | None = None) -> list[Part]:
    """The rows that reached the stages of this name, or with no name those that the last stage left."""
    firsts: dict[str, int] = {}  # by branch
    for place, record in enumerate(done):
        if record.stage == stage:
            firsts.setdefault(record.branch, place)
    if not firsts:
        return passed_on(done)
    return [part for branch, place in firsts.items() for part in passed_on(done[:place], branch)]


def find_documents(
    dataset: Dataset, ids: Collection[str], before: str | None = None
) -> dict[str, dict[str, Any]]:
    """By id, each document that is still there, as the last stage to keep it before `before` left it."""
    done = records_of(dataset)
    names = list(
        dict.fromkeys(record.stage for record in done if record.gives_verdicts or record.stage == before)
    )
    found: dict[str, dict[str, Any]] = {}
    for name in reversed(names[: names.index(before) + 1] if before in names else [*names, None]):
        for part in reaching(done, name):
            if not (wanted := set(ids) - set(found)):
                return found
            with suppress(FileNotFoundError, pa.ArrowInvalid):  # the work is the user's to delete
                if "text" in part.schema().names:
                    found |= {
                        row["id"]: row for row in part.with_ids(pa.array(wanted, pa.string())).to_pylist()
                    }
    return found

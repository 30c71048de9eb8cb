"""Takedowns between a build and those that it drew on, through --reuse or dedup.against."""

import shlex
from collections.abc import Iterator
from contextlib import suppress

import pyarrow.compute as pc

from webtext.pipeline.corpus import takedowns
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.remove.scope import Scope, scope_of, shard_batches
from webtext.pipeline.stages.publish import runs
from webtext.schemas.errors import UsageError, WebtextError
from webtext.schemas.manifest import Takedowns
from webtext.schemas.reasons.dedup import DedupReason
from webtext.schemas.wording import counted


def new_takedowns(dataset: Dataset) -> dict[str, Takedowns]:
    """By earlier build, what it has taken down and this one has not."""
    found = {}
    with suppress(PermissionError):  # a reader may be allowed only the published files
        run = runs.load(dataset.folder, dataset.manifest)
        for folder in (*run.reuse, *run.against) if run else ():
            with suppress(WebtextError, OSError):  # one that is out of reach must not block a takedown here
                found[folder] = takedowns.of_builds([folder]) - dataset.manifest.takedowns
    return found


def require_up_to_date(dataset: Dataset) -> None:
    """Refuses a build that publishes what an earlier one has taken down since."""
    for folder, new in new_takedowns(dataset).items():
        if new and (count := len(scope_of(dataset, dataset.manifest.takedowns | new).kept)):
            raise UsageError(
                f"{dataset.folder} holds {counted(count, 'documents')} that {folder}, which it drew on, "
                f"has since taken down: run `{shlex.join(['webtext', 'remove', dataset.folder])}` first"
            )


def earlier_builds_holding(dataset: Dataset, scope: Scope) -> Iterator[str]:
    """The builds of dedup.against that publish these pages, or the copies that they were dropped for."""
    dropped = scope.rows.filter(pc.field("reason") == DedupReason.IN_EARLIER_BUILD.value)
    listed = scope.takedowns | Takedowns(ids=tuple(dropped["duplicate_of"].to_pylist()))
    run = runs.load(dataset.folder, dataset.manifest)
    if not (run and run.against):  # their folders are not known, so only the ledger can tell
        yield from dataset.manifest.settings["dedup"]["against"] if len(dropped) else ()
        return
    for folder in run.against:
        with suppress(WebtextError, OSError):  # it has been moved or deleted
            earlier = Dataset.as_stored(folder)
            paths = map(earlier.path, earlier.manifest.files_in("text"))
            batches = (rows for path in paths for rows in shard_batches(path, ["id", "url", "final_url"]))
            if any(takedowns.matching(rows, listed).any() for rows in batches):
                yield folder

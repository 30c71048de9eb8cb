"""Which of the builds that this one drew on still hold what a takedown covers."""

from collections.abc import Iterator
from contextlib import suppress

import pyarrow.compute as pc

from webtext.pipeline.corpus import takedowns
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.remove.scope import Scope, shard_batches
from webtext.pipeline.stages.publish import runs
from webtext.schemas.errors import WebtextError
from webtext.schemas.manifest import Takedowns
from webtext.schemas.reasons.dedup import DedupReason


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

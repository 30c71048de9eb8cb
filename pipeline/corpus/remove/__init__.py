"""Takedowns: takes documents out of a finished build, and leaves all else in it as it is.

The list of what goes is saved first, and from then on readers refuse the build. Each later step can be
repeated, so after a kill the next `remove` or `build` finishes the work.
"""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from functools import reduce
from operator import or_
from typing import NamedTuple

from webtext.pipeline.corpus import takedowns
from webtext.pipeline.corpus.dataset import AMENDMENT, Dataset, previous_manifest, saved_takedowns
from webtext.pipeline.corpus.remove import choosing, elsewhere, private, published
from webtext.pipeline.corpus.remove.choosing import Request
from webtext.pipeline.corpus.remove.scope import Scope, scope_of
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors.lock import locked
from webtext.pipeline.io import storage
from webtext.pipeline.stages.publish import runs, swap
from webtext.schemas.errors import UsageError
from webtext.schemas.manifest import Takedowns


class Removal(NamedTuple):
    before: Dataset
    request: Request
    scope: Scope

    def why_force_is_needed(self) -> str | None:
        kept, total = len(self.scope.kept), self.before.manifest.kept
        if suffixes := self.request.suffixes:
            return f"--domain {suffixes[0]} is a public suffix, so this bans every site below it"
        return f"this removes {kept:,} of {total:,} documents" if 2 * kept > total else None


def remove(
    folder: str | os.PathLike[str],
    *,
    domains: Sequence[str] = (),
    urls: Sequence[str] = (),
    ids: Sequence[str] = (),
    dry_run: bool = False,
    force: bool = False,
) -> Removal:
    """With nothing to remove, it finishes an interrupted takedown, and applies those of earlier builds."""
    folder = storage.absolute(folder)
    was_interrupted = storage.exists(f"{folder}/{AMENDMENT}")
    if not was_interrupted:
        Dataset.as_stored(folder)  # refuses any other folder, before a lock is left in it
    with nullcontext() if dry_run else locked(Build(output=folder)):
        if not dry_run:
            swap.finish_amendment(folder)
        dataset = Dataset.as_stored(folder)
        earlier = reduce(or_, elsewhere.new_takedowns(dataset).values(), takedowns.of_builds([folder]))
        if not (domains or urls or ids or was_interrupted or earlier - dataset.manifest.takedowns):
            raise UsageError("say what to remove, with --domain, --url or --id")
        request = choosing.resolve(dataset, domains, urls, ids)
        scope = scope_of(dataset, earlier | request.takedowns)
        removal = Removal(dataset, request, scope)
        if dry_run:
            return removal
        if request.takedowns - earlier and not force and (why := removal.why_force_is_needed()):
            raise UsageError(f"{why}, and can't be undone: check it with --dry-run, and then add --force")
        if scope.takedowns != dataset.manifest.takedowns:
            swap.claim(folder)
            _apply(dataset, scope)
        return removal


def catch_up(folder: str, others: Sequence[str], more: Takedowns) -> Takedowns:
    """Before a run, finishes a takedown that was killed, and applies those of the builds that it draws on."""
    listed, previous = takedowns.of_builds([folder, *others]) | more, previous_manifest(folder)
    if not listed or (previous and previous.takedowns == listed):
        return listed
    if previous and swap.is_whole(folder, previous):
        dataset = Dataset(folder, previous)
        _apply(dataset, scope := scope_of(dataset, listed))
        return scope.takedowns
    if previous or saved_takedowns(folder) != listed:  # the run will replace the published files
        private.clean(folder, listed)
        takedowns.save(folder, listed)
    return listed


def _apply(dataset: Dataset, scope: Scope) -> None:
    takedowns.save(dataset.folder, scope.takedowns)
    runs.save_ending(dataset.folder, dataset.manifest)
    private.clean(dataset.folder, scope.takedowns | takedowns.of_rows(scope.rows))
    swap.amend(dataset.folder, published.amendment(dataset, scope))

"""Takedowns: takes documents out of a finished build, and leaves all else in it as it is.

The list of what goes is saved first. Each later step can be repeated, so after a kill the next `remove` or
`build` finishes the work.
"""

import os
from collections.abc import Sequence

from webtext.pipeline.corpus import takedowns
from webtext.pipeline.corpus.dataset import AMENDMENT, Dataset
from webtext.pipeline.corpus.remove import choosing, private, published
from webtext.pipeline.corpus.remove.choosing import Removal
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors.lock import locked
from webtext.pipeline.io import storage
from webtext.pipeline.stages.publish import swap
from webtext.schemas.manifest import Takedowns


def remove(
    folder: str | os.PathLike[str],
    *,
    domains: Sequence[str] = (),
    urls: Sequence[str] = (),
    ids: Sequence[str] = (),
) -> Removal:
    folder = storage.absolute(folder)
    if not storage.exists(f"{folder}/{AMENDMENT}"):
        Dataset.open(folder)  # refuses any other folder, before a lock is left in it
    with locked(Build(output=folder)):
        swap.finish_amendment(folder)
        dataset = Dataset.open(folder)
        found = choosing.find(dataset, domains, urls, ids)
        listed = takedowns.of_builds([folder]) | found.takedowns
        swap.claim(folder)
        takedowns.save(folder, listed)
        if listed != dataset.manifest.takedowns:
            apply(dataset, listed)
        return found


def apply(dataset: Dataset, listed: Takedowns) -> None:
    """The manifest names the takedowns only once all is done."""
    private.clean_crawl(dataset.folder, listed)
    private.clean_work(dataset.folder, listed)
    swap.amend(dataset.folder, published.amendment(dataset, listed))

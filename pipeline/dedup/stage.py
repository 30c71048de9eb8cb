"""The dedup stage."""

import numpy as np
import xxhash

from webtext.pipeline.engine.parts import Part, read
from webtext.pipeline.engine.stage import Stage, Step, kept_by, partitions
from webtext.pipeline.engine.task import Task
from webtext.schemas import tables
from webtext.schemas.reasons.dedup import DedupReason


def group_copies(task: Task[list[Part]]) -> None:
    documents = read(task.piece)
    keys = [
        xxhash.xxh3_64_intdigest(text.encode()) % task.partitions for text in documents["text"].to_pylist()
    ]
    task.send(np.array(keys), documents)


def keep_first(task: Task[int]) -> None:
    documents = task.receive(tables.DOCUMENTS).sort_by("id")
    first: dict[str, int] = {}
    keeper = np.array([first.setdefault(text, row) for row, text in enumerate(documents["text"].to_pylist())])
    if len(keeper):
        stays = keeper == np.arange(len(keeper))
        task.keep(documents.filter(stays))
        originals = documents["id"].take(keeper[~stays])
        task.drop(documents.filter(~stays), DedupReason.EXACT_DUPLICATE, duplicate_of=originals)


DEDUP = Stage(
    "dedup",
    version=0,
    needs=("filter",),
    recipe=lambda build: build.settings.dedup,
    steps=(Step(group_copies, over=kept_by("filter")), Step(keep_first, over=partitions)),
)

"""The holdout stage: chooses the validation cutoff, which common/split.py compares with each split hash.

Validation comes from what `train` would take. Under a budget, what it takes depends on the tokenizer, and the
tokenizer must not see validation. So each budget is first filled with tokens estimated from bytes, which
gives a sample. The cutoff is found within that sample, and the tokenizer learns from the rest of it.

    list_documents   for each piece: the split hashes, sizes and scores
    choose_cutoff    one task: the sample and the cutoff
    mark             for each piece: marks the sample, and drops the rewrites of held-out documents
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from webtext.pipeline.common import split
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.layers import COLUMNS, LAYERS
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.stage import Phase, Stage, State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.budget import allocation
from webtext.pipeline.stages.holdout import cutoff
from webtext.pipeline.stages.select import pieces, rules
from webtext.pipeline.stages.select.pieces import SelectionInput
from webtext.pipeline.stages.select.rules import Split, has_budget, splits_of
from webtext.schemas import tables
from webtext.schemas.reasons.select import SelectReason

LISTING, HELD_OUT = "listing", "held_out"  # scratch outputs
_ADDRESS = np.dtype([("address", np.int64)])


def list_documents(task: Task[SelectionInput]) -> None:
    listed = allocation.listing(task.piece.read(allocation.listed_columns(task.piece.schema)))
    task.write(LISTING, listed)
    task.tally("rewrites", listed["is_rewrite"].to_numpy().sum())


def _listings(state: State) -> list[tuple[list[Part], bool]]:
    return [(state.current.of(LISTING), "rewrites" in state.current.counts)] if state.input else []


def choose_cutoff(splits: list[Split], task: Task[tuple[list[Part], bool]]) -> None:
    parts, has_rewrites = task.piece
    listings = partial(pieces.read_with_addresses, parts)
    fraction = task.settings.shards.validation_fraction
    threshold, note = cutoff.find_cutoff(allocation.Allocation(splits[0], listings), fraction)
    if note:
        task.note(note)
    # With an `id` column, `webtext remove` can tell that the file holds no document, and leaves it.
    task.write(split.CUTOFF, pa.table({"id": [""], "cutoff": pa.array([threshold], pa.uint64())}))
    for name in (each.name for each in splits):
        if not any(split.copies(listed, name).any() for _, listed in listings()):
            task.note(f"no document is left for the split {name}, so it has no files")
    if has_budget(splits):
        for each in splits:
            sample = allocation.Allocation(each, listings)
            pieces.send_back(task, (batch["address"].astype(_ADDRESS) for batch in sample))
    if has_rewrites:
        for _, listed in listings():
            task.write(HELD_OUT, pa.table({"split_hash": cutoff.held_out_hashes(listed, threshold)}))


def _pieces_to_mark(splits: list[Split], state: State) -> list[SelectionInput]:
    has_work = has_budget(splits) or state.current.of(HELD_OUT)
    return pieces.pieces(state, shared=[HELD_OUT]) if has_work else []


def mark(splits: list[Split], task: Task[SelectionInput]) -> None:
    documents = task.piece.read([*tables.ORIGIN.names, "language", split.ORIGINAL_ID])
    held_out = (
        batch["split_hash"].to_numpy() for part in task.piece.saved[HELD_OUT] for batch in part.batches()
    )
    leaks = cutoff.rewrites_of(held_out, documents, splits[0].sources)
    if leaks.any():
        dropped = documents.filter(leaks)
        details = [f"a rewrite of {original}" for original in dropped[split.ORIGINAL_ID].to_pylist()]
        task.drop(dropped, SelectReason.HELD_OUT_REWRITE.value, details)
    is_sampled = np.zeros(len(documents), bool)
    is_sampled[pieces.received(task, _ADDRESS)[0]] = True
    changes = pa.table({split.SAMPLED: is_sampled} if has_budget(splits) else {})
    pieces.keep(task, ~leaks, changes, LAYERS if task.piece.saved[HELD_OUT] else COLUMNS)


def _phases(build: Build, splits: list[Split]) -> list[Phase]:
    return [
        Phase(list_documents, over=pieces.pieces),
        Phase(partial(choose_cutoff, splits), over=_listings),
        Phase(partial(mark, splits), over=partial(_pieces_to_mark, splits)),
    ]


def _before_select(build: Build) -> list[Split]:
    train = splits_of(build)[0]
    return [train._replace(tokens=None)]


HOLDOUT = Stage(
    "vocab",  # users see it as the start of that stage
    variant="holdout",
    settings=(*rules.SETTINGS, "shards.validation_fraction"),
    needs=("documents", tables.BYTES, tables.WORDS),
    gives=(split.CUTOFF,),
    reasons={SelectReason.HELD_OUT_REWRITE.value: SelectReason.HELD_OUT_REWRITE.meaning},
    find=splits_of,
    make_phases=_phases,
)


def for_text_only(is_selected: bool) -> Stage:
    """For a build that stops before vocab. Without select, all documents are in `train`."""
    return replace(HOLDOUT, name="shards", find=splits_of if is_selected else _before_select)

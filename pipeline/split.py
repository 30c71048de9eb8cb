"""Which documents are held out for validation: those whose id hashes below a cutoff, unless `train_only`.

A stage that sets `train_only` also tallies it under that name, so that a large corpus need not be read.
"""

import numpy as np
import pyarrow as pa

from webtext.pipeline import ids
from webtext.pipeline.engine.stage import State

COLUMNS = ("id", "train_only")  # what `draws` reads
HELD_OUT = "webtext.held_out"  # the column that gives the split, once a stage has settled it
COPIES = "copies"  # the output that holds repeats of training documents
NEVER = np.iinfo(np.uint64).max
NEARLY_ALL = 0.9  # while this share is eligible the cutoff stays put, so other builds hold out the same ids


def validation_cutoff(state: State) -> int:
    """The hash below which a document is held out. Where there are two documents, each split gets one.

    `validation_fraction` is a share of all the documents, and is taken from the eligible ones.
    """
    documents, fraction = _size(state), state.build.settings.shards.validation_fraction
    if fraction == 0 or documents < 2 or not (eligible := _eligible(state)):
        return 0
    if eligible < NEARLY_ALL * documents:
        fraction *= documents / eligible
    cutoff = min(int(fraction * 2**64), NEVER)
    if eligible * min(fraction, 1 - fraction) > 100:  # the odds of an empty split are below e^-100
        return cutoff
    drawn = (draws(batch) for part in state.input for batch in part.batches(COLUMNS))
    lowest, highest = zip(*((int(each.min()), int(each.max())) for each in drawn), strict=True)
    return min(max(cutoff, min(lowest) + 1), max(highest))


def is_validation(documents: pa.Table, cutoff: int) -> np.ndarray:
    if HELD_OUT in documents.column_names:
        return documents[HELD_OUT].to_numpy()
    return draws(documents) < np.uint64(cutoff)


def draws(documents: pa.Table) -> np.ndarray:
    return np.where(_train_only(documents), NEVER, ids.hashes(documents["id"], ids.Purpose.VALIDATION))


def shortfall(state: State) -> str | None:
    """What to tell the user if too few documents can be held out."""
    documents, fraction = _size(state), state.build.settings.shards.validation_fraction
    if fraction == 0 or documents < 2:
        return None
    if (eligible := _eligible(state)) < (wanted := max(1, round(fraction * documents))):
        outcome = f"the validation split has {eligible:,}" if eligible else "there is no validation split"
        return (
            f"{outcome}, where shards.validation_fraction asks for {wanted:,} of {documents:,} documents: "
            "the rest may resemble training text. A lower dedup.threshold removes more such near-copies"
        )
    if HELD_OUT in state.input[0].schema().names and not _tally(state, "held_out"):
        return "there is no validation split: raise shards.validation_fraction or select.tokens"
    return None


def _size(state: State) -> int:
    return sum(part.rows for part in state.input)


def _tally(state: State, name: str) -> int:
    return sum(record.counts.get(name, 0) for record in state.records.values())


def _eligible(state: State) -> int:
    """Exact, unless it is nearly all."""
    if (at_least := _size(state) - _tally(state, "train_only")) >= NEARLY_ALL * _size(state):
        return at_least
    batches = (batch for part in state.input for batch in part.batches(["train_only"]))
    return sum(int((~_train_only(batch)).sum()) for batch in batches)


def _train_only(documents: pa.Table) -> np.ndarray:
    return documents["train_only"].fill_null(False).to_numpy()

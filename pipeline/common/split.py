"""Which documents are held out for validation: those whose id hashes below a cutoff, unless `train_only`.

A stage that sets `train_only` also tallies it under that name, so that a large corpus need not be read.
One that drops many of those documents tallies them as `dropped_train_only`.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids
from webtext.pipeline.engine.parts import read
from webtext.pipeline.engine.stage import State
from webtext.pipeline.io import storage

COLUMNS = ("id", "train_only")  # what `draws` reads
HELD_OUT = "webtext.held_out"  # the column that gives the split, once a stage has settled it
COPIES = "copies"  # the output that holds repeats of training documents
NEVER = np.iinfo(np.uint64).max
NEARLY_ALL = 0.9  # while this share is eligible the cutoff stays put, so other builds hold out the same ids

USUAL_FRACTION = 0.005  # "auto" holds out this share of the documents,
ENOUGH_TOKENS = 70_000  # or more, until llm.c has a batch of 64 x 1,024,
SMALL_CORPUS_SHARE = 1 / 20  # or until this share of the text is held out


def validation_cutoff(state: State) -> int:
    """The hash below which a document is held out. Given two documents or more, neither split is empty.

    `validation_fraction` is a share of all the documents, and is taken from the eligible ones.
    """
    cutoff = _cutoff_for_fraction(state)
    if cutoff and state.build.settings.shards.validation_fraction == "auto":
        return cutoff if _holds_out_enough(state, cutoff) else max(cutoff, _cutoff_for_enough(state))
    return cutoff


def _fraction(state: State) -> float:
    fraction = state.build.settings.shards.validation_fraction
    return USUAL_FRACTION if fraction == "auto" else fraction


def _cutoff_for_fraction(state: State) -> int:
    documents, fraction = _size(state), _fraction(state)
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


def _holds_out_enough(state: State, cutoff: int) -> bool:
    """It stops reading once it knows, so a large corpus costs no more than its first 100 MB or so."""
    held_out = (text for drawn, texts in _texts(state) for text in texts.filter(drawn < cutoff).to_pylist())
    return _count_until_enough(held_out) is not None


def _cutoff_for_enough(state: State) -> int:
    """The lowest cutoff that holds out enough tokens, or else a small corpus's share of the bytes."""
    measured = [(drawn, pc.binary_length(texts).to_numpy()) for drawn, texts in _texts(state)]
    drawn, sizes = map(np.concatenate, zip(*measured, strict=True))
    order = drawn.argsort()
    drawn, before = drawn[order], np.concatenate([[0], sizes[order].cumsum()])
    count = min(
        before.searchsorted(before[-1] * SMALL_CORPUS_SHARE),
        before.searchsorted(before[-1] / 2) - 1,  # one huge document must not take the corpus with it
        drawn.searchsorted(NEVER),
    )
    if count < 1:
        return 0
    last = drawn[count - 1]
    candidates = [pa.table(pair, ["draw", "text"]).filter(pair[0] <= last) for pair in _texts(state)]
    texts = (text.as_py() for text in pa.concat_tables(candidates).sort_by("draw")["text"])
    return int(drawn[(_count_until_enough(texts) or count) - 1]) + 1


def _count_until_enough(texts: Iterable[str]) -> int | None:
    """The tokenizer is trained after the split, but a word is at least one token, and so are 16 bytes."""
    tokens = 0
    for count, text in enumerate(texts, 1):
        tokens += max(len(text.split()), len(text.encode()) // 16) + 1
        if tokens >= ENOUGH_TOKENS:
            return count
    return None


def _texts(state: State) -> Iterator[tuple[np.ndarray, pa.ChunkedArray]]:
    """Each batch's draws and texts."""
    batches = (batch for part in state.input for batch in part.batches((*COLUMNS, "text")))
    return ((draws(batch), batch["text"]) for batch in batches)


def is_validation(documents: pa.Table, cutoff: int) -> np.ndarray:
    if HELD_OUT in documents.column_names:
        return documents[HELD_OUT].to_numpy()
    return draws(documents) < np.uint64(cutoff)


def draws(documents: pa.Table) -> np.ndarray:
    return np.where(_train_only(documents), NEVER, ids.hashes(documents["id"], ids.Purpose.VALIDATION))


def shortfall(state: State) -> str | None:
    """What to tell the user if too few documents can be held out."""
    documents, fraction = _size(state), _fraction(state)
    if fraction == 0 or documents < 2:
        return None
    if (eligible := _eligible(state)) < (wanted := max(1, round(fraction * documents))):
        outcome = f"the validation split has {eligible:,}" if eligible else "there is no validation split"
        return (
            f"{outcome}, where shards.validation_fraction asks for {wanted:,} of {documents:,} documents: "
            "the rest may resemble training text. A lower dedup.threshold removes more such near-copies"
        )
    if HELD_OUT in state.input[0].schema().names and not pc.any(read(state.input, [HELD_OUT])[0]).as_py():
        return "there is no validation split: raise shards.validation_fraction or select.tokens"
    return None


def _size(state: State) -> int:
    return sum(part.rows for part in state.input)


def _eligible(state: State) -> int:
    """How many documents may be held out."""
    columns = storage.each(lambda part: read([part], ["train_only"]), state.input, near=state.build.output)
    return sum(int((~_train_only(column)).sum()) for column in columns)


def _train_only(documents: pa.Table) -> np.ndarray:
    return documents["train_only"].fill_null(False).to_numpy()

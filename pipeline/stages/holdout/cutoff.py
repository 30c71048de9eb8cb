"""Finds the validation cutoff, in one pass over the documents that `train` would take.

Split hashes are uniform, so a cutoff of f * 2**64 holds out a fraction f. A document is eligible unless its
hash is NEVER, which marks rewrites and documents that may resemble training text.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from webtext.pipeline.common import split
from webtext.pipeline.common.split import NEVER
from webtext.schemas.settings import MAIN, TRAIN

# If a smaller share is eligible, the cutoff is raised to make up for the rest. It is not raised for a few,
# because builds hold out the same ids only if they have the same cutoff.
NEARLY_ALL = 0.9

USUAL_FRACTION = 0.005  # "auto" holds out this share of the documents,
ENOUGH_TOKENS = 70_000  # or more, until llm.c has a batch of 64 x 1,024,
SMALL_CORPUS_SHARE = 1 / 20  # or until this share of the text is held out


class Cutoff(NamedTuple):
    value: int
    note: str | None = None  # if too few documents can be held out


def find_cutoff(batches: Iterable[np.ndarray], setting: float | Literal["auto"]) -> Cutoff:
    """`batches` hold CANDIDATE records, and `setting` is shards.validation_fraction.

    The fraction counts all documents but rewrites, though only eligible ones are held out. Given two
    documents or more, neither split is empty.
    """
    documents = rewrites = eligible = total_bytes = highest = 0
    lowest = None  # the ENOUGH_TOKENS records with the lowest hashes, which have at least that many tokens
    for batch in batches:
        rewrites += int(batch["is_rewrite"].sum())
        hashes, sizes = (batch[name][~batch["is_rewrite"]] for name in ("split_hash", "bytes"))
        documents, eligible = documents + len(hashes), eligible + int((hashes != NEVER).sum())
        total_bytes, highest = total_bytes + int(sizes.sum()), max(highest, int(hashes.max(initial=0)))
        lowest = _lowest_hashes(batch if lowest is None else np.concatenate([lowest, _lowest_hashes(batch)]))

    fraction = USUAL_FRACTION if setting == "auto" else setting
    if fraction and documents < 2 and rewrites:
        return Cutoff(0, "there is no validation split, since rewrites are never held out")
    if lowest is None or fraction == 0 or documents < 2:
        return Cutoff(0)
    note = _shortfall(documents, eligible, fraction)
    if not eligible:
        return Cutoff(0, note)
    if eligible < NEARLY_ALL * documents:
        fraction *= documents / eligible
    lowest = lowest[lowest["split_hash"].argsort()]
    # Above the lowest hash and not above the highest, so that each split gets a document.
    cutoff = min(max(int(fraction * 2**64), int(lowest["split_hash"][0]) + 1), highest)
    return Cutoff(max(cutoff, _cutoff_for_enough(lowest, total_bytes)) if setting == "auto" else cutoff, note)


def _lowest_hashes(records: np.ndarray) -> np.ndarray:
    hashes = records["split_hash"]
    highest = np.partition(hashes, ENOUGH_TOKENS)[ENOUGH_TOKENS] if len(hashes) > ENOUGH_TOKENS else NEVER
    return records[hashes < highest]


def _cutoff_for_enough(lowest: np.ndarray, total_bytes: int) -> int:
    """The lowest cutoff that holds out enough tokens, or else a small corpus's share of the bytes."""
    # The tokenizer is not trained yet, but a word is at least one token, and so are 16 bytes.
    tokens = (np.maximum(lowest["words"], lowest["bytes"] // 16) + 1).cumsum()
    before = np.concatenate([[0], lowest["bytes"].cumsum()])
    count = min(
        tokens.searchsorted(ENOUGH_TOKENS) + 1,
        before.searchsorted(total_bytes * SMALL_CORPUS_SHARE),
        before.searchsorted(total_bytes / 2) - 1,  # one huge document must not take the corpus with it
    )
    return int(lowest["split_hash"][count - 1]) + 1 if count > 0 else 0


def _shortfall(documents: int, eligible: int, fraction: float) -> str | None:
    if eligible >= (wanted := max(1, round(fraction * documents))):
        return None
    outcome = f"the validation split has {eligible:,}" if eligible else "there is no validation split"
    return (
        f"{outcome}, where shards.validation_fraction asks for {wanted:,} of {documents:,} documents: "
        "the rest may resemble training text. A lower dedup.threshold removes more such near-copies"
    )


def held_out_hashes(listed: pa.Table, cutoff: int) -> np.ndarray:
    hashes = listed["split_hash"].to_numpy()
    return hashes[split.is_held_out(hashes, split.copies(listed, TRAIN), cutoff)]


def rewrites_of(held_out: Iterable[np.ndarray], documents: pa.Table, sources: Sequence[str]) -> np.ndarray:
    """Which documents are rewrites of those with these split hashes. An original may be in any source."""
    found = split.is_rewrite(documents)
    if found.any():
        originals = documents[split.ORIGINAL_ID].filter(found)
        hashes = np.array([split.split_hashes_in(source, originals) for source in {MAIN, *sources}])
        is_held_out = np.zeros(len(originals), bool)
        for some in held_out:
            is_held_out |= np.isin(hashes, some).any(axis=0)
        found[found] = is_held_out
    return found

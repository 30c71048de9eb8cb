"""Finds the draw below which documents are held out, in one pass over those that `train` would take."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from webtext.pipeline.common import split
from webtext.pipeline.common.split import NEVER
from webtext.schemas.settings import MAIN, TRAIN

NEARLY_ALL = 0.9  # while this share is eligible the cutoff stays put, so other builds hold out the same ids

USUAL_FRACTION = 0.005  # "auto" holds out this share of the documents,
ENOUGH_TOKENS = 70_000  # or more, until llm.c has a batch of 64 x 1,024,
SMALL_CORPUS_SHARE = 1 / 20  # or until this share of the text is held out


class Cutoff(NamedTuple):
    draw: int
    note: str | None = None  # if too few documents can be held out


def find_cutoff(batches: Iterable[np.ndarray], setting: float | Literal["auto"]) -> Cutoff:
    """Given two documents or more, neither split is empty. The batches are of budget's CANDIDATE records.

    The fraction is a share of all the documents but rewrites, and is taken from the eligible ones.
    """
    documents = rewrites = eligible = total_bytes = highest = 0
    lowest = None  # the documents with the lowest draws. Each has a token, so ENOUGH_TOKENS of them will do
    for batch in batches:
        rewrites += int(batch["is_rewrite"].sum())
        draws, sizes = (batch[name][~batch["is_rewrite"]] for name in ("draw", "bytes"))
        documents, eligible = documents + len(draws), eligible + int((draws != NEVER).sum())
        total_bytes, highest = total_bytes + int(sizes.sum()), max(highest, int(draws.max(initial=0)))
        lowest = _lowest_draws(batch if lowest is None else np.concatenate([lowest, _lowest_draws(batch)]))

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
    lowest = lowest[lowest["draw"].argsort()]
    cutoff = min(max(int(fraction * 2**64), int(lowest["draw"][0]) + 1), highest)
    return Cutoff(max(cutoff, _cutoff_for_enough(lowest, total_bytes)) if setting == "auto" else cutoff, note)


def _lowest_draws(records: np.ndarray) -> np.ndarray:
    draws = records["draw"]
    highest = np.partition(draws, ENOUGH_TOKENS)[ENOUGH_TOKENS] if len(draws) > ENOUGH_TOKENS else NEVER
    return records[draws < highest]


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
    return int(lowest["draw"][count - 1]) + 1 if count > 0 else 0


def _shortfall(documents: int, eligible: int, fraction: float) -> str | None:
    if eligible >= (wanted := max(1, round(fraction * documents))):
        return None
    outcome = f"the validation split has {eligible:,}" if eligible else "there is no validation split"
    return (
        f"{outcome}, where shards.validation_fraction asks for {wanted:,} of {documents:,} documents: "
        "the rest may resemble training text. A lower dedup.threshold removes more such near-copies"
    )


def held_out_draws(listed: pa.Table, cutoff: int) -> np.ndarray:
    draws = listed["draw"].to_numpy()
    return draws[(draws < np.uint64(cutoff)) & (split.copies(listed, TRAIN) > 0)]


def rewrites_of(held_out: Iterable[np.ndarray], documents: pa.Table, sources: Sequence[str]) -> np.ndarray:
    """Which documents are rewrites of those with these draws. An original's id may be from any source."""
    found = split.is_rewrite(documents)
    if found.any():
        originals = documents[split.ORIGINAL_ID].filter(found)
        draws = np.array([split.draws_in(source, originals) for source in {MAIN, *sources}])
        is_held_out = np.zeros(len(originals), bool)
        for some in held_out:
            is_held_out |= np.isin(draws, some).any(axis=0)
        found[found] = is_held_out
    return found

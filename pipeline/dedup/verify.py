"""The middle steps: choose a few rivals for each document, fetch their text, and compare exactly."""

import numpy as np
import pyarrow as pa

from webtext.pipeline.dedup import jaccard, minhash, verdicts
from webtext.pipeline.dedup.channels import (
    CANDIDATES,
    COPIES,
    LISTENERS,
    MEMBERS,
    NOMINEES,
    SIGNATURES,
    piece_of,
    row_of,
)
from webtext.pipeline.dedup.pieces import Piece
from webtext.pipeline.dedup.sorting import places
from webtext.pipeline.engine.task import Task
from webtext.pipeline.ngrams import join

TEXTS = "texts"
ESTIMATE_MARGIN = 0.15  # three standard deviations: a pair that looks less alike is not compared
BEST_RANKED = 4  # rivals of a document, which are the likeliest to be kept
MOST_ALIKE = 3  # more rivals, which are the likeliest to reach the threshold
PAIRS_AT_ONCE = 1 << 14


def choose_rivals(task: Task[Piece]) -> None:
    candidates = _candidates(task)
    CANDIDATES.save(task, candidates)
    _listen(task, candidates["rival"], candidates["rank"], wants_text=True)
    copies = COPIES.load(task)
    _listen(task, copies["rival"], copies["rank"], wants_text=False)


def send_texts(task: Task[Piece]) -> None:
    """A text goes to each piece once, however many documents there are compared with it."""
    listeners = LISTENERS.receive(task)
    LISTENERS.send(task, task.index, listeners)
    requests = listeners[listeners["wants_text"]]
    if not len(requests):
        return
    addresses, wanted = np.unique(requests["address"], return_inverse=True)
    texts = pa.table({"address": addresses, "text": _texts(task.piece, row_of(addresses)).combine_chunks()})
    for piece in np.unique(requests["piece"]):
        task.send(piece, texts.take(wanted[requests["piece"] == piece]), TEXTS)


def compare_texts(task: Task[Piece]) -> None:
    candidates = CANDIDATES.load(task)
    candidates = candidates[np.argsort(candidates["rival"])]
    rows, own_rows = np.unique(candidates["row"], return_inverse=True)
    own = jaccard.shingle_sets(_texts(task.piece, rows).chunks)
    rivals = np.ascontiguousarray(candidates["rival"])
    for batch in task.receive_batches(TEXTS):
        their_rows, pairs = join(batch["address"].to_numpy(), rivals)
        theirs = jaccard.shingle_sets([batch["text"]])
        candidates["similarity"][pairs] = jaccard.similarities(own, own_rows[pairs], theirs, their_rows)
    task.tally("pairs_compared", len(candidates))
    edges = candidates[candidates["similarity"] >= task.settings.dedup.threshold]
    verdicts.open_first_round(task, edges)


def _candidates(task: Task[Piece]) -> np.ndarray:
    members, received = MEMBERS.load(task), NOMINEES.receive(task)
    if not len(members):
        return np.empty(0, CANDIDATES.dtype)
    documents = SIGNATURES.load(task)
    _, firsts, leader_of = np.unique(received["address"], return_index=True, return_inverse=True)
    by_rank = np.argsort(received["rank"][firsts])
    leaders, leader_of = received[firsts[by_rank]], np.argsort(by_rank)[leader_of]

    by_key = np.argsort(received["key"])
    member, seat = join(members["key"], received["key"][by_key])
    # Each pair as one number. Of its repeats the first counts: one from a small bucket, if there is any.
    codes = members["row"].astype(np.int64)[member] << 32
    codes |= (leader_of << 1 | received["crowded"])[by_key][seat]
    codes.sort()
    codes = codes[np.diff(codes >> 1, prepend=-1) != 0]
    outranked_by = np.searchsorted(leaders["rank"], documents["rank"])
    codes = codes[row_of(codes) >> 1 < outranked_by[codes >> 32]]
    row, leader, crowded = codes >> 32, row_of(codes) >> 1, codes & 1

    sketches, their_sketches = minhash.sketches_of(documents["signature"]), leaders["sketch"].copy()
    estimates = np.empty(len(row))
    for start in range(0, len(row), PAIRS_AT_ONCE):
        run = slice(start, start + PAIRS_AT_ONCE)
        estimates[run] = minhash.estimate_similarity(sketches[row[run]], their_sketches[leader[run]])
    plausible = np.flatnonzero(estimates >= task.settings.dedup.threshold - ESTIMATE_MARGIN)
    is_best_ranked = places(row[plausible]) < BEST_RANKED
    rest = plausible[~is_best_ranked]
    rest = rest[np.argsort(crowded[rest] - estimates[rest], kind="stable")]
    chosen = np.concatenate([plausible[is_best_ranked], rest[places(row[rest]) < MOST_ALIKE]])
    rival = leader[chosen]
    return CANDIDATES.records(row=row[chosen], rival=leaders["address"][rival], rank=leaders["rank"][rival])


def _listen(task: Task[Piece], addresses: np.ndarray, ranks: np.ndarray, *, wants_text: bool) -> None:
    addresses, firsts = np.unique(addresses, return_index=True)
    records = LISTENERS.records(
        address=addresses, rank=ranks[firsts], piece=task.index, wants_text=wants_text
    )
    LISTENERS.send(task, piece_of(addresses), records)


def _texts(piece: Piece, rows: np.ndarray) -> pa.ChunkedArray:
    """The texts in these rows, which are in ascending order."""
    chunks = []
    for start, batch in piece.batches(["text"]) if len(rows) else ():
        first, last = np.searchsorted(rows, [start, start + len(batch)])
        chunks += batch["text"].take(rows[first:last] - start).cast(pa.large_string()).chunks
    return pa.chunked_array(chunks, pa.large_string())

"""The middle phases: choose a few rivals for each document, fetch their text, and compare exactly."""

import numpy as np
import pyarrow as pa

from webtext.pipeline.common.matching import minhash
from webtext.pipeline.common.matching.keyed import join, places
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.dedup import buckets, jaccard, verdicts
from webtext.pipeline.stages.dedup.channels import (
    CANDIDATES,
    COPIES,
    EDGES,
    LISTENERS,
    MEMBERS,
    NOMINEES,
    UNCHECKED,
    address_of,
    piece_of,
    row_of,
)
from webtext.pipeline.stages.dedup.pieces import MinHashPiece

TEXTS, OWN_TEXTS = "texts", "own_texts"  # channels
ESTIMATE_ERROR = 0.15  # three standard deviations: a pair that falls shorter is not compared
BEST_RANKED = 8  # rivals of a document, which are the likeliest to be kept
MOST_ALIKE = 4  # more rivals, which are the likeliest to reach the threshold
PAIRS_AT_ONCE = 1 << 14


def choose_rivals(task: Task[MinHashPiece]) -> None:
    candidates, edges = _candidates(task), EDGES.receive(task)
    _, firsts = np.unique(edges[["row", "rival"]], return_index=True)  # a pair may meet in several buckets
    edges = edges[firsts]
    CANDIDATES.save(task, np.concatenate([candidates, edges]))
    UNCHECKED.send(task, task.index, UNCHECKED.receive(task))
    _listen(task, candidates["rival"], wants_text=True)
    _listen(task, edges["rival"])
    _listen(task, COPIES.load(task)["rival"], for_ledger=True)


def send_texts(task: Task[MinHashPiece]) -> None:
    """A text goes to each piece once, however many documents there are compared with it."""
    UNCHECKED.save(task, UNCHECKED.receive(task))
    listeners = LISTENERS.receive(task)
    LISTENERS.send(task, task.index, listeners)
    requests, own_rows = listeners[listeners["wants_text"]], np.unique(_to_compare(task)["row"])
    addresses = np.union1d(requests["address"], address_of(task, own_rows))
    if not len(addresses):
        return
    texts = pa.table(
        {
            "address": addresses,
            "text": task.piece.take(row_of(addresses), ["text"])["text"].cast(pa.large_string()),
        }
    )
    task.send(task.index, texts.take(row_of(addresses).searchsorted(own_rows)), OWN_TEXTS)
    for piece in np.unique(requests["piece"]):
        wanted = addresses.searchsorted(requests["address"][requests["piece"] == piece])
        task.send(piece, texts.take(wanted), TEXTS)


def _to_compare(task: Task[MinHashPiece]) -> np.ndarray:
    candidates = CANDIDATES.load(task)
    return candidates[candidates["similarity"] == 0]


def compare_texts(task: Task[MinHashPiece]) -> None:
    candidates = CANDIDATES.load(task)
    known, candidates = candidates[candidates["similarity"] > 0], candidates[candidates["similarity"] == 0]
    candidates = candidates[np.argsort(candidates["rival"])]
    own_rows = np.unique(candidates["row"], return_inverse=True)[1]
    own = jaccard.shingle_sets([batch["text"] for batch in task.receive_batches(OWN_TEXTS)])
    rivals = np.ascontiguousarray(candidates["rival"])
    for batch in task.receive_batches(TEXTS):
        their_rows, pairs = join(batch["address"].to_numpy(), rivals)
        theirs = jaccard.shingle_sets([batch["text"]])
        candidates["similarity"][pairs] = jaccard.similarities(own, own_rows[pairs], theirs, their_rows)
    task.tally("pairs_compared", len(candidates))
    edges = candidates[candidates["similarity"] >= task.piece.threshold]
    verdicts.open_first_round(task, np.concatenate([known, edges]))


def _candidates(task: Task[MinHashPiece]) -> np.ndarray:
    members = MEMBERS.load(task)
    if not len(members):
        return np.empty(0, CANDIDATES.dtype)
    documents = buckets.load_documents(task)
    leaders, rows, rivals, crowded = _pair_up(members, NOMINEES.receive(task), documents["rank"])
    ours, theirs = minhash.sketches_of(documents["signature"]), leaders["sketch"].copy()
    margins = np.empty(len(rows))
    for start in range(0, len(rows), PAIRS_AT_ONCE):
        run = slice(start, start + PAIRS_AT_ONCE)
        margins[run] = minhash.estimate_similarity(ours[rows[run]], theirs[rivals[run]])
    margins -= task.piece.threshold

    plausible = np.flatnonzero(margins >= -ESTIMATE_ERROR)
    plausible = plausible[np.argsort(margins[plausible] < 0, kind="stable")]  # by rank, doubtful ones last
    is_best_ranked = places(rows[plausible]) < BEST_RANKED
    rest = plausible[~is_best_ranked]
    rest = rest[np.lexsort((-margins[rest], crowded[rest]))]
    chosen = np.concatenate([plausible[is_best_ranked], rest[places(rows[rest]) < MOST_ALIKE]])

    # What the limits hide must not reach validation: a pair left out here, or anyone in a crowd of the like.
    left_out = np.setdiff1d(rest, chosen, assume_unique=True)
    unsure = np.concatenate([left_out, plausible[crowded[plausible] == 1]])
    unchecked = np.union1d(address_of(task, rows[unsure]), leaders["address"][rivals[unsure]])
    UNCHECKED.send(task, piece_of(unchecked), UNCHECKED.records(address=unchecked))
    rival = rivals[chosen]
    return CANDIDATES.records(row=rows[chosen], rival=leaders["address"][rival], rank=leaders["rank"][rival])


def _pair_up(members: np.ndarray, elected: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct leaders, in order of rank. Then, for each distinct pair of a row and a leader that
    outranks it: the row, the leader's index, and whether the two met only in crowded buckets."""
    _, firsts, leader_of = np.unique(elected["address"], return_index=True, return_inverse=True)
    by_rank = np.argsort(elected["rank"][firsts])
    leaders, leader_of = elected[firsts[by_rank]], np.argsort(by_rank)[leader_of]
    by_key = np.argsort(elected["key"])
    member, seat = join(members["key"], elected["key"][by_key])
    packed = members["row"].astype(np.int64)[member] << 32  # all three in one number, which sorts fast
    packed |= (leader_of << 1 | elected["crowded"])[by_key][seat]
    packed.sort()
    packed = packed[np.diff(packed >> 1, prepend=-1) != 0]
    rows, rivals = packed >> 32, (packed & 0xFFFFFFFF) >> 1
    outranks = rivals < np.searchsorted(leaders["rank"], ranks)[rows]
    return leaders, rows[outranks], rivals[outranks], packed[outranks] & 1


def _listen(task: Task[MinHashPiece], addresses: np.ndarray, **flags: bool) -> None:
    addresses = np.unique(addresses)
    LISTENERS.send(task, piece_of(addresses), LISTENERS.records(address=addresses, piece=task.index, **flags))

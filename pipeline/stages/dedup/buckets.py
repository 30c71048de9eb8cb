"""The first four phases: find exact copies, and the leaders of each LSH bucket.

A bucket's leaders are its best-ranked documents, and only they are compared with its members. So a bucket
of any size costs linear time. No piece sends more than a few records for one bucket, so none swamps a task.

Copies of one template crowd buckets without being near-duplicates, and two of them that are could hide there.
What tells such a pair from the crowd is signature values that few others have. So a document in a crowded
bucket also joins one bucket for each single value, which counts only if it stays small.

Most short documents join buckets of another kind instead: see short.py.
"""

import numpy as np

from webtext.pipeline.common.ids import ranges
from webtext.pipeline.common.matching import minhash
from webtext.pipeline.common.matching.keyed import first_of_group, is_among, join, places
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.dedup import ranks, short
from webtext.pipeline.stages.dedup.channels import (
    COPIES,
    MEMBERS,
    NOMINEES,
    ORIGINALS,
    RANKS,
    SIGNED,
    SIZES,
    address_of,
    piece_of,
)
from webtext.pipeline.stages.dedup.pieces import MinHashPiece

LEADERS = 4  # of a bucket. With more members it is crowded


def count_buckets(task: Task[MinHashPiece]) -> None:
    is_own = task.piece.build == ranks.THIS_BUILD  # and so signed already
    found, signed = [np.empty(0, ranks.RANK)], []
    for _, batch in task.piece.batches([*ranks.COLUMNS, "source" if is_own else "text"]):
        found.append(ranks.ranks_of(batch, task.piece.build, task.settings.source_names))
        if not is_own:
            signed.append(minhash.sign(batch["text"], task.piece.scheme))
            SIGNED.save(task, signed[-1])
        task.advance(len(batch))
    RANKS.save(task, own_ranks := RANKS.records(rank=np.concatenate(found)))
    documents = _joined(task, own_ranks, np.concatenate([SIGNED.load(task), *signed]))
    originals = _best_copies(task, documents)
    originals = originals[originals["address"] == address_of(task, np.arange(len(documents)))]
    digest_starts = originals["digest"].astype("S8").view(np.uint64)
    ORIGINALS.send(task, ranges(digest_starts, task.partitions), originals)
    banded = documents["signature"][short.may_resemble_long(documents, task.piece.threshold)]
    keys = np.append(minhash.band_keys(banded, task.piece.scheme), short.shingle_keys(documents))
    keys, sizes = np.unique(keys, return_counts=True)
    records = SIZES.records(key=keys, piece=task.index, size=np.minimum(sizes, short.TOO_COMMON))
    SIZES.send(task, ranges(keys, task.partitions), records)


def load_documents(task: Task[MinHashPiece]) -> np.ndarray:
    return _joined(task, RANKS.load(task), SIGNED.load(task))


def _joined(task: Task[MinHashPiece], ranked: np.ndarray, signed: np.ndarray) -> np.ndarray:
    """The piece's RANKS and SIGNED as one record for each document. Short ones are signed again."""
    documents = np.empty(len(signed), RANKS.dtype.descr + SIGNED.dtype.descr)
    documents["rank"], documents[list(SIGNED.dtype.names or ())] = ranked["rank"], signed
    if (is_short := documents["size"] > 0).any():
        sets = minhash.few_shingles(documents[is_short])
        documents["signature"][is_short] = minhash.signatures_of(sets, task.piece.scheme)
    return documents


def add_up_buckets(task: Task[int]) -> None:
    originals = ORIGINALS.receive(task)
    best = first_of_group(originals["digest"], np.argsort(originals["rank"]))
    outranked = best != np.arange(len(best))
    ORIGINALS.send(task, piece_of(originals["address"][outranked]), originals[best[outranked]])
    sizes = SIZES.receive(task)
    buckets = np.unique(sizes["key"], return_inverse=True)[1]
    totals = np.bincount(buckets, sizes["size"])[buckets]
    shared = sizes[totals > 1]
    shared["size"] = np.minimum(totals[totals > 1], short.TOO_COMMON)
    SIZES.send(task, shared["piece"], shared)


def nominate_leaders(task: Task[MinHashPiece]) -> None:
    """Sets exact copies aside. Sends one more nominee than there are leaders, so that a crowd shows."""
    documents, scheme = load_documents(task), task.piece.scheme
    sizes = SIZES.receive(task)
    sizes = sizes.take(np.argsort(sizes["key"]))
    rows = _set_copies_aside(task, documents)
    rows = rows[np.argsort(documents["rank"][rows])]
    is_uncounted = short.join_buckets(task, documents, rows, sizes)  # so any of its bands may be shared
    is_banded = is_uncounted | short.may_resemble_long(documents, task.piece.threshold)[rows]
    rows, is_uncounted = rows[is_banded], is_uncounted[is_banded]
    signatures = documents["signature"][rows]
    nominees = NOMINEES.records(
        address=address_of(task, rows), rank=documents["rank"][rows], sketch=minhash.sketches_of(signatures)
    )

    def nominate(members: np.ndarray, keys: np.ndarray) -> np.ndarray:
        is_best = places(keys) <= LEADERS
        best = nominees.take(members[is_best])
        best["key"] = keys[is_best]
        NOMINEES.send(task, ranges(best["key"], task.partitions), best)
        return MEMBERS.records(key=best["key"], row=rows[members[is_best]])

    keys = minhash.band_keys(signatures, scheme).ravel()
    shared = np.flatnonzero(is_among(keys, sizes["key"]))  # few are, and a search for each is slow
    buckets = sizes["key"].searchsorted(keys[shared])
    is_joined = np.repeat(is_uncounted, scheme.bands)
    is_joined[shared] = True
    members = np.flatnonzero(is_joined) // scheme.bands
    nominate(members, keys[is_joined])
    memberships = [MEMBERS.records(key=keys[is_joined], row=rows[members])]

    crowded = np.zeros((len(rows), scheme.bands), bool)
    crowded.flat[shared] = sizes["size"][buckets] > LEADERS
    in_a_crowd = crowded.any(axis=1)
    for band in range(scheme.bands):
        members = np.flatnonzero(in_a_crowd & ~crowded[:, band])  # no value of a crowded band is rare
        for permutation in range(band * scheme.band_length, (band + 1) * scheme.band_length):
            if len(members):
                keys = minhash.value_keys(signatures[members, permutation], permutation)
                memberships.append(nominate(members, keys))
    if task.piece.build == ranks.THIS_BUILD:
        MEMBERS.save(task, np.concatenate(memberships))


def elect_leaders(task: Task[int]) -> None:
    """Tells each piece the leaders that outrank some document of its own."""
    short.compare_in_buckets(task)
    nominees = NOMINEES.receive(task)
    keys, buckets, sizes = np.unique(nominees["key"], return_inverse=True, return_counts=True)
    crowded = sizes > LEADERS
    is_common_value = crowded & (keys & 1 == 1)
    order = np.flatnonzero(((sizes > 1) & ~is_common_value)[buckets])
    order = order[np.lexsort((nominees["rank"][order], buckets[order]))]
    buckets, pieces = buckets[order], piece_of(nominees["address"][order])
    starts = np.searchsorted(buckets, buckets)
    is_last_of_its_piece = places((buckets << 32 | pieces)[::-1])[::-1] == 0  # within a bucket
    asking = np.flatnonzero(is_last_of_its_piece)
    for place in range(LEADERS):
        asking = asking[asking > starts[asking] + place]
        leaders = nominees.take(order[starts[asking] + place])
        leaders["crowded"] = crowded[buckets[asking]]
        NOMINEES.send(task, pieces[asking], leaders)


def _best_copies(task: Task[MinHashPiece], documents: np.ndarray) -> np.ndarray:
    """For each document, the piece's best one with the same words."""
    best = first_of_group(documents["digest"], np.argsort(documents["rank"]))
    return ORIGINALS.records(
        digest=documents["digest"], rank=documents["rank"][best], address=address_of(task, best)
    )


def _set_copies_aside(task: Task[MinHashPiece], documents: np.ndarray) -> np.ndarray:
    """Returns the rows that go on to MinHash: those that are no copies, and have words."""
    originals = _best_copies(task, documents)
    elsewhere = np.sort(ORIGINALS.receive(task), order="digest")
    outranked, winners = join(originals["digest"], elsewhere["digest"])
    originals[outranked] = elsewhere[winners]
    rows = np.arange(len(documents))
    is_copy = originals["address"] != address_of(task, rows)
    if task.piece.build == ranks.THIS_BUILD:
        copies = COPIES.records(row=rows, rival=originals["address"], rank=originals["rank"])
        COPIES.save(task, copies[is_copy])
    return rows[~is_copy & (documents["signature"] != minhash.NO_VALUE).any(axis=1)]

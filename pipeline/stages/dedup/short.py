"""Short documents, whose shingles take less room than their signatures, are compared without MinHash.

Order all shingles from rare to common. If two documents are similar, the first shingle that they share comes
early in both, or too few would be left to share. So a document joins the buckets of its few rarest shingles,
and brings all its shingles along. The members of a bucket are compared there, each with each.

    threshold 0.7    a: x p q r s t    b: y p q r s t    Each joins two buckets, and they meet in p's.

MinHash takes over where such a bucket is too large, and for a document that could resemble a long one.
"""

from typing import NamedTuple, cast

import numpy as np

from webtext.kernels.compiling import lean_kernel
from webtext.pipeline.common.ids import ranges
from webtext.pipeline.common.matching import minhash
from webtext.pipeline.common.matching.keyed import join, places
from webtext.pipeline.common.matching.minhash import FEW_SHINGLES
from webtext.pipeline.common.matching.words import Hashes
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.dedup import jaccard, ranks
from webtext.pipeline.stages.dedup.channels import EDGES, SHORT, UNCHECKED, address_of, piece_of, row_of
from webtext.pipeline.stages.dedup.pieces import MinHashPiece

TOO_COMMON = 1000  # documents that have a shingle
RIVALS = 3  # that a document keeps from one bucket


class _Findings(NamedTuple):
    """By member of a bucket."""

    rivals: np.ndarray  # up to RIVALS similar members that outrank it, then -1
    similarities: np.ndarray
    is_beaten: np.ndarray  # by a member that is not beaten itself
    is_unchecked: np.ndarray  # a similar pair that it belongs to was left out


def may_resemble_long(documents: np.ndarray, threshold: float) -> np.ndarray:
    """True for long documents too."""
    return (documents["size"] == 0) | (documents["size"] / (FEW_SHINGLES + 1) >= threshold)


def shingle_keys(documents: np.ndarray) -> np.ndarray:
    """Those of every short document, end to end."""
    return minhash.scramble(minhash.few_shingles(documents).values)


def join_buckets(
    task: Task[MinHashPiece], documents: np.ndarray, rows: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Sends these rows to their buckets. Returns which of them have one that is too large.

    `sizes` are those of the buckets with several members, in order of key.
    """
    documents = documents[rows]
    keys = shingle_keys(documents)
    owners = np.repeat(np.arange(len(rows)), documents["size"])
    counts = np.ones(len(keys), np.int64)
    shared, buckets = join(keys, sizes["key"])
    counts[shared] = sizes["size"][buckets]
    order = np.lexsort((keys, counts, owners))
    keys, counts, size = keys[order], counts[order], documents["size"][owners]
    left = size - places(owners)
    is_early = left / size >= task.piece.threshold
    sent = is_early & (counts > 1) & (counts < TOO_COMMON)
    members = SHORT.records(key=keys[sent], address=address_of(task, rows[owners[sent]]), left=left[sent])
    for name in ("rank", "size", "shingles"):
        members[name] = documents[name][owners[sent]]
    SHORT.send(task, ranges(members["key"], task.partitions), members)
    return np.isin(np.arange(len(rows)), owners[is_early & (counts >= TOO_COMMON)])


def compare_in_buckets(task: Task[int]) -> None:
    members = SHORT.receive(task)
    if not len(members):
        return
    members = members[np.lexsort((members["rank"], members["key"]))]
    shape = len(members), RIVALS
    found = _Findings(np.full(shape, -1), np.zeros(shape), *np.zeros((2, len(members)), bool))
    outranking = np.where(
        ranks.builds_of(members["rank"].copy()) == ranks.THIS_BUILD, places(members["key"]), 0
    )
    sets, left = minhash.few_shingles(members), members["left"].astype(np.int64)
    threshold = cast(float, task.settings.dedup.threshold)
    _find_rivals(sets, outranking, left, threshold, found)

    member, seat = np.nonzero(found.rivals >= 0)
    addresses, rivals = members["address"][member], found.rivals[member, seat]
    edges = EDGES.records(
        row=row_of(addresses),
        rival=members["address"][rivals],
        rank=members["rank"][rivals],
        similarity=found.similarities[member, seat],
    )
    EDGES.send(task, piece_of(addresses), edges)
    unchecked = np.unique(members["address"][found.is_unchecked])
    UNCHECKED.send(task, piece_of(unchecked), UNCHECKED.records(address=unchecked))


@lean_kernel
def _find_rivals(
    sets: Hashes, outranking: np.ndarray, left: np.ndarray, threshold: float, found: _Findings
) -> None:
    """Compares each member with the `outranking` ones before it, first those likely to stay: the unbeaten.

    A pair that has too few shingles `left` to be similar is skipped: if it is, it met in an earlier bucket.
    """
    for member in range(len(left)):
        count, size = 0, sets.offsets[member + 1] - sets.offsets[member]
        for beaten in range(2):
            for other in range(member - outranking[member], member):
                most = min(left[member], left[other])
                least_union = size + sets.offsets[other + 1] - sets.offsets[other] - most
                if found.is_beaten[other] != beaten or most / least_union < threshold:
                    continue
                similarity = jaccard.similarity(sets, member, sets, other)
                if similarity >= threshold and count < RIVALS:
                    found.rivals[member, count], found.similarities[member, count] = other, similarity
                    found.is_beaten[member] |= not beaten
                    count += 1
                elif similarity >= threshold:
                    found.is_unchecked[member] = found.is_unchecked[other] = True

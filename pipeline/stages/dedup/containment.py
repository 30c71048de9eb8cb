"""Keeps out of validation each document that lies mostly inside others, such as an article in a digest.

Jaccard similarity misses these, as the other documents are much longer. So each text is sampled by winnowing:
of every WINDOW n-grams in a row, the one with the least hash is a fingerprint. Two texts that share 50 words
then share a fingerprint. A document is contained if other kept documents have many of its fingerprints.
"""

import numpy as np
import pyarrow as pa

from webtext.kernels.compiling import lean_kernel
from webtext.pipeline.common.ids import ranges
from webtext.pipeline.common.matching.keyed import is_among, places
from webtext.pipeline.common.matching.minhash import scramble
from webtext.pipeline.common.matching.ngrams import hash_ngrams
from webtext.pipeline.common.matching.words import Hashes
from webtext.pipeline.engine.layers import LAYERS
from webtext.pipeline.engine.parts import read
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.dedup.channels import Channel
from webtext.pipeline.stages.dedup.pieces import FINGERPRINTS, UNCUT, MinHashPiece
from webtext.pipeline.stages.dedup.ranks import THIS_BUILD

NGRAM_WORDS, WINDOW = 20, 31
SHARE = 0.4  # of its fingerprints. Under a half, as those across the end of a shared passage are its own
KEY_BYTES = 5  # of a fingerprint. A chance match costs one vote, and so does no harm below a trillion words

FATES = Channel("fates", stays=bool, train_only=bool)  # of every document of a piece, before this check
KEYS = Channel("keys", key=np.uint64)


def fingerprints(words: Hashes) -> pa.Array:
    """Each text's distinct ones, packed in one value."""
    ngrams = hash_ngrams(words, NGRAM_WORDS)
    chosen = Hashes(np.empty(len(ngrams.values), np.uint64), np.zeros_like(ngrams.offsets))
    _winnow(ngrams, chosen)
    counts = np.diff(chosen.offsets)
    keys, rows = scramble(chosen.values[: chosen.offsets[-1]]), np.arange(len(counts)).repeat(counts)
    is_first = places(keys ^ scramble(rows.astype(np.uint64))) == 0
    packed = keys[is_first].view(np.uint8).reshape(-1, 8)[:, :KEY_BYTES].tobytes()
    offsets = KEY_BYTES * rows[is_first].searchsorted(np.arange(len(counts) + 1))
    return pa.Array.from_buffers(
        pa.large_binary(), len(counts), [None, *map(pa.py_buffer, (offsets, packed))]
    )


@lean_kernel
def _winnow(ngrams: Hashes, chosen: Hashes) -> None:
    """`least` is the place of the least hash in the window that ends at `last`. A short text has one."""
    values, count = ngrams.values, 0
    for row in range(len(ngrams.offsets) - 1):
        first, end = ngrams.offsets[row], ngrams.offsets[row + 1]
        least = -WINDOW
        for last in range(max(min(first + WINDOW, end) - 1, first), end):
            if least < first or least <= last - WINDOW:
                least = max(last - WINDOW + 1, first)
                for place in range(least + 1, last + 1):
                    least = place if values[np.uint64(place)] < values[np.uint64(least)] else least
            elif values[np.uint64(last)] < values[np.uint64(least)]:
                least = last
            else:
                continue
            chosen.values[np.uint64(count)] = values[np.uint64(least)]
            count += 1
        chosen.offsets[row + 1] = count


def _keys(task: Task[MinHashPiece], stays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fingerprints of the piece's documents that stay, and the row of each."""
    stored = read([part for part in task.piece.scratch if part.output == FINGERPRINTS])[0].combine_chunks()
    _, offsets, data = (np.frombuffer(buffer or b"", np.uint8) for buffer in stored.buffers())
    ends = offsets.view(np.int64)[: len(stored) + 1]
    keys = np.zeros((ends[-1] // KEY_BYTES, 8), np.uint8)
    keys[:, -KEY_BYTES:] = data[: ends[-1]].reshape(-1, KEY_BYTES)  # the high bytes, which choose a partition
    rows = np.arange(len(stored)).repeat(np.diff(ends) // KEY_BYTES)
    return keys.view(np.uint64).ravel()[stays[rows]], rows[stays[rows]]


def send_fingerprints(task: Task[MinHashPiece], fates: np.ndarray) -> None:
    """One that two documents of the piece have is sent twice, and never more often."""
    FATES.save(task, fates)
    keys = np.sort(_keys(task, fates["stays"])[0])
    keys = keys[np.append([True, True], keys[2:] != keys[:-2])[: len(keys)]]
    # The low bytes are free, and say where the answer is to go.
    KEYS.send(task, ranges(keys, task.partitions), KEYS.records(key=keys | np.uint64(task.index)))


def find_shared_fingerprints(task: Task[int]) -> None:
    received = np.sort(KEYS.receive(task)["key"])
    pieces = received & np.uint64(2 ** (64 - 8 * KEY_BYTES) - 1)
    keys = received ^ pieces
    is_next_equal = keys[1:] == keys[:-1]
    is_shared = np.append(is_next_equal, False) | np.append(False, is_next_equal)
    if len(keys):
        KEYS.send(task, pieces[is_shared], KEYS.records(key=keys[is_shared]))


def write_layers(task: Task[MinHashPiece]) -> None:
    if task.piece.build != THIS_BUILD:
        return
    fates = FATES.load(task)
    keys, rows = _keys(task, fates["stays"])
    shared = np.bincount(rows[is_among(keys, KEYS.receive(task)["key"])], minlength=len(fates))
    is_contained = shared > SHARE * np.bincount(rows, minlength=len(fates))
    train_only = fates["train_only"] | is_contained
    task.tally("contained", is_contained.sum())
    task.tally("train_only", train_only.sum())
    output = UNCUT if task.settings.dedup.passage_words else LAYERS
    for part, own in task.piece.parts():
        stays = fates["stays"][own]
        task.keep_part(part, stays, pa.table({"train_only": train_only[own][stays]}), output)

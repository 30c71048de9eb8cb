"""Computes each document's MinHash signature and fingerprints, which are kept for each part."""

from functools import partial

import numpy as np
import pyarrow as pa

from webtext.pipeline.common.matching import minhash, words
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.stage import Phase, State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.dedup import containment
from webtext.pipeline.stages.dedup.channels import SIGNED
from webtext.pipeline.stages.dedup.pieces import FINGERPRINTS

ANY_THRESHOLD = 0.7  # the permutations are the same for all


def phases(build: Build, scheme: minhash.Scheme) -> list[Phase]:
    return [Phase(sign_part, over=partial(each_part, scheme), cache_key=lambda piece: piece[0].digest)]


def each_part(scheme: minhash.Scheme, state: State) -> list[tuple[Part, minhash.Scheme]]:
    return [(part, scheme) for part in state.input]


def sign_part(task: Task[tuple[Part, minhash.Scheme]]) -> None:
    part, scheme = task.piece
    signatures, fingerprints = [], []
    for batch in part.batches(["text"]):
        for _, texts in words.batches(batch["text"]):
            hashed = words.hash_words(texts)
            signatures.append(minhash.sign_words(texts, hashed, scheme))
            fingerprints.append(containment.fingerprints(hashed))
    task.write(FINGERPRINTS, pa.table({FINGERPRINTS: pa.concat_arrays(fingerprints)}))
    signed = np.concatenate(signatures)
    signed["signature"][signed["size"] > 0] = 0  # a short document's is made again from its shingles
    SIGNED.save(task, signed)
    task.advance(part.rows)

"""Computes each document's MinHash signature. They are kept for each part, and serve any threshold."""

from functools import partial

import numpy as np

from webtext.pipeline.common.matching import minhash
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.stage import Phase, State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.dedup.channels import SIGNED

ANY_THRESHOLD = 0.7  # the permutations are the same for all


def phases(build: Build, scheme: minhash.Scheme) -> list[Phase]:
    return [Phase(sign_part, over=partial(each_part, scheme), cache_key=lambda piece: piece[0].digest)]


def each_part(scheme: minhash.Scheme, state: State) -> list[tuple[Part, minhash.Scheme]]:
    return [(part, scheme) for part in state.input]


def sign_part(task: Task[tuple[Part, minhash.Scheme]]) -> None:
    part, scheme = task.piece
    signed = np.concatenate([minhash.sign(batch["text"], scheme) for batch in part.batches(["text"])])
    signed["signature"][signed["size"] > 0] = 0  # a short document's is made again from its shingles
    SIGNED.save(task, signed)
    task.advance(part.rows)

"""The dedup stage. Phases on pieces of the corpus trade records with phases on partitions of the buckets."""

from collections.abc import Sequence
from typing import Any

from webtext.pipeline.common.matching.minhash import scheme_for
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.stage import Phase, Stage, State, if_sent, partitions
from webtext.pipeline.stages.dedup import buckets, containment, signing, verdicts, verify
from webtext.pipeline.stages.dedup.channels import COPIES
from webtext.pipeline.stages.dedup.passages import rounds
from webtext.pipeline.stages.dedup.pieces import (
    FINGERPRINTS,
    KEEPERS,
    SIGNATURES,
    find_earlier_text,
    partition_bytes,
    pieces,
)
from webtext.schemas.reasons.base import meanings
from webtext.schemas.reasons.dedup import DedupReason
from webtext.schemas.settings.dedup import DedupSettings


def _if_sent_or_copied(state: State) -> Sequence[Any]:
    return pieces(state) if state.current.of(COPIES.name) else if_sent(pieces)(state)


def phases(build: Build, found: object) -> list[Phase]:
    return [
        Phase(buckets.count_buckets, over=pieces, weight=2),
        Phase(buckets.add_up_buckets, over=if_sent(partitions), weight=2),
        Phase(buckets.nominate_leaders, over=if_sent(pieces), weight=2),
        Phase(buckets.elect_leaders, over=if_sent(partitions)),
        Phase(verify.choose_rivals, over=_if_sent_or_copied),
        Phase(verify.send_texts, over=if_sent(pieces), weight=5),
        Phase(verify.compare_texts, over=if_sent(pieces), weight=8),  # and the first round
        *[Phase(verdicts.next_round, over=if_sent(pieces))] * (verdicts.ROUNDS - 2),
        Phase(verdicts.last_round, over=if_sent(pieces)),
        Phase(verdicts.drop_duplicates, over=pieces, weight=2),
        Phase(containment.find_shared_fingerprints, over=if_sent(partitions)),
        Phase(containment.write_layers, over=pieces),
        *(rounds.phases() if build.settings.dedup.passage_words else ()),
    ]


SIGN = Stage(
    "dedup",
    variant="signatures",
    needs=("documents",),
    gives=(SIGNATURES, FINGERPRINTS),
    find=lambda build: scheme_for(signing.ANY_THRESHOLD),
    make_phases=signing.phases,
)

DEDUP = Stage(
    "dedup",
    # What is left of a text that loses a passage must still be as long as its source's filter asks.
    settings=("dedup", "sources", "filter.min_words", "filter.rules", "filter.gopher_quality"),
    needs=("documents",),
    optional_needs=(SIGNATURES, FINGERPRINTS),
    gives=("train_only", KEEPERS),
    reasons=meanings(DedupReason),
    find=find_earlier_text,
    make_phases=phases,
    input_bytes=partition_bytes,
)


def dedup_stages(settings: DedupSettings) -> list[Stage]:
    return [DEDUP] if settings.threshold is None else [SIGN, DEDUP]

"""The dedup stage. Phases on pieces of the corpus trade records with phases on partitions of the buckets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.records import digest
from webtext.pipeline.engine.stage import Phase, Stage, State, if_sent, partitions
from webtext.pipeline.stages.dedup import buckets, verdicts, verify
from webtext.pipeline.stages.dedup.channels import COPIES
from webtext.pipeline.stages.dedup.passages import rounds
from webtext.pipeline.stages.dedup.pieces import partition_bytes, pieces, recipe


def _if_sent_or_copied(state: State) -> Sequence[Any]:
    return pieces(state) if state.current.of(COPIES.name) else if_sent(pieces)(state)


class _DedupStage(Stage):
    def prepare(self, build: Build) -> Stage:
        stage, length = super().prepare(build), build.settings.dedup.passage_words
        if not length:
            return stage
        key = digest([stage.key, length, rounds.least_words(build.settings)])
        return replace(stage, phases=[*self.phases, *rounds.phases()], key=key)


DEDUP = _DedupStage(
    "dedup",
    version="ca469c16",
    recipe=recipe,
    input_bytes=partition_bytes,
    phases=(
        Phase(buckets.sign_documents, over=pieces, weight=12),
        Phase(buckets.add_up_buckets, over=if_sent(partitions), weight=2),
        Phase(buckets.nominate_leaders, over=if_sent(pieces), weight=2),
        Phase(buckets.elect_leaders, over=if_sent(partitions)),
        Phase(verify.choose_rivals, over=_if_sent_or_copied),
        Phase(verify.send_texts, over=if_sent(pieces), weight=5),
        Phase(verify.compare_texts, over=if_sent(pieces), weight=8),  # and the first round
        *[Phase(verdicts.next_round, over=if_sent(pieces))] * (verdicts.ROUNDS - 2),
        Phase(verdicts.last_round, over=if_sent(pieces)),
        Phase(verdicts.write_results, over=pieces, weight=12),
    ),
)

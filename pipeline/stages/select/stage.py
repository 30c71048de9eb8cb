"""The select stage. It has only the phases that the settings call for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from webtext.pipeline.common import split
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import common_schema
from webtext.pipeline.engine.records import digest
from webtext.pipeline.engine.stage import Phase, Stage, State
from webtext.pipeline.stages.select import budget, judging, measuring, verdicts
from webtext.pipeline.stages.select.pieces import Piece, pieces, sources
from webtext.pipeline.stages.select.wishes import Wish, check, check_beforehand, wishes_of
from webtext.pipeline.stages.vocab.encoder import TRAINED_EARLY


@dataclass(frozen=True, kw_only=True)
class _SelectStage(Stage):
    vocab: Stage

    def prepare(self, build: Build) -> Stage:
        wishes, vocab_key = wishes_of(build), None
        check_beforehand(build, wishes)
        phases = []
        if not all(wish.is_nothing for wish in wishes):
            phases.append(Phase(judging.judge, over=partial(_checked_pieces, wishes)))
            if any(wish.has_cut for wish in wishes):
                phases.append(Phase(judging.cut_top, over=partial(sources, wishes), weight=0.2))
            if build.settings.select.tokens:
                vocab = self.vocab.prepare(_without_budget(build))
                phases += budget.phases(wishes, vocab)
                vocab_key = vocab.key, build.settings.shards.validation_fraction
            phases.append(Phase(verdicts.write_verdicts, over=partial(_unless_all_stay, wishes), weight=2))
        phases.append(Phase(measuring.save_scores_of_all, over=partial(_if_all_stay, wishes), weight=0.2))
        return replace(self, phases=phases, key=digest([self.version, wishes, vocab_key]))


def select_stage(vocab: Stage) -> Stage:
    """`vocab` trains the tokenizer, which is needed early if tokens are to be counted."""
    return _SelectStage(
        "select", version="bcdf87bb", phases=(), outputs=(split.COPIES, TRAINED_EARLY), vocab=vocab
    )


def _without_budget(build: Build) -> Build:
    select = msgspec.structs.replace(build.settings.select, tokens=None)
    return replace(build, settings=msgspec.structs.replace(build.settings, select=select))


def _checked_pieces(wishes: Sequence[Wish], state: State) -> list[Piece]:
    if state.input:
        check(wishes, common_schema(state.input))
    return pieces(wishes, state)


def _unless_all_stay(wishes: Sequence[Wish], state: State) -> list[Piece]:
    """With no verdicts, the input goes on without being copied."""
    has_work = state.current.counts.get("unwanted") or any(wish.has_cut for wish in wishes)
    return pieces(wishes, state) if has_work else []


def _if_all_stay(wishes: Sequence[Wish], state: State) -> list[Piece]:
    return [] if state.current.gives_verdicts else pieces(wishes, state)

"""The select stage. It has only the phases that the settings call for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from webtext.pipeline.common import split
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import common_schema
from webtext.pipeline.engine.stage import RECORDS, Phase, Stage, State
from webtext.pipeline.engine.visibility import Visible
from webtext.pipeline.stages.select import budget, judging, measuring, verdicts
from webtext.pipeline.stages.select.pieces import Piece, pieces, sources
from webtext.pipeline.stages.select.wishes import Wish, check, check_beforehand, wishes_of
from webtext.pipeline.stages.vocab.encoder import TRAINED_EARLY
from webtext.schemas.reasons.base import meanings
from webtext.schemas.reasons.select import SelectReason
from webtext.schemas.settings.select import SelectSettings


def select_stage(vocab: Stage) -> Stage:
    """`vocab` trains the tokenizer, which is needed early if tokens are to be counted."""
    return Stage(
        "select",
        settings=("select", "scores", "sources.weight", "sources.epochs", "sources.select"),
        needs=("documents", RECORDS),
        gives=(split.COPIES, TRAINED_EARLY),
        reasons=meanings(SelectReason),
        check=lambda build: check_beforehand(build, wishes_of(build)),
        find=partial(_find, vocab),
        make_phases=partial(_phases, vocab),
    )


def with_budget(select: Stage, vocab: Stage) -> Stage:
    return replace(select, settings=(*select.settings, *vocab.settings))


def _find(vocab: Stage, build: Build) -> Any:
    return vocab.find(build) if build.settings.select.tokens and vocab.find else None


def _phases(vocab: Stage, build: Build, pretrained: Any) -> list[Phase]:
    wishes, phases = wishes_of(build), []
    if not all(wish.is_nothing for wish in wishes):
        phases.append(Phase(judging.judge, over=partial(_checked_pieces, wishes)))
        if any(wish.has_cut for wish in wishes):
            phases.append(Phase(judging.cut_top, over=partial(sources, wishes), weight=0.2))
        if build.settings.select.tokens and vocab.make_phases:
            phases += budget.phases(
                wishes, replace(vocab, phases=vocab.make_phases(_without_budget(build), pretrained))
            )
        phases.append(Phase(verdicts.write_verdicts, over=partial(_unless_all_stay, wishes), weight=2))
    return [*phases, Phase(measuring.save_scores_of_all, over=partial(_if_all_stay, wishes), weight=0.2)]


def _without_budget(build: Build) -> Build:
    return replace(build, settings=Visible("", vars(build.settings) | {"select": SelectSettings()}))  # type: ignore[arg-type]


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

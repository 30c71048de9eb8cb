"""The select stage: which documents each training split wants, and how often. It needs no tokenizer.

    judge            for each piece: applies spam, adult and `where`, and finds scores and groups (judging.py)
    rank             one task: applies `per_site` and `top`, and finds each document's `rank` (ranking.py)
    write_verdicts   for each piece: applies `copies`, and writes the ledger and a layer (verdicts.py)

A piece is one task's share of the corpus. A layer is a small file beside the text, with the rows that stay
and their new columns. A document's fate is `kept`, or the reason for which it is dropped.

rules.py resolves the settings, and pieces.py passes data between the phases. The budget stage applies
`tokens` later. Text is read only if an expression names it.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.stage import Phase, Stage, State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.select import attributes, checks, judging, pieces, ranking, reporting, rules
from webtext.pipeline.stages.select.pieces import SelectionInput
from webtext.pipeline.stages.select.rules import Split, splits_of
from webtext.pipeline.stages.select.verdicts import JUDGED, write_verdicts
from webtext.schemas import tables
from webtext.schemas.reasons.base import meanings
from webtext.schemas.reasons.select import SelectReason


def _checked_pieces(splits: list[Split], state: State) -> list[SelectionInput]:
    if state.input:
        checks.check(splits, attributes.schema_of(state.input))
    return pieces.pieces(state)


def judge(splits: list[Split], task: Task[SelectionInput]) -> None:
    documents = task.piece.read(judging.columns_read(splits, task.piece.schema))
    for split in splits:
        task.write(JUDGED + split.name, judged := judging.judge(documents, split))
        task.tally("unwanted", (judged["fate"].to_numpy() != judging.STAYS).sum())


def _all_judged(splits: list[Split], state: State) -> list[list[list[Part]]]:
    return [[state.current.of(JUDGED + split.name) for split in splits]] if state.input else []


def rank(splits: list[Split], task: Task[list[list[Part]]]) -> None:
    cuts = []
    for split, parts in zip(splits, task.piece, strict=True):
        judged = partial(pieces.read_with_addresses, parts)
        ranking.check_documents(split, judged)
        if ranking.needs_ranking(split):
            ranked = ranking.Ranking(split, judged)
            pieces.send_back(task, ranked, split.name)
            cuts += ranking.describe_cuts(split, "top", ranked.cuts)
    reporting.save_cuts(task, cuts, splits)


def _judged_pieces(splits: list[Split], state: State) -> list[SelectionInput]:
    """Layers are skipped if the only rules are spam, adult and `where`, and they drop no document."""
    found = pieces.pieces(state, own=[JUDGED + split.name for split in splits], shared=[reporting.CUTS])
    is_changed = bool(state.current.counts.get("unwanted")) or _has_more_than_conditions(splits)
    return [piece._replace(needs_layers=is_changed) for piece in found]


def _has_more_than_conditions(splits: list[Split]) -> bool:
    return len(splits) > 1 or any(rule.has_cut or rule.copies for rule in splits[0].rules)


def _phases(build: Build, splits: list[Split]) -> list[Phase]:
    rank_phase = Phase(partial(rank, splits), over=partial(_all_judged, splits))
    return [
        Phase(partial(judge, splits), over=partial(_checked_pieces, splits)),
        *([rank_phase] if _has_more_than_conditions(splits) else []),
        Phase(partial(write_verdicts, splits), over=partial(_judged_pieces, splits), weight=2),
    ]


SELECT = Stage(
    "select",
    settings=(*rules.SETTINGS, "scores"),
    needs=("documents", tables.WORDS, tables.DUPLICATES, tables.SITE_HASH),
    reasons=meanings(SelectReason),
    check=checks.check_beforehand,
    find=splits_of,
    make_phases=_phases,
)


def select_stage(added: Sequence[str]) -> Stage:
    """The stage, for a build in which users' earlier stages add these columns."""
    return replace(SELECT, check=partial(checks.check_beforehand, added=added))

"""select's last phase: works out the copies, keeps what any split wants, and tells the ledger why."""

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine.parts import read
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.select import judging, pieces, reporting
from webtext.pipeline.stages.select.expressions import Expression
from webtext.pipeline.stages.select.judging import FATES, STAYS, Choice
from webtext.pipeline.stages.select.pieces import SelectionInput
from webtext.pipeline.stages.select.ranking import RANKED
from webtext.pipeline.stages.select.reporting import CUTS, RANK_BINS, Cuts, shown
from webtext.pipeline.stages.select.rules import Rule, Split, has_budget
from webtext.schemas import tables
from webtext.schemas.reasons.select import SelectReason

JUDGED = "judged-"  # and a split's name: a scratch output
_LABELS = ("kind", "topic", "language", "source")  # other strings may quote a text, so stay out of the ledger


def write_verdicts(splits: list[Split], task: Task[SelectionInput]) -> None:
    documents, train = task.piece.read(_columns_read(splits, task)), splits[0]
    choices = []
    for split in splits:
        judged = read(task.piece.saved[JUDGED + split.name])
        choices.append(judging.choose(documents, split, judged, *pieces.received(task, RANKED, split.name)))
        _tally_repeats(task, split, choices[-1])
    fate_numbers = judging.ledger_fates(choices)
    stays, fates = fate_numbers == STAYS, pa.array(map(str, FATES)).take(fate_numbers)
    details = _details(task, documents, train, choices[0], stays)

    # Under a budget, the fate of those that stay is not final, and the budget stage measures them.
    rows = np.flatnonzero(~stays | (not has_budget(splits)))
    scores = choices[0].judged["score"].take(rows)
    reporting.save_measures(task, documents.take(rows), fates.take(rows), train, scores)
    if task.piece.needs_layers:
        task.drop(documents.filter(~stays), fates.filter(~stays), pa.array(details[~stays], pa.string()))
        changes = judging.working_columns(splits, choices)
        if details[stays].any():
            changes[tables.DETAIL] = tables.with_detail(documents, details.tolist())[tables.DETAIL]
        pieces.keep(task, stays, pa.table(changes))
    task.advance(len(documents))


def _columns_read(splits: list[Split], task: Task[SelectionInput]) -> set[str]:
    schema, names = task.piece.schema, {*tables.ORIGIN.names, "language", tables.DETAIL}
    for rule in (rule for split in splits for rule in split.rules):
        names.update(rule.copies.columns(schema) if rule.copies else (), _quoted_columns(rule, schema))
    return names.union(reporting.score_names(task))


def _quoted_columns(rule: Rule, schema: pa.Schema) -> list[str]:
    """The columns of `where` whose values the ledger shows."""
    names = rule.where.columns(schema) if rule.where else ()
    return [name for name in names if pa.types.is_primitive(schema.field(name).type) or name in _LABELS]


def _details(
    task: Task[SelectionInput], documents: pa.Table, split: Split, choice: Choice, stays: np.ndarray
) -> np.ndarray:
    """For the ledger: why `train` drops each document, or its score and the cut that it passed."""
    details, cuts = np.full(len(documents), None, object), reporting.load_cuts(task.piece.saved[CUTS])
    sources = choice.judged["source"].to_numpy()
    is_trains_verdict = stays == (choice.fates == STAYS)  # false where only another split keeps the document
    for source in np.unique(sources):
        rule, is_own = split.rules[source], (sources == source) & is_trains_verdict
        for fate in np.unique(choice.fates[is_own]):
            if fate != STAYS or (rule.by and rule.top < 1):
                rows = np.flatnonzero(is_own & (choice.fates == fate))
                own, chosen = documents.take(rows), Choice(*(values.take(rows) for values in choice))
                details[rows] = _explain(FATES[fate], own, split, rule, chosen, cuts)
                task.tally("missing_score", _lack_a_score(task, FATES[fate], own, rule, chosen).sum())
    return details


def _explain(
    fate: str, documents: pa.Table, split: Split, rule: Rule, choice: Choice, cuts: Cuts
) -> list[str]:
    scores = choice.judged["score"].to_numpy()
    if fate in (SelectReason.SPAM, SelectReason.ADULT):
        limit = f"above {getattr(rule, f'max_{fate}'):g} (select.max_{fate})"
        return [f"{fate} {score:.4g}, {limit}" for score in documents[fate].to_pylist()]
    if fate == SelectReason.WHERE and rule.where:
        names = _quoted_columns(rule, documents.schema)
        values = [[f"{name} {shown(value)}" for value in documents[name].to_pylist()] for name in names]
        return [
            ", ".join([*row, f"fails {rule.where.setting}"]) for _, *row in zip(scores, *values, strict=True)
        ]
    if fate == SelectReason.PER_SITE:
        cap = f"not among the first {rule.per_site:,} of its site ({split.setting('per_site')})"
        return [f"{rule.by.text} {shown(score)}, {cap}" if rule.by else cap for score in scores.tolist()]
    if fate == SelectReason.COPIES and rule.copies:
        ranks = (f"rank {shown(rank)}, " * judging.uses_rank(rule) for rank in choice.ranks.tolist())
        return [f"{rank}no copy ({rule.copies.setting})" for rank in ranks]
    return reporting.cut_details(split, rule, "top", scores, choice.judged["group"].to_pylist(), cuts)


def _lack_a_score(
    task: Task[SelectionInput], fate: str, documents: pa.Table, rule: Rule, choice: Choice
) -> np.ndarray:
    """Which of the documents with this fate were dropped by a rule that found a score missing."""
    is_ranked = fate in (SelectReason.PER_SITE, SelectReason.TOP)
    is_ranked |= fate == SelectReason.COPIES and judging.uses_rank(rule)
    lacks = np.isnan(choice.judged["score"].to_numpy()) & bool(rule.by and is_ranked)
    expressions: dict[str, Expression | None] = {
        SelectReason.WHERE: rule.where,
        SelectReason.COPIES: rule.copies,
    }
    if expression := expressions.get(fate):
        scores = set(expression.columns(documents.schema)).intersection(reporting.score_names(task))
        lacks |= judging.lacks_any(documents, scores)
    return lacks


def _tally_repeats(task: Task[SelectionInput], split: Split, choice: Choice) -> None:
    """For the report's chart of repeats by rank."""
    is_shown = np.array([bool(rule.by and rule.copies) for rule in split.rules])[choice.judged["source"]]
    is_shown &= np.isin(choice.fates, [STAYS, FATES.index(SelectReason.COPIES)])
    bins = np.ceil(choice.ranks[is_shown] * RANK_BINS - 1e-9).astype(int).clip(1) - 1
    for name, weights in ("documents", None), ("copies", choice.copies[is_shown]):
        for number, count in enumerate(np.bincount(bins, weights)):
            task.tally(f"repeats.{split.name}.{number}.{name}", count)

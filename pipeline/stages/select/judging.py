"""The rules that see one document at a time: `judge` runs before ranking, and `choose` after it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids, split
from webtext.pipeline.stages.select import sql
from webtext.pipeline.stages.select.expressions import Expression
from webtext.pipeline.stages.select.rules import Rule, Split, has_budget
from webtext.schemas import tables
from webtext.schemas.columns import with_column
from webtext.schemas.reasons import KEPT
from webtext.schemas.reasons.select import SelectReason
from webtext.schemas.settings.select import MOST_COPIES, OTHERS

FATES = [KEPT, *SelectReason]  # a fate is stored as its index in this list
STAYS = 0
RANK = "rank"


class Choice(NamedTuple):
    """One split's verdict on each document, before any budget."""

    fates: np.ndarray
    copies: np.ndarray  # 0 for a document that does not stay
    ranks: np.ndarray
    judged: pa.Table


def columns_read(splits: Collection[Split], schema: pa.Schema) -> set[str]:
    names = {"id", "source", "language", "spam", "adult", tables.SITE_HASH}
    rules = (rule for each in splits for rule in each.rules)
    return names.union(*(each.columns(schema) for each in {e for rule in rules for e in rule.expressions}))


def judge(documents: pa.Table, of: Split) -> pa.Table:
    """A narrow table with a row for each document: its fate under the conditions, its score and its group."""
    sources, count = of.source_numbers(documents), len(documents)
    fates, scores = np.zeros(count, np.int8), np.full(count, np.nan)
    is_unscored, labels = np.zeros(count, bool), pa.nulls(count, pa.string())
    for where, mask in of.distinct("where", sources):
        fates[mask] = np.where(
            where.truths(_rows(documents, where, mask)), STAYS, FATES.index(SelectReason.WHERE)
        )
    for reason in SelectReason.SPAM, SelectReason.ADULT:  # these come before `where`, so they overrule it
        limits = np.array([getattr(rule, f"max_{reason}") for rule in of.rules], np.float32)[sources]
        if (limits < 1).any():  # with no limit, the column may be absent
            fates[(documents[reason].to_numpy() > limits) & (limits < 1)] = FATES.index(reason)
    for by, mask in of.distinct("by", sources):
        scores[mask] = by.numbers(own := _rows(documents, by, mask))
        is_unscored[mask] = np.isnan(scores[mask]) & lacks_any(own, tables.SCORES.names)
    for group, mask in of.distinct("group", sources):
        values = group.labels(_rows(documents, group, mask)).fill_null(OTHERS)
        labels = values if mask.all() else pc.replace_with_mask(labels, pa.array(mask), values)
    languages = documents["language"].take(pa.array(np.arange(count), mask=~is_unscored))
    return pa.table(
        {
            "source": sources,
            "fate": fates,
            "score": scores,
            "group": labels,
            "hash": ids.hashes(documents["id"], ids.Purpose.SELECTION),
            "site": documents[tables.SITE_HASH],
            "is_unscored": is_unscored,  # `by` is missing because a built-in score is
            "language": languages,  # of the unscored
        }
    )


def lacks_any(documents: pa.Table, names: Collection[str]) -> np.ndarray:
    """Which documents have no value in one of these columns, as far as the table has them."""
    lacks = np.zeros(len(documents), bool)
    for name in set(names).intersection(documents.column_names):
        lacks |= documents[name].is_null(nan_is_null=True).to_numpy()
    return lacks


def uses_rank(rule: Rule) -> bool:
    """Whether `copies` reads our `rank`. Without `by`, that name can only be an input's own field."""
    if not (rule.copies and rule.by):
        return False
    return RANK in map(str.lower, sql.references(rule.copies.tree(pa.schema([]))))


def choose(
    documents: pa.Table, of: Split, judged: pa.Table, rows: np.ndarray | slice, ranked: np.ndarray
) -> Choice:
    """Applies the result of ranking, and then `copies`. `ranked` has a RANKED record for each of `rows`."""
    sources, fates = judged["source"].to_numpy(), judged["fate"].to_numpy().copy()
    ranks = np.full(len(documents), np.nan)
    fates[rows], ranks[rows] = ranked["fate"], ranked["rank"]
    copies = (fates == STAYS).astype(np.int32)
    has_rank = np.array([uses_rank(rule) for rule in of.rules])[sources]
    for expression, of_sources in of.distinct("copies", sources):
        for seen, mask in (with_rank(documents, ranks), has_rank), (documents, ~has_rank):
            if (mask := mask & of_sources & (fates == STAYS)).any():
                copies[mask] = _rounded(expression, _rows(seen, expression, mask, "id"))
    fates[(fates == STAYS) & (copies == 0)] = FATES.index(SelectReason.COPIES)
    return Choice(fates, copies, ranks, judged)


def ledger_fates(choices: Sequence[Choice]) -> np.ndarray:
    """A document stays if any split keeps it. Otherwise it has the reason of `train`, which comes first."""
    stays = np.logical_or.reduce([choice.fates == STAYS for choice in choices])
    return np.where(stays, STAYS, choices[0].fates)


def with_rank(documents: pa.Table, ranks: np.ndarray) -> pa.Table:
    own = [name for name in documents.column_names if name.lower() == RANK]
    return with_column(documents.drop_columns(own), RANK, pa.array(ranks, pa.float64()))


def _rounded(copies: Expression, documents: pa.Table) -> np.ndarray:
    """2.3 is 3 for three documents in ten, chosen by hash, and 2 for the rest. A missing value is 0."""
    wanted = np.nan_to_num(copies.numbers(documents), nan=0, posinf=np.inf, neginf=-np.inf)
    if len(wrong := wanted[(wanted < 0) | (wanted > MOST_COPIES)]):
        raise copies.fault(f"it gives {wrong[0]:g}, and must give from 0 to {MOST_COPIES:,}")
    uniform = (ids.hashes(documents["id"], ids.Purpose.SELECTION, seed=1) >> 11) / 2**53
    return np.floor(wanted) + (uniform < wanted % 1)


def _rows(documents: pa.Table, expression: Expression, mask: np.ndarray, *more: str) -> pa.Table:
    """The masked rows, with only the columns that the expression reads and those in `more`."""
    narrow = documents.select(list(dict.fromkeys([*expression.columns(documents.schema), *more])) or ["id"])
    return narrow if mask.all() else narrow.filter(mask)


def working_columns(splits: list[Split], choices: list[Choice]) -> dict[str, pa.Array | pa.ChunkedArray]:
    """The columns that later stages read: see common/split.py. One split without copies needs none."""
    if not (has_budget(splits) or len(splits) > 1 or any(rule.copies for rule in splits[0].rules)):
        return {}
    found = {
        split.COPIES + each.name: pa.array(choice.copies)
        for each, choice in zip(splits, choices, strict=True)
    }
    for each, choice in zip(splits, choices, strict=True) if has_budget(splits) else ():
        found |= {
            split.SCORE + each.name: choice.judged["score"],
            split.GROUP + each.name: choice.judged["group"],
        }
    return found

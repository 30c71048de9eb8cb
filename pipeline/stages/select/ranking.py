"""What depends on a document's place among the others: `per_site`, `top` and `rank`.

Documents are sorted by site or by group, and best first within each. A running count then gives every
document its position, so the cuts are exact, and no more than a batch of records is in memory.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from webtext.pipeline.stages.select import sorting
from webtext.pipeline.stages.select.judging import FATES, STAYS, uses_rank
from webtext.pipeline.stages.select.rules import Rule, Split
from webtext.pipeline.stages.select.sorting import BEST_FIRST, BY_GROUP, MOST_GROUPS, Groups
from webtext.schemas.errors import UsageError
from webtext.schemas.reasons.select import SelectReason
from webtext.schemas.settings.select import OTHERS
from webtext.schemas.wording import first_few

# Can be called again for another pass. Yields each piece's table, with the address of its first row.
Tables: TypeAlias = Callable[[], Iterable[tuple[int, pa.Table]]]

RANKED = np.dtype([("address", np.int64), ("rank", np.float64), ("fate", np.int8)])
MOST_UNSCORED = 0.1
_RECORD = np.dtype([*BEST_FIRST, ("site", np.uint64), ("source", np.int32), ("group", np.int32)])
_OVER_CAP = MOST_GROUPS  # the group of documents that `per_site` drops


class Cut(NamedTuple):
    source: str
    group: str | None
    score: float | None  # the lowest that is kept
    size: int  # of the group, in documents or in tokens


def needs_ranking(split: Split) -> bool:
    return any(rule.per_site or rule.top < 1 or (rule.by and rule.copies) for rule in split.rules)


class Ranking:
    """Iterating yields a RANKED record for each document that met the conditions. `cuts` is known after.

    In a group of five with `top = 0.4`, two stay. Their ranks are 1 and 0.5.
    """

    def __init__(self, split: Split, judged: Tables) -> None:
        self._rules, self._judged, self._groups = split.rules, judged, Groups()
        self._sizes = np.zeros(MOST_GROUPS + 1, np.int64)
        self._last_kept = np.zeros(MOST_GROUPS + 1)  # for each group, the sort key of its worst kept document

    def __iter__(self) -> Iterator[np.ndarray]:
        records: Iterable[np.ndarray] = (self._records(*each) for each in self._judged())
        if any(rule.per_site for rule in self._rules):
            records = self._cap_sites(records)
        tops = np.array([rule.top for rule in self._rules])
        ordered = sorting.external_sort(map(self._count, records), BY_GROUP)
        for batch, positions in sorting.with_positions(ordered, "group"):
            # `_sizes` is complete, since the sort reads every record before it yields one.
            kept = np.maximum(1, np.round(tops[batch["source"]] * self._sizes[batch["group"]]))
            is_last = positions == kept - 1
            self._last_kept[batch["group"][is_last]] = batch["sort_key"][is_last]
            ranked = np.zeros(len(batch), RANKED)
            ranked["address"], ranked["rank"] = batch["address"], (kept - positions) / kept
            ranked["fate"][positions >= kept] = FATES.index(SelectReason.TOP)
            ranked["fate"][batch["group"] == _OVER_CAP] = FATES.index(SelectReason.PER_SITE)
            yield ranked

    @property
    def cuts(self) -> list[Cut]:
        """Where `top` cuts each group."""
        scores, found = sorting.score_of(self._last_kept[: len(self._groups.numbers)]), []
        for (source, label), group in self._groups.numbers.items():
            if (rule := self._rules[source]).by and rule.top < 1 and (size := int(self._sizes[group])):
                found.append(Cut(rule.source, label, as_optional(scores[group]), size))
        return found

    def _records(self, first_address: int, judged: pa.Table) -> np.ndarray:
        rows = np.flatnonzero(judged["fate"].to_numpy() == STAYS)
        judged = judged.select(["source", "score", "hash", "site", "group"])
        judged = judged if len(rows) == len(judged) else judged.take(rows)
        records = np.zeros(len(rows), _RECORD)
        for name in "source", "hash", "site":
            records[name] = judged[name].to_numpy()
        records["sort_key"], records["address"] = (
            sorting.sort_key_of(judged["score"].to_numpy()),
            first_address + rows,
        )
        records["group"] = self._groups.number(records["source"], judged["group"])
        return records

    def _cap_sites(self, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Moves each site's documents beyond `per_site` to the group _OVER_CAP. Site 0 means no URL.

        Sources with the same `per_site` and `by` share one count for a site. To count other sources apart,
        the site's hash is XORed with a number that is distinct for each such pair of settings.
        """
        terms = [(rule.per_site, rule.by and rule.by.text) for rule in self._rules]
        salts = np.array([terms.index(each) for each in terms], np.uint64)
        caps = np.array([rule.per_site or np.inf for rule in self._rules])

        def salted(records: np.ndarray) -> np.ndarray:
            records["site"] ^= salts[records["source"]] * (records["site"] != 0)
            return records

        ordered = sorting.external_sort(map(salted, batches), ["site", *dict(BEST_FIRST)])
        for records, positions in sorting.with_positions(ordered, "site"):
            records["group"][(positions >= caps[records["source"]]) & (records["site"] != 0)] = _OVER_CAP
            yield records

    def _count(self, records: np.ndarray) -> np.ndarray:
        np.add.at(self._sizes, records["group"], 1)
        return records


def describe_cuts(split: Split, setting: str, cuts: Iterable[Cut]) -> list[dict[str, Any]]:
    """The cuts as rows for the manifest, from the largest group to the smallest."""
    by = {rule.source: rule.by and rule.by.text for rule in split.rules}
    return [
        {"split": split.name, **cut._asdict(), "by": by[cut.source], "setting": setting}
        for cut in sorted(cuts, key=lambda cut: (-cut.size, str(cut)))
        if cut.score is not None
    ]


def as_optional(score: float) -> float | None:
    return None if np.isnan(score) else float(score)


def check_documents(split: Split, judged: Tables) -> None:
    """Refuses ranking by a score that too many documents lack, and a weight for a group that none is in."""
    groups, ranked = Groups(), np.zeros(len(split.rules), np.int64)
    unscored: list[Counter[str]] = [Counter() for _ in split.rules]
    for _, table in judged():
        sources, stays = table["source"].to_numpy(), table["fate"].to_numpy() == STAYS
        if any(rule.weights for rule in split.rules):
            groups.number(sources, table["group"])
        ranked += np.bincount(sources[stays], minlength=len(ranked))
        lacking = table.select(["source", "language"]).filter(table["is_unscored"].to_numpy() & stays)
        for row in lacking.group_by(["source", "language"]).aggregate([([], "count_all")]).to_pylist():
            unscored[row["source"]][row["language"] or "und"] += row["count_all"]
    for rule, count, languages in zip(split.rules, ranked.tolist(), unscored, strict=True):
        if (
            (rule.has_cut or uses_rank(rule))
            and rule.tokens != 0
            and languages.total() > MOST_UNSCORED * count
        ):
            raise _unscored_refusal(rule, count, languages, is_only_source=len(split.rules) == 1)
    for weights in filter(None, (rule.weights for rule in split.rules)):
        present = {label for source, label in groups.numbers if split.rules[source].weights == weights}
        if present and (absent := [name for name in weights if name not in {*present, OTHERS}]):
            names = first_few((repr(label[:50]) for label in sorted(filter(None, present))), 50)
            raise UsageError(
                f"{split.setting('weights')}: there is no group {absent[0]!r}. The groups are {names}"
            )


def _unscored_refusal(rule: Rule, count: int, languages: Counter[str], is_only_source: bool) -> UsageError:
    assert rule.by
    names = first_few((f"{name} ({each:,})" for name, each in languages.most_common()), 12)
    whose = "" if is_only_source else f" of the source {rule.source}"
    return rule.by.fault(
        f"{languages.total():,} of the {count:,} documents{whose} lack a built-in score that it reads, so "
        f"they would rank last, in random order. Their languages are {names}. To leave them out, write "
        f'where = "({rule.by.text}) is not null". To rank them in the middle, write '
        f'by = "coalesce({rule.by.text}, 0.5)". Or rank by a score of your own'
    )

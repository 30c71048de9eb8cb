"""What other settings of select would give. It runs the stages' own functions in memory, and writes nothing.

selection = preview("corpus", {"select.by": "quality", "select.top": 0.3})
print(selection.summary().documents, selection.around_cut(5))
"""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from webtext.pipeline.common import split
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.pool import Pool
from webtext.pipeline.stages.budget import allocation, shares
from webtext.pipeline.stages.holdout import cutoff
from webtext.pipeline.stages.select import checks, judging, ranking
from webtext.pipeline.stages.select.judging import FATES, STAYS, Choice
from webtext.pipeline.stages.select.rules import Split, has_budget, training_splits
from webtext.pipeline.stages.select.sorting import Groups, sort_key_of
from webtext.schemas.columns import with_column
from webtext.schemas.reasons.select import SelectReason
from webtext.schemas.settings import TRAIN, VALIDATION, Settings

SLICE_ROWS = 250_000


class Count(Struct):
    """Of one group in one source and split. Tokens include those of copies, and are estimates."""

    split: str
    source: str
    group: str | None
    documents: int
    tokens: int
    today_documents: int
    today_tokens: int


class Summary(Struct):
    documents: int  # in any split, validation included, and each counted once: the ledger's `kept`
    tokens: int  # of all splits
    today_documents: int
    today_tokens: int
    groups: list[Count]
    cuts: list[dict[str, Any]]  # each has a split, source, group, by, setting and score
    dropped: dict[str, int]  # by reason
    notes: list[str]  # such as shortfalls


class Sides(NamedTuple):
    """Ids of documents."""

    kept: list[str]
    dropped: list[str]


def preview(
    build: str | os.PathLike[str] | Pool,
    settings: Mapping[str, Any] | None = None,
    config: str | os.PathLike[str] | None = None,
) -> "Selection":
    """`config` and `settings` apply on top of the build's own. Raises what the build would raise."""
    pool = build if isinstance(build, Pool) else Pool(Dataset.open(build))
    return Selection(pool, pool.settings(settings or {}, config))


class Selection:
    """The outcome of one set of settings. Each array has an entry for every document of the pool."""

    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool, self._notes = pool, list[str]()
        self._cuts: list[dict[str, Any]] = []
        self._splits = training_splits(settings, {entry.source for entry in pool.dataset.manifest.inputs})
        checks.check(self._splits, pool.schema)
        names = judging.columns_read(self._splits, pool.schema)
        self._documents = pool.columns(names.union(allocation.listed_columns(pool.schema)))
        self._choices = list(map(self._choose, self._splits))
        self._fates = judging.ledger_fates(self._choices)
        self._hashes = self._choices[0].judged["hash"].to_numpy()
        self._tokens = pool.tokens(self._documents, self._hashes, self._fates == STAYS)
        self.copies = self._fill(settings)  # by split, how often it has each document
        self._is_kept = _in_any(self.copies)
        self._fates[(self._fates == STAYS) & ~self._is_kept] = FATES.index(SelectReason.TOKENS)

    def _choose(self, of: Split) -> Choice:
        """The three phases of the select stage, for one split."""
        chunks = self._pool.chunks(judging.columns_read([of], self._pool.schema))
        judged = pa.concat_tables(judging.judge(chunk, of) for _, chunk in chunks).combine_chunks()
        ranking.check_documents(of, _as_tables(judged))
        ranked = np.zeros(len(judged), ranking.RANKED)
        ranked["fate"] = judged["fate"]
        if ranking.needs_ranking(of):
            for batch in (found := ranking.Ranking(of, _as_tables(judged))):
                ranked[batch["address"]] = batch
            self._cuts += ranking.describe_cuts(of, "top", found.cuts)
        names = (name for rule in of.rules if rule.copies for name in rule.copies.columns(self._pool.schema))
        choices = [
            judging.choose(chunk, of, judged[own], slice(None), ranked[own])
            for own, chunk in self._pool.chunks({"id", *names})
        ]
        fates, copies, ranks, _ = zip(*choices, strict=True)
        return Choice(np.concatenate(fates), np.concatenate(copies), np.concatenate(ranks), judged)

    def _fill(self, settings: Settings) -> dict[str, np.ndarray]:
        """The final copies in each split, as the holdout and budget stages would give them."""
        documents = self._documents.append_column(split.COPIES + TRAIN, [self._choices[0].copies])
        for name, values in judging.working_columns(self._splits, self._choices).items():
            documents = with_column(documents, name, values)
        listed, train = allocation.listing(documents), self._splits[0]
        fraction = settings.shards.validation_fraction
        threshold, note = cutoff.find_cutoff(allocation.Allocation(train, _as_tables(listed)), fraction)
        self._notes += [note] if note else []
        leaks = cutoff.rewrites_of([cutoff.held_out_hashes(listed, threshold)], documents, train.sources)
        self._fates[leaks & (self._fates == STAYS)] = FATES.index(SelectReason.HELD_OUT_REWRITE)
        copies = {each.name: split.copies(listed, each.name) * ~leaks for each in self._splits}
        if has_budget(self._splits):
            for name, counts in copies.items():
                listed = with_column(listed, split.COPIES + name, [counts])
            copies = self._fill_budgets(with_column(listed, "tokens", [self._tokens]), threshold)
        return split.with_validation(copies, listed["split_hash"].to_numpy(), threshold)

    def _fill_budgets(self, listed: pa.Table, threshold: int) -> dict[str, np.ndarray]:
        copies = {each.name: np.zeros(len(listed), np.int32) for each in self._splits}
        allocations = allocation.allocations(self._splits, _as_tables(listed), threshold)
        for each, allocated in zip(self._splits, allocations, strict=True):
            for batch in allocated:
                copies[each.name][batch["address"]] = batch["copies"]
            self._notes += shares.notes(each, allocated.shares)
            self._cuts += allocated.cuts
        return copies

    def summary(self) -> Summary:
        manifest, today = self._pool.dataset.manifest, self._pool.today
        today_tokens = self._pool.tokens(self._documents, self._hashes, _in_any(today))
        names = sorted({**self.copies, **today}, key=VALIDATION.__eq__)
        counts = [count for name in names for count in self._counts(name, today, today_tokens)]
        notes = [f"the {name} stage is not run, and may drop more" for name in self._pool.later_stages]
        if not self._pool.has_tokenizer:
            notes.append("this build has no tokenizer, so tokens are guessed from bytes")
        dropped = np.bincount(self._fates, minlength=len(FATES)).tolist()
        return Summary(
            documents=int(self._is_kept.sum()),
            tokens=sum(count.tokens for count in counts),
            today_documents=manifest.kept,
            today_tokens=manifest.tokens() or sum(count.today_tokens for count in counts),
            groups=counts,
            cuts=self._cuts,
            dropped={str(fate): count for fate, count in zip(FATES[1:], dropped[1:], strict=True) if count},
            notes=self._notes + notes,
        )

    def _counts(self, name: str, today: Mapping[str, np.ndarray], today_tokens: np.ndarray) -> list[Count]:
        """Today's documents are put in the same groups, to be compared."""
        judged, groups = self._choice(name).judged, Groups()
        numbers = groups.number(judged["source"].to_numpy(), judged["group"])
        columns = []
        for of_build, tokens in (self.copies, self._tokens), (today, today_tokens):
            copies = of_build.get(name, np.zeros(len(numbers), int))
            columns += [
                np.bincount(numbers, each).astype(int).tolist() for each in (copies > 0, copies * tokens)
            ]
        sources = self._splits[0].sources
        rows = zip(groups.numbers, *columns, strict=True)
        counts = [Count(name, sources[source], label, *each) for (source, label), *each in rows if any(each)]
        return sorted(
            counts, key=lambda count: (sources.index(count.source), -count.tokens, count.group or "")
        )

    def verdicts(self) -> pa.Table:
        """For each document: its `id`, the ledger's `reason`, and its `score` and `group` in `train`."""
        judged, reasons = self._choices[0].judged, pa.array(map(str, FATES))
        return pa.table(
            {
                "id": self._documents["id"],
                "source": self._documents["source"],
                "reason": pa.DictionaryArray.from_arrays(self._fates, reasons),
                "score": pa.array(judged["score"].to_numpy(), from_pandas=True),
                "group": judged["group"],
            }
        )

    def around_cut(
        self, count: int, split: str = TRAIN, source: str | None = None, group: str | None = None
    ) -> Sides:
        """The worst documents by `select.by` that a split takes, and the best that it leaves, nearest first.

        Those that a condition drops are given only if no cut drops any.
        """
        choice = self._choice(split)
        is_shown = np.ones(self._pool.size, bool)
        for column, value in (self._documents["source"], source), (choice.judged["group"], group):
            if value is not None:
                is_shown &= pc.equal(column, value).fill_null(False).to_numpy()
        is_left = is_shown & (self.copies[split] == 0) & (self.copies[VALIDATION] == 0)
        is_cut = is_left & (choice.judged["fate"].to_numpy() == STAYS)
        order = sort_key_of(choice.judged["score"].to_numpy())
        return Sides(
            self._lowest(count, is_shown & (self.copies[split] > 0), -order, ~self._hashes),
            self._lowest(count, is_cut if is_cut.any() else is_left, order, self._hashes),
        )

    def changes(self, count: int) -> Sides:
        """A fair sample of the documents that would come into the build, and of those that would leave it."""
        is_kept_today = _in_any(self._pool.today)
        masks = self._is_kept & ~is_kept_today, is_kept_today & ~self._is_kept
        return Sides(*(self._lowest(count, mask, self._hashes) for mask in masks))

    def _lowest(self, count: int, mask: np.ndarray, *keys: np.ndarray) -> list[str]:
        """The ids of the first `count` masked documents, sorted by these keys."""
        if len(rows := np.flatnonzero(mask)) > count:  # spares sorting them all
            rows = rows[keys[0][rows] <= np.partition(keys[0][rows], count)[count]]
        return (
            self._documents["id"]
            .take(rows[np.lexsort([key[rows] for key in keys[::-1]])[:count]])
            .to_pylist()
        )

    def _choice(self, name: str) -> Choice:
        """Validation has the groups of `train`, and so has a split that these settings drop."""
        names = [each.name for each in self._splits]
        return self._choices[names.index(name) if name in names else 0]


def _as_tables(table: pa.Table) -> ranking.Tables:
    """In slices, so that the stages' functions stay in bounded memory."""
    return lambda: [(start, table.slice(start, SLICE_ROWS)) for start in range(0, len(table), SLICE_ROWS)]


def _in_any(copies: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.sum(list(copies.values()), axis=0) > 0

"""Allocates a split's budget of tokens to documents.

Each group gets a share of the budget (shares.py). It is filled with whole passes over the group, up to
`epochs`, and then with a partial pass that takes the best documents first. Say that documents have 50, 40 and
10 tokens, best first, and 160 are asked. One whole pass gives 100. The partial pass takes the first, skips
the second as too long, and takes the third. So their copies are 2, 1 and 2.

The budget stage runs this on exact counts of tokens. The holdout stage and the preview run it on estimates.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids, split
from webtext.pipeline.stages.budget.shares import TOLERANCE, Share, divide, most_passes
from webtext.pipeline.stages.select import sorting
from webtext.pipeline.stages.select.ranking import Cut, Tables, as_optional, describe_cuts
from webtext.pipeline.stages.select.rules import Split
from webtext.pipeline.stages.select.sorting import BEST_FIRST, BY_GROUP, MOST_GROUPS, Groups
from webtext.schemas import tables
from webtext.schemas.settings.select import OTHERS

BYTES_PER_TOKEN = 4

# A document that select kept for a split. `tokens` is 0 if it is held out, as validation is not budgeted.
CANDIDATE = np.dtype(
    [
        *BEST_FIRST,
        *((name, np.int64) for name in ("tokens", "bytes", "words")),
        ("split_hash", np.uint64),
        ("group", np.int32),
        ("copies", np.int32),
        ("is_rewrite", bool),
    ]
)


def estimated_tokens(sizes: np.ndarray) -> np.ndarray:
    """From sizes in bytes, with one more for end-of-text."""
    return sizes // BYTES_PER_TOKEN + 1


def listed_columns(schema: pa.Schema) -> list[str]:
    """The columns that `listing` reads."""
    working = [name for name in schema.names if name.startswith((split.SCORE, split.GROUP))]
    return [*split.columns_in(schema), *working, tables.BYTES, tables.WORDS]


def listing(documents: pa.Table, tokens: np.ndarray | None = None) -> pa.Table:
    """A narrow table with a row for each document. Without `tokens`, they are estimated from bytes."""
    if tokens is None:
        tokens = estimated_tokens(documents[tables.BYTES].to_numpy())
    working = [
        name for name in documents.column_names if name.startswith((split.COPIES, split.SCORE, split.GROUP))
    ]
    columns = {name: documents[name] for name in ("source", *working)}
    columns |= {"tokens": tokens, "bytes": documents[tables.BYTES], "words": documents[tables.WORDS]}
    columns |= {"split_hash": split.split_hashes(documents), "is_rewrite": split.is_rewrite(documents)}
    return pa.table(columns | {"hash": ids.hashes(documents["id"], ids.Purpose.SELECTION)})


class Quota:
    """One group's share. `take` is given its documents best first, in batches of any size."""

    def __init__(self, asked: int, available: int, epochs: int) -> None:
        self.asked, self.available, self.slack = asked, available, int(asked * TOLERANCE)
        self.passes = min(epochs, asked // max(available, 1))  # whole ones
        self.left = asked - self.passes * available if self.passes < epochs else 0  # for a partial pass
        self.delivered = self.passes * available
        self.has_skipped = False
        self.cut = np.nan  # the sort key of the last document taken before the first skip

    def take(self, candidates: np.ndarray) -> np.ndarray:
        """Each candidate's final copies. A held-out one has 0 tokens, and gets 1 if it is above the cut.

        The partial pass goes on until no token is left. Once it has had to skip a document as too long, it
        stops within `slack` of that, or it would fill the gap with ever shorter and worse documents.
        """
        tokens, offered = candidates["tokens"], candidates["copies"]
        taken = np.zeros(len(candidates), np.int32)
        start = 0
        if not self.has_skipped and self.left > 0:  # takes the longest prefix that fits, all at once
            start = int((tokens * offered).cumsum().searchsorted(self.left))
            taken[:start] = offered[:start]
            self._spend(int((tokens * taken).sum()))
            self.cut = candidates["sort_key"][start - 1] if start else self.cut
        for row in range(start, len(candidates)):
            if self.left <= (self.slack if self.has_skipped else 0):
                break
            if size := tokens.item(row):
                # It may overshoot by the tolerance, but by no more than stopping here would fall short.
                taken[row] = min(offered.item(row), (self.left + min(self.left, self.slack)) // size)
                self._spend(size * taken.item(row))
                if taken[row] and not self.has_skipped:
                    self.cut = candidates["sort_key"][row]
                self.has_skipped |= bool(taken[row] < offered[row])
        copies = self.passes * offered + taken
        return np.where(tokens > 0, copies, np.minimum(copies, 1))

    def _spend(self, tokens: int) -> None:
        self.left, self.delivered = self.left - tokens, self.delivered + tokens


class Allocation:
    """Iterating yields the split's CANDIDATE records with their final copies. `shares` is known after.

    For `train`, give the validation `cutoff`. For another split, give `validation`: the addresses that
    `train` held out, which it must not take. Without a budget, every document keeps its copies.
    """

    def __init__(
        self, of: Split, listings: Tables, cutoff: int = 0, validation: np.ndarray | None = None
    ) -> None:
        self._split, self._listings = of, listings
        self._cutoff, self._validation = np.uint64(cutoff), validation
        self.held_out = [np.empty(0, np.int64)]  # addresses
        self._groups, self._available = Groups(), np.zeros(MOST_GROUPS, np.int64)
        self._quotas: dict[tuple[int, str | None], Quota] = {}

    def __iter__(self) -> Iterator[np.ndarray]:
        candidates = (self._candidates(*each) for each in self._listings())
        for batch in self._fill(candidates) if self._split.tokens else candidates:
            self.held_out.append(batch["address"][batch["tokens"] == 0])
            yield batch

    @property
    def shares(self) -> list[Share]:
        found = []
        for (source, label), quota in self._quotas.items():
            has_cut = self._split.rules[source].by and not quota.passes
            cut = as_optional(sorting.score_of(np.array(quota.cut)).item()) if has_cut else None
            name = self._split.rules[source].source
            found.append(Share(name, label, quota.asked, quota.delivered, quota.available, cut))
        return found

    @property
    def cuts(self) -> list[dict[str, Any]]:
        cuts = (Cut(share.source, share.group, share.cut, share.asked) for share in self.shares)
        return describe_cuts(self._split, "tokens", cuts)

    def _candidates(self, first_address: int, listed: pa.Table) -> np.ndarray:
        name, offered = self._split.name, split.copies(listed, self._split.name)
        rows = np.flatnonzero(offered)
        if self._validation is not None:
            rows = rows[~np.isin(first_address + rows, self._validation)]
        records = np.zeros(len(rows), CANDIDATE)
        for field in "hash", "tokens", "bytes", "words", "split_hash", "is_rewrite":
            records[field] = listed[field].to_numpy()[rows]
        records["address"], records["copies"] = first_address + rows, offered[rows]
        records["tokens"][records["split_hash"] < self._cutoff] = 0
        if self._split.tokens:
            sources = self._split.source_numbers(listed)
            records["sort_key"] = sorting.sort_key_of(listed[split.SCORE + name].to_numpy()[rows])
            records["group"] = self._groups.number(
                sources[rows], share_labels(self._split, listed).take(rows)
            )
            np.add.at(self._available, records["group"], records["tokens"] * records["copies"])
        return records

    def _fill(self, candidates: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Sorts the candidates by group, best first, and lets each group's quota take its own.

        If no held-out document is above its group's cut, validation would be empty. `fallback`, the best
        held-out document of any group that has a share, is then yielded too.
        """
        quotas: list[Quota] = []
        fallback, has_validation = np.empty(0, CANDIDATE), False
        for batch in sorting.external_sort(candidates, BY_GROUP):
            quotas = quotas or self._divide()  # the sort has read all candidates, so the sizes are known
            for start, stop in pairwise(sorting.equal_runs(batch["group"]).tolist()):
                batch["copies"][start:stop] = quotas[batch["group"][start]].take(batch[start:stop])
            held_out = batch[batch["tokens"] == 0]
            has_validation |= bool(held_out["copies"].any())
            if not has_validation:
                wanted = held_out[np.array([quotas[group].asked > 0 for group in held_out["group"]], bool)]
                fallback = np.sort(np.concatenate([fallback, wanted]), order=["sort_key", "hash"])[:1]
            yield batch[batch["copies"] > 0]
        if not quotas:  # there is no candidate, and the shortfall must still be reported
            self._divide()
        if not has_validation:
            fallback["copies"] = 1
            yield fallback

    def _divide(self) -> list[Quota]:
        """A quota for each group, indexed by the group's number."""
        sizes: list[dict[str | None, int]] = [{} for _ in self._split.rules]
        for (source, label), group in self._groups.numbers.items():
            sizes[source][label] = int(self._available[group])
        for source, rule in enumerate(self._split.rules):
            for label, asked in divide(rule, sizes[source]).items():
                self._quotas[source, label] = Quota(asked, sizes[source].get(label, 0), most_passes(rule))
        return [self._quotas[key] for key in self._groups.numbers]


def share_labels(of: Split, documents: pa.Table) -> pa.Array:
    """Each document's group. Where there are `weights`, those that they do not name become "*"."""
    labels, sources = documents[split.GROUP + of.name].combine_chunks(), of.source_numbers(documents)
    is_other = np.zeros(len(documents), bool)
    for number, rule in enumerate(of.rules):
        if rule.weights and (is_own := sources == number).any():
            is_named = pc.is_in(labels, pa.array(rule.weights, pa.string())).to_numpy(zero_copy_only=False)
            is_other |= is_own & ~is_named
    return pc.if_else(is_other, OTHERS, labels) if is_other.any() else labels


def allocations(splits: Sequence[Split], listings: Tables, cutoff: int) -> Iterator[Allocation]:
    """One for each split. Exhaust the first, `train`'s, before the next: the others need what it held out."""
    yield (train := Allocation(splits[0], listings, cutoff))
    for other in splits[1:]:
        yield Allocation(other, listings, validation=np.concatenate(train.held_out))

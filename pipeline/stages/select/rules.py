"""Resolves the settings into one rule for each training split and source."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import UNSET
from msgspec.structs import asdict

from webtext.pipeline.engine.build import Build
from webtext.pipeline.stages.select.expressions import Expression
from webtext.schemas.errors import UsageError
from webtext.schemas.settings import MAIN, TRAIN, Settings
from webtext.schemas.settings.select import NO_EFFECT
from webtext.schemas.tables import SCORES

# All that `splits_of` reads.
SETTINGS = ("select", "splits", "sources.weight", "sources.epochs", "filter.mask_pii")
EXPRESSIONS = ("where", "by", "group", "copies")


class Rule(NamedTuple):
    """The settings of select for one source in one split."""

    source: str
    max_adult: float
    max_spam: float
    where: Expression | None
    by: Expression | None
    per_site: int | None
    group: Expression | None
    top: float
    copies: Expression | None
    tokens: int | None  # the source's share of the split's budget
    weights: dict[str, float] | None
    smoothing: float | None
    epochs: int
    is_masked: bool  # filter.mask_pii

    @property
    def expressions(self) -> list[Expression]:
        return [expression for name in EXPRESSIONS if (expression := getattr(self, name))]

    @property
    def limits_spam_or_adult(self) -> bool:
        return min(self.max_spam, self.max_adult) < 1

    @property
    def has_cut(self) -> bool:
        """Whether the order of `by` decides which documents stay."""
        return bool(self.per_site or self.top < 1 or self.tokens is not None)


class Split(NamedTuple):
    name: str
    tokens: int | None
    rules: list[Rule]  # every split has the same sources, in the same order

    @property
    def sources(self) -> list[str]:
        return [rule.source for rule in self.rules]

    def setting(self, name: str) -> str:
        return f"select.{name}" if self.name == TRAIN else f"splits.{self.name}.{name}"

    def source_numbers(self, documents: pa.Table) -> np.ndarray:
        """The index of each document's rule."""
        return pc.index_in(documents["source"].fill_null(MAIN), pa.array(self.sources)).to_numpy()

    def distinct(self, setting: str, sources: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
        """Each distinct value of a setting among the rules, except None, with a mask of its documents."""
        values = [getattr(rule, setting) for rule in self.rules]
        for value in dict.fromkeys(values):
            if value is not None and (mask := np.array([each == value for each in values])[sources]).any():
                yield value, mask


def has_budget(splits: Iterable[Split]) -> bool:
    return any(split.tokens for split in splits)


def splits_of(build: Build) -> list[Split]:
    return training_splits(build.settings, {branch.source for branch in build.branches.values()})


def training_splits(settings: Settings, with_input: Collection[str]) -> list[Split]:
    """`train` comes first. `with_input` names the sources that have input, which `main` may not."""
    sources = [
        name
        for name in settings.source_names
        if name in with_input or name in settings.sources or not settings.sources
    ]
    weights = {name: settings.sources[name].weight if name in settings.sources else 1 for name in sources}
    splits = []
    for name in (TRAIN, *settings.splits):
        # In a split's table, UNSET inherits a setting, and None clears it.
        own = {} if name == TRAIN else asdict(settings.splits[name])
        own = {key: NO_EFFECT.get(key) if value is None else value for key, value in own.items()}
        own = {key: value for key, value in own.items() if value is not UNSET}
        budget = own.get("tokens", settings.select.tokens)
        if budget and not any(weights.values()):
            raise UsageError("select.tokens can't be filled: every source's weight is 0")
        shares = {
            source: budget and round(budget * weights[source] / sum(weights.values())) for source in sources
        }
        splits.append(
            Split(name, budget, [_rule(settings, each, name, own, shares[each]) for each in sources])
        )
    return splits


def reads_builtin_scores(settings: Settings) -> bool:
    rules = [rule for split in training_splits(settings, settings.source_names) for rule in split.rules]
    words = {
        word for rule in rules for each in rule.expressions for word in re.findall(r"\w+", each.text.lower())
    }
    return any(rule.limits_spam_or_adult for rule in rules) or bool(words & set(SCORES.names))


def _rule(settings: Settings, source: str, split: str, of_split: dict[str, Any], tokens: int | None) -> Rule:
    """The build's settings, then the source's own, then the split's. Only a source's epochs always win."""
    values = asdict(settings.select)
    of_source = {
        key: value for key, value in asdict(settings.of(source).select).items() if value != values[key]
    }
    tables = dict.fromkeys(values, "select")  # where each value was set, for error messages
    _check_shares(values, "select")
    for table, own in (f"sources.{source}.select", of_source), (f"splits.{split}", of_split):
        # Inherited `weights` and `smoothing` go if the table sets either, or clears what they need.
        clears_shares = any(own.get(key, "") is None for key in ("group", "tokens"))
        if clears_shares or any(own.get(key) is not None for key in ("weights", "smoothing")):
            values |= {"weights": None, "smoothing": None}
        values, tables = values | own, tables | dict.fromkeys(own, table)
        _check_shares(values, table)
    own_epochs = settings.sources[source].epochs if source in settings.sources else None
    values["epochs"] = own_epochs or of_source.get("epochs") or values["epochs"]
    for name in EXPRESSIONS:
        text = "" if values[name] is None else str(values[name]).strip()
        values[name] = Expression(f"{tables[name]}.{name}", text) if text else None
    values.update(tokens=tokens, is_masked=settings.of(source).filter.mask_pii)
    return Rule(source, **values)


def _check_shares(values: dict[str, Any], table: str) -> None:
    given = [name for name in ("weights", "smoothing") if values[name] is not None]
    if len(given) > 1:
        raise UsageError(f'{table}: smoothing takes the place of weights, so set one of them to "none"')
    if given and (lacking := [f"select.{name}" for name in ("group", "tokens") if not values[name]]):
        raise UsageError(f"{table}.{given[0]} shares out tokens among groups, so set {' and '.join(lacking)}")
    if given == ["weights"] and not any(values["weights"].values()):
        raise UsageError(f"{table}.weights: give some group a weight above 0")

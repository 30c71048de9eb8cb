"""Divides a source's tokens among its groups, and says where a share can't be filled."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from webtext.pipeline.stages.select import labels
from webtext.pipeline.stages.select.rules import Rule, Split
from webtext.schemas.settings.select import OTHERS

TOLERANCE = 0.01  # the fraction by which a share may be missed, either way
MOST_NOTES = 8  # for one split


class Share(NamedTuple):
    """The tokens that one group of one source was asked for, and gave."""

    source: str
    group: str | None
    asked: int
    delivered: int
    available: int  # in one pass
    cut: float | None  # the lowest score that is kept, if the budget leaves any document out

    @property
    def shortfall(self) -> int:
        return self.asked - self.delivered if self.asked - self.delivered > int(self.asked * TOLERANCE) else 0


def divide(rule: Rule, sizes: Mapping[str | None, int]) -> dict[str | None, int]:
    """Divides the source's tokens by `weights`, or by size to the power `smoothing`, or else by size.

    If no group has any weight, all the tokens go to a group None with no documents, which falls short.
    """
    if rule.weights:
        weights = {label: rule.weights.get(label or OTHERS, 0.0) for label in sizes}
    else:
        power = 1 if rule.smoothing is None else rule.smoothing
        weights = {label: float(size) ** power if size else 0.0 for label, size in sizes.items()}
    tokens, total = rule.tokens or 0, sum(sorted(weights.values()))
    if not total:
        return dict.fromkeys(sizes, 0) | {None: tokens}
    return {label: round(tokens * weight / total) for label, weight in weights.items()}


def notes(split: Split, shares: Sequence[Share]) -> Iterator[str]:
    """A sentence for each share that falls short, the largest shortfall first."""
    rules = {rule.source: rule for rule in split.rules}
    short = sorted(
        (share for share in shares if share.shortfall), key=lambda each: (-each.shortfall, str(each))
    )
    for share in short[:MOST_NOTES]:
        group = "" if share.group is None else f"the group {labels.shown(share.group)!r} of "
        yield (
            f"{group}the source {share.source} is {share.shortfall:,} tokens short of its share of "
            f"{split.setting('tokens')}, which is {share.asked:,}: {_why_short(share, rules[share.source])}"
        )
    if rest := short[MOST_NOTES:]:
        total = sum(share.shortfall for share in rest)
        yield f"{len(rest):,} more shares of {split.setting('tokens')} are short, by {total:,} tokens in all"
    weighted = (name for rule in split.rules for name, weight in (rule.weights or {}).items() if weight)
    for name in sorted(set(weighted) - {share.group for share in shares} - {OTHERS}):
        yield f"no document of the group {name!r} is left for {split.name}, so the others share its tokens"


def _why_short(share: Share, rule: Rule) -> str:
    if share.available * most_passes(rule) >= share.asked:
        return "its other documents are too long to fit"
    if not share.available:
        return "it has no training document" + " in a group with a weight" * bool(rule.weights)
    if rule.copies:
        return f"it has {share.available:,} with its copies, and epochs adds none to {rule.copies.setting}"
    epochs = "select.epochs" if rule.group or rule.source == "main" else f"sources.{rule.source}.epochs"
    return f"it has {share.available:,}, and {epochs} is {rule.epochs}"


def most_passes(rule: Rule) -> int:
    return 1 if rule.copies else rule.epochs

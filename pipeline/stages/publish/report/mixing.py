"""The report's charts of the mix: what the splits were asked to hold, and what they do."""

from collections.abc import Iterator
from itertools import islice, product

from markupsafe import Markup

from webtext.pipeline.stages.publish.report import charts
from webtext.pipeline.stages.publish.report.tallies import largest
from webtext.pipeline.stages.select.reporting import RANK_BINS
from webtext.pipeline.stages.shards import mix
from webtext.schemas.manifest import Manifest

MOST_BARS = 24


def mix_charts(manifest: Manifest) -> dict[str, Markup]:
    """By title."""
    kinds = _asked_and_delivered, _repeats_by_rank, _tokens_by_label, _bytes_per_token
    return {title: chart for kind in kinds for title, chart in kind(manifest)}


def _asked_and_delivered(manifest: Manifest) -> Iterator[tuple[str, Markup]]:
    """Both are shares of the split's budget, so that a shortfall shows."""
    shares = [share for stage in manifest.stages for share in stage.facts.get("shares", ())]
    for split in dict.fromkeys(share["split"] for share in shares):
        own = sorted(
            (share for share in shares if share["split"] == split), key=lambda share: -share["asked"]
        )
        budget = sum(share["asked"] for share in own) or 1
        names_source = len(manifest.sources) > 1 or own[0]["group"] is None
        values = {}
        for share in own[:MOST_BARS]:
            names = [
                share["source"] if names_source else None,
                {"*": "others"}.get(share["group"], share["group"]),
            ]
            label = ", ".join(str(name) for name in names if name is not None)
            values[label] = 100 * share["asked"] / budget, 100 * share["delivered"] / budget
        yield f"Tokens delivered (blue) of those asked (grey), in {split}", charts.paired_bars(values)


def _repeats_by_rank(manifest: Manifest) -> Iterator[tuple[str, Markup]]:
    for split, stage in product(manifest.splits, manifest.stages):
        means = {}
        for place in range(RANK_BINS):
            documents, copies = (
                stage.counts.get(f"repeats.{split}.{place}.{name}", 0) for name in ("documents", "copies")
            )
            means[f"{place / RANK_BINS:.0%}"] = copies / documents if documents else 0
        if any(means.values()):
            yield f"Copies of a document, from the worst rank to the best, in {split}", charts.columns(means)


def _tokens_by_label(manifest: Manifest) -> Iterator[tuple[str, Markup]]:
    """Shares of train, for each column that has more than one label."""
    for column, stage in product(mix.COLUMNS, manifest.stages):
        if len(tokens := mix.tokens_by(column, stage.counts)) > 1:
            shares = {
                label: 100 * count / tokens.total() for label, count in largest(tokens, MOST_BARS).items()
            }
            yield f"Tokens, by {column}", charts.bars(shares, "{:.1f}%")


def _bytes_per_token(manifest: Manifest) -> Iterator[tuple[str, Markup]]:
    for stage in manifest.stages:
        if ratios := dict(islice(mix.bytes_per_token(stage.counts).items(), MOST_BARS)):
            yield "Bytes per token, by language", charts.bars(ratios, "{:.2f}")

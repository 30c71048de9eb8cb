"""The report's view of each score: its distribution, where it was cut, and kept documents along it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from webtext.pipeline.stages.publish.report import charts
from webtext.pipeline.stages.publish.report.tallies import ReportStatistics, Scored, along
from webtext.schemas import tables
from webtext.schemas.manifest import Manifest
from webtext.schemas.settings.select import SelectSettings

BINS = 40
OUTLYING = 0.002  # of the documents at each end, which would squeeze all others into one bar
LARGEST_DRAWN = 1e300  # the arithmetic of an axis would overflow beyond it


class ScoreChart(NamedTuple):
    name: str
    cuts: list[str]
    chart: Markup
    samples: list[Scored]


def score_charts(
    manifest: Manifest, settings: SelectSettings, source: str, statistics: ReportStatistics
) -> Iterator[ScoreChart]:
    by_name = statistics.scores.get(source, {})
    for column, scored in by_name.items():
        name = (settings.by or column).strip() if column == tables.MERIT else column
        if column == tables.MERIT and name in by_name:
            continue
        cuts = dict(_cuts(manifest, settings, source, name))
        labels = [f"cut at {cut:.6g} ({setting.partition(' ')[0]})" for setting, cut in cuts.items()]
        chart = _histogram(scored, list(cuts.values()), is_builtin=name in tables.SCORES.names)
        yield ScoreChart(name, labels, chart, along(scored))


def _histogram(scored: Sequence[Scored], cuts: Sequence[float], *, is_builtin: bool) -> Markup:
    lines = np.clip(cuts, -LARGEST_DRAWN, LARGEST_DRAWN).tolist()
    return charts.split_histogram(_bins(scored, [0, 1] if is_builtin else lines), lines)


def _cuts(
    manifest: Manifest, settings: SelectSettings, source: str, name: str
) -> Iterator[tuple[str, float]]:
    if (limit := {"spam": settings.max_spam, "adult": settings.max_adult}.get(name, 1)) < 1:
        yield f"select.max_{name}", limit
    found = {
        key: cut for stage in manifest.stages for key, cut in stage.facts.get(f"{source}.cuts", {}).items()
    }
    for setting in ("top", "tokens"):
        if found.get("by") == name and found.get(setting) is not None:
            yield f"select.{setting}", found[setting]
    # Only a plain comparison with a number. The effect of any other condition shows in the bars' colours.
    before, after = r"(?:^|\(|\b(?:and|or|not)\s)\s*", r"(?=\s*(?:$|\)|(?:and|or)\b))"
    comparison = rf'{before}"?{re.escape(name)}"?\s*[<>]=?\s*(-?\d*\.?\d+(?:e-?\d+)?){after}'
    for number in re.findall(comparison, settings.where or "", re.IGNORECASE):
        yield f"select.where {number}", float(number)


def _bins(scored: Sequence[Scored], in_view: Sequence[float]) -> list[tuple[float, float, float, float]]:
    """Each is (low, high, documents kept, all documents). The outermost hold what lies beyond them too."""
    values, weights, is_kept = np.array([(each.value, each.weight, each.is_kept) for each in scored]).T
    ends = [*np.quantile(values, [OUTLYING, 1 - OUTLYING], method="nearest"), *in_view]
    low, high = np.clip([min(ends), max(ends)], -LARGEST_DRAWN, LARGEST_DRAWN).tolist()
    if high - low <= (margin := max(abs(low), abs(high), 1e-290) * 1e-9):  # too narrow for distinct edges
        low, high = low - max(margin, 0.5), high + max(margin, 0.5)
    steps = np.linspace(0, 1, BINS + 1)
    edges = low * (1 - steps) + high * steps
    kept, every = (
        np.histogram(values.clip(edges[0], edges[-1]), edges, weights=w)[0]
        for w in (weights * is_kept, weights)
    )
    return [each for each in zip(edges[:-1], edges[1:], kept, every, strict=True) if each[-1]]

"""Renders the report. Jinja escapes every value, and nothing in the page is a link or a script."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

import jinja2
import numpy as np
import pyarrow as pa
from markupsafe import Markup

from webtext.pipeline.corpus.dataset import PRIVATE_REPORT, REPORT
from webtext.pipeline.stages.filter.private_data import mask
from webtext.pipeline.stages.filter.quality.limits import rules_in_force
from webtext.pipeline.stages.publish import funnel
from webtext.pipeline.stages.publish.report import charts
from webtext.pipeline.stages.publish.report.evidence import Evidence
from webtext.pipeline.stages.publish.report.mixing import mix_charts
from webtext.pipeline.stages.publish.report.scores import score_charts
from webtext.pipeline.stages.publish.report.tallies import ReportStatistics, largest
from webtext.pipeline.stages.vocab.encoder import load_encoder, spell_out
from webtext.schemas.manifest import Manifest
from webtext.schemas.settings import Settings
from webtext.schemas.settings.filter import FilterSettings

TOP = 12
MOST_PERIODS = 50
SOURCES_CHARTED = 4  # the largest, since each one's charts take a third of a megabyte
SHOWN_CHARACTERS = 600


class RuleChart(NamedTuple):
    label: str
    limits: list[str]
    chart: Markup


def reports(manifest: Manifest, settings: Settings, evidence: Evidence) -> dict[str, str]:
    """By file name. Only the private one says anything of a dropped document."""
    masks = any(settings.of(source).filter.mask_pii for source in settings.source_names)

    def shown(text: str | None) -> str:
        """Masked before it is cut, so that no half of an address is left."""
        text = mask(pa.array([text or ""], pa.large_string()))[0].as_py() if masks else text or ""
        return text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]} …"

    statistics, texts = evidence.statistics, evidence.texts
    charted = [source for source in manifest.sources if source in largest(_kept(manifest), SOURCES_CHARTED)]
    has_many_sources = len(charted) < len(manifest.sources)
    funnels = [None] if has_many_sources else funnel.sources_to_show(manifest)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(os.path.dirname(__file__)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "shown": shown}
    render = partial(
        environment.get_template("report.html.jinja").render,
        manifest=manifest,
        funnel=funnel,
        funnel_charts={source: charts.bars(_funnel(manifest, source)) for source in funnels},
        listed_sources=list(manifest.sources) if has_many_sources else [],
        groups=statistics.groups,
        rules={source: list(_rules(settings.of(source).filter, source, statistics)) for source in charted},
        scores={
            source: list(score_charts(manifest, settings.of(source).select, source, statistics))
            for source in charted
        },
        mix=mix_charts(manifest),
        overview=_overview(manifest, statistics),
        bytes_per_token=_bytes_per_token(manifest),
        tokens=_tokens(evidence.tokenizer, texts.get(statistics.tokenized or "", "")[:SHOWN_CHARACTERS]),
        time_chart=charts.bars({stage.name: stage.seconds for stage in manifest.stages}, "{:,.1f}"),
    )
    examples = {
        reason: list(rows) for reason, rows in groupby(statistics.examples, lambda row: row["reason"])
    }
    kept_texts = {row_id: texts[row_id] for row_id in statistics.kept_ids() if row_id in texts}
    return {
        REPORT: render(is_private=False, examples={}, texts=kept_texts),
        PRIVATE_REPORT: render(is_private=True, examples=examples, texts=texts),
    }


def _kept(manifest: Manifest) -> Counter[str]:
    return Counter({source: funnel.levels(manifest, source)[-1].kept for source in manifest.sources})


def _funnel(manifest: Manifest, source: str | None) -> dict[str, int]:
    first, *_ = levels = funnel.levels(manifest, source)
    posts = (manifest.sources[source] if source else manifest.stages)[0].counts.get("posts")
    steps = {"posts": posts} if posts else {}
    steps[f"{first.unit} in"] = first.entered
    for level in levels:
        if level.stage in funnel.joined_from_files(levels):
            steps["with the files"] = level.entered
        steps[f"after {level.stage}"] = level.kept
    return steps


def _rules(settings: FilterSettings, source: str, statistics: ReportStatistics) -> Iterator[RuleChart]:
    """One chart for each measure, which may have both a least and a most."""
    for column, group in groupby(rules_in_force(settings), lambda rule: rule.column):
        first, *_ = rules = list(group)
        edges = first.edges.tolist()
        counts = statistics.tally(f"{source}/{column}").items()
        if not (bins := sorted((edges[int(place)], edges[int(place) + 1], count) for place, count in counts)):
            continue
        limits = {"least" if rule.is_minimum else "most": rule.limit(settings) for rule in rules}
        in_view = {side: limit for side, limit in limits.items() if 0 <= limit <= first.span}
        yield RuleChart(
            first.label,
            [f"{rule.setting} = {rule.limit(settings):.10g}" for rule in rules],
            charts.histogram(bins, **in_view, logarithmic=first.is_logarithmic),
        )


def _overview(manifest: Manifest, statistics: ReportStatistics) -> dict[str, Markup]:
    """The charts that have something to show, by title."""
    overview = {}
    if len(manifest.sources) > 1:
        overview["Kept, by source"] = charts.bars(largest(_kept(manifest), TOP))
    for name, title in (
        ("domains", "Kept, by domain"),
        ("subreddits", "Kept, by subreddit"),
        ("languages", "Languages, kept or not"),
    ):
        if tally := statistics.tally(name):
            overview[title] = charts.bars(largest(tally, TOP))
    if len(months := statistics.tally("months")) > 1:
        overview["Kept, by date published, or else posted or fetched"] = charts.columns(_over_time(months))
    if sizes := statistics.tally("log2_bytes"):
        bins = sorted((2 ** int(power), 2 ** (int(power) + 1), count) for power, count in sizes.items())
        overview["Kept, by length in bytes"] = charts.histogram(bins, logarithmic=True)
    alive: Counter[str] = statistics.tally("alive")
    if tried := alive + statistics.tally("dead"):
        shares = {f"{year}, of {tried[year]:,}": 100 * alive[year] / tried[year] for year in sorted(tried)}
        overview["Links still alive, by year of post"] = charts.bars(shares, "{:.0f}%")
    return overview


def _over_time(months: Counter[str]) -> dict[str, float]:
    """By year, or by month within three years. Each end also holds the few stray dates beyond it."""
    numbers = np.array([12 * int(month[:-3]) + int(month[-2:]) - 1 for month in months])
    counts = list(months.values())
    first, last = np.quantile(numbers, [0.005, 0.995], weights=counts, method="inverted_cdf").astype(int)
    step = 1 if last - first < 36 else 12 * math.ceil((last - first) / 12 / MOST_PERIODS)
    totals = np.bincount(numbers.clip(first, last) // step - first // step, counts)
    starts = (divmod((first // step + place) * step, 12) for place in range(len(totals)))
    labels = (f"{year}-{month + 1:02}" if step == 1 else str(year) for year, month in starts)
    return dict(zip(labels, totals.tolist(), strict=True))


def _bytes_per_token(manifest: Manifest) -> float | None:
    """End-of-text is left out."""
    tokens = manifest.tokens() - manifest.rows("tokens")
    text_bytes = sum(stage.counts.get("text_bytes", 0) for stage in manifest.stages if stage.name == "shards")
    return text_bytes / tokens if tokens > 0 else None


def _tokens(folder: str | None, text: str) -> list[tuple[str, list[int]]]:
    if folder is None:
        return []
    encoder = load_encoder(folder)
    return list(spell_out(encoder, encoder.encode(text)))

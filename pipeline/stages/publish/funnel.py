"""The funnel from posts to tokens, as rows for the terminal, the card and the report."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from webtext.schemas.manifest import Manifest, StageEntry
from webtext.schemas.reasons import meaning
from webtext.schemas.wording import counted

_COUNTS = {
    "posts": "post{s}",
    "posts_without_link": "with no link",
    "listed_urls": "listed URL{s}",
    "repeated_links": "repeat{s}",
    "from_files": "from files",
    "malformed": "malformed",
    "left_out": "other file{s} left out",
    "cut_documents": "with repeated passages cut",
    "copies": "repeat{s} added to the shards",
    "unsampled": "outside the sample",
    "from_common_crawl": "from Common Crawl",
    "unreadable_captures": "unreadable capture{s}, to be tried again by the next run",
    "links_left": "waiting for the next run",
    "links_failed": "could be retried with crawl.retry_failed=true",
}


class Drop(NamedTuple):
    reason: str
    rows: int
    meaning: str


class Level(NamedTuple):
    stage: str
    unit: str
    kept: int
    drops: list[Drop]

    @property
    def entered(self) -> int:
        return self.kept + sum(drop.rows for drop in self.drops)


def levels(manifest: Manifest, source: str | None = None) -> list[Level]:
    """The stages that give verdicts, for one source or for all."""
    stages = manifest.sources[source] if source else manifest.stages
    return [Level(each.name, each.keeps, each.kept, _drops(each)) for each in stages if each.kept is not None]


def why_nothing_survived(manifest: Manifest) -> str:
    drops = sorted((drop for level in levels(manifest) for drop in level.drops), key=lambda drop: -drop.rows)
    if not drops:
        what = "sample" if manifest.sample < 1 else "input"
        return f"nothing survived: the {what} held no link or document"
    causes = "; ".join(f"{drop.reason} took {drop.rows:,} ({drop.meaning})" for drop in drops[:3])
    return f"nothing survived: {causes}"


def _drops(stage: StageEntry) -> list[Drop]:
    return [
        Drop(reason, count, stage.meanings.get(reason) or meaning(reason))
        for reason, count in stage.drops.items()
    ]


def asides(manifest: Manifest, stage: str, source: str | None = None) -> str:
    """Where a stage's rows came from, and what has no row in the ledger, such as posts with no link."""
    stages = manifest.sources[source] if source else manifest.stages
    counts = next(entry.counts for entry in stages if entry.name == stage)
    counts = counts | {"from_files": joined_from_files(levels(manifest, source)).get(stage, 0)}
    return ", ".join(
        f"{count:,} {label.format(s='s' * (count != 1))}"
        for name, label in _COUNTS.items()
        if (count := counts.get(name))
    )


def selection_remarks(manifest: Manifest) -> list[str]:
    """What the counts alone don't show: shortfalls of the budget, and drops for want of a score."""
    remarks = [note for stage in manifest.stages if stage.name == "budget" for note in stage.notes]
    if count := sum(stage.counts.get("missing_score", 0) for stage in manifest.stages):
        remarks.append(f"A cut or select.where dropped {counted(count, 'documents')} for a missing score.")
    return remarks


def joined_from_files(funnel: Sequence[Level]) -> dict[str, int]:
    """By stage, the documents from files that join a crawl's pages there."""
    return {
        level.stage: level.entered - before.kept
        for before, level in pairwise(funnel)
        if level.entered > before.kept
    }


def sources_to_show(manifest: Manifest) -> list[str | None]:
    """Each source, or None for the whole build where there is only one."""
    return [*manifest.sources] if len(manifest.sources) > 1 else [None]

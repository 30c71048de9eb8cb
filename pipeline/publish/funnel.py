"""The funnel from posts to tokens, as rows for the terminal, the card and the report."""

from typing import NamedTuple

from webtext.schemas.manifest import Manifest, StageEntry
from webtext.schemas.reasons import meaning

UNITS = {"links": "links", "crawl": "pages"}
_COUNTS = {
    "posts": "post{s}",
    "posts_without_link": "with no link",
    "listed_urls": "listed URL{s}",
    "repeated_links": "repeat{s}",
    "from_files": "from files",
    "malformed": "malformed",
    "left_out": "other file{s} left out",
    "unsampled": "outside the sample",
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


def levels(manifest: Manifest) -> list[Level]:
    """The stages that pass verdicts."""
    return [
        Level(stage.name, UNITS.get(stage.name, "documents"), stage.kept, _drops(stage))
        for stage in manifest.stages
        if stage.kept is not None and stage.name != "shards"
    ]


def why_nothing_survived(manifest: Manifest) -> str:
    drops = sorted((drop for level in levels(manifest) for drop in level.drops), key=lambda drop: -drop.rows)
    if not drops:
        return (
            "nothing survived: the "
            + ("sample" if manifest.sample < 1 else "input")
            + " held no link or document"
        )
    causes = "; ".join(f"{drop.reason} took {drop.rows:,} ({drop.meaning})" for drop in drops[:3])
    return f"nothing survived: {causes}"


def _drops(stage: StageEntry) -> list[Drop]:
    return [Drop(reason, count, meaning(reason)) for reason, count in stage.drops.items()]


def asides(manifest: Manifest, stage: str) -> str:
    """Where a stage's rows came from, and what has no row in the ledger, such as posts with no link."""
    counts = next(entry.counts for entry in manifest.stages if entry.name == stage)
    if stage == "extract":
        counts = counts | {"from_files": joined_from_files(manifest)}
    return ", ".join(
        f"{count:,} {label.format(s='s' * (count != 1))}"
        for name, label in _COUNTS.items()
        if (count := counts.get(name))
    )


def joined_from_files(manifest: Manifest) -> int:
    """The documents that join a crawl's pages at extraction, where the funnel therefore widens."""
    by_stage = {level.stage: level for level in levels(manifest)}
    if not {"crawl", "extract"} <= by_stage.keys():
        return 0
    return by_stage["extract"].entered - by_stage["crawl"].kept

"""The funnel from posts to tokens, as rows for the terminal, the card and the report."""

from typing import NamedTuple

from webtext.schemas.manifest import Manifest, StageEntry
from webtext.schemas.reasons import meaning

UNITS = {"links": "links", "crawl": "pages"}
_COUNTS = {
    "posts": "posts",
    "posts_without_link": "with no link",
    "listed_urls": "listed URLs",
    "repeated_links": "repeats",
    "malformed": "malformed",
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
    def dropped(self) -> int:
        return sum(drop.rows for drop in self.drops)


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
    """What a stage read or passed over that has no row in the ledger, such as posts with no link."""
    counts = next(entry.counts for entry in manifest.stages if entry.name == stage)
    return ", ".join(f"{counts[name]:,} {label}" for name, label in _COUNTS.items() if counts.get(name))

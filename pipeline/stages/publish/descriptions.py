"""The files that describe a build to people: its card, its recipe and its reports."""

from msgspec.structs import replace

from webtext.pipeline.corpus.dataset import CARD, RECIPE
from webtext.pipeline.stages.publish import card
from webtext.pipeline.stages.publish.recipe import toml_file
from webtext.pipeline.stages.publish.report.evidence import Evidence
from webtext.pipeline.stages.publish.report.tallies import LABELS_KEPT, ReportStatistics, largest
from webtext.schemas.manifest import Manifest
from webtext.schemas.settings import Settings


def with_tallies(manifest: Manifest, statistics: ReportStatistics) -> Manifest:
    """Adds the counts of languages and licences for the card, which has them from format 3 on."""
    if not manifest.recipe:
        return manifest
    languages, licenses = (
        largest(statistics.tally(name), LABELS_KEPT) for name in ("kept_languages", "licenses")
    )
    return replace(manifest, languages=languages, licenses=licenses)


def render(manifest: Manifest, settings: Settings, evidence: Evidence) -> dict[str, str]:
    """By file name."""
    from webtext.pipeline.stages.publish.report import rendering

    texts = {CARD: card.render(manifest)} | rendering.reports(manifest, settings, evidence)
    return texts | (
        {RECIPE: toml_file.render(manifest.recipe, manifest.takedowns)} if manifest.recipe else {}
    )

"""Every setting, with its default and its meaning."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Self

from msgspec import Meta, field
from msgspec.structs import asdict, replace

from webtext.schemas.settings.base import Section
from webtext.schemas.settings.crawl import CrawlSettings
from webtext.schemas.settings.dedup import DedupSettings
from webtext.schemas.settings.extract import ExtractSettings
from webtext.schemas.settings.filter import FilterSettings
from webtext.schemas.settings.links import LinksSettings
from webtext.schemas.settings.score import ScoreSettings
from webtext.schemas.settings.select import Epochs, SelectSettings, SourceSelectSettings, SplitSettings
from webtext.schemas.settings.shards import ShardsSettings
from webtext.schemas.settings.vocab import VocabSettings

MAIN = "main"  # the source of the inputs on the command line
TRAIN, VALIDATION = "train", "validation"  # the splits that every build has

Paths = tuple[str, ...]


class Source(Section, frozen=True):
    """Inputs under a name. Each of its sections is the build's, with the source's own values on top."""

    reddit: Annotated[Paths, Meta(description="Reddit submission dumps")] = ()
    urls: Annotated[Paths, Meta(description="Lists of URLs to crawl")] = ()
    warc: Annotated[Paths, Meta(description="WARC or WET archives")] = ()
    html: Annotated[Paths, Meta(description="Folders of HTML files")] = ()
    text: Annotated[Paths, Meta(description="Files of text")] = ()
    weight: Annotated[float, Meta(ge=0, description="Its share of select.tokens, beside the others'")] = 1.0
    epochs: Annotated[
        Epochs | None, Meta(description="How often it may be used to fill its share, if not select.epochs")
    ] = None
    links: LinksSettings = LinksSettings()
    extract: ExtractSettings = ExtractSettings()
    filter: FilterSettings = FilterSettings()
    select: SourceSelectSettings = SourceSelectSettings()


class Settings(Section, frozen=True):
    """One section for each stage, and one for each named source and each further training split."""

    links: LinksSettings = LinksSettings()
    crawl: CrawlSettings = CrawlSettings()
    extract: ExtractSettings = ExtractSettings()
    filter: FilterSettings = FilterSettings()
    dedup: DedupSettings = DedupSettings()
    scores: dict[str, ScoreSettings] = field(default_factory=dict)
    select: SelectSettings = SelectSettings()
    vocab: VocabSettings = VocabSettings()
    shards: ShardsSettings = ShardsSettings()
    sources: dict[str, Source] = field(default_factory=dict)
    splits: dict[str, SplitSettings] = field(default_factory=dict)

    def __post_init__(self) -> None:
        taken = {TRAIN, VALIDATION, "val", "all"}  # exports and `datasets` use the last two
        for name in self.splits:
            if name.lower() in taken or not re.fullmatch(r"\w+", name):
                problem = "that name is taken" if name.lower() in taken else "write _ in place of -"
                raise ValueError(f"splits.{name}: {problem}")
            taken.add(name.lower())

    @property
    def source_names(self) -> list[str]:
        """In order of rank. The command line's comes first, unless the settings give it a place."""
        return [*self.sources] if MAIN in self.sources else [MAIN, *self.sources]

    def with_steps(self, steps: Sequence[str]) -> Self:
        """With these steps after those of every source."""

        def extended(owner: Any) -> Any:
            return replace(owner, filter=replace(owner.filter, steps=(*owner.filter.steps, *steps)))

        return replace(extended(self), sources={name: extended(each) for name, each in self.sources.items()})

    def of(self, source: str) -> Self:
        """The settings that hold for one source."""
        own = self.sources.get(source)
        sections = {name: getattr(own, name) for name in SOURCE_SECTIONS if own}
        if own:  # all sources share one budget
            sections["select"] = replace(self.select, **asdict(own.select))
        return replace(self, sources={}, **sections)


SOURCE_SECTIONS = tuple(name for name in Source.__struct_fields__ if name in Settings.__struct_fields__)

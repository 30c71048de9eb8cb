"""Every setting, with its default and its meaning."""

from webtext.schemas.settings.base import Section
from webtext.schemas.settings.crawl import CrawlSettings
from webtext.schemas.settings.dedup import DedupSettings
from webtext.schemas.settings.extract import ExtractSettings
from webtext.schemas.settings.filter import FilterSettings
from webtext.schemas.settings.links import LinksSettings
from webtext.schemas.settings.shards import ShardsSettings
from webtext.schemas.settings.vocab import VocabSettings


class Settings(Section, frozen=True):
    """One section for each stage."""

    links: LinksSettings = LinksSettings()
    crawl: CrawlSettings = CrawlSettings()
    extract: ExtractSettings = ExtractSettings()
    filter: FilterSettings = FilterSettings()
    dedup: DedupSettings = DedupSettings()
    vocab: VocabSettings = VocabSettings()
    shards: ShardsSettings = ShardsSettings()

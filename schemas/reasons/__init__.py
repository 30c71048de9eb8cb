"""Why a link or document was dropped, by stage."""

from webtext.schemas.reasons.base import meanings
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.reasons.dedup import DedupReason
from webtext.schemas.reasons.extract import ExtractReason
from webtext.schemas.reasons.filter import FilterReason
from webtext.schemas.reasons.links import LinkReason
from webtext.schemas.reasons.select import SelectReason

KEPT = "kept"

_MEANINGS = meanings(LinkReason, CrawlReason, ExtractReason, FilterReason, DedupReason, SelectReason)


def meaning(reason: str) -> str:
    return _MEANINGS.get(reason, "A step of your own dropped it")

"""Why a link or document was dropped, by stage."""

from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.reasons.dedup import DedupReason
from webtext.schemas.reasons.extract import ExtractReason
from webtext.schemas.reasons.filter import FilterReason
from webtext.schemas.reasons.links import LinkReason
from webtext.schemas.reasons.select import SelectReason

KEPT = "kept"

_MEANINGS = {
    reason.value: reason.meaning
    for reasons in (LinkReason, CrawlReason, ExtractReason, FilterReason, DedupReason, SelectReason)
    for reason in reasons
}


def meaning(reason: str) -> str:
    return _MEANINGS.get(reason, "A step of your own dropped it")

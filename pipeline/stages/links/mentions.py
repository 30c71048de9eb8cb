"""A mention is one post of a link, or one line of a list. A link has the fate of its best mention."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids, urls
from webtext.pipeline.stages.links import rules
from webtext.schemas import tables
from webtext.schemas.reasons.links import LinkReason
from webtext.schemas.settings.links import LinksSettings

MENTIONS = pa.schema(
    [
        *(tables.ORIGIN.field(name) for name in ("id", "source_id", "url", "karma", "subreddit", "created")),
        ("valid", pa.bool_()),
        ("adult", pa.bool_()),
        ("listed", pa.bool_()),  # in a URL list, so exempt from the rules on posts
    ]
)
_BEST_FIRST = [
    ("place", "ascending"),
    ("id", "ascending"),
    ("fails", "ascending"),
    ("karma", "descending"),
    ("created", "ascending"),
    ("url", "descending"),  # https before http
    *((name, "ascending") for name in ("source_id", "subreddit", "reason")),
]


def from_spellings(spellings: Sequence[str], **columns: object) -> pa.Table:
    link_ids, shown, valid = urls.identify_all(spellings)
    columns |= {"id": link_ids, "url": shown, "valid": valid}
    arrays = {name: pa.array(values, MENTIONS.field(name).type) for name, values in columns.items()}
    return tables.conform(pa.table(arrays), MENTIONS)


def best_of_each(mentions: pa.Table, settings: LinksSettings) -> pa.Table:
    """One row for each link, with a `reason` and a `detail` if no mention of it passes the rules on posts.

    A post that passes outranks any that fails, so a repost after `links.until` can't cost a link its place.
    """
    mentions = _judge(mentions.combine_chunks(), settings)
    ranked = mentions.append_column("place", pa.array(ids.hashes(mentions["id"], ids.Purpose.PARTITION)))
    order = pc.sort_indices(ranked.append_column("fails", pc.is_valid(ranked["reason"])), _BEST_FIRST)
    sorted_ids = mentions["id"].take(order)
    is_first = np.append(True, pc.not_equal(sorted_ids[1:], sorted_ids[:-1]).to_numpy())
    return mentions.take(order.filter(is_first))


def _judge(mentions: pa.Table, settings: LinksSettings) -> pa.Table:
    karma, subreddit, created = mentions["karma"], mentions["subreddit"], mentions["created"]
    faults = {
        LinkReason.LOW_KARMA: (
            pc.less(karma.fill_null(0), settings.min_karma),
            pc.binary_join_element_wise("karma", karma.cast(pa.string()).fill_null("unknown"), " "),
        )
    }
    if not settings.allow_adult:
        faults[LinkReason.ADULT] = mentions["adult"], subreddit
    if settings.block_subreddits or settings.only_subreddits:
        blocked = _is_among(subreddit, settings.block_subreddits)
        if settings.only_subreddits:
            blocked = pc.or_(blocked, pc.invert(_is_among(subreddit, settings.only_subreddits)))
        faults[LinkReason.BLOCKED_SUBREDDIT] = blocked, subreddit
    if settings.since or settings.until:
        early = pc.less(created, _midnight(settings.since or date.min))
        last_day = pc.subtract(created, pa.scalar(timedelta(days=1), pa.duration("ms")))
        late = pc.greater_equal(last_day, _midnight(settings.until or date.max))
        day = created.cast(pa.timestamp("ms")).cast(pa.date32()).cast(pa.string())
        faults[LinkReason.OUT_OF_DATE_RANGE] = pc.or_(early, late).fill_null(True), day.fill_null("no date")

    nothing = pa.scalar(None, pa.string())
    cases = [
        (pc.invert(mentions["valid"]), LinkReason.INVALID_URL.value, nothing),
        (mentions["listed"], nothing, nothing),
        *((applies, reason.value, detail) for reason, (applies, detail) in faults.items()),
    ]
    conditions, reasons, details = zip(*cases, strict=True)
    which = pc.make_struct(*conditions)
    mentions = mentions.append_column("reason", pc.case_when(which, *reasons))
    return mentions.append_column("detail", pc.case_when(which, *details))


def _is_among(subreddits: pa.ChunkedArray, entries: Sequence[str]) -> pa.ChunkedArray:
    names = [name.lower().strip("/").removeprefix("r/") for name in rules.names(entries)]
    return pc.is_in(pc.utf8_lower(subreddits), pa.array(names, pa.string()))


def _midnight(day: date) -> pa.Scalar:
    return pa.scalar(datetime.combine(day, time(), UTC), tables.TIME)

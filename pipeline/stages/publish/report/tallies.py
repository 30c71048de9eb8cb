"""What the report shows of the ledger, gathered from each ledger file in a size that does not grow."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from webtext.pipeline.common.urls import registrable_domain
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.pipeline.stages.filter.quality.limits import RULES
from webtext.schemas import tables
from webtext.schemas.reasons import KEPT
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.reasons.dedup import DedupReason
from webtext.schemas.reasons.links import LinkReason

LABELS_KEPT = 500  # per file. Files are random samples, so the top few overall are in every file's list
GROUPS_SHOWN = 5
SAMPLES_PER_REASON = 3
SCORES_SAMPLED, LEAST_SAMPLED = 10_000, 100  # documents of each source: in all, and from one file
SAMPLES_ALONG = 5
DEAD_LINK = (
    CrawlReason.DEAD_HOST,
    CrawlReason.NOT_FOUND,
    CrawlReason.HOME_REDIRECT,
    CrawlReason.BAD_REDIRECT,
)
# A document's date is the first of these that it has. The second and third are an input's own fields.
DATES = ("published", "input_published", "date", "created", "fetched")
LONGEST_LICENSE = 100
SHOWN_COLUMNS = ("id", "source", "source_id", "url", "reason", "detail")

Row = dict[str, Any]


class Group(Struct):
    """A kept document, how many were removed on its account, and one of those."""

    kept: Row
    removed: Row
    size: int


class Scored(Struct, array_like=True, gc=False):
    """One score of a document in the sample."""

    value: float
    id: str
    is_kept: bool
    weight: float  # how many documents it stands for


class ReportStatistics(Struct):
    tallies: dict[str, dict[str, int]] = {}
    examples: list[Row] = []
    groups: list[Group] = []
    tokenized: str | None = None  # the id of the kept document that is shown token by token
    scores: dict[str, dict[str, list[Scored]]] = {}  # by source, and then by column

    def kept_ids(self) -> list[str]:
        """Of the kept documents whose text is shown."""
        samples = [
            each.id for own in self.scores.values() for scored in own.values() for each in along(scored)
        ]
        return [*(group.kept["id"] for group in self.groups), *samples, *filter(None, [self.tokenized])]

    def dropped_ids(self) -> list[str]:
        """Of the dropped ones, which only the private report shows."""
        return [row["id"] for row in (*self.examples, *(group.removed for group in self.groups))]

    def tally(self, name: str) -> Counter[str]:
        return Counter(self.tallies.get(name, {}))


def summarise(ledger: pa.Table, duplicates: pa.Table) -> ReportStatistics:
    """`ledger` is one file, sorted by id. `duplicates` are the rows whose `duplicate_of` is in its range."""
    kept = ledger.filter(pc.field("reason") == KEPT)
    hosts = pc.struct_field(pc.extract_regex(kept["url"], r"(?i)^https?://(?P<host>[^/:?#]+)"), "host")
    domains: Counter[str] = Counter()
    for host, count in _count(hosts).items():
        domains[registrable_domain(host.lower())] += count
    sizes = kept["text_bytes"].drop_null().to_numpy()
    dated = ledger.filter(pc.field("created").is_valid())
    tallies = {
        "domains": domains,
        "subreddits": _count(kept["subreddit"]),
        "languages": _count(ledger["language"]),
        "log2_bytes": _count(pa.array(np.log2(np.maximum(sizes, 1)).astype(int))),
        "alive": _count(pc.year(dated.filter(_was_fetched())["created"])),
        "dead": _count(pc.year(dated.filter(pc.field("reason").isin(list(map(str, DEAD_LINK))))["created"])),
    }
    firsts = [
        ledger.select(SHOWN_COLUMNS).take(
            pc.indices_nonzero(pc.equal(ledger["reason"], reason))[:SAMPLES_PER_REASON]
        )
        for reason in _count(ledger["reason"])
        if reason not in (KEPT, LinkReason.REMOVED)
    ]
    return ReportStatistics(
        tallies={name: dict(tally.most_common(LABELS_KEPT)) for name, tally in tallies.items()},
        examples=[row for rows in firsts for row in rows.to_pylist()],
        groups=_largest_groups(kept, duplicates),
        tokenized=kept["id"][0].as_py() if len(kept) else None,
    )


def summarise_shard(path: str) -> ReportStatistics:
    """The languages, licences and dates of the documents in a file of text/. A repeated one counts once."""
    with open_parquet(path) as shard:
        rows = shard.read(["language", "license", *DATES, tables.COPY_NUMBER], use_threads=False)
    if tables.COPY_NUMBER in rows.column_names:
        rows = rows.filter(pc.field(tables.COPY_NUMBER) == 0)
    months, rows = _months(rows), tables.conform(rows, tables.TEXT)
    tallies = {
        "kept_languages": _count(rows["language"].fill_null("und")),
        "licenses": _count(pc.utf8_slice_codeunits(rows["license"].fill_null(""), 0, LONGEST_LICENSE)),
        "months": _count(months),
    }
    return ReportStatistics({name: dict(tally.most_common(LABELS_KEPT)) for name, tally in tallies.items()})


def _months(documents: pa.Table) -> pa.ChunkedArray:
    """Such as "2017-12", from a time or from text that starts with an ISO date."""
    months = []
    for column in (documents[name] for name in DATES if name in documents.column_names):
        if pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp(column.type.unit))  # in UTC, which needs no table of zones
        if pa.types.is_temporal(column.type) or column.type in (pa.string(), pa.large_string()):
            found = pc.extract_regex(column.cast(pa.string()), r"^(?P<month>\d{4}-(?:0[1-9]|1[0-2]))\b")
            months.append(pc.struct_field(found, "month"))
    return pc.coalesce(*months)


def along(scored: Sequence[Scored]) -> list[Scored]:
    """A few kept documents, evenly spaced in their order by the score, from the highest to the lowest."""
    kept = sorted((each for each in scored if each.is_kept), key=lambda each: (-each.value, each.id))
    places = np.linspace(0, len(kept) - 1, min(SAMPLES_ALONG, len(kept)))
    return [kept[round(place)] for place in places]


def summarise_measures(measures: pa.Table, files: int) -> ReportStatistics:
    """`measures` is one file of a series, and `files` is the length of that series."""
    if tables.FATE in measures.column_names:
        return _sample_scores(measures, max(SCORES_SAMPLED // files, LEAST_SAMPLED))
    return _tally_rules(measures)


def _sample_scores(measures: pa.Table, count: int) -> ReportStatistics:
    """A sample, since bins need the range of all files. Ids are hashes, so the lowest are a random sample."""
    scores: dict[str, dict[str, list[Scored]]] = {}
    for source in _count(measures["source"]):
        own = measures.filter(pc.equal(measures["source"], source))
        sample = own.take(pc.bottom_k_unstable(own["id"], count))
        ids, is_kept = sample["id"].to_pylist(), pc.equal(sample[tables.FATE], KEPT).to_pylist()
        for name in sample.drop_columns(["id", "source", tables.FATE]).column_names:
            values = sample[name].cast(pa.float64(), safe=False).to_numpy()
            for row in np.flatnonzero(np.isfinite(values)).tolist():
                scored = Scored(values.item(row), ids[row], is_kept[row], len(own) / len(sample))
                scores.setdefault(source, {}).setdefault(name, []).append(scored)
    return ReportStatistics(scores=scores)


def _tally_rules(measures: pa.Table) -> ReportStatistics:
    """A histogram of each rule's measure, for each source, as a tally of bins."""
    rules = {rule.column: rule for rule in reversed(RULES) if rule.column in measures.column_names}
    tallies = {}
    for source in _count(measures["source"]):
        own = measures.filter(pc.equal(measures["source"], source))
        for name, rule in rules.items():
            counts = rule.histogram(own[name].to_numpy().astype(float).round(6))  # they are stored as float32
            tallies[f"{source}/{name}"] = {str(place): int(counts[place]) for place in np.flatnonzero(counts)}
    return ReportStatistics(tallies)


def merge(files: Iterable[ReportStatistics]) -> ReportStatistics:
    total = ReportStatistics()
    for file in files:
        for name in file.tallies:
            total.tallies[name] = dict((total.tally(name) + file.tally(name)).most_common(10 * LABELS_KEPT))
        examples = sorted(total.examples + file.examples, key=lambda row: (row["reason"], row["id"]))
        by_reason = groupby(examples, lambda row: row["reason"])
        total.examples = [row for _, rows in by_reason for row in islice(rows, SAMPLES_PER_REASON)]
        groups = sorted(total.groups + file.groups, key=lambda group: (-group.size, group.kept["id"]))
        total.groups = groups[:GROUPS_SHOWN]
        total.tokenized = total.tokenized or file.tokenized
        for source, own in file.scores.items():
            for name, scored in own.items():
                total.scores.setdefault(source, {}).setdefault(name, []).extend(scored)
    return total


def largest(tally: Counter[str], count: int) -> dict[str, int]:
    """As `most_common`, but ties do not depend on the order of counting."""
    return dict(sorted(tally.items(), key=lambda item: (-item[1], item[0]))[:count])


def _was_fetched() -> pc.Expression:
    """Whether the crawl kept the page, whatever became of it later."""
    failures = [str(reason) for reason in CrawlReason]
    return pc.field("fetched").is_valid() & ~pc.field("reason").isin(failures)


def _count(values: pa.Array | pa.ChunkedArray) -> Counter[str]:
    counts = values.drop_null().value_counts()
    return Counter(dict(zip(map(str, counts.field(0).to_pylist()), counts.field(1).to_pylist(), strict=True)))


def _largest_groups(kept: pa.Table, duplicates: pa.Table) -> list[Group]:
    duplicates = duplicates.filter(pc.field("reason") != DedupReason.IN_EARLIER_BUILD)
    duplicates = duplicates.filter(pc.is_in(duplicates["duplicate_of"], kept["id"].combine_chunks()))
    sizes = sorted(_count(duplicates["duplicate_of"]).items(), key=lambda group: (-group[1], group[0]))

    def first(rows: pa.Table, column: str, value: str) -> Row:
        return rows.filter(pc.field(column) == value).select(SHOWN_COLUMNS).sort_by("id")[:1].to_pylist()[0]

    return [
        Group(first(kept, "id", keeper), first(duplicates, "duplicate_of", keeper), size)
        for keeper, size in sizes[:GROUPS_SHOWN]
    ]

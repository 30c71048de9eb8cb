"""The crawl stage.

    gather -> route -> fetch, in rounds -> gather -> group -> settle -> lay out

The store is the only state. `route` asks it what each link still needs, the rounds add to it, and
`settle` asks it what became of each link. So the result does not depend on which run fetched what.

Some links are seen to be dead only in a group: see shared_pages.py. With crawl.wayback, those are found
before `settle` too, and get one more round. With crawl.common_crawl, the pages that the lookup stage found
are added to the store first of all.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from msgspec import msgpack

from webtext.pipeline.common import ids
from webtext.pipeline.engine import parts
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import KEPT, Record
from webtext.pipeline.engine.stage import Phase, Stage, State, if_sent, partitions
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.crawl import estimate, frontier, rounds, shared_pages, store, visits
from webtext.pipeline.stages.crawl.common_crawl import captures
from webtext.pipeline.stages.crawl.fetched import PAGES, crawl_folders
from webtext.pipeline.stages.crawl.routing import History, Router
from webtext.pipeline.stages.crawl.store import Segment
from webtext.pipeline.stages.crawl.visits import PAGE, Visit
from webtext.pipeline.stages.links import rules
from webtext.schemas import tables
from webtext.schemas.reasons.base import meanings
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.reasons.links import LinkReason
from webtext.schemas.settings.crawl import CrawlSettings
from webtext.schemas.settings.links import LinksSettings

LARGEST_PART_BYTES, SMALLEST_PART_BYTES = 16 << 20, 256 << 10  # of stored pages

_LINKS, _VISITS, _CAPTURES = "links", "visits", "captures"  # channels


class Bundle(NamedTuple):
    links: list[Part]
    segments: list[Segment]
    store: str  # the fingerprint of all segments
    captures: Sequence[Part] = ()


def bundles(state: State) -> list[Bundle]:
    links = state.input
    segments = store.list_segments(crawl_folders(state.build)) if links else []
    fingerprint = store.fingerprint(segments)
    return [
        *(Bundle(bundle, [], fingerprint) for bundle in parts.bundle(links)),
        *(Bundle([], bundle, fingerprint) for bundle in parts.bundle(segments)),
    ]


def bundles_for_the_archive(state: State) -> list[Bundle]:
    return bundles(state) if state.build.settings.crawl.wayback else []


def bundles_with_captures(state: State) -> list[Bundle]:
    found = [Bundle([], [], "", bundle) for bundle in parts.bundle(state.output(captures.OUTPUT))]
    return found + bundles(state) if found else []


def gather(task: Task[Bundle]) -> None:
    """Brings each link together with its stored visits."""
    for part in task.piece.links:
        for rows in part.batches():
            rows = ids.assign_to(task.build.source, rows)  # back to the ids that all sources share
            task.send(ids.partition(rows["id"], task.partitions), rows, _LINKS)
    for segment in task.piece.segments:
        rows = segment.read_index()
        task.send(ids.partition(rows["id"], task.partitions), rows, _VISITS)
    for part in task.piece.captures:
        for rows in part.batches():
            task.send(ids.partition(rows["id"], task.partitions), rows, _CAPTURES)
    task.record("store", task.piece.store)


def fetch_from_common_crawl(task: Task[int]) -> None:
    from webtext.pipeline.stages.crawl.common_crawl.fetching import fetch_captures  # slow, like the crawler

    found = captures.from_table(task.receive(captures.CAPTURES, _CAPTURES))
    fetch_captures(task, _histories(task, task.receive(tables.ORIGIN, _LINKS)), found)


def route(task: Task[int]) -> None:
    following = map(Router(task.build).resume, _histories(task, task.receive(tables.ORIGIN, _LINKS)))
    sent = frontier.send(task, due := list(filter(None, following)))
    task.write(estimate.FORECAST, estimate.largest(sent["host"], due))
    task.tally("links_due", len(sent))
    task.tally("hosts_due", len(sent["host"].unique()))


def fetch(task: Task[rounds.Round]) -> None:
    if task.piece.forecast:
        task.announce(estimate.describe(parts.read(task.piece.forecast), task.settings.crawl))
    if task.piece.has_work:
        from webtext.pipeline.stages.crawl.crawler import crawl  # slow, and most builds fetch nothing

        crawl(task)


def group(task: Task[int]) -> None:
    """Brings together the links that may have landed on the same page, each with its history."""
    links = task.receive(tables.ORIGIN, _LINKS)
    histories = list(_histories(task, links))
    rows = links.append_column("history", pa.array(map(msgpack.encode, histories), pa.binary()))
    task.send(_spread([shared_pages.group_of(history.live) for history in histories], task), rows)


def route_shared(task: Task[int]) -> None:
    dead = (history for history in _grouped(task)[1] if history.live.status == CrawlReason.SAME_PAGE)
    frontier.send(task, list(filter(None, map(Router(task.build).resume, dead))))


def settle(task: Task[int]) -> None:
    (links, histories), router = _grouped(task), Router(task.build)
    verdicts = list(map(router.verdict, histories))
    columns = {
        "fetched": pa.array(
            [visit.captured or visit.time // 1000 or None for visit in verdicts], tables.TIME
        ),
        "final_url": pa.array([visit.target if visit.hops else None for visit in verdicts], pa.string()),
        "archive": pa.array([visit.archive for visit in verdicts], pa.string()),
        **{name: [getattr(visit, name) for visit in verdicts] for name in ("segment", "offset", "size")},
    }
    rows = tables.conform(pa.table({name: links[name] for name in links.column_names} | columns), PAGES)
    rows = ids.assign_to(task.build.source, rows)
    is_page = np.array([visit.status == PAGE for visit in verdicts], bool)
    dropped = [visit for visit in verdicts if visit.status != PAGE]
    task.drop(
        rows.filter(~is_page), [str(visit.status) for visit in dropped], [visit.detail for visit in dropped]
    )
    pages = [visit for visit in verdicts if visit.status == PAGE]
    task.send(_spread([visit.segment for visit in pages], task), rows.filter(is_page))
    task.tally("stored_bytes", sum(visit.size for visit in pages))
    task.tally("from_wayback_machine", sum(visit.archived for visit in pages))
    task.tally("from_common_crawl", sum(bool(visit.crawl) and not visit.archived for visit in pages))
    for history, visit in zip(histories, verdicts, strict=True):
        if visit.status == CrawlReason.WAITING or router.will_ask_again(history):
            task.tally("links_left")
        elif router.has_failed(history):
            task.tally("links_failed")


def lay_out(task: Task[int]) -> None:
    """Cuts each segment's pages into parts, so that pages fetched later leave these parts as they are."""
    rows = task.receive(PAGES).sort_by([("segment", "ascending"), ("offset", "ascending")])
    first = 0
    for count in rows["segment"].value_counts().field("counts").to_pylist():
        pages, first = rows.slice(first, count), first + count
        sizes = pages["size"].to_numpy()
        numbers = (np.cumsum(sizes) - sizes) // np.clip(
            sizes.sum() // 16, SMALLEST_PART_BYTES, LARGEST_PART_BYTES
        )
        for number in np.unique(numbers):
            own = numbers == number
            task.write_part(
                KEPT, task.next_name(KEPT), pages.filter(own).combine_chunks(), nbytes=int(sizes[own].sum())
            )


def _spread(keys: list[str], task: Task[int]) -> np.ndarray:
    return np.array([xxhash.xxh32_intdigest(key.encode()) for key in keys], np.int64) % task.partitions


def _grouped(task: Task[int]) -> tuple[pa.Table, list[History]]:
    """What `group` sent, with the links that share a page marked as dead."""
    links = task.receive(tables.ORIGIN.append(pa.field("history", pa.binary()))).sort_by("id")
    histories = list(map(msgpack.Decoder(History).decode, links["history"].to_pylist()))
    shared = shared_pages.find(task.build, (history.live for history in histories))
    for visit, _ in histories:
        if visit.id in shared:
            visit.status, visit.detail = CrawlReason.SAME_PAGE, shared[visit.id]
    return links.drop_columns("history"), histories


def _histories(task: Task[int], links: pa.Table) -> Iterator[History]:
    stored: dict[str, list[Visit]] = defaultdict(list)
    wanted = links["id"].combine_chunks()  # a sample needs little of a large store
    for rows in task.receive_batches(_VISITS):
        for visit in visits.from_table(rows.filter(pc.is_in(rows["id"], wanted))):
            stored[visit.id].append(visit)
    fields = [links["id"], links["url"], links["karma"].fill_null(0), links["created"].cast(pa.int64())]
    router = Router(task.build)
    for link in visits.from_table(pa.table(fields, names=visits.VISITS.names[:4])):
        yield router.as_allowed(History.of(link, stored.pop(link.id, ())))


def is_final(build: Build, record: Record) -> bool:
    if "store" not in record.facts:  # there were no links
        return True
    counts = record.counts
    if counts.get("links_left") or counts.get("unreadable_captures") or build.settings.crawl.retry_failed:
        return False
    return record.facts["store"] == store.fingerprint(store.list_segments(crawl_folders(build)))


def phases(build: Build, found: object) -> list[Phase]:
    from_common_crawl = [
        Phase(gather, over=bundles_with_captures, weight=0.2),
        Phase(fetch_from_common_crawl, over=if_sent(partitions), weight=60),
    ]
    return [
        *(from_common_crawl if build.settings.crawl.common_crawl else ()),
        Phase(gather, over=bundles, weight=0.2),
        Phase(route, over=if_sent(partitions), weight=0.3),
        *(
            Phase(fetch, over=partial(rounds.plan, number), weight=1 if number else 90, side_by_side=True)
            for number in range(rounds.ROUNDS)
        ),
        Phase(gather, over=bundles_for_the_archive, weight=0.1),
        Phase(group, over=if_sent(partitions), weight=0.1),
        Phase(route_shared, over=if_sent(partitions), weight=0.1),
        Phase(fetch, over=partial(rounds.plan, rounds.ROUNDS), side_by_side=True),
        Phase(gather, over=bundles, weight=0.2),
        Phase(group, over=if_sent(partitions), weight=0.2),
        Phase(settle, over=if_sent(partitions), weight=0.3),
        Phase(lay_out, over=if_sent(partitions), weight=0.2),
    ]


# These change when a page is fetched, and not what is kept.
_PACE = (
    "contact",
    "delay",
    "timeout",
    "max_rate",
    "connections",
    "max_hours",
    "retry_failed",
    "proxy",
    "check_network",
)

CRAWL = Stage(
    "crawl",
    settings=(
        *(f"crawl.{name}" for name in CrawlSettings.__struct_fields__ if name not in _PACE),
        *(f"links.{name}" for name in LinksSettings.__struct_fields__ if name not in ("min_karma", "since")),
        "extract.pdf",
    ),
    pace_settings=[f"crawl.{name}" for name in _PACE],
    needs=("links", "takedowns"),
    optional_needs=(captures.OUTPUT,),
    reasons=meanings(CrawlReason, LinkReason),
    find=lambda build: rules.list_files(build.settings.links),
    make_phases=phases,
    is_final=is_final,
    unit="links",
    keeps="pages",
    # A link with its visits, as Python objects, takes many times its size in Arrow.
    input_bytes=lambda state: 4 * sum(part.nbytes for part in state.input + state.output(captures.OUTPUT)),
)

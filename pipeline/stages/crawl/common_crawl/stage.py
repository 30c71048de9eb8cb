"""The lookup stage: finds each link's captures in Common Crawl's index.

    outline -> collect -> send links -> find redirects, in rounds -> send links -> find pages

A link is sent only to the files of the index whose keys may hold its host, and one task reads each file.
So a task holds the links of one file, and a batch of its rows. Redirects lie in files of their own. They
are followed to their ends first, so that the much larger files of pages are read only once.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rich.filesize import decimal

from webtext.pipeline.common import ids, urls
from webtext.pipeline.engine import parts
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.stage import Phase, Stage, State, if_sent, once
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.crawl import routing
from webtext.pipeline.stages.crawl.common_crawl import captures, index, records
from webtext.pipeline.stages.crawl.common_crawl.captures import Capture
from webtext.pipeline.stages.crawl.common_crawl.index import PAGES, REDIRECTS, IndexFile

MAX_REDIRECTS = 4  # in a row, besides those from http to https. Each may cost a pass over their files

_OUTLINE, _LED_TO = "outline", "led_to"  # scratch outputs
_GROUPS = pa.schema(
    {
        **dict.fromkeys(("crawl", "subset", "path"), pa.string()),
        **dict.fromkeys(("file", "number", "nbytes"), pa.int64()),  # `file` counts within the subset
        **dict.fromkeys(("least", "greatest"), pa.string()),
    }
)
# An address to look up: the id of the link that it is for, and its own id, host and key.
_WANTED = pa.schema(dict.fromkeys(("id", "target", "host", "key"), pa.string()))


class Sending(NamedTuple):
    subset: str
    outline: list[Part]
    links: list[Part]
    led_to: list[Part]


class Search(NamedTuple):
    outline: list[Part]
    is_last: bool = False  # of the rounds


def index_files(state: State) -> list[tuple[int, IndexFile]]:
    """Each with its number within its subset, which is that of the task that will search it."""
    settings = state.build.settings.crawl
    crawls = sorted(set(settings.common_crawl)) if state.input else []
    files = [file for crawl in crawls for file in index.files_of(records.root_of(settings), crawl)]
    pages, redirects = ([file for file in files if file.subset == subset] for subset in (PAGES, REDIRECTS))
    return [*enumerate(pages), *enumerate(redirects)]


def outline(task: Task[tuple[int, IndexFile]]) -> None:
    number, file = task.piece
    groups = [file._asdict() | {"file": number} | group._asdict() for group in index.row_groups(file)]
    task.send(0, pa.Table.from_pylist(groups, _GROUPS))
    task.tally(f"{file.subset}_files")


def collect(task: Task[None]) -> None:
    task.write(_OUTLINE, groups := task.receive(_GROUPS))
    most = decimal(pc.sum(groups["nbytes"]).as_py())
    task.announce(
        f"The columns to search in Common Crawl's index hold {most}. Only parts that may have a link are read"
    )


def sendings(subset: str, state: State) -> list[Sending]:
    if not (groups := state.current.of(_OUTLINE)):
        return []
    return [
        *(Sending(subset, groups, links, []) for links in parts.bundle(state.input)),
        *(Sending(subset, groups, [], led_to) for led_to in parts.bundle(state.current.of(_LED_TO))),
    ]


def send_links(task: Task[Sending]) -> None:
    groups = _groups(task.piece.outline, task.piece.subset)
    for part in task.piece.links:
        for links in part.batches(["id", "url"]):
            plain = ids.in_source(links["id"], task.build.source)  # the ids that all sources share
            _send(task, _wanted(plain.to_pylist(), links["url"].to_pylist()), groups)
    for part in task.piece.led_to:
        for wanted in part.batches():
            _send(task, wanted, groups)


def searches(subset: str, is_last: bool, state: State) -> list[Search]:
    return [Search(state.current.of(_OUTLINE), is_last)] * state.current.counts[f"{subset}_files"]


def find_redirects(task: Task[Search]) -> None:
    """One to the same link, as from http to https, is left out: both addresses are looked up as one."""
    root = records.root_of(task.settings.crawl)
    led_to: dict[tuple[str, str], None] = {}
    for matches in _matches(task, REDIRECTS):
        if any(capture.warc for capture in matches):
            matches = list(records.for_each(records.with_location, root, matches))
        found = []
        for capture in matches:
            hop = routing.resolve(capture.url, capture.redirect)
            if hop and (url := urls.canonical(hop)) and urls.link_id(url) not in (capture.target, capture.id):
                found.append(capture._replace(redirect=hop))
                led_to[capture.id, url] = None
        task.write(captures.OUTPUT, captures.to_table(found))
    task.write(_LED_TO, wanted := _wanted([link for link, _ in led_to], [url for _, url in led_to]))
    if led_to and not task.piece.is_last:
        _send(task, wanted, _groups(task.piece.outline, REDIRECTS))


def find_pages(task: Task[Search]) -> None:
    for matches in _matches(task, PAGES):
        task.write(captures.OUTPUT, captures.to_table(matches))


def _matches(task: Task[Search], subset: str) -> Iterator[list[Capture]]:
    """What this task's file has for the links that were sent to it, a row group at a time."""
    if not len(wanted := task.receive(_WANTED)):
        return
    groups = [group for group in _groups(task.piece.outline, subset) if group["file"] == task.index]
    file = IndexFile(*(groups[0][name] for name in IndexFile._fields))
    keys = sorted(wanted["key"].unique().to_pylist())
    numbers = [group["number"] for group in groups if _within(keys, group)]
    hosts, targets = (set(wanted[name].unique().to_pylist()) for name in ("host", "target"))
    for done, found in enumerate(index.captures_of(file, numbers, hosts, targets), 1):
        links = defaultdict(set)
        is_found = pc.is_in(wanted["target"], pa.array([capture.target for capture in found], pa.string()))
        for row in wanted.filter(is_found).to_pylist():
            links[row["target"]].add(row["id"])
        yield [capture._replace(id=link) for capture in found for link in sorted(links[capture.target])]
        task.advance(len(found), done / len(numbers))


def _wanted(link_ids: list[str], addresses: list[str]) -> pa.Table:
    hosts, keys = list(map(routing.host_of, addresses)), list(map(index.key_prefix, addresses))
    return pa.table([link_ids, urls.identify_all(addresses)[0], hosts, keys], schema=_WANTED)


def _groups(outline: list[Part], subset: str) -> list[dict]:
    groups = parts.read(outline)
    return groups.filter(pc.equal(groups["subset"], subset)).to_pylist()


def _send(task: Task, wanted: pa.Table, groups: list[dict]) -> None:
    """Sends each address, once, to the task of each file that may hold it."""
    wanted = wanted.sort_by("key")
    keys, rows_by_file = wanted["key"].to_pylist(), defaultdict(list)
    for group in groups:
        if rows := _within(keys, group):
            rows_by_file[group["file"]].append(np.arange(rows.start, rows.stop))
    for file, runs in rows_by_file.items():
        task.send(file, wanted.take(np.unique(np.concatenate(runs))))


def _within(prefixes: list[str], group: dict) -> range:
    """Which of these sorted prefixes may start a key of the row group."""
    host, bracket, _ = group["least"].partition(")")
    return range(bisect_left(prefixes, host + bracket), bisect_right(prefixes, group["greatest"]))


LOOKUP = Stage(
    "lookup",
    settings=("crawl.common_crawl", "crawl.common_crawl_url"),  # a crawl never changes once it is published
    needs=("links",),
    gives=(captures.OUTPUT,),
    unit="captures",
    keeps="links",
    phases=(
        Phase(outline, over=index_files),
        Phase(collect, over=if_sent(once), weight=0.1),
        Phase(send_links, over=partial(sendings, REDIRECTS)),
        *(
            Phase(find_redirects, over=if_sent(partial(searches, REDIRECTS, left == 1)), weight=left)
            for left in range(MAX_REDIRECTS, 0, -1)
        ),
        Phase(send_links, over=partial(sendings, PAGES)),
        Phase(find_pages, over=if_sent(partial(searches, PAGES, True)), weight=40),
    ),
)

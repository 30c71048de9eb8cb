"""Fetches the best capture of each link, by its range of bytes, into the stored crawl."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace
from multidict import CIMultiDict, CIMultiDictProxy

from webtext.pipeline.engine.task import Task
from webtext.pipeline.io.readers import bodies
from webtext.pipeline.io.readers.archived import read_payload
from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.stages.crawl import answers, store
from webtext.pipeline.stages.crawl.client import Response
from webtext.pipeline.stages.crawl.common_crawl import captures, records
from webtext.pipeline.stages.crawl.common_crawl.captures import Capture
from webtext.pipeline.stages.crawl.fetched import crawl_folders
from webtext.pipeline.stages.crawl.routing import NOT_FAILURES, History, Router
from webtext.pipeline.stages.crawl.visits import PAGE, Visit


def fetch_captures(task: Task[Any], histories: Iterable[History], found: Iterable[Capture]) -> None:
    """A link whose capture is of no use gets no visit, so it is left to its site."""
    root = records.root_of(task.settings.crawl)
    writer = store.SegmentWriter(crawl_folders(task.build)[0], f"cc-{task.index:04d}", "CCBot")
    due = _due(Router(task.build), histories, found, writer)
    try:
        members = records.for_each(records.download, root, (links[0][1] for links in due))
        for done, (links, member) in enumerate(zip(due, members, strict=True), 1):
            for link, capture in links:
                if (record := records.unpack(capture, member)) is None:
                    task.tally("unreadable_captures")
                    continue
                dated = replace(link, crawl=capture.crawl, captured=capture.time)
                made, stored = _judge(dated, record, pdf=task.settings.extract.pdf)
                if made.status in NOT_FAILURES:
                    writer.add(made, stored)
            if writer.is_due:
                writer.commit()
            task.advance(len(links), done / len(due))
    finally:
        writer.commit()


def _due(
    router: Router, histories: Iterable[History], found: Iterable[Capture], writer: store.SegmentWriter
) -> list[list[tuple[Visit, Capture]]]:
    """The links that have neither a page nor a refusal yet, in groups that need the same record."""
    by_link, due = defaultdict(list), defaultdict(list)
    for capture in found:
        by_link[capture.id].append(capture)
    for live, archived in histories:
        if live.id not in by_link or live.status in NOT_FAILURES or (archived and archived.status == PAGE):
            continue
        link = Visit(live.id, live.url, live.karma, live.posted, time=live.time)
        if not (chosen := captures.best(link, by_link[live.id])):
            continue
        link, capture = chosen
        if not router.refusal(link):
            due[capture.warc, capture.offset].append(chosen)
        elif tuple(live.hops) != tuple(link.hops):  # the ledger is to name the rule that the redirect breaks
            writer.add(link)
    return [due[place] for place in sorted(due)]


def _judge(link: Visit, record: Any, *, pdf: bool) -> tuple[Visit, bytes | None]:
    """As if the site had just sent the page."""
    try:
        body, content_type = read_payload(record, record.reader.read(), bodies.MAX_BODY_BYTES, pdf=pdf)
        headers = CIMultiDict({"Content-Type": content_type} if content_type else {})
        raw = [(name.encode(), value.encode("latin-1", "replace")) for name, value in headers.items()]
        return answers.judge(link, Response(200, CIMultiDictProxy(headers), raw, body, (), answered=0))
    except Fault as fault:
        return link.then(fault.reason, fault.detail), None

"""One task's share of one round of the crawl: sets up its pieces, and stores what comes of each visit.

A request goes from scheduler.py, which says when, through fetcher.py, which has the manners, to client.py.
"""

import asyncio
import resource
import time
from collections.abc import Iterable
from contextlib import closing
from itertools import chain

import uvloop

from webtext.pipeline.engine.records import digest
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.crawl import frontier, store, visits
from webtext.pipeline.stages.crawl.client import Client, user_agent
from webtext.pipeline.stages.crawl.fetched import crawl_folders
from webtext.pipeline.stages.crawl.fetcher import Fetcher, VisitOutcome
from webtext.pipeline.stages.crawl.frontier import Frontier
from webtext.pipeline.stages.crawl.hosts import Hosts
from webtext.pipeline.stages.crawl.outage import NoSiteEverAnswered, OutageCheck, recent_live_sites
from webtext.pipeline.stages.crawl.pacing import Pacer
from webtext.pipeline.stages.crawl.rounds import HOSTS, Round
from webtext.pipeline.stages.crawl.routing import Router
from webtext.pipeline.stages.crawl.scheduler import Scheduler
from webtext.pipeline.stages.crawl.visits import PENDING, Visit

_TICK_SECONDS = 0.25
_SEND_VISITS = 10_000
_WANTED_FILES = 10_240  # the most that macOS grants
_SPARE_FILES = 100


def crawl(task: Task[Round]) -> None:
    folders = crawl_folders(task.build)
    segments = store.list_segments(folders)
    label = f"{digest([task.build.run_id, task.build.source])[:8]}-{task.piece.number}-{task.index:04d}"
    own = (segment.read_index() for segment in segments if f"-{label}-" in segment.name)
    writer = store.SegmentWriter(folders[0], label, user_agent(task.settings.crawl))

    async def run(queue: Frontier) -> None:
        await Crawler(task, queue, writer, segments).run()  # aiohttp's session needs a running loop

    with closing(Frontier(task.receive_batches(), chain.from_iterable(map(visits.from_table, own)))) as queue:
        try:
            uvloop.run(run(queue))
        except ExceptionGroup as group:
            raise _first(group) from None
        finally:
            writer.commit()


class Crawler:
    def __init__(
        self, task: Task[Round], queue: Frontier, writer: store.SegmentWriter, segments: list[store.Segment]
    ) -> None:
        self._task, self._frontier, self._writer = task, queue, writer
        self._settings = settings = task.settings.crawl
        self._router = Router(task.build)
        self._hosts = Hosts(settings)
        for rows in chain.from_iterable(part.batches() for part in task.piece.hosts):
            self._hosts.restore(rows)
        files = _raise_file_limit() - _SPARE_FILES
        connections = max(1, min(settings.connections, files // 2))
        pdf = task.settings.extract.pdf
        self._client = Client(settings, idle_connections=max(0, files - connections), pdf=pdf)
        pacer = Pacer(
            delay=settings.delay,
            rate=settings.max_rate / task.count,
            connections=connections,
            deadline=task.piece.deadline - time.time() + time.monotonic(),
        )
        self._outage = OutageCheck(
            recent_live_sites(segments if settings.live else [], self._router.bars_site),
            lambda origin: self._fetcher.is_reachable(origin),
            self._record,
            task.piece.size,
        )
        self._fetcher: Fetcher = Fetcher(
            settings,
            self._client,
            self._hosts,
            pacer,
            self._router.bars_site,
            must_hand_over=lambda host: task.piece.hands_robots_over and not self._owns(host),
            on_answer=self._outage.answered,
        )
        by_karma = settings.max_hours is not None
        self._scheduler = Scheduler(queue, pacer, self._fetcher, self._on_outcome, by_karma=by_karma)
        self._outbox: list[Visit] = []
        self._ended = self._reported = self._handed_on = 0

    async def run(self) -> None:
        for visit in self._frontier.made():
            self._go_on(visit)
        try:
            async with self._client, asyncio.TaskGroup() as group:
                background = [
                    group.create_task(self._report_and_commit()),
                    group.create_task(self._check_for_outages()),
                ]
                for _ in range(1 + self._settings.wayback):  # hosts found dead at the end lead to the archive
                    await self._scheduler.run()
                    await self._outage.finish(self._frontier.count)
                await self._writer.commit_if_due()  # waits for one in progress, whose failure must be seen
                for job in background:
                    job.cancel()
        except* NoSiteEverAnswered:
            if not self._task.piece.may_defer:
                raise
            held = {visit.id: visit.then(PENDING) for _, visit in self._outage.held}
            self._hand_on(held.values())
            # One that was to be retried is in the frontier too.
            self._hand_on(visit for visit in self._frontier.remaining() if visit.id not in held)
        else:
            if self._task.piece.passes_leftovers:
                self._hand_on(self._frontier.remaining())
        self._report()
        frontier.send(self._task, self._outbox)
        self._task.write(HOSTS, self._hosts.to_table())

    async def _on_outcome(self, outcome: VisitOutcome) -> None:
        if outcome.silent and self._settings.check_network:
            await self._outage.hold(outcome.visit)
        else:
            self._record(outcome.visit, outcome.record)
        if self._writer.is_full:
            await self._writer.commit_if_due()

    def _record(self, visit: Visit, record: bytes | None = None) -> None:
        self._writer.add(visit, record)
        if not visit.retries:
            self._go_on(visit)

    def _go_on(self, visit: Visit) -> None:
        following = self._router.after(visit)
        if not following:
            self._ended += 1
        elif self._owns(following.host):
            self._scheduler.add(following)
        else:
            self._hand_on([following])

    def _hand_on(self, following: Iterable[Visit]) -> None:
        """To the next round. After the last, they wait for the next run, which finds them in the store."""
        if self._task.piece.is_last:
            return
        for visit in following:
            self._handed_on += 1
            self._outbox.append(visit)
            if len(self._outbox) >= _SEND_VISITS:
                frontier.send(self._task, self._outbox)
                self._outbox = []

    def _owns(self, host: str) -> bool:
        return frontier.owner(host, self._task.count) == self._task.index

    async def _report_and_commit(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self._report()
            await self._writer.commit_if_due()

    async def _check_for_outages(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            await self._outage.check_if_due()

    def _report(self) -> None:
        fraction = (self._ended + self._handed_on) / max(self._frontier.total, 1)
        self._task.advance(self._ended - self._reported, min(fraction, 1.0))
        self._reported = self._ended


def _raise_file_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error

"""One task's share of one round of the crawl. This is where the crawler's pieces meet."""

import asyncio
import resource
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain

import pyarrow.compute as pc
import uvloop

from webtext.pipeline.crawl import frontier, store, visits
from webtext.pipeline.crawl.client import Client, user_agent
from webtext.pipeline.crawl.fetcher import Fetcher
from webtext.pipeline.crawl.frontier import Frontier
from webtext.pipeline.crawl.hosts import Hosts
from webtext.pipeline.crawl.itinerary import Itinerary, origin_of
from webtext.pipeline.crawl.network import WITNESSES, NetworkWatch, NoWitness
from webtext.pipeline.crawl.pacing import OutOfTime, Pacer
from webtext.pipeline.crawl.pages import crawl_folders
from webtext.pipeline.crawl.rounds import HOSTS, Round, send
from webtext.pipeline.crawl.scheduler import Scheduler
from webtext.pipeline.crawl.visits import PAGE, PENDING, Fault, Visit
from webtext.pipeline.engine.task import Task
from webtext.pipeline.links import urls
from webtext.schemas.reasons.crawl import CrawlReason

_TICK_SECONDS = 0.25
_SEND_VISITS = 10_000
_WANTED_FILES = 10_240  # the most that macOS grants
_SPARE_FILES = 100


def crawl(task: Task[Round]) -> None:
    folders = crawl_folders(task.build)
    segments = store.list_segments(folders)
    label = f"{task.build.run_id[:8]}-{task.piece.number}-{task.index:04d}"
    own = (segment.read_index() for segment in segments if f"-{label}-" in segment.name)
    writer = store.SegmentWriter(folders[0], label, user_agent(task.settings.crawl))
    with closing(Frontier(task.receive_batches(), chain.from_iterable(map(visits.from_table, own)))) as queue:
        try:
            uvloop.run(Crawler(task, queue, writer, _witnesses(segments)).run())
        except ExceptionGroup as group:
            raise _first(group) from None
        finally:
            writer.commit()


class Crawler:
    def __init__(
        self, task: Task[Round], queue: Frontier, writer: store.SegmentWriter, witnesses: Iterable[str]
    ) -> None:
        self._task, self._frontier, self._writer = task, queue, writer
        self._settings = settings = task.settings.crawl
        self._itinerary = Itinerary(task.settings)
        self._hosts = Hosts()
        for rows in chain.from_iterable(part.batches() for part in task.piece.hosts):
            self._hosts.restore(rows)
        files = _raise_file_limit() - _SPARE_FILES
        connections = max(1, min(settings.connections, files // 3))  # one may try IPv4 and IPv6 at once
        self._idle_connections = (files - 2 * connections) // 2
        self._pacer = Pacer(
            delay=settings.delay,
            rate=settings.max_rate / task.count,
            connections=connections,
            deadline=task.piece.deadline - time.time() + time.monotonic(),
        )
        self._scheduler = Scheduler(queue, self._pacer, self._make, by_karma=settings.max_hours is not None)
        self._watch = NetworkWatch(witnesses, self._is_reachable, self._record)
        self._outbox: list[Visit] = []
        self._ended = self._reported = self._handed_on = 0

    async def run(self) -> None:
        for visit in self._frontier.made():
            self._go_on(visit)
        try:
            async with Client(self._settings, self._idle_connections) as client, asyncio.TaskGroup() as group:
                rules = self._itinerary.rules
                self._fetcher = Fetcher(self._settings, rules, client, self._hosts, self._pacer, self._watch)
                chores = [
                    group.create_task(self._commit_and_report()),
                    group.create_task(self._watch_network()),
                ]
                await self._scheduler.run()
                for chore in chores:
                    chore.cancel()
                await self._watch.finish()
        except* NoWitness:
            if not self._task.piece.may_defer:
                raise
            self._hand_on(visit.then(PENDING) for _, visit in self._watch.held)
            self._hand_on(self._frontier.remaining())
        except* OutOfTime:  # for a witness: the held links wait for the next run
            pass
        else:
            if self._task.piece.passes_leftovers:
                self._hand_on(self._frontier.remaining())
            else:
                self._hand_on(visit for visit in self._frontier.remaining() if visit.archived)
        self._report()
        send(self._task, self._outbox)
        self._task.write(HOSTS, self._hosts.to_table())

    async def _make(self, visit: Visit) -> None:
        try:
            self._record(*await self._fetcher.visit(visit))
        except Fault as fault:
            failed = visit.then(fault.reason, fault.detail)
            if fault.silent and self._settings.check_network:
                await self._watch.hold(failed)
            else:
                self._record(failed)
        except asyncio.CancelledError:
            self._frontier.add(visit)
            raise
        if self._writer.is_full:
            await self._writer.commit_if_due()

    def _record(self, visit: Visit, record: bytes | None = None) -> None:
        self._writer.add(visit, record)
        self._go_on(visit)

    def _go_on(self, visit: Visit) -> None:
        following = self._itinerary.after(visit)
        if not following:
            self._ended += 1
        elif frontier.owner(following.host, self._task.count) == self._task.index:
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
                send(self._task, self._outbox)
                self._outbox = []

    async def _is_reachable(self, origin: str) -> bool:
        host = self._hosts[urls.host_and_path(f"{origin}/")[0]]
        try:  # with a new client, since cached addresses and open connections would hide an outage
            async with self._pacer.turn(host), Client(self._settings) as client:
                try:
                    await client.get(f"{origin}/robots.txt", robots=True)
                finally:
                    host.rest_until(time.monotonic() + max(self._settings.delay, host.crawl_delay))
        except Fault as fault:
            return not fault.silent and fault.reason != CrawlReason.HOST_BUSY
        return True

    async def _commit_and_report(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self._report()
            await self._writer.commit_if_due()

    async def _watch_network(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            await self._watch.check_if_due()

    def _report(self) -> None:
        fraction = (self._ended + self._handed_on) / max(self._frontier.total, 1)
        self._task.advance(self._ended - self._reported, min(fraction, 1.0))
        self._reported = self._ended


def _witnesses(segments: list[store.Segment]) -> Iterator[str]:
    """Sites that gave a page lately, the latest last."""
    origins: dict[str, None] = {}
    for segment in sorted(segments, key=lambda segment: segment.size > 1000)[-WITNESSES:]:
        rows = segment.read_index().filter(pc.field("status") == PAGE)
        origins |= dict.fromkeys(origin_of(visit.target) for visit in visits.from_table(rows[-100:]))
    return iter(origins)


def _raise_file_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error

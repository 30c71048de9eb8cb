"""What a task remembers of the hosts that it has met: their rules, their failures and their rests."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, field

import pyarrow as pa
from msgspec import msgpack

from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.stages.crawl import robots
from webtext.pipeline.stages.crawl.robots import Robots
from webtext.pipeline.stages.crawl.routing import host_of, origin_of
from webtext.pipeline.stages.crawl.visits import Visit
from webtext.schemas.settings.crawl import CrawlSettings

REMEMBERED_HOSTS = 20_000
LONGEST_WAIT = 300.0  # a host that asks for more is left alone
FAILURES_BEFORE_A_REST = 3
FIRST_REST = 8  # times crawl.delay. Each further one is twice as long
SHORT_RESTS = 4  # these are waited for even when nothing else is left to do
LEAST_STEP = 0.05  # stands in for a crawl.delay of 0 where a pause must grow

_LONGEST_REST, _SLOWEST_PACE = 3600.0, 60.0
_RATE_WINDOW = 64.0  # many limits count requests by the minute, so after a 429 a rest this long is short

_HOSTS = pa.schema([("host", pa.binary())])


@dataclass(slots=True)
class Site:
    """One scheme and port of a host."""

    robots: Robots | None = None
    read: float = 0.0  # when robots.txt was, in seconds since 1970
    tdmrep: str | None = None  # the text of its tdmrep.json once it is read: empty if it has none
    tdmrep_url: str | None = None  # where that file redirects, if it is another domain
    has_served: bool = False
    refusals: int = 0  # links in a row that got a 401 or 403
    # The rest is not passed on to the next round.
    closed: Fault | None = None  # why nothing more is asked of it
    robots_url: str | None = None  # where its robots.txt redirects, if another task must ask there
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass
class Resting(Exception):
    """The visit must wait for the end of its host's rest."""

    until: float
    is_short: bool


@dataclass(slots=True)
class Host:
    """Its times are by the monotonic clock."""

    name: str
    delay: float  # crawl.delay
    slowed: float = 0.0  # the pause that its rate limit has taught us
    failures: int = 0  # links in a row whose fault may pass
    rests: int = 0  # since it last answered
    failed: float = 0.0  # when it last failed
    is_limited: bool = False  # whether that was with a 429
    ready: float = 0.0  # the earliest time of its next request
    users: int = 0  # requests in progress or waiting
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    sites: dict[str, Site] = field(default_factory=dict)

    @property
    def crawl_delay(self) -> float:
        return max((site.robots.delay for site in self.sites.values() if site.robots), default=0.0)

    @property
    def pause(self) -> float:
        return max(self.delay, self.crawl_delay, self.slowed)

    def wait_until(self, moment: float) -> None:
        self.ready = max(self.ready, moment)

    def back_off(self, attempts: int) -> None:
        seconds = max(self.pause, LEAST_STEP) * 4 ** (attempts - 1)
        self.wait_until(time.monotonic() + min(seconds, _SLOWEST_PACE))

    def slow_down(self) -> None:
        self.slowed = min(2 * max(self.pause, LEAST_STEP), _SLOWEST_PACE)
        self.wait_until(time.monotonic() + self.slowed)

    def speed_up(self) -> None:
        """It takes some 70 answers to undo one slowing, so few requests meet the limit again."""
        self.slowed *= 0.99

    def check_rest(self, visit: Visit) -> bool:
        """Raises Resting, or returns whether a rest has ended."""
        if self.failures < (1 if visit.retries else FAILURES_BEFORE_A_REST):
            return False
        seconds = min(max(self.delay, LEAST_STEP) * FIRST_REST * 2 ** min(self.rests, 30), _LONGEST_REST)
        if time.monotonic() < self.failed + seconds:
            is_short = self.rests < SHORT_RESTS or (self.is_limited and seconds <= _RATE_WINDOW)
            raise Resting(self.failed + seconds, is_short and seconds <= LONGEST_WAIT)
        return True

    def count_failure(self, fault: Fault, has_rested: bool) -> None:
        self.is_limited = fault.status == 429
        self.failures, self.rests, self.failed = self.failures + 1, self.rests + has_rested, time.monotonic()

    def count_answer(self) -> None:
        if self.failures >= FAILURES_BEFORE_A_REST:  # our pace may have been what made it fail
            self.slow_down()
        self.failures = self.rests = 0

    def deserves_retry(self, visit: Visit, fault: Fault) -> bool:
        """Whether the fault seems to be the host's, and not the link's."""
        is_the_hosts = self.failures > 1 or fault.no_connection or fault.status in (429, 502, 503, 504)
        return is_the_hosts and visit.retries < SHORT_RESTS


class Hosts:
    def __init__(self, settings: CrawlSettings) -> None:
        self._settings = settings
        self._hosts: OrderedDict[str, Host] = OrderedDict()

    def __getitem__(self, name: str) -> Host:
        if name in self._hosts:
            self._hosts.move_to_end(name)
        else:
            self._forget_some()
            self._hosts[name] = Host(name, self._settings.delay)
        return self._hosts[name]

    def site(self, url: str) -> Site:
        sites, origin = self[host_of(url)].sites, origin_of(url)
        return sites.get(origin) or sites.setdefault(origin, Site())

    def adopt(self, url: str, robots_txt: str) -> None:
        """Gives the site of `url` its rules."""
        site = self.site(url)
        site.robots, site.read = robots.parse(robots_txt, self._settings.ai_agents), time.time()
        if site.robots.delay:
            self[host_of(url)].wait_until(time.monotonic() + site.robots.delay)

    def to_table(self) -> pa.Table:
        """For the task's next round, which may run on another machine."""
        offset, rows = time.time() - time.monotonic(), []
        for host in self._hosts.values():
            sites = {
                origin: (
                    site.robots.text,
                    site.read,
                    site.tdmrep,
                    site.tdmrep_url,
                    site.has_served,
                    site.refusals,
                )
                for origin, site in host.sites.items()
                if site.robots
            }
            state = host.slowed, host.failures, host.rests
            rows.append(msgpack.encode((host.name, state, host.failed + offset, host.ready + offset, sites)))
        return pa.table([rows], schema=_HOSTS)

    def restore(self, rows: pa.Table) -> None:
        offset = time.time() - time.monotonic()
        for name, state, failed, ready, sites in map(msgpack.decode, rows["host"].to_pylist()):
            host = self[name]
            host.slowed, host.failures, host.rests = state
            host.failed, host.ready = failed - offset, ready - offset
            for origin, (text, *fields) in sites.items():
                host.sites[origin] = Site(robots.parse(text, self._settings.ai_agents), *fields)

    def _forget_some(self) -> None:
        """Those unused for longest, but never one that is in use, owed a pause or at rest."""
        for _ in range(min(2, len(self._hosts) - REMEMBERED_HOSTS + 1)):
            name, host = self._hosts.popitem(last=False)
            if host.users or host.ready > time.monotonic() or host.failures >= FAILURES_BEFORE_A_REST:
                self._hosts[name] = host

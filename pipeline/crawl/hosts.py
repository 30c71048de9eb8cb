"""What a task remembers of the hosts that it has met, and passes on to its next round."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, field

import pyarrow as pa

from webtext.pipeline.crawl import robots
from webtext.pipeline.crawl.itinerary import host_of, origin_of
from webtext.pipeline.crawl.robots import Robots
from webtext.pipeline.crawl.visits import Fault
from webtext.pipeline.links import urls

REMEMBERED_HOSTS = 20_000

_SITE = pa.struct([("origin", pa.string()), ("robots", pa.string()), ("read", pa.float64())])
_HOSTS = pa.schema([("name", pa.string()), ("ready", pa.float64()), ("sites", pa.list_(_SITE))])


@dataclass(slots=True)
class Site:
    """One scheme and port of a host."""

    robots: Robots | None = None
    read: float = 0.0  # when robots.txt was, in seconds since 1970
    failures: int = 0  # links in a row
    closed: Fault | None = None  # why nothing more is asked of it
    errand: str | None = None  # where its robots.txt redirects, if another task must ask there
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)

    def adopt(self, robots: Robots) -> None:
        self.robots, self.read = robots, time.time()


@dataclass(slots=True)
class Host:
    name: str
    domain: str
    ready: float = 0.0  # the earliest time of its next request, by the monotonic clock
    users: int = 0  # requests in progress or waiting
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    sites: dict[str, Site] = field(default_factory=dict)

    @property
    def crawl_delay(self) -> float:
        return max((site.robots.delay for site in self.sites.values() if site.robots), default=0.0)

    def rest_until(self, moment: float) -> None:
        self.ready = max(self.ready, moment)


class Hosts:
    def __init__(self) -> None:
        self._hosts: OrderedDict[str, Host] = OrderedDict()

    def __getitem__(self, name: str) -> Host:
        if name in self._hosts:
            self._hosts.move_to_end(name)
        else:
            self._forget_some()
            self._hosts[name] = Host(name, urls.registrable_domain(name))
        return self._hosts[name]

    def site(self, url: str) -> Site:
        sites, origin = self[host_of(url)].sites, origin_of(url)
        return sites.get(origin) or sites.setdefault(origin, Site())

    def to_table(self) -> pa.Table:
        clock_offset = time.time() - time.monotonic()
        hosts = self._hosts.values()
        sites = [
            [(origin, site.robots.text, site.read) for origin, site in host.sites.items() if site.robots]
            for host in hosts
        ]
        return pa.table(
            [list(self._hosts), [host.ready + clock_offset for host in hosts], sites], schema=_HOSTS
        )

    def restore(self, rows: pa.Table) -> None:
        clock_offset = time.time() - time.monotonic()
        for row in rows.to_pylist():
            host = self[row["name"]]
            host.rest_until(row["ready"] - clock_offset)
            for site in row["sites"]:
                host.sites[site["origin"]] = Site(robots.parse(site["robots"]), site["read"])

    def _forget_some(self) -> None:
        """Those unused for longest, but never one that is in use or owed a pause."""
        for _ in range(min(2, len(self._hosts) - REMEMBERED_HOSTS + 1)):
            name, host = self._hosts.popitem(last=False)
            if host.users or host.ready > time.monotonic():
                self._hosts[name] = host

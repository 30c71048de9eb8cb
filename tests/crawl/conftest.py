import itertools
import socket

import pytest
from crawl.small_web import Site

from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.stages.crawl import fetcher, hosts, scheduler
from webtext.pipeline.stages.crawl.addresses import Resolver
from webtext.schemas.reasons.crawl import CrawlReason


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """The only names that resolve. No test asks the machine's resolver."""
    names = {}

    async def look_up(self, host):
        if host not in names:
            raise Fault(CrawlReason.DEAD_HOST, "no such host", silent=True)
        return names[host]() if callable(names[host]) else names[host]

    look_up.real = Resolver.look_up
    monkeypatch.setattr(Resolver, "look_up", look_up)
    return names


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(hosts, "LEAST_STEP", 0.005)
    monkeypatch.setattr(hosts, "FIRST_REST", 1)
    monkeypatch.setattr(scheduler, "POLL_SECONDS", 0.002)
    monkeypatch.setattr(fetcher, "ARCHIVE_DELAY", 0.01)


@pytest.fixture
def serve():
    """Starts a site, by default on a loopback address of its own."""
    sites, numbers = [], itertools.count(1)

    def start(answers=None, address=None, **options):
        sites.append(Site(address or f"127.7.0.{next(numbers)}", answers or {}, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.stop()


@pytest.fixture
def dead_site():
    """The URL of a port that we hold and do not listen on."""
    sockets = []

    def reserve():
        sockets.append(socket.socket())
        sockets[-1].bind((f"127.7.1.{len(sockets)}", 0))
        return "http://{}:{}".format(*sockets[-1].getsockname())

    yield reserve
    for reserved in sockets:
        reserved.close()

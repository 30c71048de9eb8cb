"""One build on three hosts that share no disk, with its inputs and its output on an S3 emulator."""

import threading
from collections import defaultdict
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from cluster import hosts, rig
from support import prose, write_jsonl

from webtext.pipeline.io import storage

pytestmark = rig.needs_emulators


class Calls:
    """Holds the calls of one of the user's functions, so that a fault can meet them."""

    def __init__(self):
        self.held, self.hosts = "step", defaultdict(list)

    def answer(self, request, forward):
        if not request.path.startswith("/call/"):
            return forward()
        name, host = request.path.split("/")[2:]
        self.hosts[name].append(host)
        rig.wait_until(lambda: name != self.held)
        return 200, {}, b""

    def wait_for(self, driver, name):
        """Lets the other function go on, until this one is called. Returns the host that called it."""
        self.held = name
        rig.wait_until(lambda: self.hosts[name] or driver.poll() is not None)
        assert driver.poll() is None, driver.stdout.read()
        return self.hosts[name][-1]


@pytest.fixture
def cluster(environment, web, tmp_path, tmp_path_factory):
    """A scheduler with no worker yet. Each host reaches the site on its own loopback, even when cut off."""
    calls, port = Calls(), rig.free_port()
    with ExitStack() as stack:
        stack.enter_context(hosts.bridge())
        three = {f"host{n}": stack.enter_context(hosts.Host(n, tmp_path)) for n in (1, 2, 3)}
        if hosts.ARE_NAMESPACES:
            environment.delenv("LOOPBACK_ONLY")  # this network leads nowhere
            environment.setenv("TEST_CALLS", web.address)
            for host in three.values():
                listener = host.set_apart(tmp_path_factory.getbasetemp(), urlsplit(web.address).port)
                stack.enter_context(rig.proxy(web.address, calls.answer, listener))
        else:
            environment.setenv("TEST_CALLS", stack.enter_context(rig.proxy("", calls.answer)))
            environment.setenv("DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL", "30s")
        stack.enter_context(rig.s3_emulator(environment, hosts.HUB))
        options = f"--host={hosts.HUB}", f"--port={port}", *hosts.NO_DASHBOARD
        stack.enter_context(rig.running(*hosts.DASK, "scheduler", *options, **rig.SILENT))
        rig.wait_until(lambda: rig.answers(port, hosts.HUB))
        yield f"tcp://{hosts.HUB}:{port}", three, calls
        calls.held = None


def test_the_shards_equal_the_local_ones_whatever_befalls_the_hosts(cluster, web, tmp_path):
    scheduler, three, calls = cluster
    texts = prose(10_000)  # two pieces, with copies from one to another
    for path in (web.home / "RS_test.jsonl", write_jsonl(tmp_path / "in.jsonl", texts + texts[::50])):
        storage.write_bytes(f"s3://bucket/in/{path.name}", path.read_bytes())
    arguments = ["--reddit=s3://bucket/in/RS_*", "--text=s3://bucket/in/in.jsonl"]
    arguments += [f"--config={web.home}/settings.toml"]
    rig.build(*arguments, "-o", tmp_path / "local")
    arguments += ["-o", "s3://bucket/out", "--runner=Dask", f"--scheduler={scheduler}", "--workers=2"]

    web.pages.hold()
    with rig.start_build(*arguments) as driver:
        assert "has no worker" in driver.stdout.readline()
        three["host1"].start_worker(scheduler)
        web.pages.wait_for(driver)

        # The host that crawls is cut off for a minute, and the other two join late.
        three["host1"].connect(False)
        mending = threading.Timer(60, three["host1"].connect, [True])
        mending.start()
        web.pages.reached.clear()
        three["host2"].start_worker(scheduler)
        three["host3"].start_worker(scheduler)
        web.pages.wait_for(driver)
        assert not (hosts.ARE_NAMESPACES and three["host1"].children()), "the site has two owners"
        mending.join()
        rig.wait_until(lambda: three["host1"].worker.poll() is not None and not three["host1"].children())
        web.pages.gate.set()

        victim = three[calls.wait_for(driver, "step")]
        victim.worker.kill()
        rig.wait_until(lambda: not victim.children())
        three["host1"].start_worker(scheduler)

        calls.wait_for(driver, "score")
        driver.kill()
    rig.wait_until(lambda: not any(host.children() for host in three.values()))

    calls.held = None
    victim.start_worker(scheduler)
    said = rig.build(*arguments)
    assert "crawl (main/links): reused" in said and "exact_duplicate" in said
    assert not any(host.children() for host in three.values())
    published = rig.published("s3://bucket/out")
    assert published == rig.published(tmp_path / "local")
    documents = sum(len(rows) for path, rows in published.items() if path.startswith("text/"))
    assert 7000 < documents < 8100

"""A Dask cluster in this process. test_hosts.py has one on several hosts."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dask
import psutil
import pytest
from cluster import rig
from distributed import Client, LocalCluster
from engine import toy_stages as toys
from support import make_build

from webtext import api
from webtext.pipeline.engine.executors import jobs, running
from webtext.pipeline.engine.executors.dask import driver, worker
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.stage import Phase, once
from webtext.schemas.errors import InputError, UsageError, WebtextError


class Watcher(Progress):
    def __init__(self):
        self.notes, self.counts = [], []

    def note(self, text):
        self.notes.append(text)

    def advance(self, task, count, fraction):
        self.counts.append(count)


@pytest.fixture
def client(monkeypatch):
    """With no worker yet."""
    monkeypatch.setattr(worker, "SECONDS_BETWEEN_REPORTS", 0.1)
    monkeypatch.setattr(driver, "POLL_SECONDS", 0.1)
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": None}
    private["scheduler_kwargs"] = {"dashboard": False}
    with (
        LocalCluster(
            n_workers=0, threads_per_worker=1, processes=False, protocol="tcp", **private
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def add_worker(client, gigabytes=2):
    cluster = client.cluster
    options = cluster.new_spec["options"] | {
        "memory_limit": gigabytes << 30,
        "dashboard_address": "127.0.0.1:0",
    }
    cluster.worker_spec[gigabytes] = cluster.new_spec | {"options": options}
    cluster.sync(cluster._correct_state)
    return cluster.workers[gigabytes]


def start(client, folder, *stages):
    build, runner = running.choose(make_build(folder), client, None, [], None)
    job = partial(running.run_job, build, stages, progress=(watcher := Watcher()), runner=runner)
    return ThreadPoolExecutor(1).submit(job), watcher


def waiting_child(folder):
    [flag] = rig.wait_until(lambda: list(folder.glob("waiting-*")))
    return flag, int(flag.name.partition("-")[2])


def test_a_build_says_that_it_waits_reports_as_it_goes_and_leaves_no_child(client, tmp_path):
    job, watcher = start(client, tmp_path, toys.stage(Phase(toys.report_and_wait, over=once)))
    rig.wait_until(lambda: any("has no worker" in note for note in watcher.notes))
    add_worker(client)
    flag, child = waiting_child(tmp_path)
    rig.wait_until(lambda: "half way" in watcher.notes and sum(watcher.counts) == 7)
    flag.unlink()
    job.result(rig.PATIENCE)
    assert not psutil.pid_exists(child) and not jobs.read_job(str(tmp_path))


def test_a_task_goes_to_a_worker_with_the_memory_that_it_asks_for(client, tmp_path):
    small, large = add_worker(client, 2), add_worker(client, 8)
    hungry = Phase(toys.log_start_and_end, over=toys.over(0, 1, 2), memory_gb=16)
    start(client, tmp_path, toys.stage(hungry))[0].result(rig.PATIENCE)
    assert (tmp_path / "runs.log").read_text().split() == ["start", "end"] * 3
    assert small.state.executed_count <= 1 and large.state.executed_count >= 3  # one is the driver's own


def test_crawl_tasks_outnumber_the_threads_and_an_error_arrives_as_it_was_raised(client, tmp_path):
    add_worker(client)
    (tmp_path / "fail").touch()
    like_a_crawl = Phase(rig.meet, over=toys.over(0, 1), side_by_side=True)
    job, _ = start(client, tmp_path, toys.stage(like_a_crawl, Phase(toys.keep_received, over=once)))
    with pytest.raises(InputError, match=r"^told to fail$"):
        job.result(rig.PATIENCE)


def test_losing_the_scheduler_ends_the_build_and_its_children(client, tmp_path, monkeypatch):
    add_worker(client)
    job, _ = start(client, tmp_path, toys.stage(Phase(toys.report_and_wait, over=once)))
    _, child = waiting_child(tmp_path)
    client._timeout = 0.1  # or it and the cluster would try to connect again for 30 s
    monkeypatch.setitem(dask.config.get("distributed.comm.timeouts"), "connect", "0.1s")
    client.cluster.sync(client.cluster.scheduler.close)
    with pytest.raises(WebtextError, match="lost touch with the Dask scheduler"):
        job.result(rig.PATIENCE)
    rig.wait_until(lambda: not psutil.pid_exists(child))


@pytest.mark.slow
def test_a_users_own_stage_gives_the_local_shards(client, own_stage, tmp_path):
    add_worker(client, 2), add_worker(client, 3)
    subprocess.run([sys.executable, "longest.py", "out", "Dask", client.scheduler.address], check=True)
    assert rig.published(tmp_path / "out") == own_stage


def test_a_worker_that_lacks_the_output_folder_says_so(client, tmp_path, monkeypatch):
    add_worker(client)
    monkeypatch.setattr(jobs, "register", lambda *_: None)  # as it looks from another disk
    with pytest.raises(WebtextError, match="workers don't share that folder"):
        start(client, tmp_path, toys.SHUFFLE)[0].result(rig.PATIENCE)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("runner", "scheduler", "complaint"),
    [
        ("DirectRunner", "tcp://127.0.0.1:1", "needs --runner Dask"),
        ("Dask", "gone.json", "there is no gone.json"),
    ],
)
def test_a_scheduler_that_is_of_no_use_is_refused(runner, scheduler, complaint, tmp_path):
    (tmp_path / "in.txt").write_text("Some words.")
    with pytest.raises(UsageError, match=complaint):
        api.build(
            tmp_path / "out", text=tmp_path / "in.txt", runner=runner, scheduler=scheduler, progress=False
        )

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import Mock

import pytest
from cluster import rig
from engine import toy_stages as toys
from support import make_build

from webtext.pipeline.engine import lifecycle
from webtext.pipeline.engine.executors import jobs
from webtext.pipeline.engine.executors.beam import relay
from webtext.pipeline.engine.executors.lock import locked
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.stage import Phase, State
from webtext.pipeline.engine.task import Supervisor, run_task
from webtext.pipeline.io import storage
from webtext.pipeline.io.storage import lease
from webtext.schemas.errors import WebtextError

OUTPUT = "s3://bucket/corpus"
LEASE = f"{OUTPUT}/private/lock.json"


@pytest.fixture(autouse=True)
def quick_leases(memory, monkeypatch, tmp_path):
    monkeypatch.setattr(lease, "SECONDS_BETWEEN_RENEWALS", 0.05)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def write_lease(run_id):
    storage.write_bytes(LEASE, json.dumps({"run_id": run_id, "host": "elsewhere", "process": 7}).encode())


@pytest.mark.parametrize("same_machine", [True, False])
def test_a_second_build_is_refused_until_the_first_ends(same_machine, memory, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEWALS_MISSED_BY_THE_DEAD", 1000)
    with locked(make_build(OUTPUT)):
        if not same_machine:
            next(tmp_path.glob("*.lock")).unlink()
        with pytest.raises(WebtextError, match=rf"another build is running in {OUTPUT} \(process \d+ on"):
            ExitStack().enter_context(locked(make_build(OUTPUT)))
    assert not memory.objects and not list(tmp_path.iterdir())


@pytest.mark.parametrize("same_machine", [True, False])
def test_a_dead_build_is_taken_over_and_at_once_on_its_own_machine(same_machine, tmp_path):
    write_lease("dead")
    if same_machine:
        (tmp_path / "webtext-dead.lock").touch()
    with locked(build := make_build(OUTPUT), progress := Mock()):
        assert json.loads(storage.read_bytes(LEASE))["run_id"] == build.run_id
    assert progress.note.call_count == (0 if same_machine else 1)


@pytest.mark.parametrize("content", [b"", b"{", b'{"run_id": "../x", "host": "", "process": 1}'])
def test_a_damaged_lease_blocks_nothing(content, memory):
    storage.write_bytes(LEASE, content)
    with locked(make_build(OUTPUT)):
        assert storage.read_bytes(LEASE) != content


def test_a_build_that_lost_its_lease_stops_and_leaves_the_new_one_alone():
    with pytest.raises(WebtextError, match="another build took over"), locked(make_build(OUTPUT)):
        write_lease("rival")
        time.sleep(rig.PATIENCE)
    assert json.loads(storage.read_bytes(LEASE))["run_id"] == "rival"


def test_a_lock_that_was_stored_but_answered_with_a_fault_is_ours(memory, monkeypatch):
    replace = memory.replace

    def stored_and_repeated(*arguments):
        monkeypatch.setattr(memory, "replace", replace)
        replace(*arguments)
        replace(*arguments)

    monkeypatch.setattr(memory, "replace", stored_and_repeated)
    with locked(build := make_build(OUTPUT)):
        assert json.loads(storage.read_bytes(LEASE))["run_id"] == build.run_id


@pytest.mark.parametrize("on_a_store", [True, False])
def test_of_two_attempts_at_a_crawl_task_one_works_and_both_give_its_outcome(on_a_store, tmp_path):
    attempts = []

    def fetch(task):
        attempts.append(task)
        time.sleep(0.3)
        task.record("attempt", len(attempts))

    stage = toys.stage(Phase(fetch, over=toys.over(0), side_by_side=True), is_final=lambda *_: False)
    build = make_build(OUTPUT if on_a_store else tmp_path, clustered=True)
    orders = (
        lifecycle.plan(lifecycle.begin(State(build), stage), stage, lifecycle.Step(0, False), Progress()) * 2
    )
    with ThreadPoolExecutor(2) as threads:
        outcomes = list(threads.map(run_task, orders, [Supervisor()] * 2))
    assert [outcome.facts for outcome in outcomes] == [{"attempt": 1}] * 2


def test_an_owner_that_cannot_renew_stops_by_itself(memory, monkeypatch):
    stopped = threading.Event()
    with lease.alone(LEASE, stopped.set):
        monkeypatch.setattr(memory, "replace", lambda *_: stopped.wait(rig.PATIENCE))
        assert stopped.wait(rig.PATIENCE)


def cluster_with(state, created="2020-01-01T00:00:00.123456Z"):
    """Lists jobs with the fields of both Flink and Dataflow."""

    def job(name, state):
        flink = {"jid": "id-1", "name": name, "state": state}
        return flink | {"id": "id-1", "currentState": f"JOB_STATE_{state}", "createTime": created}

    return rig.json_server(lambda *_: {"jobs": [job("other", "RUNNING"), job("ours", state)]})


@pytest.mark.parametrize(
    ("service", "state"), [("Flink", "RUNNING"), ("Flink", "RESTARTING"), ("Dataflow", "QUEUED")]
)
def test_a_job_that_outlived_its_driver_is_named(service, state):
    with cluster_with(state) as port:
        jobs.register(OUTPUT, job := jobs.Job("old", "ours", service, f"http://127.0.0.1:{port}"))
        with pytest.raises(WebtextError, match=rf"{service} job ours .* still building .*\(id id-1\)"):
            ExitStack().enter_context(locked(make_build(OUTPUT)))
    assert jobs.read_job(OUTPUT) == job


@pytest.mark.parametrize(
    ("service", "state", "created_before"),
    [("Flink", "CANCELED", None), ("Dataflow", "FAILED", None), ("Dataflow", "QUEUED", 1e9)],
    ids=["cancelled", "failed", "a later launch under the same name"],
)
def test_a_job_that_ended_blocks_nothing(service, state, created_before):
    with cluster_with(state) as port:
        address = f"http://127.0.0.1:{port}"
        jobs.register(OUTPUT, jobs.Job("old", "ours", service, address, created_before=created_before))
        with locked(make_build(OUTPUT), progress := Mock()):
            assert jobs.read_job(OUTPUT) is None and not progress.note.called


def test_a_job_that_cannot_be_asked_after_is_named_and_stopped(monkeypatch):
    monkeypatch.setattr(relay, "SECONDS_BETWEEN_REPORTS", 0)
    with cluster_with("RUNNING") as port:
        old = make_build(OUTPUT)
        jobs.register(OUTPUT, jobs.Job(old.run_id, "ours", "Flink", f"127.0.0.1:{port}"))
    with relay.on_worker(old) as pool, locked(make_build(OUTPUT), progress := Mock()):
        assert "can't ask whether Flink job ours" in progress.note.call_args.args[0]
        with pytest.raises(WebtextError, match="no claim"):
            pool.progress.advance(0, 1, 0.5)
    with pytest.raises(WebtextError, match="no claim"):
        ExitStack().enter_context(relay.on_worker(old))


def test_a_job_that_a_release_registered_is_found(tmp_path):
    stored = {"run_id": "old", "name": "ours", "service": "Flink", "address": "flink:8081"}
    stored |= {"project": "", "region": "", "created_before": None}
    storage.write_bytes(f"{OUTPUT}/private/job.json", json.dumps(stored).encode())
    assert str(jobs.read_job(OUTPUT)) == "Flink job ours at flink:8081"

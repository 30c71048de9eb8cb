"""Whole builds through Beam's portable job service, which speaks as its Flink runner does."""

import gzip
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from cluster import rig

from webtext.pipeline.engine.executors import jobs

pytestmark = pytest.mark.skipif("WEBTEXT_TEST_PORTABLE" not in os.environ, reason="slow: run make test-flink")

PORTABLE = "--runner=PortableRunner", "--workers=2"
WORKER = "apache_beam.runners.worker.sdk_worker_main"


@pytest.fixture
def service(tmp_path_factory):
    home = tmp_path_factory.mktemp("service")
    with (
        open(home / "log", "w") as log,
        rig.running(
            sys.executable, "-m", "cluster.job_service", cwd=home, stdout=subprocess.PIPE, stderr=log
        ) as process,
    ):
        runner = *PORTABLE, f"--job_endpoint=127.0.0.1:{int(process.stdout.readline())}"
        workers = "--environment_type=beam:env:harness_subprocess_python:v1", "--direct_num_workers=2"
        command = f"--environment_config=exec {sys.executable} -m {WORKER}"
        options = *runner, *workers, command, f"--s3_secret_access_key={rig.SECRET}"
        yield SimpleNamespace(process=process, runner=runner, options=options)
    assert rig.SECRET not in (home / "log").read_text()


def test_the_shards_equal_the_local_ones_though_the_workers_are_killed(service, web, tmp_path):
    web.pages.hold()
    with rig.start_build(*web.arguments, "-o", tmp_path, *service.options) as driver:
        web.pages.wait_for(driver)
        group = service.process.pid
        os.killpg(group, signal.SIGSTOP)  # so that all victims die at one moment
        victims = rig.processes_in(group, WORKER)
        assert len(victims) >= 2
        for process in victims:
            os.kill(process, signal.SIGKILL)
        rig.wait_until(lambda: not rig.processes_in(group, WORKER))
        os.killpg(group, signal.SIGCONT)
        web.pages.gate.set()
        said = rig.finish(driver)
    assert rig.published(tmp_path) == web.expected
    assert "crawl: done" in said and "shards: done" in said
    assert "links: reused" in said  # the job began again
    assert sorted(os.listdir(tmp_path / "private")) == ["NOTICE.txt", "crawl", "report.html", "runs", "work"]


def test_a_runner_that_is_not_pythons_gives_the_local_shards(web, tmp_path):
    port = rig.free_port()
    with rig.running("prism", f"-job_port={port}", "-serve_http=false"):
        rig.wait_until(lambda: rig.answers(port))
        options = *PORTABLE, f"--job_endpoint=127.0.0.1:{port}", "--environment_type=LOOPBACK"
        rig.build(*web.arguments, "-o", tmp_path, *options)
    assert rig.published(tmp_path) == web.expected


def test_a_users_own_stage_gives_the_local_shards(service, own_stage, tmp_path):
    options = [option for option in service.options if option not in PORTABLE]
    subprocess.run([sys.executable, "longest.py", "out", "PortableRunner", *options], check=True)
    assert rig.published(tmp_path / "out") == own_stage


def test_a_job_that_outlives_its_driver_is_named_and_finishes_alone(service, web, tmp_path):
    arguments = *web.arguments, "-o", tmp_path
    web.pages.hold()
    with rig.start_build(*arguments, *service.options, "--job_name=orphan") as driver:
        web.pages.wait_for(driver)
    assert "Beam job orphan at 127.0.0.1" in rig.build(*arguments, status=1)
    web.pages.gate.set()
    rig.wait_until(lambda: not jobs.read_job(str(tmp_path)).running_id())
    assert rig.published(tmp_path) == web.expected
    said = rig.build(*arguments)
    assert "up to date" in said and "WARNING" not in said


def test_ctrl_c_cancels_the_job_and_a_local_build_resumes_it(service, web, tmp_path):
    arguments = *web.arguments, "-o", tmp_path
    web.pages.hold()
    with rig.start_build(*arguments, *service.options, "--until=crawl") as driver:
        web.pages.wait_for(driver)
        job = jobs.read_job(str(tmp_path))
        driver.send_signal(signal.SIGINT)
        rig.finish(driver, 130)
    assert not job.running_id()
    os.killpg(service.process.pid, signal.SIGKILL)  # this service only marks a job as cancelled
    web.pages.gate.set()
    assert "links: reused" in rig.build(*arguments)
    assert rig.published(tmp_path) == web.expected


def test_a_workers_error_is_the_line_that_a_local_build_prints(service, tmp_path):
    (tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(b'{"text": "Some words."}\n' * 1000)[:-20])
    arguments = "--text", tmp_path / "cut.jsonl.gz", "-o", tmp_path / "out", "--until=extract"
    local = rig.build(*arguments, status=1).splitlines()[-1]
    with rig.running(sys.executable, rig.ROOT / "deploy/flink/worker_pool.py", 0, **pool_options()) as pool:
        workers = "--environment_type=EXTERNAL", f"--environment_config={pool.stdout.readline().strip()}"
        remote = rig.build(*arguments, *service.runner, *workers, status=1).splitlines()[-1]
    assert remote == local and "cut.jsonl.gz" in remote


def pool_options():
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])  # it starts "python"
    return {"env": os.environ | {"PATH": path}, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}

"""Against a real Flink cluster."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack
from dataclasses import replace

import pytest
from cluster import flink, graphs, rig
from support import make_build, prose, write_jsonl

from webtext import api
from webtext.pipeline.engine.executors import jobs
from webtext.pipeline.engine.executors.beam import beam_options, transforms
from webtext.pipeline.engine.executors.lock import locked
from webtext.schemas.errors import WebtextError

pytestmark = pytest.mark.skipif(
    "WEBTEXT_FLINK_HOME" not in os.environ, reason="needs Flink: run make test-flink"
)

JAVA = (
    "java",
    beam_options.JAVA_STACK,
    "-XX:MaxJavaStackTraceDepth=20",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "-cp",
)
FLINK_JARS = f"{os.environ.get('WEBTEXT_FLINK_HOME')}/lib/*"
ENVELOPE_BYTES = 64  # more than Beam adds to an element: its window, time and key

# It asks for more slots than there are, and so waits without using the processor.
WAITING_JOB = """class Job {
    public static void main(String[] port) throws Exception {
        var job = org.apache.flink.streaming.api.environment.StreamExecutionEnvironment
            .createRemoteEnvironment("127.0.0.1", Integer.parseInt(port[0]), 99);
        job.fromSequence(1, 99).print();
        job.executeAsync("outlived");
        System.exit(0);
    }
}"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with flink.cluster(tmp_path_factory.mktemp("flink")) as started:
        yield started


def test_a_job_with_the_real_graph_at_its_fullest_is_planned_at_once_and_finishes(
    cluster, web, tmp_path, monkeypatch
):
    """Links, files, a score and a budget of tokens make the longest graph of one source."""
    shuffles = []

    def run_traced(build, stages, **_):
        records, shuffles[:] = graphs.run_traced(replace(build, clustered=True), stages)
        return records

    monkeypatch.setattr(api, "run_job", run_traced)
    inputs = {"reddit": web.home / "RS_test.jsonl", "text": write_jsonl(tmp_path / "in.jsonl", prose(50))}
    settings = {"select.tokens": 10_000}
    api.build(
        tmp_path / "out", **inputs, config=web.home / "settings.toml", settings=settings, progress=False
    )
    assert [shuffle.groups for shuffle in shuffles] == [False, True] * (len(shuffles) // 2)
    size, batches = (
        max(max(shuffle.sizes) for shuffle in shuffles) + ENVELOPE_BYTES,
        transforms.MOST_BATCHES + 1,
    )
    assert len(shuffles) > 200 and size * batches < 1 << 20

    subprocess.run(
        ["javac", "-nowarn", "-cp", FLINK_JARS, "-d", tmp_path / "classes", rig.HERE / "Replay.java"],
        check=True,
    )
    jar = shutil.make_archive(tmp_path / "replay", "zip", tmp_path / "classes")
    arguments = cluster.master.partition(":")[2], jar, len(shuffles) // 2, batches, size
    said = subprocess.check_output(
        [*JAVA, f"{FLINK_JARS}:{jar}", "Replay", *map(str, arguments)], text=True, timeout=rig.PATIENCE
    )
    print(
        f"{len(shuffles)} shuffles of {size}-byte elements. CPU seconds of planning, and the last group:",
        said,
    )
    planning_seconds, last_group = said.split()[-2:]
    assert float(planning_seconds) < 10 and int(last_group) == size * batches


def test_a_running_job_holds_the_folder_until_it_is_cancelled(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "SECONDS_TO_ANSWER", rig.PATIENCE)
    (tmp_path / "Job.java").write_text(WAITING_JOB)
    subprocess.run([*JAVA, FLINK_JARS, tmp_path / "Job.java", cluster.master.partition(":")[2]], check=True)
    [job] = [job for job in cluster.ask("jobs")["jobs"] if job["status"] != "FINISHED"]
    jobs.register(str(tmp_path), registered := jobs.Job("old", "outlived", "Flink", cluster.master))
    rig.wait_until(registered.running_id)
    with pytest.raises(WebtextError, match=f"Flink job outlived at {cluster.master} .*{job['id']}"):
        ExitStack().enter_context(locked(make_build(tmp_path)))
    cluster.ask(f"jobs/{job['id']}", "PATCH")
    rig.wait_until(lambda: registered.running_id() is None)
    with locked(make_build(tmp_path)):
        assert jobs.read_job(str(tmp_path)) is None


@pytest.mark.skipif(
    "WEBTEXT_FLINK_JAR" not in os.environ,
    reason="needs Beam's Flink runner: run make test-flink FLINK_RUNNER=1",
)
@pytest.mark.parametrize("disturbed", [False, True], ids=["undisturbed", "task manager killed"])
def test_the_flink_runner_builds_the_local_shards(disturbed, web, cluster, tmp_path):
    options = f"--flink_master={cluster.master}", f"--flink_job_server_jar={os.environ['WEBTEXT_FLINK_JAR']}"
    options += "--runner=FlinkRunner", "--flink_version=1.20", "--environment_type=LOOPBACK"
    options += (
        "--parallelism=2",
        "--execution_mode_for_batch=BATCH_FORCED",
    )  # one task manager has room for it
    web.pages.hold()
    with rig.start_build(*web.arguments, "-o", tmp_path, *options) as driver:
        web.pages.wait_for(driver)
        if disturbed:
            os.killpg(cluster.task_managers[0].pid, signal.SIGKILL)
        web.pages.gate.set()
        rig.finish(driver)
    assert rig.published(tmp_path) == web.expected

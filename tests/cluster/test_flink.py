"""Against a real Flink cluster."""

import os
import signal
import subprocess
from contextlib import ExitStack

import pytest
from cluster import flink, rig
from support import make_build

from webtext.pipeline.executors import jobs
from webtext.pipeline.executors.lock import locked
from webtext.schemas.errors import WebtextError

pytestmark = pytest.mark.skipif(
    "WEBTEXT_FLINK_HOME" not in os.environ, reason="needs Flink: run make test-flink"
)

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


@pytest.fixture
def cluster(tmp_path_factory):
    with flink.cluster(tmp_path_factory.mktemp("flink")) as started:
        yield started


def test_a_running_job_holds_the_folder_until_it_is_cancelled(cluster, tmp_path):
    (tmp_path / "Job.java").write_text(WAITING_JOB)
    java = (
        "java",
        "--add-opens=java.base/java.util=ALL-UNNAMED",
        "-cp",
        f"{os.environ['WEBTEXT_FLINK_HOME']}/lib/*",
    )
    subprocess.run([*java, tmp_path / "Job.java", cluster.master.partition(":")[2]], check=True)
    [job] = cluster.ask("jobs")["jobs"]
    jobs.write_ticket(str(tmp_path), ticket := jobs.Ticket("old", "outlived", "Flink", cluster.master))
    with pytest.raises(WebtextError, match=f"Flink job outlived at {cluster.master} .*{job['id']}"):
        ExitStack().enter_context(locked(make_build(tmp_path)))
    cluster.ask(f"jobs/{job['id']}", "PATCH")
    rig.wait_until(lambda: ticket.running_id() is None)
    with locked(make_build(tmp_path)):
        assert jobs.read_ticket(str(tmp_path)) is None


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

"""Everything short of Dataflow itself: its API is a stand-in, and its buckets are the emulator's."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from datetime import UTC, datetime

import pytest
from cluster import rig

from webtext.pipeline.engine.executors import jobs
from webtext.pipeline.io import storage

pytestmark = [rig.needs_emulators, pytest.mark.parametrize("folder", ["gs"], indirect=True)]

STAGES = {"Links", "Crawl", "Extract", "Filter", "Dedup", "Score", "Select", "Vocab", "Shards", "Publish"}


@pytest.fixture
def arguments(folder, web):
    for name in ("RS_test.jsonl", "settings.toml"):
        storage.write_bytes(f"{folder}/{name}", (web.home / name).read_bytes())
    return [
        *(f"--reddit={folder}/RS_*", f"--config={folder}/settings.toml", f"--output={folder}/out"),
        *("--runner=DataflowRunner", "--project=my-project", "--region=us-central1", "--no_auth"),
        "--workers=2",
        *(f"--temp_location={folder}/temp", f"--s3_secret_access_key={rig.SECRET}"),
    ]


class Service(list):
    """Dataflow's API, as far as a driver uses it. Holds the jobs that were created."""

    state, doomed = "RUNNING", False

    def respond(self, method, path, body):
        if method == "POST":
            self.append(body | {"id": "id-1", "createTime": datetime.now(UTC).isoformat()[:-6] + "Z"})
            self.state = "RUNNING"
        if self.doomed and "/messages" in path:
            self.state = "FAILED"
        known = [job | {"currentState": f"JOB_STATE_{self.state}"} for job in self]
        if "/messages" in path:
            return {
                "jobMessages": [{"messageText": "Quota exceeded", "messageImportance": "JOB_MESSAGE_ERROR"}]
            }
        return known[-1] if method == "POST" or "/jobs/" in path else {"jobs": known}


def staged_graph(folder):
    from apache_beam.portability.api import beam_runner_api_pb2

    [path] = [path for path in storage.walk(f"{folder}/temp") if path.endswith("pipeline.pb")]
    return beam_runner_api_pb2.Pipeline.FromString(storage.read_bytes(path))


def run_here(graph):
    """Runs the graph that Dataflow would, with this process as its worker. Returns the counters."""
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner
    from apache_beam.transforms.environments import EmbeddedPythonEnvironment

    for environment in graph.components.environments.values():
        environment.CopyFrom(EmbeddedPythonEnvironment.default().to_runner_api(None))
    with rig.recursion_limit(20_000):  # this runner recurses along the graph, which another process made
        counters = FnApiRunner().run_via_runner_api(graph, PipelineOptions([])).metrics().query()["counters"]
    return {(each.key.metric.namespace, each.key.metric.name) for each in counters}


def test_a_dry_run_checks_the_graph_and_starts_nothing(folder, arguments):
    arguments += ["--sdk_container_image=example/webtext", "--dry_run=True", "--until=links"]
    assert "the job's graph is valid" in rig.build(*arguments)
    assert not storage.list_files(f"{folder}/temp") and not jobs.read_job(f"{folder}/out")
    assert "Invalid Project ID" in rig.build(*arguments, "--project=My Project", status=2)


def test_the_launchers_graph_builds_the_local_shards_with_no_driver(folder, arguments, web, tmp_path):
    launcher = sys.executable, rig.ROOT / "deploy/dataflow/launcher.py"
    arguments += ["--sdk_container_image=example/webtext", f"--template_location={folder}/template.json"]
    with rig.json_server(Service().respond) as port:
        arguments += [f"--dataflow_endpoint=http://localhost:{port}", "--job_name=from-a-template"]
        with rig.running(*launcher, *arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            assert "from-a-template in my-project, us-central1 is ready" in rig.finish(process)
    job = storage.read_bytes(f"{folder}/template.json").decode()
    assert json.loads(job)["environment"]["workerPools"][0]["diskSizeGb"] == 100
    assert "example/webtext" in job and rig.SECRET not in job

    graph = staged_graph(folder)
    assert {each.unique_name.partition(" (")[0] for each in graph.components.transforms.values()} >= STAGES
    hints = [hint for each in graph.components.environments.values() for hint in each.resource_hints]
    assert "beam:resources:min_ram_bytes:v1" in hints
    counters = run_here(graph)
    assert rig.published(f"{folder}/out") == web.expected
    ledger = [row for path, rows in web.expected.items() if "ledger" in path for row in rows.to_pylist()]
    drops = {(f"webtext.{row['stage']}", row["reason"]) for row in ledger if row["reason"] != "kept"}
    assert drops and counters >= drops


def test_a_job_ships_the_package_outlives_its_driver_and_is_named(folder, arguments, tmp_path):
    for name in (
        "kernels",
        "pipeline",
        "schemas",
        "tokenizer",
        "webtext",
    ):  # building a package litters its folder
        shutil.copytree(
            rig.ROOT / name, tmp_path / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(rig.ROOT / name, tmp_path)
    service = Service()
    with rig.json_server(service.respond) as port:
        arguments += [f"--dataflow_endpoint=http://localhost:{port}", "--until=links"]
        with rig.start_build(*arguments, "--setup_file", os.path.relpath(tmp_path / "setup.py")) as driver:
            assert any(line.startswith("started Dataflow job") for line in driver.stdout)
        [job] = service
        said = rig.build(*arguments, "--sdk_container_image=example/webtext", status=1)
        assert f"Dataflow job {job['name']} in my-project, us-central1 is still building" in said

        service.state, service.doomed = "CANCELLED", True
        said = rig.build(*arguments, "--sdk_container_image=example/webtext", status=1)
        assert said.splitlines()[-1].endswith("Quota exceeded") and len(service) == 2
    assert rig.SECRET not in json.dumps(service)
    [package] = [path for path in storage.walk(f"{folder}/temp") if path.endswith("workflow.tar.gz")]
    with storage.open_file(package) as file, tarfile.open(fileobj=file) as archive:
        shipped = {name.partition("/")[2] for name in archive.getnames()}
    assert {
        "pipeline/io/storage/gcs.py",
        "kernels/unicode16.npz",
        "schemas/presets/gpt2.toml",
    } <= shipped

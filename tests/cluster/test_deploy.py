import json
import os
import re
import runpy
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml
from cluster import rig

import webtext
from webtext import cli

DEPLOY = rig.ROOT / "deploy"
LINTERS = {
    "hadolint": ["Dockerfile"],
    "shellcheck": [
        "install.sh",
        "dataflow/launch.sh",
        "../tests/cluster/isolated.sh",
        "../scripts/make-venv.sh",
        "../scripts/test-cloud.sh",
        "../scripts/test-flink.sh",
    ],
    "check-jsonschema": ["--builtin-schema=vendor.compose-spec", "flink/compose.yaml"],
    "kubernetes-validate": ["--strict", "flink/kubernetes.yaml"],
}


@pytest.mark.parametrize("linter", LINTERS)
def test_linters_pass(linter):
    if not (program := Path(sys.executable).with_name(linter)).exists():
        pytest.skip(f"needs {linter}: run make test-cloud")
    subprocess.run([program, *LINTERS[linter]], cwd=DEPLOY, check=True)


def test_the_templates_parameters_are_options_of_a_build():
    examples = {
        "preset": "gpt2",
        "set": "dedup.threshold=0.5",
        "until": "dedup",
        "sample": "0.01",
        "workers": "8",
    }
    arguments = []
    for parameter in json.loads((DEPLOY / "dataflow/metadata.json").read_text())["parameters"]:
        value = examples.get(parameter["name"], "gs://bucket/path")
        assert re.fullmatch(parameter["regexes"][0], value)
        arguments.append(f"--{parameter['name']}={value}")
    assert cli.parse(["build", *arguments]).beam_options == ["--sdk_container_image=gs://bucket/path"]


def test_the_templates_metadata_fits_dataflows_schema():
    dataflow = pytest.importorskip("google.cloud.dataflow_v1beta3", reason="needs [gcp]: run make test-cloud")
    assert dataflow.TemplateMetadata.from_json((DEPLOY / "dataflow/metadata.json").read_text()).parameters


def test_the_launch_script_hands_values_on_whole(tmp_path):
    (tmp_path / "gcloud").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "gcloud").chmod(0o755)
    given = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "PROJECT": "p",
        "REGION": "r",
        "IMAGE": "i",
        "TEMP": "t",
    }
    command = [
        DEPLOY / "dataflow/launch.sh",
        "text=gs://b/*",
        'set=filter.languages=["en", "de"]',
        "--max-workers=9",
    ]
    passed = subprocess.check_output(command, env=given, text=True).splitlines()
    assert '--parameters=^|^sdk_container_image=i|text=gs://b/*|set=filter.languages=["en", "de"]' in passed
    assert passed[-1] == "--max-workers=9"


@pytest.mark.parametrize("extras", ["", "fasttext,train", "fastext"])
def test_the_image_takes_extras_and_refuses_a_misspelt_one(tmp_path, extras):
    (tmp_path / "python").write_text(f'#!/bin/sh\n[ "$1" != - ] && echo "$@" || exec {sys.executable} "$@"\n')
    (tmp_path / "webtext").write_text("#!/bin/sh\n")
    for name in ("python", "webtext"):
        (tmp_path / name).chmod(0o755)
    assert '"${BEAM_VERSION}" "${EXTRAS}"' in (DEPLOY / "Dockerfile").read_text()
    command, path = ["sh", DEPLOY / "install.sh", "2.79.0", extras], f"{tmp_path}:{os.environ['PATH']}"
    done = subprocess.run(command, env={"PATH": path}, capture_output=True, text=True)
    if extras == "fastext":
        assert done.returncode and not done.stdout and "there is no extra 'fastext'" in done.stderr
    else:
        assert not done.returncode and f"[aws,dask,gcp,{extras}".rstrip(",") + "]" in done.stdout


@pytest.mark.slow
def test_an_environment_that_an_old_python_left_is_replaced(tmp_path):
    def make(python):
        command = ["sh", rig.ROOT / "scripts/make-venv.sh", tmp_path / "venv"]
        return subprocess.run(
            command, env=os.environ | {"PYTHON": str(python)}, capture_output=True, text=True
        )

    old = tmp_path / "venv/bin/python"
    old.parent.mkdir(parents=True)
    old.write_text("#!/bin/sh\nexit 1\n")  # as it would, asked whether it is recent
    old.chmod(0o755)
    assert "needs Python 3.11 or later" in make(old).stderr
    assert make(sys.executable).returncode == 0
    subprocess.run([old, "-c", "import pip"], check=True)
    (installed := tmp_path / "venv/installed").touch()
    assert make("false").returncode == 0 and installed.exists()


def test_the_slurm_example_asks_for_workers_with_keys_and_hands_over_its_client(tmp_path, monkeypatch):
    jobqueue = pytest.importorskip("dask_jobqueue", reason="run make test-cloud")
    make, scripts = jobqueue.SLURMCluster, []

    def on_loopback(**options):
        options["scheduler_options"] |= {"host": "127.0.0.1"}
        return make(**options | {"shared_temp_directory": str(tmp_path)})

    monkeypatch.setattr(jobqueue, "SLURMCluster", on_loopback)
    monkeypatch.setattr(make, "adapt", lambda cluster, **_: None)  # there is no Slurm to submit to
    monkeypatch.setattr(
        webtext, "build", lambda *_, runner, **__: scripts.append(runner.cluster.job_script())
    )
    runpy.run_path(str(DEPLOY / "slurm.py"), run_name="__main__")
    assert all(option in scripts[0] for option in ("tls://127.0.0.1", "--tls-key", "--nthreads 32"))


def test_kubernetes_has_the_flink_settings_that_are_tested_for_compose():
    compose = yaml.safe_load((DEPLOY / "flink/compose.yaml").read_text())["x-flink"]["environment"]
    resources = yaml.safe_load_all((DEPLOY / "flink/kubernetes.yaml").read_text())
    kubernetes = next(resource["data"] for resource in resources if resource["kind"] == "ConfigMap")
    ours, theirs = (yaml.safe_load(each["FLINK_PROPERTIES"]).items() for each in (compose, kubernetes))
    sizes = {"jobmanager.rpc.address", "taskmanager.numberOfTaskSlots", "parallelism.default"}
    assert {name for name, _ in ours ^ theirs} == sizes


@pytest.mark.skipif(
    "WEBTEXT_TEST_IMAGE" not in os.environ, reason="needs the image's install: run make test-cloud"
)
def test_the_images_install_leaves_no_kernel_to_compile(tmp_path):
    installed = Path(webtext.__file__).parent
    assert installed.is_relative_to(sys.prefix)
    assert f"ARG BEAM_VERSION={version('apache-beam')}\n" in (DEPLOY / "Dockerfile").read_text()
    built = max(path.stat().st_mtime for path in Path(sys.prefix).glob("installed"))
    (tmp_path / "page.html").write_text(f"<article><p>{(rig.ROOT / 'README.md').read_text()}</p></article>")
    rig.build("--html", tmp_path / "page.html", "--text", rig.ROOT / "docs/*.md", "-o", tmp_path / "out")
    kernels = list(installed.rglob("*.kernel"))
    assert kernels and not [path.name for path in kernels if path.stat().st_mtime > built]

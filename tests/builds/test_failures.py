"""However a build is disturbed, the same command ends with the shards of an undisturbed run."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import support
from support import prose, published, write_jsonl

import webtext
from webtext.demo import server, site

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc"),
]

STAGES = ["links", "crawl", "extract", "filter", "dedup", "vocab", "shards", "publish"]


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    """Links to a live site, and enough text for several tasks in each stage."""
    folder = tmp_path_factory.mktemp("inputs")
    pages, posts = site.pages_and_posts()
    with server.serve(pages, site.ROBOTS) as address:
        (folder / "urls.txt").write_text("\n".join(address + post.path for post in posts[-15:]))
        settings = "crawl.allow_networks=127.0.0.1/32 crawl.delay=0 vocab.size=600 shards.tokens=500000"
        yield [
            *(
                "build",
                "--urls",
                folder / "urls.txt",
                "--text",
                write_jsonl(folder / "text.jsonl", prose(4000)),
            ),
            *(f"--set={setting}" for setting in settings.split()),
        ]


def run(arguments, output, what="nothing", stage="none", workers=2):
    """Returns only once every child has closed its standard error, so one left behind fails the test."""
    script = Path(__file__).with_name("disturbed_build.py")
    command = [sys.executable, script, what, stage, *arguments, "-o", output, f"--workers={workers}"]
    done = subprocess.run(command, capture_output=True, text=True, start_new_session=True, timeout=600)
    assert "Traceback" not in done.stderr, done.stderr
    for path in output.rglob("*.parquet"):
        pq.read_metadata(path)
    for path in output.rglob("*.arrow"):
        pa.ipc.open_file(path)
    return done


def shards(output):
    return {path.name: path.read_bytes() for path in (output / "tokens").iterdir()}


@pytest.fixture(scope="module")
def undisturbed(arguments, tmp_path_factory):
    """On one worker, where the others have two."""
    output = tmp_path_factory.mktemp("undisturbed")
    assert "listening: 0" in run(arguments, output, "look-for-ports", "filter", workers=1).stdout
    assert len(shards(output)) > 3
    return shards(output)


def test_the_driver_is_killed_in_each_stage(arguments, undisturbed, tmp_path):
    for stage in STAGES:
        assert run(arguments, tmp_path, "kill-driver", stage).returncode == -signal.SIGKILL
        assert not (tmp_path / "manifest.json").exists()
    assert run(arguments, tmp_path).returncode == 0
    assert shards(tmp_path) == undisturbed
    assert not list(tmp_path.glob("private/work/**/*.unfinished"))


def test_ctrl_c_a_full_disk_and_killed_workers(arguments, undisturbed, tmp_path):
    interrupted = run(arguments, tmp_path, "ctrl-c", "extract")
    assert (interrupted.returncode, "interrupted" in interrupted.stderr) == (130, True)
    full = run(arguments, tmp_path, "full-disk", "filter")
    assert (full.returncode, full.stderr.count("\n"), str(tmp_path) in full.stderr) == (1, 1, True), (
        full.stderr
    )
    assert run(arguments, tmp_path, "kill-workers", "dedup").returncode == 0
    assert shards(tmp_path) == undisturbed


def test_a_second_build_is_refused_and_does_no_harm(arguments, undisturbed, tmp_path):
    done = run(arguments, tmp_path, "second-build", "extract")
    assert ("second build exits 1" in done.stdout, "another build is running" in done.stderr) == (True, True)
    assert shards(tmp_path) == undisturbed


def test_every_task_runs_twice_at_once(tmp_path, corpus, in_process, monkeypatch):
    webtext.build(tmp_path / "once", text=corpus, settings={"vocab.size": 300})
    run_task = support.run_task

    def twice(order, supervisor):
        with ThreadPoolExecutor(2) as threads:
            return list(threads.map(run_task, [order] * 2, [supervisor] * 2))[-1]

    monkeypatch.setattr(support, "run_task", twice)
    webtext.build(tmp_path / "twice", text=corpus, settings={"vocab.size": 300})
    for folder in ("tokens", "text", "ledger"):
        assert published(tmp_path / "twice", folder) == published(tmp_path / "once", folder)

import subprocess
import sys

import pytest
from support import prose, run_stages, write_jsonl

from webtext import api, cli


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The real command, run in a folder whose own modules have the names of ours."""
    folder = tmp_path_factory.mktemp("demo")
    for name in ("pipeline", "tokenizer", "schemas"):
        (folder / f"{name}.py").write_text("raise SystemExit('the wrong module was imported')")
    done = subprocess.run(
        [sys.executable, "-m", "webtext", "demo"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return folder / "demo-output", done


@pytest.fixture
def corpus(tmp_path):
    return write_jsonl(tmp_path / "corpus.jsonl", prose(60))


@pytest.fixture
def in_process(monkeypatch):
    """Makes builds run in the test's own process, which is ten times as quick."""
    monkeypatch.setattr(api, "run_job", lambda build, stages, **_: run_stages(build, *stages).records)


@pytest.fixture
def without_charts(monkeypatch):
    """Drawing them takes half the time of a tiny build."""
    monkeypatch.setattr("webtext.pipeline.stages.publish.report.charts._svg", lambda chart: "")


@pytest.fixture
def command(in_process, capsys):
    def run(*arguments):
        capsys.readouterr()
        status = cli.main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return run

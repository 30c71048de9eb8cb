import shutil
from pathlib import Path

import pytest
from input_files import json_lines
from model_server import serve_model
from support import prose, run_stages

import webtext
from webtext import api, cli
from webtext.pipeline.io.storage import retries


def run_here(build, stages, **_):
    return run_stages(build, *stages).records


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Forty documents, some held out and some repeated. Nothing is masked, and some have an address."""
    folder = tmp_path_factory.mktemp("ask")
    records = (
        {"text": text + " Write to jo@firm.com." * (n % 5 == 0), "url": f"https://site{n}.example/", "n": n}
        for n, text in enumerate(prose(40))
    )
    (folder / "in.jsonl").write_bytes(json_lines(records))
    settings = {
        "sources.web": {"text": [str(folder / "in.jsonl")], "epochs": 2},
        "select.tokens": 100_000,
        "vocab.size": 300,
        "shards.validation_fraction": 0.2,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "run_job", run_here)
        webtext.build(folder / "corpus", preset="as-is", settings=settings, progress=False)
    return folder / "corpus"


@pytest.fixture
def corpus(built, tmp_path):
    return shutil.copytree(built, tmp_path / "corpus")


@pytest.fixture
def model():
    with serve_model(lambda prompt: f"Grade: {len(prompt) % 6}") as model:
        yield model


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(api, "run_job", run_here)
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(retries, "LONGEST_PAUSE", 0.002)
    monkeypatch.setattr(retries, "_answered", set())
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    Path("prompt.txt").write_text("{text}")

    def run(*arguments):
        capsys.readouterr()
        return cli.main(list(map(str, arguments))), "".join(
            reversed(capsys.readouterr())
        )  # standard error first

    yield run
    retries.begin(None)


@pytest.fixture
def ask(command, corpus, model):
    """Returns the exit status, and all that was printed."""
    usual = "--prompt", "prompt.txt", "--server", model.url, "--model", "judge", "-o", "out.parquet"
    return lambda *more: command("ask", corpus, *usual, *more)

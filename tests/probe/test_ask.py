"""`webtext ask` against a real server: `transformers serve` on loopback, with a small model from the hub."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import requests
from support import write_jsonl

from webtext import build, cli

for module in ("torch", "transformers", "openai", "fastapi", "uvicorn"):
    pytest.importorskip(module, reason="needs the environment of scripts/test-probe.sh")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = ["The cat sat on the mat.", "Water boils when it is hot.", "Paris is the capital of France."]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    folder, online = tmp_path_factory.mktemp("server"), os.environ | {"HF_HUB_OFFLINE": "0"}
    download = (
        f"import huggingface_hub as hub; hub.snapshot_download({MODEL!r}, ignore_patterns=['*/*', '*.bin'])"
    )
    if subprocess.run([sys.executable, "-c", download], env=online).returncode:
        pytest.skip(f"can't download {MODEL}")
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", MODEL, "--dtype=float32"]
    with subprocess.Popen([*command, "--host=127.0.0.1", f"--port={port}"], cwd=folder) as process:
        try:
            while not is_up(port):
                assert process.poll() is None
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()


def is_up(port):
    try:
        return requests.get(f"http://127.0.0.1:{port}/health", timeout=60).ok
    except requests.ConnectionError:
        return False


def test_a_real_model_rewrites_chooses_and_is_cut_off(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source = write_jsonl(tmp_path / "in.jsonl", TEXTS)
    settings = {"shards.validation_fraction": 0}
    build("corpus", text=source, preset="as-is", settings=settings, until="select", workers=1, progress=False)

    def ask(prompt, *options):
        Path("prompt.txt").write_text(prompt)
        usual = (
            f"ask corpus --prompt prompt.txt --server {server} --model {MODEL} --temperature 0 -o out.parquet"
        )
        capsys.readouterr()
        return cli.main([*usual.split(), *options]), "".join(capsys.readouterr())

    rewrite = "Say this in other words, in one short sentence: {text}"
    status, said = ask(rewrite, "--max-tokens=2")
    assert status == 1 and "3 cut off" in said
    status, said = ask(rewrite, "--max-tokens=60")
    assert status == 0 and "3 requests" in said
    rows = pq.read_table("out.parquet").to_pylist()
    assert any("Paris" in row["text"] for row in rows)
    assert "0 requests" in ask(rewrite, "--max-tokens=60")[1]
    assert pq.read_table("out.parquet").to_pylist() == rows

    question = "{text}\n\nIs that sentence in English? Answer with one word, yes or no."
    status, said = ask(question, "--max-tokens=20", "--choices=yes,no")
    assert status == 0, said
    assert {
        (row["text"] in TEXTS, row["answer"] in ("yes", "no"))
        for row in pq.read_table("out.parquet").to_pylist()
    } == {(True, True)}

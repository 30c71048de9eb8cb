import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from webtext import Tokenizer
from webtext.cli import main

from .oracles import prose


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    Tokenizer.train(["bell"] * 3 + ["big"] * 4 + ["small"] * 5 + ["tall"] * 2, 259).save(folder)
    return ["-t", str(folder)]


def feed(monkeypatch, data):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))


def test_train_reads_every_format(tmp_path, capsys):
    texts = prose()
    lines = [json.dumps({"text": text}) for text in texts[:100]]
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join([*lines, "{oops}", ""]).encode()))
    pq.write_table(pa.table({"text": texts[100:199]}), tmp_path / "b.parquet")
    (tmp_path / "c.txt").write_text(texts[199])
    options = ["-o", str(tmp_path / "out"), "--vocab-size", "2000", "--special-token", "<pad>"]
    assert main(["tokenizer", "train", str(tmp_path / "*.*"), *options]) == 0
    assert Tokenizer.load(tmp_path / "out").merges == Tokenizer.train(texts, 1999).merges
    assert "skipped 1 malformed record (line 101" in capsys.readouterr().err


def test_train_says_when_text_runs_out(tmp_path, capsys):
    (tmp_path / "a.txt").write_text("abc")
    assert main(["tokenizer", "train", str(tmp_path / "a.txt"), "-o", str(tmp_path)]) == 0
    assert "too little text for 50,257 tokens" in capsys.readouterr().err


@pytest.mark.parametrize("output", ["build", "build/tokenizer"])
def test_train_leaves_a_builds_tokenizer_alone(tmp_path, capsys, output):
    (tmp_path / "build/tokenizer").mkdir(parents=True)
    (tmp_path / "build/manifest.json").touch()
    (tmp_path / "a.txt").write_text("abc")
    assert main(["tokenizer", "train", str(tmp_path / "a.txt"), "-o", str(tmp_path / output)]) == 2
    assert "belongs to a build" in capsys.readouterr().err


def test_encode_then_decode_gives_the_very_bytes(source, monkeypatch, capsysbinary):
    original = "\ufefftall\r\n日本\x1b\n".encode()
    feed(monkeypatch, original)
    assert main(["tokenizer", "encode", *source]) == 0
    feed(monkeypatch, capsysbinary.readouterr().out)
    assert main(["tokenizer", "decode", *source]) == 0
    assert capsysbinary.readouterr().out == original


def test_decode_takes_a_python_list(source, capsys):
    assert main(["tokenizer", "decode", *source, "[83, 257]"]) == 0
    assert capsys.readouterr().out == "tall"


@pytest.mark.parametrize(("id", "message"), [("259", "id 259 is out of range"), ("1.5", "whole number")])
def test_a_wrong_id(source, capsys, id, message):
    assert main(["tokenizer", "decode", *source, id]) == 1
    assert message in capsys.readouterr().err


def test_show_puts_ids_under_tokens(source, capsys):
    assert main(["tokenizer", "show", *source, "tall é\x1b"]) == 0
    lines = [line.rstrip() for line in capsys.readouterr().out.splitlines()]
    assert lines == [r"t  all ·   é       \x1b", "83 257 220 127+102 215", "", "6 tokens, 7 characters"]


def test_show_has_colour_on_a_terminal(source, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    main(["tokenizer", "show", *source, "tall"])
    assert "\x1b[30;48;" in capsys.readouterr().out

"""The funnel adds up for a reader, also where files join a crawl's pages."""

import json

import lxml.html
import pytest
from support import prose

from webtext.display import print_summary
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.stages.publish import funnel


def test_documents_from_files_are_named_where_they_join(tmp_path, corpus, command):
    (tmp_path / "links.txt").write_text("http://127.0.0.1/picture.png\n" * 2)  # dropped unfetched
    out = tmp_path / "out"
    status, summary, _ = command("build", "--urls", tmp_path / "links.txt", "--text", corpus, "-o", out)
    assert status == 0
    assert "2 listed URLs, 1 repeat\n" in summary
    assert funnel.asides(Dataset.open(out).manifest, "extract") == "60 from files"
    labels = lxml.html.parse(out / "report.html").xpath("(//figure)[1]//text/text()")
    assert {"links in: 1", "after crawl: 0", "with the files: 60", "after extract: 60"} <= set(labels)


def test_plain_files_share_one_entry_of_the_manifest(tmp_path, corpus, command):
    for name in "abc":
        (tmp_path / f"{name}.txt").write_text("text")
    command("build", "--text", tmp_path, "-o", tmp_path / "out", "--until", "extract")
    entries = Dataset.open(tmp_path / "out").manifest.inputs
    assert [(entry.name, entry.size) for entry in entries] == [
        (corpus.name, corpus.stat().st_size),
        ("3 files", 12),
    ]


@pytest.mark.parametrize(("where", "is_said"), [("quality >= 0", True), ("language = 'en'", False)])
def test_the_summary_counts_drops_for_a_missing_score(tmp_path, command, without_charts, where, is_said):
    texts = [*prose(5), "ᏂᎦᏓ ᎠᏂᏴᏫ ᏂᎨᎫᏓᎸᎾ ᎠᎴ ᎤᏂᏠᏱ ᎤᎾᏕᎿ ᏚᏳᎧᏛ ᎨᏒᎢ. " * 9]  # Cherokee has no built-in scores
    (tmp_path / "in.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    options = ["--set", "filter.languages=[]", "--set", "filter.rules=[]", "--set", f"select.where={where}"]
    options += ["--text", tmp_path / "in.jsonl", "--until", "select"]
    status, summary, _ = command("build", *options, "-o", tmp_path / "out")
    assert status == 0 and "-1  select_where" in summary
    assert ("dropped 1 document for a missing score" in summary) == is_said


def test_a_narrow_terminal_gets_one_line_for_each_row(demo, monkeypatch, capsys):
    manifest = Dataset.open(demo[0]).manifest
    print_summary(manifest, "out")
    wide = capsys.readouterr().out.splitlines()
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setenv("TERM", "xterm")
    print_summary(manifest, "out")
    assert len(capsys.readouterr().out.splitlines()) == len(wide)

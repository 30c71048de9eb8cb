"""Named sources, each with its own inputs and settings."""

import json

import lxml.html
import pytest
from input_files import warc_record
from support import prose, published, write_jsonl

import webtext
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.verify import problems
from webtext.schemas.configuration import as_toml, load_settings

pytestmark = pytest.mark.slow

CODE = ["def double(x):\n    return 2 * x  # jo@firm.com\n", "for i in range(9):\n    print(i)\n"]
CONFIG = """
filter.min_words = 3
vocab.size = 300

[sources.web]
text = ["web.jsonl"]

[sources.code]
text = "code.jsonl"
filter.rules = []
filter.languages = []
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "web.jsonl", [*prose(10), CODE[0]])
    write_jsonl(tmp_path / "code.jsonl", [*prose(5), *CODE, "pass"])
    (tmp_path / "mix.toml").write_text(CONFIG)
    return tmp_path


def test_each_has_its_own_filters_and_the_first_listed_keeps_a_duplicate(folder, command):
    status, summary, _ = command("build", "--config", "mix.toml", "-o", "out")
    rows = published("out", "text")
    assert status == 0 and sorted(row["source"] for row in rows) == ["code"] * 2 + ["web"] * 10
    manifest = Dataset.open("out").manifest
    assert problems(Dataset.open("out")) == []
    drops = {stage.name: stage.drops for stage in manifest.sources["code"] if stage.drops}
    assert drops == {"filter": {"too_short": 1}, "dedup": {"exact_duplicate": 5}}
    assert [[stage.kept for stage in stages][:3] for stages in manifest.sources.values()] == [
        [11, 10, 10],
        [8, 7, 2],
    ]
    assert "[web]" in summary and "### code" in (folder / "out/README.md").read_text()
    assert "The funnel of code" in lxml.html.parse("out/report.html").getroot().text_content()

    web, code = CONFIG.split("[sources.code]")
    (folder / "mix.toml").write_text(web.replace("[sources.web]", f"[sources.code]{code}[sources.web]"))
    command("build", "--config", "mix.toml", "-o", "out")
    assert sorted(row["source"] for row in published("out", "text")) == ["code"] * 7 + ["web"] * 5


def test_a_change_to_one_source_or_one_kind_of_input_redoes_no_other(folder, in_process, shared_archive):
    def redone(settings=None, **inputs):
        manifest = webtext.build("out", config="mix.toml", settings=settings, until="filter", **inputs)
        return {
            (source, stage.name)
            for source, stages in manifest.sources.items()
            for stage in stages
            if not stage.reused
        }

    redone()
    assert redone({"sources.code.filter.min_words": 1}) == {("code", "filter")}
    assert redone({"sources.code.filter.min_words": 1}, warc=shared_archive) == {
        ("main", "extract"),
        ("main", "filter"),
    }
    records = {
        path: path.stat().st_mtime_ns for path in (folder / "out").glob("private/work/[ef]*/record.json.gz")
    }
    redone({"sources.code.filter.min_words": 1}, warc=shared_archive, text="web.jsonl")
    assert len(records) == 6 and records == {path: path.stat().st_mtime_ns for path in records}


def test_inputs_from_a_generator_reach_a_main_source_that_is_not_the_first(folder):
    sources = {"sources.web.text": "web.jsonl", "sources.main.filter.min_words": 3}
    manifest = webtext.build("out", text=folder.glob("code.*"), settings=sources, until="extract")
    assert {entry.source: entry.name for entry in manifest.inputs} == {
        "web": "web.jsonl",
        "main": "code.jsonl",
    }


@pytest.fixture
def shared_archive(tmp_path):
    text = prose(1, seed=5)[0]
    (tmp_path / "a.wet").write_bytes(warc_record(text, WARC_Target_URI="http://a.org/"))
    return tmp_path / "a.wet"


def test_one_link_in_two_sources_has_a_row_in_each(folder, command):
    (folder / "urls.txt").write_text("http://127.0.0.1:9/page")  # refused by the address guard
    options = ["--set", "sources.web.urls=urls.txt", "--set", "sources.code.urls=urls.txt"]
    command("build", "--config", "mix.toml", *options, "-o", "out")
    rows = [row for row in published("out", "ledger") if row["url"]]
    assert sorted((row["source"], row["reason"]) for row in rows) == [
        ("code", "private_address"),
        ("web", "private_address"),
    ]
    assert problems(Dataset.open("out")) == []
    assert command("explain", "out", "127.0.0.1:9/page")[1].count("private_address") == 2


def test_fields_of_several_sources_share_the_columns_of_text(folder, command):
    first, second = prose(2, seed=7)
    (folder / "web.jsonl").write_text(
        json.dumps({"id": "w", "text": first, "year": 1999, "stars": 1, "title": "T"})
    )
    (folder / "code.jsonl").write_text(
        json.dumps({"text": second, "year": "c. 1850", "stars": 2.5, "key": ["k"]})
    )
    command("build", "--config", "mix.toml", "-o", "out")
    found = {
        row["source"]: [row[name] for name in ("year", "stars", "key", "title")]
        for row in published("out", "text")
    }
    assert found == {"web": ["1999", 1.0, None, "T"], "code": ["c. 1850", 2.5, ["k"], None]}
    assert "title    T\nyear     1999\nstars    1.0\n" in command("explain", "out", "w")[1]


def test_as_is_drops_and_changes_nothing(tmp_path, in_process):
    texts = [*CODE, *CODE, "👍", "Überschrift", "cafÃ©"]
    webtext.build(tmp_path / "out", text=write_jsonl(tmp_path / "in.jsonl", texts), preset="as-is")
    assert sorted(row["text"] for row in published(tmp_path / "out", "text")) == sorted(texts)


def test_printed_settings_read_back(folder):
    settings = load_settings(
        config="mix.toml", overrides={"links.until": "2017-01-01", "sources.web.links.until": "none"}
    )
    (folder / "all.toml").write_text(as_toml(settings))
    assert load_settings(config="all.toml") == settings
    assert (settings.of("code").filter.min_words, settings.of("web").links.until) == (3, None)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sources.web.dedup.threshold=0.5", "dedup.threshold can be set only for the whole build"),
        ("sources.web.filter.rule=c4", "did you mean sources.web.filter.rules?"),
        ("sources.web.filter.min_words=x", "sources.web.filter.min_words takes a whole number"),
        ("sources.a/b.text=web.jsonl", "a name starts with a letter"),
        ("sources.empty.filter.rules=c4", "sources.empty has no input"),
    ],
)
def test_a_mistake_is_named(folder, command, setting, message):
    status, _, said = command("build", "--config", "mix.toml", "--set", setting, "-o", "out")
    assert (status, message in said) == (2, True), said

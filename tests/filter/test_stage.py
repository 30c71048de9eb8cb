import json
import sys
from pathlib import Path

import pytest
from support import documents, make_build, rows

from webtext.pipeline.stages.filter import stage
from webtext.schemas.errors import UsageError, WebtextError


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield (tmp_path / "mine.py").write_text
    sys.modules.pop("mine", None)


def test_kept_text_is_masked_unless_told_otherwise(verdicts, prose):
    text = prose["en"] + " Write to jo@firm.com."
    assert verdicts([text])[0]["text"] == prose["en"] + " Write to email@example.com."
    assert verdicts([text], mask_pii=False)[0]["text"] == text


def test_batches_change_nothing(run_filter, prose, monkeypatch):
    table = documents([*prose.values(), "", "Page not found", prose["en"] * 3, prose["en"].lower()] * 2)
    whole = run_filter(table, rules=["stub", "gopher_repetition", "c4"])
    expected = [rows(whole, "filter"), rows(whole, "filter", "measures")]
    monkeypatch.setattr(stage, "BATCH_ROWS", 2)
    split = run_filter(table[:5], table[5:], rules=["stub", "gopher_repetition", "c4"])
    assert [rows(split, "filter"), rows(split, "filter", "measures")] == expected
    assert len(expected[0]) == 4


def test_benchmark_text_is_dropped_and_its_detail_is_masked(verdicts, prose, tmp_path):
    question = prose["en"].split("\n")[0]
    private = "Send the signed form to maria.lopez@clinic.org before the end of the week"
    benchmark = tmp_path / "quiz.jsonl"
    benchmark.write_text("".join(json.dumps({"text": text}) + "\n" for text in (question, private)))
    found = verdicts([prose["en"], private, prose["de"]], benchmarks=[str(benchmark)], rules=[], languages=[])
    assert [row["reason"] for row in found] == ["benchmark_overlap", "benchmark_overlap", "kept"]
    assert found[0]["detail"].startswith("quiz.jsonl: the harbour was quiet")
    assert "lopez" not in found[1]["detail"]


@pytest.mark.parametrize("address", ["email@example.com", "maria@clinic.org"])
def test_a_benchmark_is_compared_before_and_after_masking(verdicts, tmp_path, address):
    passage = "Send the signed form to {} before the end of the week"
    (benchmark := tmp_path / "quiz.txt").write_text(passage.format(address))
    [row] = verdicts([passage.format("maria@clinic.org")], benchmarks=[str(benchmark)], rules=[])
    assert row["detail"].startswith("quiz.txt: ") and "maria" not in row["detail"]


def test_the_example_filter(verdicts, prose, write_module):
    write_module((Path(__file__).parents[2] / "examples" / "custom_filter.py").read_text())
    calm, loud = verdicts([prose["en"], prose["en"].upper()], custom=["mine:no_shouting"])
    assert (calm["reason"], loud["reason"]) == ("kept", "custom_filter")
    assert loud["detail"] == "mine:no_shouting: share of words in capitals: 1.00, above 0.5"


def test_editing_a_filter_changes_the_recipe(write_module, tmp_path):
    build = make_build(tmp_path, {"filter": {"custom": ["mine:judge"]}})
    write_module("def judge(document): return None")
    before = stage.FILTER.prepared(build).key
    assert stage.FILTER.prepared(build).key == before
    write_module("def judge(document): return 'no'")
    assert stage.FILTER.prepared(build).key != before


def test_a_filters_detail_is_masked(verdicts, prose, write_module):
    write_module("def judge(document): return document['text'][-11:]")
    (row,) = verdicts([prose["en"] + " jo@firm.com"], custom=["mine:judge"])
    assert row["detail"] == "mine:judge: email@example.com"


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("mine", UsageError, "module:function"),
        ("mine.py:fails", UsageError, "module:function"),
        ("absent:fails", UsageError, "No module named 'absent'"),
        ("mine:absent", UsageError, "no attribute 'absent'"),
        ("mine:fails", WebtextError, r"mine:fails, on document \w+, raised KeyError"),
        ("mine:votes", WebtextError, "returned True: return None to keep"),
    ],
)
def test_a_faulty_filter_is_named(verdicts, prose, write_module, name, error, message):
    write_module("def fails(document): return document['author']\ndef votes(document): return True")
    with pytest.raises(error, match=message):
        verdicts([prose["en"]], custom=[name])

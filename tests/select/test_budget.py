from collections import Counter
from itertools import pairwise

import pytest
from support import published

import webtext
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.verify import problems

pytestmark = pytest.mark.slow


def splits(folder):
    """The rows of text/, with their lengths in tokens: those to train on, and those held out."""
    lengths = [len(row["input_ids"]) for row in published(folder, "tokens")]
    rows = [row | {"tokens": length} for row, length in zip(published(folder, "text"), lengths, strict=True)]
    count = sum(file.rows for file in Dataset.open(folder).manifest.files_in("text", "train"))
    return rows[:count], rows[count:]


def tokens_by_source(rows):
    return sum((Counter({row["source"]: row["tokens"]}) for row in rows), Counter())


def budget_stage(manifest):
    return next(stage for stage in manifest.stages if stage.name == "budget")


@pytest.mark.parametrize("vocab_size", [257, 2000])
def test_sources_fill_their_shares_best_first(tmp_path, write, build, vocab_size):
    (one, ones), (two, twos) = write("a", 900), write("b", 400)
    sources = {"a": {"text": [one], "weight": 3}, "b": {"text": [two]}}
    settings = {"sources": sources, "select": {"by": "merit", "tokens": 60_000}, "vocab.size": vocab_size}
    manifest = build(settings)
    train, validation = splits(tmp_path / "out")
    assert tokens_by_source(train) == pytest.approx({"a": 45_000, "b": 15_000}, rel=0.01)
    assert 2000 < tokens_by_source(validation).total() < 8000  # a twentieth or so, by default
    assert manifest.vocab_size == vocab_size and not budget_stage(manifest).notes
    ledger = {row["source_id"]: row for row in published(tmp_path / "out", "ledger")}
    for name, records in ("a", ones), ("b", twos):
        cut = budget_stage(manifest).facts[f"{name}.cuts"]["tokens"]
        below = [id for id, each in records.items() if each["merit"] < cut]
        assert all(ledger[id]["reason"] == "kept" for id in records.keys() - below)
        assert sum(ledger[id]["reason"] == "kept" for id in below) <= 2
        assert ledger[below[0]]["detail"].endswith(f"cut at {cut:.6g} (select.tokens)")
    assert problems(Dataset.open(tmp_path / "out")) == []


@pytest.mark.parametrize("cut", [{"top": 0.25}, {"where": "merit > 0.7"}])
def test_validation_has_enough_of_what_is_chosen(tmp_path, write, build, monkeypatch, cut):
    monkeypatch.setattr("webtext.pipeline.stages.holdout.cutoff.ENOUGH_TOKENS", 700)
    build({"select": {"tokens": 10**9} | cut}, text=write("a", 900)[0])
    assert 700 <= sum(len(row["text"].split()) + 1 for row in splits(tmp_path / "out")[1]) < 900


def test_a_small_source_is_repeated(tmp_path, write, build, monkeypatch):
    monkeypatch.setattr("webtext.pipeline.stages.shards.expansion.BATCH_BYTES", 20_000)
    (one, _), (two, records) = write("a", 600), write("b", 60)
    settings = {"sources.a.text": [one], "sources.b.text": [two], "select": {"by": "merit", "tokens": 80_000}}
    settings |= {"shards.tokens": 20_500, "shards.validation_fraction": 0.1}
    short = build(settings, "once")
    filled = tokens_by_source(splits(tmp_path / "once")[0])["b"]
    assert f"the source b is {40_000 - filled:,} tokens short" in budget_stage(short).notes[0]

    manifest = build(settings | {"sources.b.epochs": 9})
    train, validation = splits(tmp_path / "out")
    assert tokens_by_source(train) == pytest.approx({"a": 40_000, "b": 40_000}, rel=0.01)
    uses = Counter(row["source_id"] for row in train if row["source"] == "b")
    by_merit = [uses[id] for id in sorted(uses, key=lambda id: -records[id]["merit"])]
    assert by_merit == sorted(by_merit, reverse=True) and set(by_merit) == {
        40_000 // filled,
        40_000 // filled + 1,
    }
    held_out = [row["source_id"] for row in validation]
    assert (
        len(set(held_out)) == len(held_out) and set(held_out) & set(records) and not set(held_out) & set(uses)
    )
    places = [place for place, row in enumerate(train) if row["copy_number"]]
    assert all(
        0.15 < count / len(places) < 0.35 for count in Counter(4 * at // len(train) for at in places).values()
    )
    assert sum(one["id"] == other["id"] for one, other in pairwise(train)) < 10

    assert short.files_in("tokenizer") == manifest.files_in("tokenizer")
    ledger = published(tmp_path / "out", "ledger")
    assert len(ledger) == 660 and manifest.kept == short.kept and not budget_stage(manifest).notes
    for row in ledger:
        assert row["source_id"] not in uses or row["detail"].endswith(f"on {uses[row['source_id']]} times")
    assert problems(Dataset.open(tmp_path / "out")) == []


def test_the_tokenizer_learns_from_chosen_training_text_alone(tmp_path, write, build):
    path, _ = write("a", 100)
    settings = {"select.tokens": 10**6, "select.where": "genre = 'poem'", "shards.validation_fraction": 0.3}
    build(settings, text=path)
    expected = webtext.Tokenizer.train([row["text"] for row in splits(tmp_path / "out")[0]], 500)
    assert webtext.Tokenizer.load(tmp_path / "out/tokenizer").merges == expected.merges


def test_a_given_tokenizer_top_and_a_weight_of_nothing(tmp_path, write, build):
    path, records = write("a", 300)
    webtext.Tokenizer.train([each["text"] for each in records.values()], 400).save(tmp_path / "given")
    settings = {
        "vocab.pretrained": str(tmp_path / "given"),
        "sources.b": {"text": [write("b", 9)[0]], "weight": 0},
    }
    manifest = build(settings | {"select": {"tokens": 9000, "top": 0.5}}, text=path)
    assert tokens_by_source(splits(tmp_path / "out")[0]) == pytest.approx({"main": 9000}, rel=0.01)
    assert (
        manifest.vocab_size == 400 and sum(each.drops.get("select_top", 0) for each in manifest.stages) == 155
    )

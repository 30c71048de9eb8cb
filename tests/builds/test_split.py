import random

import pytest
from dedup.plain_words import fresh
from support import documents, given, make_build, published, run_stages, write_jsonl

import webtext
from webtext.pipeline.common import split
from webtext.pipeline.stages.holdout import cutoff
from webtext.pipeline.stages.holdout.stage import HOLDOUT
from webtext.pipeline.stages.select.counting import attributes_stage


def held_out(folder, train_only, fraction, texts=None):
    """The rows that are held out, and the note."""
    table = documents(texts or [""] * len(train_only), train_only=train_only)
    build = make_build(folder, {"shards": {"validation_fraction": fraction}})
    record = run_stages(
        build, given("dedup", table[:7], table[7:]), attributes_stage(recounts=True), HOLDOUT
    ).current
    chosen = split.is_validation(table, split.read_cutoff(record.of(split.CUTOFF)))
    return set(chosen.nonzero()[0].tolist()), next(iter(record.notes), None)


@pytest.mark.parametrize("every", [1, 2, 10, 19])
def test_the_wanted_share_comes_from_the_eligible_documents(tmp_path, every):
    rows, note = held_out(tmp_path, [row % every > 0 for row in range(20_000)], 0.05)
    assert 900 < len(rows) < 1100 and all(row % every == 0 for row in rows) and note is None


def test_a_few_ineligible_documents_move_no_others(tmp_path):
    before, _ = held_out(tmp_path, [False] * 20_000, 0.05)
    after, _ = held_out(tmp_path, [row % 20 == 0 for row in range(20_000)], 0.05)
    assert after == {row for row in before if row % 20} != before


@pytest.mark.parametrize(
    ("eligible", "message"), [(0, "there is no validation split"), (3, "the validation split has 3, ")]
)
def test_too_few_eligible_documents_are_all_held_out_with_a_note(tmp_path, eligible, message):
    rows, note = held_out(tmp_path, [row >= eligible for row in range(24_000)], 0.005)
    assert rows == set(range(eligible)) and note.startswith(message) and "120 of 24,000" in note


@pytest.mark.parametrize("word", ["word ", "日本語の文。"])
@pytest.mark.parametrize("count", [40, 500, 3000])
def test_by_default_validation_has_enough_tokens_or_a_twentieth(tmp_path, word, count):
    words = [random.Random(row).randrange(1, 2000) for row in range(count)]
    rows, _ = held_out(tmp_path, [False] * count, "auto", [word * each for each in words])
    wanted = min(70_000, sum(words) / 20)
    assert 0.85 * wanted <= (held := sum(words[row] for row in rows)) < wanted + 2000
    assert held + len(rows) >= wanted or len(word.encode()) > 16


def test_the_default_keeps_to_its_usual_share_where_that_is_enough(tmp_path, monkeypatch):
    monkeypatch.setattr(cutoff, "ENOUGH_TOKENS", 50)
    assert held_out(tmp_path, [False] * 20_000, "auto") == held_out(tmp_path, [False] * 20_000, 0.005)


def test_a_fraction_that_is_set_is_obeyed_however_small(tmp_path):
    assert len(held_out(tmp_path, [False] * 2000, 0.005, ["a word"] * 2000)[0]) < 25


def test_the_default_spares_a_huge_document_and_the_ineligible(tmp_path):
    texts = ["word " * 10_000, *["word"] * 199]
    rows, _ = held_out(tmp_path, [row % 2 == 1 for row in range(200)], "auto", texts)
    assert rows and all(row % 2 == 0 < row for row in rows)


@pytest.mark.parametrize("loners", [0, 20])
def test_families_stay_out_of_validation(tmp_path, in_process, loners):
    rng, texts = random.Random(0), []
    for _ in range(5):
        shared = fresh(rng, 64)
        texts += [" ".join(shared + fresh(rng, 14)) for _ in range(60)]
    texts += [" ".join(fresh(rng, 50)) for _ in range(loners)]
    settings = {"filter.rules": [], "filter.languages": [], "shards.validation_fraction": 0.03}
    corpus = write_jsonl(tmp_path / "in.jsonl", texts)
    manifest = webtext.build(tmp_path / "out", text=corpus, until="dedup", settings=settings)
    validation = [
        int(row["source_id"]) for row in published(tmp_path / "out", "ledger") if "valid" in row["shard"]
    ]
    dedup = next(stage for stage in manifest.stages if stage.name == "dedup")
    notes, train_only = manifest.stages[-1].notes, dedup.counts["train_only"]
    if loners:
        assert sum(number >= 300 for number in validation) >= 5 and not notes
    else:
        assert "asks for 9 of" in notes[0]
    assert sum(number < 300 for number in validation) <= manifest.kept - loners - train_only < 5

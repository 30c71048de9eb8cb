import random

import pytest
from dedup.plain_words import fresh
from support import documents, given, make_build, published, run_stages, write_jsonl

import webtext
from webtext.pipeline import split
from webtext.pipeline.engine.parts import read
from webtext.pipeline.engine.stage import Stage


def held_out(folder, train_only, fraction):
    """The rows that are held out, and the note."""
    table = documents([""] * len(train_only), train_only=train_only)
    build = make_build(folder, {"shards": {"validation_fraction": fraction}})
    state = run_stages(build, given("dedup", table[:7], table[7:]), Stage("next", version="0", phases=()))
    state.records["dedup"].counts["train_only"] = sum(train_only)
    chosen = split.is_validation(read(state.input), split.validation_cutoff(state))
    return set(chosen.nonzero()[0].tolist()), split.shortfall(state)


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


@pytest.mark.parametrize("loners", [0, 20])
def test_families_stay_out_of_validation(tmp_path, without_beam, loners):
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

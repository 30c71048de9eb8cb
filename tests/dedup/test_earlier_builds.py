import json
import random

import pyarrow.parquet as pq
import pytest
from dedup.plain_words import fresh
from dedup.published import publish, snapshot
from support import documents, given, make_build, rows, run_stages

import webtext
from webtext.pipeline.stages.dedup.stage import DEDUP, SIGN
from webtext.schemas.errors import InputError, UsageError

TEXTS = [" ".join(fresh(random.Random(seed), 104)) for seed in range(1300)]


def against(folder, *earlier):
    return make_build(folder, {"dedup": {"against": earlier}})


def verdicts(state):
    ledger = rows(state, "dedup", "ledger")
    return {row["id"]: (row["reason"], row["detail"], row["duplicate_of"]) for row in ledger}


def test_copies_of_earlier_documents_go_whatever_their_karma(tmp_path):
    train, validation = documents(TEXTS[:1200]), documents(TEXTS[1200:1201])
    january = publish(tmp_path / "january", train=train, validation=validation)
    before = snapshot(tmp_path / "january")
    near = f"{TEXTS[1100]} more"
    new = documents([TEXTS[0], near, near, TEXTS[1200].upper(), TEXTS[1201]], karma=[99] * 5)
    state = run_stages(against(tmp_path / "new", january), given("filter", new), SIGN, DEDUP)
    ids, old_ids = new["id"].to_pylist(), train["id"].to_pylist()
    assert ids[0] == old_ids[0]  # the same link, in both builds
    assert verdicts(state) == {
        ids[0]: ("in_earlier_build", "Jaccard 1.0000, in january", ids[0]),
        ids[1]: ("in_earlier_build", "Jaccard 0.9901, in january", old_ids[1100]),
        ids[2]: ("in_earlier_build", "Jaccard 0.9901, in january", old_ids[1100]),
        ids[3]: ("in_earlier_build", "Jaccard 1.0000, in january", validation["id"][0].as_py()),
    }
    assert [row["id"] for row in rows(state, "dedup")] == ids[4:]
    assert snapshot(tmp_path / "january") == before


def test_a_link_whose_text_has_changed_stays(tmp_path):
    earlier = publish(tmp_path / "earlier", train=documents(TEXTS[:1], id=["a" * 24]))
    new = documents(TEXTS[1:2], id=["a" * 24])
    assert run_stages(against(tmp_path / "new", earlier), given("filter", new), SIGN, DEDUP).current.kept == 1


def test_earlier_builds_that_overlap_each_other_all_count(tmp_path):
    words = TEXTS[0].split()
    start, middle, end = (" ".join(words[shift : shift + 84]) for shift in (0, 10, 20))
    first = publish(tmp_path / "first", train=documents([start]))
    second = publish(tmp_path / "second", train=documents([middle, start]))
    state = run_stages(
        against(tmp_path / "new", first, second), given("filter", documents([end, start])), SIGN, DEDUP
    )
    details = sorted(detail for _, detail, _ in verdicts(state).values())
    assert details == ["Jaccard 0.7778, in second", "Jaccard 1.0000, in first"]


def test_the_key_follows_the_earlier_text_and_not_its_place(tmp_path):
    def key(parent, texts):
        return DEDUP.find(
            against(tmp_path / "new", publish(tmp_path / parent / "old", train=documents(texts)))
        )

    assert key("here", TEXTS[:2]) == key("there", TEXTS[:2]) != key("here", TEXTS[:3])


def test_refusals(tmp_path):
    with pytest.raises(UsageError, match="not a finished build"):
        DEDUP.find(against(tmp_path / "new", str(tmp_path / "nowhere")))
    earlier = publish(tmp_path / "earlier", train=documents(TEXTS[:2]))
    with pytest.raises(UsageError, match="the output"):
        DEDUP.find(against(earlier, f"{earlier}/"))
    (shard,) = (tmp_path / "earlier" / "text").iterdir()
    shard.write_bytes(bytes(shard.stat().st_size))
    with pytest.raises(InputError, match="is damaged"):
        run_stages(against(tmp_path / "new", earlier), given("filter", documents(["text"])), SIGN, DEDUP)
    shard.unlink()
    with pytest.raises(InputError, match="is missing"):
        DEDUP.find(against(tmp_path / "new", earlier))


def test_a_corpus_grows_month_by_month(tmp_path):
    def build(name, texts, *earlier):
        source = tmp_path / f"{name}.jsonl"
        source.write_text("".join(json.dumps({"id": "same", "text": text}) + "\n" for text in texts))
        settings = {"filter.languages": [], "filter.rules": [], "dedup.against": list(earlier)}
        webtext.build(
            tmp_path / name, text=source, settings=settings, until="dedup", workers=1, progress=False
        )
        return sorted(pq.read_table(tmp_path / name / "text")["text"].to_pylist())

    assert build("january", [TEXTS[0], TEXTS[1], TEXTS[0]]) == sorted(TEXTS[:2])
    assert build("february", [TEXTS[0], f"{TEXTS[1]} more", TEXTS[2]], str(tmp_path / "january")) == [
        TEXTS[2]
    ]

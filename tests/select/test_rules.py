"""How settings combine, what is refused, and what the build says."""

import json
import shutil
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from support import documents, given, make_build, prose, published, rows, run_stages

import webtext
from webtext import UsageError, cli
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.preview import preview
from webtext.pipeline.corpus.verify import problems
from webtext.pipeline.stages.budget import shares
from webtext.pipeline.stages.select import judging, labels, ranking
from webtext.pipeline.stages.select.counting import attributes_stage
from webtext.pipeline.stages.select.rules import training_splits
from webtext.pipeline.stages.select.stage import SELECT
from webtext.schemas import tables
from webtext.schemas.configuration import load_settings


def test_a_split_replaces_what_it_states_and_inherits_the_rest():
    settings = {
        "select": {"tokens": 90, "by": "a", "group": "g", "weights": {"x": 1}, "top": 0.5, "epochs": 2},
        "sources.web": {"weight": 2, "select.where": "b", "select.smoothing": 0.5},
        "sources.code": {"epochs": 1, "select.by": "none"},
        "splits.anneal": {"tokens": 9, "where": "none", "top": "none", "epochs": 5},
        "splits.whole": {"tokens": "none", "by": "c"},
    }
    train, anneal, whole = (each.rules for each in training_splits(load_settings(overrides=settings), ()))
    assert [(each.tokens, each.weights, each.smoothing) for each in train] == [
        (60, None, 0.5),
        (30, {"x": 1}, None),
    ]
    assert (train[0].where, train[1].by, whole[0].where) == (
        ("sources.web.select.where", "b"),
        None,
        train[0].where,
    )
    assert [(each.tokens, each.where, each.top, each.epochs) for each in anneal] == [
        (6, None, 1, 5),
        (3, None, 1, 1),
    ]
    assert {(each.by, each.tokens, each.weights, each.top) for each in whole} == {
        (("splits.whole.by", "c"), None, None, 0.5)
    }


def test_the_epochs_in_a_sources_own_select_table_win_over_a_splits():
    settings = load_settings(overrides={"sources.web.select.epochs": 3, "splits.anneal.epochs": 5})
    assert [split.rules[0].epochs for split in training_splits(settings, ())] == [3, 3]


def judged(settings, **columns):
    """`train`, and what its first phase makes of four documents from one site."""
    [train] = training_splits(load_settings(overrides=settings), ())
    table = documents([""] * 4, source=columns.pop("source", ["main"] * 4))
    columns = {"spam": [0] * 4, "adult": [0] * 4} | columns
    for name, values in columns.items():
        table = table.append_column(name, pa.array(values, pa.float32()))
    return train, judging.judge(table.append_column(tables.SITE_HASH, pa.array([8] * 4, pa.uint64())), train)


def test_a_score_equal_to_its_limit_stays():
    _, table = judged({"select.max_spam": 0.3}, spam=[0.29, 0.3, 0.31, None])
    assert [judging.FATES[fate] for fate in table["fate"].to_pylist()] == ["kept", "kept", "spam", "kept"]


@pytest.mark.parametrize(("by", "kept"), [("merit", [3]), ("-merit", [1, 2])])
def test_only_sources_that_rank_alike_share_a_sites_cap(by, kept):
    settings = {"select.per_site": 1, "sources.a.select.by": "merit", "sources.b.select.by": by}
    train, table = judged(settings, source=["a", "a", "b", "b"], merit=[1, 2, 3, 4])
    [ranked] = ranking.Ranking(train, lambda: [(0, table)])
    assert sorted(ranked["address"][ranked["fate"] == judging.STAYS]) == kept


def test_a_groups_label_is_published_without_the_secrets_of_a_url():
    settings = load_settings(overrides={"select.group": "url", "select.tokens": 99})
    [train] = training_splits(settings, ())
    share = shares.Share("main", "https://a.org/?token=zzsecret", 99, 9, 9, None)
    shown = [
        *shares.notes(train, [share]),
        *labels.published([{"split": "train", **share._asdict()}], [train]),
    ]
    assert ["a.org" in str(each) and "zzsecret" not in str(each) for each in shown] == [True, True]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"select.group": "genre", "select.weights": {"poem": 1}}, "select.weights .* set select.tokens$"),
        ({"select.tokens": 99, "splits.a.smoothing": 1}, "splits.a.smoothing .* set select.group$"),
        ({"select": {"tokens": 9, "group": "genre", "smoothing": 1, "weights": {"a": 1}}}, "one of them"),
        ({"select.group": "gnere"}, "select.group: .* did you mean genre"),
        ({"select.group": "meta"}, "not single values"),
        ({"select.copies": "2 * rank"}, "needs select.by"),
        ({"select.where": "rank > 0.5", "select.by": "merit"}, "only select.copies sees it"),
        ({"splits.a.copies": "genre"}, "splits.a.copies: .* not a number"),
    ],
)
def test_refused_before_any_work(tmp_path, write, build, settings, message):
    with pytest.raises(UsageError, match=message):
        build(settings, text=write("a", 5)[0])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("select", "message"),
    [
        (
            {"tokens": 999, "group": "genre", "weights": {"poems": 1}},
            "no group 'poems'.* 'news', 'poem', 'shop'$",
        ),
        ({"copies": "merit"}, "select.copies: it gives -.*, and must give from 0 to 10,000"),
    ],
)
def test_refused_when_select_sees_the_documents(write, build, select, message):
    with pytest.raises(UsageError, match=message):
        build({"select": select}, text=write("a", 20)[0])


def select_among(folder, lacking, **select):
    """100 documents, of which some are in a language that has no `quality`."""
    table = documents([""] * 100, language=["xx"] * lacking + ["en"] * (100 - lacking))
    quality = pa.array([None] * lacking + [number / 100 for number in range(lacking, 100)], pa.float32())
    for name in "quality", "spam", "adult":
        table = table.append_column(name, quality if name == "quality" else pa.nulls(100, pa.float32()))
    pool = given("score", table.append_column(tables.SITE_HASH, pa.array([0] * 100, pa.uint64())))
    return run_stages(make_build(folder, {"select": select}), pool, attributes_stage(recounts=True), SELECT)


def test_ranking_by_a_score_that_over_a_tenth_lack_is_refused(tmp_path):
    with pytest.raises(
        UsageError, match=r"11 of the 100 .* are xx \(11\).* where = \"\(quality\) is not null\""
    ):
        select_among(tmp_path, 11, by="quality", top=0.5)


@pytest.mark.parametrize(
    ("lacking", "select", "missing"),
    [
        (10, {"by": "quality", "top": 0.5}, 10),
        (40, {"by": "quality", "top": 0.5, "where": "(quality) is not null"}, 40),
        (40, {"by": "coalesce(quality, 0.5)", "top": 0.5}, 0),
        (40, {"copies": "2 * quality"}, 40),
        (40, {"where": "language = 'en'"}, 0),
    ],
)
def test_drops_for_a_missing_score_are_counted(tmp_path, lacking, select, missing):
    state = select_among(tmp_path, lacking, **select)
    assert state.current.counts.get("missing_score", 0) == missing and rows(state, "select", "ledger")


def test_groups_get_their_shares_or_the_build_says_what_is_short(tmp_path, write, build):
    select = {"tokens": 50_000, "group": "genre", "weights": {"poem": 7, "news": 2, "*": 1}, "by": "merit"}
    for epochs in 1, 3:
        manifest = build({"select": select | {"epochs": epochs}}, text=write("a", 400)[0])
        count, tokens = manifest.rows("text", "train"), Counter()
        for text, row in [
            *zip(*(published(tmp_path / "out", name) for name in ("text", "tokens")), strict=True)
        ][:count]:
            tokens[text["genre"]] += len(row["input_ids"])
        [budget] = (stage for stage in manifest.stages if stage.name == "budget")
        delivered = {share["group"]: share["delivered"] for share in budget.facts["shares"]}
        assert delivered == {"poem": tokens["poem"], "news": tokens["news"], "*": tokens["shop"]}
        if epochs == 1:
            [note] = budget.notes
            assert f"the group 'poem' of the source main is {35_000 - tokens['poem']:,} tokens short" in note
    assert (
        tokens == pytest.approx({"poem": 35_000, "news": 10_000, "shop": 5000}, rel=0.01) and not budget.notes
    )


def held_out(folder):
    return {row["source_id"] for row in pq.read_table(next(folder.glob("text/validation-*"))).to_pylist()}


def test_a_source_of_any_name_holds_out_the_same_documents(tmp_path, write, build):
    path, settings = write("a", 200)[0], {"shards.validation_fraction": 0.1}
    build(settings, "plain", text=path, until="select")
    build(settings | {"sources.web.text": [path]}, "named", until="filter")
    assert held_out(tmp_path / "plain") == held_out(tmp_path / "named")


@pytest.mark.parametrize("tokens", [None, 10**6])
def test_a_rewrite_is_never_held_out_nor_trained_on_if_its_original_is(tmp_path, write, build, tokens):
    path, settings = write("a", 100)[0], {"shards.validation_fraction": 0.2}
    build(settings, "first", text=path, until="select")
    originals = {row["id"]: row["source_id"] for row in published(tmp_path / "first", "text")}
    rewrites = (
        {"id": f"re-{originals[id]}", "original_id": id, "text": text}
        for id, text in zip(originals, prose(100), strict=True)
    )
    (tmp_path / "rewrites.jsonl").write_text("\n".join(map(json.dumps, rewrites)))
    settings |= {
        "sources.web.text": [path],
        "sources.new.text": [tmp_path / "rewrites.jsonl"],
        "select.tokens": tokens,
    }
    manifest = build(settings)
    assert (validation := held_out(tmp_path / "out")) == held_out(tmp_path / "first")
    dropped = {
        row["source_id"]: row["reason"] for row in published(tmp_path / "out", "ledger") if not row["shard"]
    }
    assert dropped == {f"re-{id}": "rewrite_of_held_out" for id in validation}
    assert preview(tmp_path / "out").summary().documents == manifest.kept == 200 - len(validation)
    assert problems(Dataset.open(tmp_path / "out")) == []


def drop_poems(task):
    for batch in task.batches():
        is_poem = pc.equal(batch["genre"], "poem")
        task.drop(batch.filter(is_poem), "poem")
        task.keep(batch.filter(pc.invert(is_poem)))


def test_a_users_stage_after_select_leaves_the_budget_exact(tmp_path, write, build):
    stage = webtext.Stage("prose", phases=[drop_poems], after="select", reasons={"poem": "It is a poem"})
    manifest = build({"select": {"tokens": 20_000, "copies": 2}}, text=write("a", 200)[0], stages=[stage])
    assert manifest.tokens("train") == pytest.approx(20_000, rel=0.01)
    assert {row["genre"] for row in published(tmp_path / "out", "text")} == {"news", "shop"}
    assert preview(tmp_path / "out").summary().notes == ["the prose stage is not run, and may drop more"]


def test_stopping_after_select_fills_the_budget(tmp_path, write, build):
    path, settings = write("a", 100)[0], {"select.tokens": 5000}
    build(settings, "early", text=path, until="select")
    assert build(settings, text=path).kept < 50 and not (tmp_path / "early/tokens").exists()
    assert sorted(map(str, published(tmp_path / "early", "text"))) == sorted(
        map(str, published(tmp_path / "out", "text"))
    )


def test_the_preview_command(tmp_path, write, build, capsys, monkeypatch):
    monkeypatch.setattr("webtext.pipeline.stages.vocab.rates.SMALL_CORPUS_BYTES", 0)
    monkeypatch.setattr("webtext.pipeline.stages.vocab.rates.SAMPLE_SIZE", 200)
    folder, (path, records) = tmp_path / "out", write("a", 400)
    webtext.Tokenizer.train(prose(50), 400).save(tmp_path / "given")
    settings = {"vocab.pretrained": tmp_path / "given", "select.by": "merit"}
    build(settings | {"select.top": 0.1}, text=path)
    assert cli.main(["remove", str(folder), "--id", published(folder, "text")[0]["id"]]) == 0
    stamps = {each: each.stat().st_mtime_ns for each in folder.rglob("*")}

    def run(*arguments):
        capsys.readouterr()
        return cli.main(["preview", str(folder), *arguments]), *capsys.readouterr()

    options = "--set", "select.top=0.6", "--set", "select.group=genre"
    summary, table = json.loads(run(*options, "--json")[1]), run(*options)[1]
    assert f"{summary['documents']}" in table and "Cut: merit at" in table and "\n  poem " in table
    assert run("--set", "dedup.threshold=0.5")[::2] == (
        2,
        "webtext: dedup.threshold can't be previewed, as only select's settings can: build with it\n",
    )
    sides = preview(folder, {"select.top": 0.5}).around_cut(3)
    assert stamps == {each: each.stat().st_mtime_ns for each in folder.rglob("*")}

    manifest = build(settings | {"select.top": 0.6, "select.group": "genre"}, text=path)
    assert (summary["documents"], summary["today_documents"]) == (manifest.kept, 39)
    assert summary["tokens"] == pytest.approx(manifest.tokens(), rel=0.02)
    ledger = (row for row in published(folder, "ledger") if row["reason"] in ("kept", "select_top"))
    ranked = [row["id"] for row in sorted(ledger, key=lambda row: -records[row["source_id"]]["merit"])]
    assert sides.kept[::-1] + sides.dropped == ranked[197:203]


@pytest.mark.parametrize("empty", ["select", "splits.more"])
def test_a_split_that_gets_nothing_is_named(tmp_path, write, build, empty):
    manifest = build({"splits.more.where": "true", f"{empty}.where": "merit > 99"}, text=write("a", 30)[0])
    name = {"select": "train"}.get(empty, "more")
    assert any(f"left for the split {name}," in note for stage in manifest.stages for note in stage.notes)
    assert manifest.kept == manifest.rows("text") == 30 and not manifest.files_in("text", name)
    assert problems(Dataset.open(tmp_path / "out")) == []


def test_each_file_without_a_field_of_that_name_gets_our_words(tmp_path, build):
    (tmp_path / "a.jsonl").write_text('{"text": "a b c", "words": 1}\n{"text": "d", "words": 3}\n')
    (tmp_path / "b.jsonl").write_text('{"text": "e f g"}\n{"text": "h"}\n')
    build({"select.where": "words = 3"}, text=tmp_path / "*.jsonl", until="select")
    assert sorted(row["text"] for row in published(tmp_path / "out", "text")) == ["d", "e f g"]


def test_nearly_equal_and_extreme_scores(tmp_path, build):
    for number, values in enumerate([(0.3, 0.1 + 0.2), (1e18, 1e18 + 128), (-1e300, 1e300)]):
        records = ({"text": text, "merit": value} for text, value in zip(prose(2), values, strict=True))
        (path := tmp_path / f"{number}.jsonl").write_text("\n".join(map(json.dumps, records)))
        build({"select.by": "merit", "select.top": 0.5}, str(number), text=path, until="select")
        assert [row["merit"] for row in published(tmp_path / str(number), "text")] == [values[1]]


def test_a_settings_file_with_inputs_is_previewed_as_it_would_be_built(tmp_path, write):
    config, start = (
        tmp_path / "mix.toml",
        f"[sources.web]\ntext = ['{write('a', 40)[0]}']\nfilter.rules = []\n",
    )
    config.write_text(start + "[select]\ntop = 0.5\nmax_spam = 1")
    assert webtext.build(tmp_path / "out", config=config, until="select", progress=False).kept == 20
    config.write_text(start + "[select]\nmax_spam = 1")
    assert preview(tmp_path / "out", config=config).summary().documents == 40
    shutil.rmtree(tmp_path / "out/private/work")
    with pytest.raises(UsageError, match="run its build again"):
        preview(tmp_path / "out")


def test_a_preview_says_how_to_get_the_scores_that_a_build_lacks(tmp_path, write, capsys):
    webtext.build(tmp_path / "out", text=write("a", 9)[0], preset="as-is", until="select")
    assert "no effect" not in "".join(capsys.readouterr())
    with pytest.raises(UsageError, match=r"select.by: .* shards.builtin_scores = true"):
        preview(tmp_path / "out", {"select.by": "quality", "select.top": 0.5})

"""`webtext search` and `webtext diff`, against plain Python on the published files."""

import json
import random
import shutil
from pathlib import Path

import pytest
from browsing import build, records
from support import published

from webtext import cli
from webtext.pipeline.corpus.query import pieces
from webtext.pipeline.corpus.query.snapshot import Changed, Snapshot
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.corpus.search import Search
from webtext.pipeline.stages.extract import collector

STORED = Path(__file__).parents[1] / "builds" / "stored"
KEEPER, STARRED, SHORT = "https://www.site0.org/0", "https://www.site1.org/9", "https://short.net/"


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        capsys.readouterr()
        assert cli.main([*map(str, arguments), "--json"]) == status
        out, err = capsys.readouterr()
        return err if status else list(map(json.loads, out.splitlines()))

    return run


def fates(hits):
    return {hit["url"]: hit["reason"] for hit in hits}


def test_search_finds_kept_and_dropped_documents_in_any_case(run, built, ledger):
    hits = run("search", built, "zebra")
    assert fates(hits) == {url: ledger[url]["reason"] for url in (KEEPER, STARRED, SHORT)}
    assert len(set(fates(hits).values())) == 3
    assert all(hit["id"] == ledger[hit["url"]]["id"] and "zebra" in hit["excerpt"].lower() for hit in hits)


def test_private_data_is_neither_found_nor_shown(run, built):
    assert run("search", built, "person@uni.edu") == []
    assert "uni.edu" not in str(run("search", built, "zebra"))


@pytest.mark.parametrize("has_work", [True, False])
@pytest.mark.slow
def test_each_kept_document_is_found_once_whatever_its_copies_and_splits(
    run, tmp_path, monkeypatch, has_work
):
    monkeypatch.setattr(collector, "PART_ROWS", 15)
    monkeypatch.setattr(pieces, "SHARD_PIECE_BYTES", 2000)
    folder = build(tmp_path / "mix", {"select.copies": "1 + stars % 3", "splits.anneal.where": "stars > 5"})
    if not has_work:
        shutil.rmtree(folder / "private" / "work")
    assert len(Snapshot(str(folder)).pieces) > 2
    texts, rng = {row["id"]: row["text"] for row in published(folder, "text")}, random.Random(0)
    for text in rng.sample(sorted(texts.values()), 8):
        start = rng.randrange(len(text) - 20)
        phrase = text[start : start + rng.randint(1, 20)].swapcase()
        found = [hit["id"] for hit in run("search", folder, phrase) if hit["reason"] == "kept"]
        assert sorted(found) == sorted(key for key in texts if phrase.lower() in texts[key].lower())


@pytest.mark.parametrize(
    ("where", "urls"),
    [
        ("reason = 'kept'", [KEEPER]),
        ("STARS = 9 -- a comment", [STARRED]),
        ("site = 'short.net' or date like '2015%'", [KEEPER, STARRED, SHORT]),
        ("length(text) < 100 and stage = 'filter'", [SHORT]),
        ("gopher_quality_words > 50 and words > 50 and quality > 0", [KEEPER, STARRED]),
        ("false", []),
    ],
)
def test_a_condition_sees_the_ledger_the_columns_the_measures_and_the_text(run, built, where, urls):
    assert set(fates(run("search", built, "zebra", "--where", where))) == set(urls)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("nothing > 1", "no column `nothing`"),
        ("stars", "not true or false"),
        ("true) or (true", "syntax error"),
        ("true; copy (select 1) to '{file}'", ""),
        ("(select count(*) from read_text('{file}')) > 0", "no query"),
        ("text::int > 0", "convert"),
    ],
)
def test_a_faulty_condition_is_refused(run, built, tmp_path, where, message):
    assert message in run("search", built, "zebra", "--where", where.format(file=tmp_path / "file"), status=2)
    assert not (tmp_path / "file").exists()


def test_the_database_reaches_no_file(built):
    with pytest.raises(ValueError, match="disabled"):
        Search(Snapshot(str(built)), "").catalog.database.run(f"FROM read_text('{built}/manifest.json')")


def test_a_takedown_ends_a_search_and_hides_the_document(run, copy):
    hits = Search(Snapshot(str(copy)), "zebra").hits()
    assert next(hits).url == KEEPER
    remove(copy, urls=[KEEPER, SHORT])
    with pytest.raises(Changed):
        list(hits)
    assert set(fates(run("search", copy, "zebra"))) == {STARRED}


def test_the_first_hit_after_a_takedown_needs_no_ledger(copy):
    remove(copy, urls=[SHORT])
    search = Search(Snapshot(str(copy)), "zebra")
    assert next(search.hits()).url == KEEPER
    assert "catalog" not in vars(search)


@pytest.mark.slow
def test_a_takedown_hides_what_a_reused_build_still_holds(run, built, tmp_path):
    folder = build(tmp_path / "reusing", reuse=built)
    remove(folder, urls=[KEEPER, SHORT])
    assert set(fates(run("search", folder, "zebra"))) <= {STARRED}


@pytest.mark.slow
def test_text_can_not_act_on_the_terminal(tmp_path, capsys):
    rows = [*records()[:20], {"text": "A red \x1b[31m zebra"}]
    assert cli.main(["search", str(build(tmp_path / "corpus", rows=rows)), "red"]) == 0
    assert "\x1b" not in (out := capsys.readouterr().out) and "dropped as" in out


@pytest.mark.parametrize("has_work", [True, False])
@pytest.mark.slow
def test_diff_counts_as_plain_python_does(run, copy, rebuilt, has_work):
    if not has_work:
        shutil.rmtree(copy / "private")
    old, new = ({row["id"]: row["text"] for row in published(each, "text")} for each in (copy, rebuilt))
    [found] = run("diff", copy, rebuilt)
    changed = [key for key in old.keys() & new.keys() if old[key] != new[key]]
    counts = {"added": len(new.keys() - old), "removed": len(old.keys() - new), "changed": len(changed)}
    assert all(counts.values()) and counts.items() <= found.items()
    assert [group["reason"] for group in found["groups"]] == ["select_where", "select_where", "other_text"]
    assert found["settings"].keys() == {"select.where", "filter.mask_pii"}
    assert run("diff", copy, copy) == [dict.fromkeys(counts, 0) | {"groups": [], "settings": {}}]


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3"])
def test_stored_builds_can_be_searched_and_compared(run, built, name):
    [hit] = run("search", STORED / name, "crust sounds hollow", "--where", "language = 'en'")
    assert hit["url"].endswith("/bread")
    texts = {row["id"]: row["text"] for row in published(STORED / name, "text")}
    assert run("diff", STORED / name, built)[0]["removed"] == len(texts)
    words = len(texts[hit["id"]].split())
    assert run("search", STORED / name, "crust sounds hollow", "--where", f"words = {words}") == [hit]

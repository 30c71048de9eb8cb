import datetime

import pyarrow as pa
import pytest
from support import published

from webtext.pipeline.stages.select import checks, sql
from webtext.pipeline.stages.select.expressions import Expression
from webtext.schemas.errors import UsageError


def kept(folder):
    return {row["source_id"] for row in published(folder, "text")}


def ledger(folder):
    return {row["source_id"]: row for row in published(folder, "ledger")}


def test_where_keeps_what_is_true(tmp_path, write, build):
    path, records = write("a", 200)
    where = "genre != 'shop' and Stars > 10 and meta.year < 2015 and text not like '%loop%'"
    build({"select.where": where}, text=path, until="select")
    assert kept(tmp_path / "out") == {
        id
        for id, each in records.items()
        if each["genre"] != "shop" and (each["stars"] or 0) > 10 and each["meta"]["year"] < 2015
        if "loop" not in each["text"]
    }
    for id, row in ledger(tmp_path / "out").items():
        if row["reason"] != "kept":
            stars = "null" if records[id]["stars"] is None else records[id]["stars"]
            assert (row["stage"], row["detail"]) == ("select", f"stars {stars}, fails select.where")


def test_top_takes_the_best_of_what_is_left_in_each_source(tmp_path, write, build):
    (one, ones), (two, twos) = write("a", 200), write("b", 90)
    own = {"text": [two], "select": {"by": "-merit", "top": 0.5, "where": "none"}}
    settings = {"select": {"by": "merit", "top": 0.2, "where": "genre = 'news'"}, "sources.b": own}
    manifest = build(settings, text=one, until="select")
    news = sorted((id for id in ones if ones[id]["genre"] == "news"), key=lambda id: -ones[id]["merit"])
    best = news[: round(0.2 * len(news))]
    assert kept(tmp_path / "out") == {*best, *sorted(twos, key=lambda id: twos[id]["merit"])[:45]}
    cut, rows = ones[best[-1]]["merit"], ledger(tmp_path / "out")
    for id in news:
        assert rows[id]["detail"] == f"merit {ones[id]['merit']:.6g}, cut at {cut:.6g} (select.top)"
    assert next(each for each in manifest.stages if each.name == "select").facts["main.cuts"] == {
        "by": "merit",
        "top": cut,
    }


@pytest.mark.parametrize("by", ["stars", "none"])
def test_ties_are_cut_exactly_whatever_the_layout(tmp_path, write, build, monkeypatch, by):
    path, records = write("a", 300)
    settings = {"select.by": by, "select.top": 0.3}
    build(settings, text=path, until="select")
    path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    monkeypatch.setattr("webtext.pipeline.engine.parts.piece_bytes", lambda total: 10_000)
    build(settings, "other", text=path, until="select")
    chosen = kept(tmp_path / "out")
    assert chosen == kept(tmp_path / "other") and len(chosen) == 90
    if by == "stars":
        assert min(records[id]["stars"] for id in chosen) >= max(
            records[id]["stars"] or 0 for id in records.keys() - chosen
        )


def test_with_nothing_to_drop_no_document_is_copied(tmp_path, write, build):
    for settings in ({}, {"select.where": "merit < 100"}):
        assert build(settings, text=write("a", 20)[0], until="select").kept == 20
        assert not list(tmp_path.glob("out/private/work/select-*/layers*"))


@pytest.mark.parametrize(
    ("setting", "text", "message"),
    [
        ("where", "merrit > 0", "no column `merrit`: did you mean merit?"),
        ("where", 'genre = "poem"', "single quotes"),
        ("where", "genre = ‘poem’", "straight quote"),
        ("where", "merit > 0 and Kind != 'Products'", "`Kind` is never 'Products': did you mean 'product'?"),
        ("where", "topic not in ('food', 'zoology')", "never 'zoology': it is one of adult, art, "),
        ("by", "('papers' = kind)::int", "`kind` is never 'papers'"),
        ("where", "merit >", "syntax error"),
        ("where", "merit > 0 adn", "syntax error"),
        ("where", "genre > 3", "Cannot compare"),
        ("where", "meta.month = 1", "month"),
        ("where", "merit", "not true or false"),
        ("where", "merit > 0; select 1", "one expression"),
        ("where", "true from 'other.csv'", "one expression"),
        ("where", "id in (select id from read_csv('other.csv'))", "no query"),
        ("where", "merit > avg(merit)", "aggregates"),
        ("where", "row_number() over () < 5", "window"),
        ("where", "unnest([true, false])", "UNNEST"),
        ("where", "random() < 0.5", "each run"),
        ("where", "published < current_date", "each run"),
        ("by", "genre", "not a number"),
        ("by", "merit desc", "syntax error"),
        ("by", "merit, stars", "one expression"),
        ("by", "nothing", "no column `nothing`"),
    ],
)
def test_a_wrong_expression_is_refused_before_any_work(tmp_path, write, build, setting, text, message):
    with pytest.raises(UsageError, match=f"^select.{setting}: ") as refusal:
        build({f"select.{setting}": text, "select.top": 0.5}, text=write("a", 5)[0])
    assert message in str(refusal.value) and not (tmp_path / "out").exists()


def test_a_field_of_a_large_input_is_taken_on_trust_and_checked_later(write, build, monkeypatch):
    monkeypatch.setattr(checks, "SCAN_BYTES", 0)
    path, _ = write("a", 30)
    assert (
        build({"select.where": "meta.year > 0", "select.by": "merit", "select.top": 0.5}, text=path).kept
        == 15
    )
    with pytest.raises(UsageError, match="did you mean merit"):
        build({"select.where": "merrit > 0"}, text=path)


def test_the_database_itself_opens_no_file(tmp_path):
    (tmp_path / "table.csv").write_text("a\n1\n")
    for query in (f"SELECT * FROM '{tmp_path}/table.csv'", "SET enable_external_access = true"):
        with pytest.raises(Exception, match=r"disabled|locked"):
            sql._database().cursor().execute(query).fetchall()


def test_odd_names_lists_and_times():
    noon = datetime.datetime(1970, 1, 1, 12, tzinfo=datetime.UTC)
    table = pa.table({"my-score": [2], "A": [1], "a": [0], "tags": [["x", "yy"]], "when": [noon]})
    values = {"my-score": 2, '"my-score" + A': 3, "a": 0, '"when"': 43200, 'hour("when")': 12}
    values["len(list_filter(tags, lambda tag: len(tag) > 1))"] = 1
    assert {text: Expression("select.by", text).numbers(table)[0] for text in values} == values

"""Each view, as the server renders it."""

import json
import random
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest
import requests
from browsing import MARKUP, build, records
from cluster.rig import MemoryStore
from support import everything_in, prose, published, run_stages

from webtext import cli
from webtext.browse import marks
from webtext.browse.differences import NEW, OLD, differences
from webtext.browse.views import documents
from webtext.pipeline.corpus.query.snapshot import Snapshot
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.corpus.search import Search
from webtext.pipeline.io import storage
from webtext.pipeline.stages.extract import collector

STORED = Path(__file__).parents[1] / "builds" / "stored"
KEEPER = "https://www.site0.org/0"


def bars(page, heading):
    [section] = [each for each in page.css("#facets section") if each.css_first("h2").text() == heading]
    return {bar.css_first("bdi").text(): bar for bar in section.css(".bar")}


def count_of(page):
    return int(page.css_first("h1").text().split()[0].replace(",", ""))


def run_command(page, monkeypatch):
    monkeypatch.setattr("webtext.api.run_job", lambda build, stages, **_: run_stages(build, *stages).records)
    assert cli.main(shlex.split(page.css_first(".command code").text())[1:]) == 0


def test_the_list_has_each_row_of_the_ledger_once(browse, built, ledger):
    client = browse(built)
    first, second = client.ids(), client.ids(seed=1)
    assert sorted(first) == sorted(second) == sorted(row["id"] for row in ledger.values())
    assert first != second
    reasons = Counter(row["reason"] for row in ledger.values() if row["reason"] != "kept")
    assert {
        name: int(bar.css_first("span").text()) for name, bar in bars(client.get(), "Reason").items()
    } == reasons


def test_every_bar_leads_to_as_many_documents_as_it_counts(browse, built):
    client = browse(built)
    page = client.get(sort="stars", where="stars != 3 or stars is null")
    assert bars(page, "Year").keys() == {"2015", "2016", "2017", "none"} and "site0.org" in bars(page, "Site")
    for bar in page.css("#facets .bar")[::6]:
        assert count_of(client.get(bar.attrs["href"])) == int(bar.css_first("span").text())
    for bar in page.css(".histogram a")[::4]:
        kept, _, dropped, _ = bar.attrs["title"].partition(": ")[2].split()
        assert count_of(client.get(bar.attrs["href"])) == int(kept) + int(dropped)


def test_a_range_has_its_lower_end_and_not_its_upper(browse, built):
    expected = sum(row.get("stars") in (3, 4) for row in records())
    assert count_of(browse(built).get(**{"range.stars": "3..5"})) == expected


def test_it_sorts_by_any_column(browse, built, ledger):
    client = browse(built)
    assert client.ids(sort="url", order="asc") == [ledger[url]["id"] for url in sorted(ledger)]
    stars = {ledger[row["url"]]["id"]: row.get("stars", -1) for row in records()}
    assert [stars[each] for each in client.ids(sort="stars")] == sorted(stars.values(), reverse=True)


@pytest.mark.slow
def test_a_search_goes_on_only_while_it_is_asked_for(browse, tmp_path, monkeypatch):
    monkeypatch.setattr(collector, "PART_ROWS", 15)
    monkeypatch.setattr(documents, "FIRST_SCAN_SECONDS", 0)
    client = browse(build(tmp_path / "corpus"))
    assert (first := client.get(q="zebra")).css("[data-scanning]") and count_of(first) == 2
    assert count_of(stopped := client.get(q="zebra", stopped=1)) == 2 and "Stopped after" in stopped.text()
    assert count_of(done := client.get(q="zebra")) == 3 and not done.css(".scan")
    assert {mark.text() for mark in done.css("mark")} == {"Zebra", "zebra", "ZEBRA"}
    assert count_of(client.get(q="zebra", fate="dropped", where="length(text) > 100")) == 1


@pytest.mark.parametrize(
    "query",
    [
        {"where": "no such"},
        {"where": "url::int > 0"},
        {"sort": "x"},
        {"range.url": "0..1"},
        {"range.stars": "x"},
    ],
)
def test_a_faulty_query_is_explained_and_can_be_mended(browse, built, query):
    page = browse(built).get(status=400, **query)
    assert page.css_first("[role=alert] p").text() and page.css("input[name=where]")


def test_a_document_shows_why_it_was_dropped(browse, built, ledger):
    page = browse(built).get("documents/" + ledger["https://short.net/"]["id"])
    assert page.css_first(".text").text() == "The ZEBRA is at the house of email@example.com for the day."
    assert page.css_first(".measures .fails").text().split()[-2:] == ["below", "50"]


def test_a_duplicate_shows_its_differences(browse, built, ledger):
    [row] = [row for row in ledger.values() if row["duplicate_of"]]
    client = browse(built)
    page = client.get(f"documents/{row['id']}")
    assert [each.text() for each in page.css(".text ins, .text del")] == [" Mirrored here."]
    link = client.get(f"documents/{row['duplicate_of']}").css(".verdict a")[-1]
    assert client.ids(link.attrs["href"]) == [row["id"]]


def test_differences_add_up_to_both_texts():
    rng = random.Random(0)
    for _ in range(200):
        old, new = ("".join(rng.choices(["a", "bc", " ", "\n", "\r", "語", "\t"], k=30)) for _ in range(2))
        runs = differences(old, new)
        assert [old, new] == ["".join(text for kind, text in runs if kind != other) for other in (NEW, OLD)]


def test_a_documents_tokens_are_those_of_its_shard(browse, built, ledger):
    [row] = [row for row in published(built, "tokens") if row["url"] == KEEPER]
    page = browse(built).get(f"documents/{row['id']}", show="tokens")
    assert [int(span.attrs["title"]) for span in page.css(".tokens span")] == row["input_ids"][:-1]


def test_documents_stay_text(browse, built, ledger):
    client = browse(built)
    for page in (
        client.get(q=MARKUP),
        client.get("documents/" + ledger["https://www.site1.org/1"]["id"], q="<"),
    ):
        assert MARKUP in page.css_first("main").text() and not page.css("main script, main img")


def test_only_its_own_pages_with_the_secret_are_answered(browse, copy, ledger):
    client = browse(copy)
    for url, headers in [
        (client.origin + "/", {}),
        (client.url[:-2] + "/", {}),
        (client.origin + "/static/app.js", {}),
        (client.url, {"Host": "example.org"}),
        (client.url, {"Host": "localhost.example.org:80"}),
        (client.url, {"Origin": "http://127.0.0.1:1"}),
        (client.url, {"Origin": "null"}),
    ]:
        assert requests.get(url, headers=headers).status_code == 403
    assert (
        requests.post(client.url + "marks", json={"id": ledger[KEEPER]["id"], "label": True}).status_code
        == 403
    )
    assert requests.get(client.url).headers["Cache-Control"] == "no-store"
    assert [requests.get(client.launch_url).status_code for _ in range(2)] == [200, 403]


@pytest.mark.slow
def test_choosing_gives_the_command_that_builds_what_it_shows(browse, copy, monkeypatch):
    client = browse(copy)
    assert not client.get("choose", **{"select.top": "1", "select.by": ""}).css(".command")
    page = client.get("choose", **{"select.by": "stars", "select.top": "0.5", "select.where": ""})
    stars = {row["url"]: row.get("stars") for row in records()}
    kept, dropped = ([stars[a.text()] for a in side.css("h3 a")] for side in page.css(".sides section"))
    assert kept == [5] * 5 and max(dropped) in (4, 5)
    run_command(page, monkeypatch)
    assert page.css_first(".figure b").text() == str(len(published(copy, "text")))
    assert "select.top" in client.get("choose", 400, **{"select.top": "2"}).css_first("[role=alert]").text()


def test_a_mark_that_is_saved_during_its_takedown_is_deleted(copy, ledger):
    snapshot = Snapshot(str(copy))
    remove(copy, urls=[KEEPER])
    for url in KEEPER, "https://short.net/":
        marks.save(snapshot, ledger[url] | {"text": "Words"}, True)
    assert [mark.url for mark in marks.load(snapshot).values()] == ["https://short.net/"]


def test_a_number_needs_no_leading_zero(browse, built):
    assert (
        "select.top=0.5" in browse(built).get("choose", **{"select.top": ".5"}).css_first(".command").text()
    )


def test_teaching_on_a_phrase_searches_until_it_finds_a_document(browse, built, monkeypatch):
    monkeypatch.setattr(documents, "FIRST_SCAN_SECONDS", 0)
    monkeypatch.setattr(documents, "SCAN_SECONDS", 0)
    scan = Search._scan

    def with_a_first_piece_of_no_hits(self, **options):
        for number, found in scan(self, **options):
            yield from [(number, found[:0]), (number, found)]

    monkeypatch.setattr(Search, "_scan", with_a_first_piece_of_no_hits)
    client = browse(built)
    assert client.get("teach", q="Zebra keeper").css("[data-scanning]")
    assert "Zebra keeper" in client.get("teach", q="Zebra keeper").css_first(".text").text()


def test_samples_lie_on_each_side_of_a_limit(browse, built):
    limit = sorted(row["spam"] for row in published(built, "text"))[30]
    page = browse(built).get("choose", near="spam", **{"select.max_spam": limit})
    within, past = (
        [float(b.text().split()[1]) for b in side.css("b")] for side in page.css(".sides section")
    )
    assert within[0] == pytest.approx(limit, 1e-3) and within[::-1] + past == sorted(within + past)


def test_weights_start_from_the_groups_shares(browse, built):
    client = browse(built)
    query = {"select.tokens": "9000", "select.group": "site", "weighed": "site", "by_weight": "on"}
    fields = client.get("choose", **query).css("#weights [type=number]")
    assert {field.attrs["name"] for field in fields} >= {"weight.site0.org", "weight.*"}
    page = client.get("choose", **query, **{"weight.site0.org": "1", "weight.*": "0"})
    assert """'select.weights={ "site0.org" = 1, "*" = 0 }'""" in page.css_first(".command code").text()
    rows = [row for row in page.css(".groups tbody tr") if row.css_first("td").text() != "0"]
    assert {row.css_first("bdi").text().split()[-1] for row in rows} == {"site0.org"}
    assert len(client.ids(rows[0].css_first("a").attrs["href"])) == 20


@pytest.mark.slow
def test_teaching_learns_from_marks_that_outlive_a_rebuild(browse, tmp_path, monkeypatch):
    extra = " The zebra and the giraffe graze on the open savanna beside the lions."
    rows = [{"text": text + extra * (number % 2), "stars": 0} for number, text in enumerate(prose(80))]
    client = browse(folder := build(tmp_path / "corpus", rows=rows))
    for _ in range(30):
        page = client.get("teach")
        row_id = page.css_first(".asking [data-id]").attrs["data-id"]
        assert client.mark(row_id, "zebra" in page.css_first(".text").text()) == 204
    page, path = client.get("teach", train=1), folder / "private" / "marks.jsonl"
    assert page.css("#accuracy") and "likely to be good" in page.text()
    shown, certainties = page, []
    for _ in range(8):
        certainties.append(abs(int(shown.css_first(".tabs > span").text().partition("%")[0]) - 50))
        shown = client.get(shown.css_first("[data-key=s]").attrs["href"])
    assert certainties == sorted(certainties) and certainties[0] < certainties[-1]
    saved = list(map(json.loads, path.read_text().splitlines()))
    assert len(saved) == 30 and saved[0].keys() == {"id", "url", "text", "label"}
    assert (
        cli.main(["classifier", "train", str(path), "--label", "label", "-o", str(tmp_path / "model")]) == 0
    )
    run_command(page, monkeypatch)
    ranked = sorted(published(folder, "text"), key=lambda row: -row["taught"])
    assert sum("zebra" in row["text"] for row in ranked[:30]) > 25
    assert client.mark(row_id, None) == 204
    assert sum(int(client.get("teach").css_first(name).text()) for name in ("#good", "#bad")) == 29


@pytest.mark.slow
def test_looking_changes_nothing(browse, copy, rebuilt, ledger):
    client, before = browse(copy, rebuilt), everything_in(copy)
    for path in (
        "",
        "?q=zebra",
        "choose?select.top=0.5",
        "teach",
        "compare",
        "documents/" + ledger[KEEPER]["id"],
    ):
        client.get(path)
    assert client.mark("0" * 24, True) == 404 and client.mark(ledger["https://blank.net/"]["id"], True) == 400
    assert everything_in(copy) == before


@pytest.mark.slow
def test_compare_lists_each_change_and_marks_a_changed_text(browse, built, rebuilt, ledger):
    client = browse(built, rebuilt)
    old, new = ({row["id"] for row in published(each, "text")} for each in (built, rebuilt))
    assert set(client.ids("compare", change="added")) == new - old
    assert set(client.ids("compare", change="removed", reason="select_where")) == old - new
    assert client.ids("compare", change="changed") == [ledger[KEEPER]["id"]]
    assert (
        client.get("compare/" + ledger[KEEPER]["id"]).css_first(".text ins").text() == " kept.person@uni.edu"
    )


@pytest.mark.slow
def test_a_takedown_while_it_runs_leaves_nothing(browse, copy, rebuilt, ledger):
    client, row_id = browse(copy, rebuilt), ledger[KEEPER]["id"]
    assert client.mark(row_id, True) == 204
    paths = ["?q=zebra", "?site=site0.org", "teach?q=zebra", "compare"]
    assert all(row_id in client.get(path).html for path in paths)
    remove(copy, urls=[KEEPER])
    assert not any(row_id in client.get(path).html for path in paths)
    assert count_of(client.get(reason="removed")) == count_of(client.get(where=f"id = '{row_id}'")) == 0
    for path in f"documents/{row_id}", f"documents/{row_id}/original", f"compare/{row_id}":
        client.get(path, 404)
    assert client.mark(row_id, True) == 404 and "Zebra keeper" not in everything_in(copy)


@pytest.mark.slow
def test_it_shows_a_whole_build_or_none(browse, copy, monkeypatch):
    client, view = browse(copy), documents.narrowed
    (copy / "manifest.json").rename(copy / "aside")
    assert "not whole" in client.get(status=503).text()
    (copy / "aside").rename(copy / "manifest.json")

    def rebuilding(*arguments):
        monkeypatch.undo()
        found = view(*arguments)
        build(copy, {"select.where": "stars = 1"})
        return found

    monkeypatch.setattr(documents, "narrowed", rebuilding)
    assert count_of(client.get(fate="kept")) == len(published(copy, "text")) < 10


def test_it_goes_on_when_the_work_is_deleted(browse, copy, ledger):
    client = browse(copy)
    shutil.rmtree(copy / "private" / "work")
    assert count_of(page := client.get(q="zebra")) == 1 and "Build it again" in page.text()
    assert "Build again" in client.get("documents/" + ledger["https://short.net/"]["id"]).text()
    assert "run its build again" in client.get("choose").text()


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_stored_builds_open_with_their_crawled_pages(browse, built, name):
    client = browse(STORED / name, built)
    for path in "choose", "teach", "compare", *(f"documents/{each}" for each in client.ids()):
        client.get(path)
    [bread] = client.ids(q="crust sounds hollow", fate="kept")
    assert client.get(f"documents/{bread}", show="tokens").css("iframe[sandbox]")
    assert "crust sounds hollow" in client.get(f"documents/{bread}/original").text()


@pytest.mark.parametrize("until", ["extract", "filter", "select"])
@pytest.mark.slow
def test_a_build_that_stopped_early_opens(browse, built, tmp_path, until):
    client = browse(build(tmp_path / "corpus", until=until), built)
    for path in "choose", "teach", "compare", *(f"documents/{each}" for each in client.ids(q="zebra")):
        client.get(path)
    assert len(client.ids(q="zebra")) == 3


@pytest.mark.slow
def test_an_archived_page_is_found(browse, tmp_path):
    from warcio import StatusAndHeaders, WARCWriter

    with open(path := tmp_path / "pages.warc.gz", "wb") as file:
        writer = WARCWriter(file)
        for number, text in enumerate(prose(12)):
            headers = StatusAndHeaders("200 OK", [("Content-Type", "text/html; charset=latin-1")], "HTTP/1.1")
            (body := tmp_path / "body").write_bytes(f"<nav>Menü {number}</nav><p>{text}".encode("latin-1"))
            with open(body, "rb") as payload:
                url = f"https://site.org/{number}"
                writer.write_record(writer.create_warc_record(url, "response", payload, http_headers=headers))
    client = browse(build(tmp_path / "corpus", {"select.where": None}, warc=path, html=()))
    [row_id] = client.ids(where="url like '%/7'")
    assert client.get(f"documents/{row_id}/original").css_first("nav").text() == "Menü 7"
    path.write_bytes(path.read_bytes() * 2)  # no longer the input that was built
    client.get(f"documents/{row_id}/original", 404)
    path.unlink()
    client.get(f"documents/{row_id}/original", 404)


@pytest.mark.slow
def test_any_field_of_an_input_can_be_shown_sorted_and_counted(browse, tmp_path):
    fields = {"Reason": "x", "site": 7, "words": "few", 'a "b" ?': 1e300, "meta": {"tags": ["a"]}, "date": 5}
    rows = [
        {"text": text, "stars": 1} | (fields if number % 2 else {}) for number, text in enumerate(prose(20))
    ]
    client = browse(build(tmp_path / "corpus", rows=rows))
    names = [option.attrs["value"] for option in client.get().css("select option")]
    assert {"site", 'a "b" ?', "meta"} <= set(names)
    for name in filter(lambda name: not name.startswith(("gopher", "stub")), names):
        assert count_of(client.get(sort=name)) == 20
    [row_id, *others] = client.ids(site="7", where="meta.tags[1] = 'a' and words = 'few'")
    assert len(others) == 9 and '{"tags": ["a"]}' in client.get(f"documents/{row_id}").text()


@pytest.mark.slow
def test_a_build_on_a_store(browse, built, rebuilt, ledger, monkeypatch):
    store = MemoryStore()
    monkeypatch.setattr(storage, "_connect", lambda *_: store)
    for path in storage.walk(str(built)):
        storage.copy(path, path.replace(str(built), "s3://bucket/corpus"))
    client, row_id = browse("s3://bucket/corpus", rebuilt), ledger[KEEPER]["id"]
    assert len(client.ids(q="zebra")) == 3 and client.get("choose").css(".sides .entry")
    assert client.ids("compare", change="changed") == [row_id]
    assert client.get(f"documents/{row_id}", show="tokens").css(".tokens, .measures")
    assert client.mark(row_id, True) == 204 and storage.exists("s3://bucket/corpus/private/marks.jsonl")

"""Takedowns."""

import itertools
import json
import re
import shutil

import pytest
from support import everything_in, prose, published

import webtext
from webtext.demo import server
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.preview import preview
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.corpus.verify import problems
from webtext.pipeline.io import storage

pytestmark = pytest.mark.slow

SETTINGS = {
    "vocab.size": 300,
    "shards.tokens": 3000,
    "crawl.allow_networks": "127.0.0.1/32",
    "crawl.delay": 0,
}
GOING = ["zzdomain", "zzsubdomain", "zzdropped", "zzurl", "zzid", "zzsecret", "zzcrawled"]
STAYING = ["zzneighbour", "zzlookalike", "zzothercrawled"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, texts = tmp_path_factory.mktemp("inputs"), iter(prose(60))
    urls = {
        "zzdomain": "https://gone.org/a",
        "zzsubdomain": "http://www.GONE.org/b",
        "zzurl": "https://a.org/page?utm_source=x",
        "zzid": None,
        "zzsecret": "https://a.org/?token=one",
        "zzlookalike": "https://a.org/?token=two",
        "zzneighbour": "https://gone.org.uk/",
    }
    rows = [
        {"id": f"row{n}", "url": url, "text": f"{mark} {next(texts)}"}
        for n, (mark, url) in enumerate(urls.items())
    ]
    rows += [{"url": "https://gone.org/stub", "text": "zzdropped is too short."}]
    rows += [
        {"url": "https://gone.org/copy", "text": rows[0]["text"]},
        {"id": "copy", "text": rows[2]["text"]},
    ]
    pages = {
        f"/{number}": f"<p>{mark} {next(texts)}"
        for number, mark in enumerate(["zzcrawled", "zzothercrawled"])
    }
    (folder / "in.jsonl").write_text("\n".join(map(json.dumps, rows + [{"text": text} for text in texts])))
    with server.serve(pages, "") as address:
        (folder / "urls.txt").write_text("\n".join(address + path for path in pages))
        given = {
            "urls": folder / "urls.txt",
            "settings": SETTINGS | {"sources.files.text": folder / "in.jsonl"},
        }
        yield (
            given,
            {"domains": ["gone.org"], "ids": ["row3"]}
            | {"urls": ["a.org/page", "https://a.org/?token=one", f"{address}/0"]},
        )


@pytest.fixture
def built(tmp_path, inputs, in_process):
    given, takedown = inputs
    webtext.build(tmp_path / "out", **given)
    return tmp_path / "out", given, takedown


def marks_in(folder):
    content = everything_in(folder)
    return [mark for mark in GOING + STAYING if mark in content]


def test_they_go_from_every_file_and_all_else_stays(built, command):
    out, given, takedown = built
    assert marks_in(out) == GOING + STAYING
    before = {folder: published(out, folder) for folder in ("text", "tokens")}
    tokenizer = [path.read_bytes() for path in sorted(out.glob("tokenizer/*"))]
    options = [
        item for name, values in takedown.items() for value in values for item in (f"--{name[:-1]}", value)
    ]
    status, said, _ = command("remove", out, *options)
    assert status == 0 and "Removed 6 documents" in said and "http://www.GONE.org/b" in said
    assert marks_in(out) == STAYING
    staying = {row["id"] for row in before["text"] if row["text"].split()[0] not in GOING}
    for folder, rows in before.items():
        assert published(out, folder) == [row for row in rows if row["id"] in staying]
    assert [path.read_bytes() for path in sorted(out.glob("tokenizer/*"))] == tokenizer
    assert problems(Dataset.open(out)) == []
    assert not re.search(r"(?i)gone\.org[^.]|a\.org/page|row3", everything_in(out))
    for query in ("www.gone.org/b", "a.org/page", "row3"):
        assert "as removed" in command("explain", out, query)[1]

    manifest = (out / "manifest.json").read_bytes()
    assert command("remove", out, *options)[0] == 0
    webtext.build(out, **given)
    assert (out / "manifest.json").read_bytes() == manifest


def test_no_later_run_brings_them_back(built, tmp_path):
    out, given, takedown = built
    earlier = shutil.copytree(out, tmp_path / "earlier")
    remove(out, **takedown)
    kept = Dataset.open(out).manifest.kept
    changed = given | {"settings": given["settings"] | {"dedup.threshold": 0.9}}
    assert webtext.build(tmp_path / "new", **changed, reuse=out).kept == kept
    shutil.rmtree(out / "private")
    assert webtext.build(out, **changed, reuse=earlier).kept == kept
    for folder in (out, tmp_path / "new"):
        assert not set(marks_in(folder)) & set(GOING) and problems(Dataset.open(folder)) == []
        assert not re.search(r"(?i)gone\.org[^.]|a\.org/page|row3", everything_in(folder, private=False))


def test_a_build_that_reused_another_keeps_its_rows_aligned(tmp_path, in_process, without_charts):
    """Its own work files are layers over text that lies in the other build."""
    rows = [{"id": f"row{n}", "merit": n, "text": f"zz{n}z {text}"} for n, text in enumerate(prose(24))]
    (source := tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, second = tmp_path / "first", tmp_path / "second"
    webtext.build(first, text=source, until="select")
    settings = {"select.where": "merit % 3 > 0", "select.copies": "merit % 3", "vocab.size": 300}
    assert any(
        each.reused for each in webtext.build(second, text=source, reuse=first, settings=settings).stages
    )
    before = everything_in(first)
    remove(second, ids=["row4", "row6", "row11"])  # once in the shards, dropped, and repeated
    assert everything_in(first) == before
    for more in {}, {"shards.seed": 1}, {"select.where": "merit >= 0"}:
        webtext.build(second, settings=more)
        texts = published(second, "text")
        assert {row["merit"] for row in texts} == {n for n in range(24) if n % 3} - {4, 11}
        assert all(rows[row["merit"]]["text"] == row["text"] for row in texts)
        assert problems(Dataset.open(second)) == [] and not re.search("zz(4|6|11)z", everything_in(second))


def test_a_preview_stays_aligned_after_a_takedown_in_the_reused_build(tmp_path, in_process, without_charts):
    rows = [{"id": f"row{n}", "merit": n, "text": text} for n, text in enumerate(prose(12))]
    (source := tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, second, given = tmp_path / "first", tmp_path / "second", {"text": source, "until": "select"}
    webtext.build(first, **given)
    webtext.build(second, **given, reuse=first, settings={"select.where": "merit % 2 = 1"})
    remove(first, ids=["row3", "row11"])
    assert preview(second).changes(12) == ([], [])
    remove(second)
    with pytest.raises(webtext.UsageError, match="--redo select"):
        preview(second)
    webtext.build(second, redo="select")
    assert preview(second).summary().documents == 4


def test_a_shard_that_is_left_empty_goes(built):
    out, *_ = built
    ledger = published(out, "ledger")
    emptied = [row["id"] for row in ledger if (row["shard"] or "").startswith(("validation", "train-00001"))]
    before = Dataset.open(out).manifest
    remove(out, ids=emptied)
    after = Dataset.open(out).manifest
    assert len(after.files_in("tokens")) == len(before.files_in("tokens", "train")) - 1
    assert after.kept == before.kept - len(emptied) and problems(Dataset.open(out)) == []
    assert "validation" not in (out / "README.md").read_text().partition("# A webtext")[0]


def test_a_kill_at_any_moment_is_mended_by_the_next_command(built, tmp_path, monkeypatch):
    out, given, takedown = built
    whole = shutil.copytree(out, tmp_path / "whole")
    remove(whole, **takedown)
    for moves in itertools.count(1, 4):
        folder, real_move, calls = (
            shutil.copytree(out, tmp_path / str(moves)),
            storage.move,
            itertools.count(),
        )

        def move(source, target, moves=moves, calls=calls, real_move=real_move):
            if next(calls) == moves:
                raise KeyboardInterrupt
            real_move(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(storage, "move", move)
            try:
                remove(folder, **takedown)
                break
            except KeyboardInterrupt:
                pass
        with pytest.raises(webtext.UsageError, match="webtext remove"):
            Dataset.open(folder)
        remove(folder, **takedown) if moves % 8 == 1 else webtext.build(folder, **given)
        assert all(published(folder, name) == published(whole, name) for name in ("tokens", "ledger"))
        assert marks_in(folder) == STAYING and problems(Dataset.open(folder)) == []
    assert moves > 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "say what to remove"),
        (("--id", "nobody", "--domain", "gone.org"), "Nothing was removed"),
        (("--url", "not a url"), "is not a web address"),
        (("--domain", "gone.org/a"), "for one page, give --url"),
    ],
)
def test_a_mistake_changes_nothing(built, command, options, message):
    status, _, said = command("remove", built[0], *options)
    assert (status, message in said, marks_in(built[0])) == (2, True, GOING + STAYING)


def test_an_address_copied_from_the_ledger_finds_the_real_one(tmp_path, command):
    out, urls = (
        tmp_path / "out",
        ["https://a.org/?token=1", "https://b.org/?token=2", "https://b.org/?token=3"],
    )
    rows = [{"url": url, "text": f"zzsecret{number}"} for number, url in enumerate(urls)]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    webtext.build(out, text=tmp_path / "in.jsonl", preset="as-is", until="filter")
    status, _, error = command("remove", out, "--url", "https://b.org/?token=MASKED")
    assert status == 2 and "2 rows have the URL" in error
    said = command("remove", out, "--url", "https://a.org/?token=MASKED", "--domain", "typo.org")[1]
    assert "Removed 1 document" in said and re.findall("Nothing .* matches (.*)", said) == ["typo.org"]
    assert set(re.findall(r"zzsecret\d", everything_in(out))) == {"zzsecret1", "zzsecret2"}


@pytest.mark.parametrize("has_private", [True, False])
def test_a_document_stays_out_under_another_id(tmp_path, corpus, in_process, has_private):
    out = tmp_path / "out"
    webtext.build(out, text=corpus, until="filter")
    if not has_private:
        shutil.rmtree(out / "private")
    remove(out, ids=["7"])
    webtext.build(out, text=corpus, until="filter", settings={"extract.id_field": "text"})
    assert set(prose(60)) - {row["text"] for row in published(out, "text")} == {prose(60)[7]}


def test_a_damaged_shard_gets_no_new_checksum(tmp_path, corpus, in_process):
    out = tmp_path / "out"
    webtext.build(out, text=corpus, until="filter")
    shard = next(out.glob("text/train-*"))
    going = published(out, "text")[0]["id"]
    shard.write_bytes(shard.read_bytes().replace(b"parquet-cpp", b"parquet-cpq"))
    with pytest.raises(webtext.InputError, match="checksum differs"):
        remove(out, ids=[going])
    shard.unlink()
    assert webtext.build(out, text=corpus, until="filter").kept == 59


def test_a_url_in_an_unread_field_is_taken_down_too(tmp_path, in_process, command):
    def build(*more):
        rows = [
            {
                "url": "https://a.org/",
                "metadata": {"url": "https://gone.org/"},
                "text": f"zzneighbour {texts[0]}",
            },
            {"metadata": {"url": "https://a.org/b"}, "homepage": "https://gone.org/", "text": texts[1]},
            {"metadata": {"url": "https://www.gone.org/a"}, "text": f"zzdomain {texts[2]}"},
            {"metadata": {"url": "gone.org/b"}, "text": "zzdropped is too short."},
        ]
        (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, [*rows, *more])))
        webtext.build(out, text=tmp_path / "in.jsonl", until="filter")

    out, texts = tmp_path / "out", prose(4)
    build()
    status, said, _ = command("remove", out, "--domain", "gone.org")
    assert status == 0 and "Removed 1 document," in said and "Nothing in the ledger" not in said
    assert marks_in(out) == ["zzneighbour"]
    build({"source_url": "https://gone.org/c", "text": f"zzsubdomain {texts[3]}"})
    assert marks_in(out) == ["zzneighbour"] and len(published(out, "text")) == 2


def test_a_file_is_explained_by_its_path_as_typed(tmp_path, in_process, command):
    (tmp_path / "papers/old").mkdir(parents=True)
    for name in ("x.txt", "old/x.txt"):
        (tmp_path / "papers" / name).write_text(name)
    webtext.build(out := tmp_path / "out", text=tmp_path / "papers", until="extract")
    for name in ("x.txt", "old/x.txt"):
        for folder in ("papers", "./papers/", tmp_path / "papers"):
            assert f"input id {name}\n" in command("explain", out, f"{folder}/{name}")[1]
    assert command("explain", out, "https://a.org/x.txt")[0] == 1

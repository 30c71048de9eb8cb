"""A rerun never costs a user a corpus, their edits or their token ids without their knowing."""

import random
import re
import shutil

import pytest
from support import prose, published, write_jsonl

import webtext
from webtext.demo import server
from webtext.pipeline.io import storage
from webtext.pipeline.stages.publish.card_edits import merge

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_charts")]

SMALL = ("--set", "vocab.size=400")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("has_private", [True, False])
def test_less_is_refused_before_any_work(tmp_path, corpus, command, has_private):
    out, other = tmp_path / "out", write_jsonl(tmp_path / "other.jsonl", prose(20, seed=1))
    (tmp_path / "notes").mkdir()
    for number, text in enumerate(prose(3, seed=2)):
        (tmp_path / f"notes/{number}.txt").write_text(text)
    inputs = ("--text", corpus, other, tmp_path / "notes")
    assert command("build", *inputs, "-o", out, *SMALL)[0] == 0
    if not has_private:
        shutil.rmtree(out / "private/runs")
    before = contents(out)
    (tmp_path / "one.txt").write_text("http://127.0.0.1/page")
    for arguments, why in [
        (("--urls", tmp_path / "one.txt", "--until", "links"), "stops after links"),
        ((*inputs, "--until", "vocab"), "stops after vocab"),
        ((*inputs, "--sample", "0.5"), "takes a 0.5 sample"),
        (("--text", corpus, tmp_path / "notes"), "leaves out other.jsonl"),
        (("--text", corpus, other, tmp_path / "notes/[01].txt"), "leaves out"),
    ]:
        status, _, message = command("build", *arguments, "-o", out, *SMALL)
        assert status == 2 and why in message and f"--reuse {out}" in message and "--replace" in message
    assert contents(out) == before
    assert command("build", *inputs, "--sample", "0.5", "--replace", "-o", out, *SMALL)[0] == 0
    assert 0 < len(published(out, "text")) < 83


def test_a_moved_or_edited_input_is_not_left_out_but_a_namesake_is(tmp_path, corpus, in_process):
    def build(path):
        return webtext.build(tmp_path / "out", text=path, until="filter").kept

    build(corpus)
    (tmp_path / "moved").mkdir()
    assert build(moved := corpus.rename(tmp_path / "moved" / corpus.name)) == 60
    assert build(write_jsonl(moved, prose(50))) == 50
    with pytest.raises(webtext.UsageError, match=r"leaves out corpus\.jsonl"):
        build(write_jsonl(corpus, prose(70, seed=3)))


def test_a_reused_crawl_is_read_again_without_being_named(tmp_path, in_process):
    given = {"urls": tmp_path / "urls.txt", "until": "filter"}
    settings = {"crawl.allow_networks": "127.0.0.1/32", "crawl.delay": 0}
    with server.serve({"/a": f"<p>{prose(1)[0]}"}, "") as address:
        given["urls"].write_text(f"{address}/a")
        webtext.build(tmp_path / "first", **given, settings=settings)
    webtext.build(tmp_path / "second", **given, settings=settings, reuse=tmp_path / "first")
    assert webtext.build(tmp_path / "second", **given, settings=settings, redo="crawl").kept == 1


def test_the_summary_says_when_ids_change_and_its_advice_keeps_them(tmp_path, corpus, command):
    out, arguments = tmp_path / "out", ("build", "--text", corpus, "-o", tmp_path / "out", *SMALL)
    command(*arguments)
    first = {row["id"]: row["input_ids"] for row in published(out, "tokens")}
    assert "ids have changed" not in command(*arguments, "--set", "shards.seed=1")[1]
    assert not list(out.glob("private/tokenizer-*"))
    stricter = ("--set", "filter.min_words=170")
    advice = re.search(r"ids have changed.* --set (\S+)", command(*arguments, *stricter)[1])[1]
    assert any(row["input_ids"] != first[row["id"]] for row in published(out, "tokens"))
    assert command(*arguments, *stricter, "--set", advice)[0] == 0
    assert all(row["input_ids"] == first[row["id"]] for row in published(out, "tokens"))


def test_edits_to_the_card_survive_rebuilds_a_kill_and_verify(tmp_path, corpus, command, monkeypatch):
    out, arguments = tmp_path / "out", ("build", "--text", corpus, *SMALL, "-o")
    command(*arguments, out)

    def edited(card):
        card = card.replace("---\nconfigs", "---\nlicense: mit\nconfigs").replace(
            "# A webtext corpus", "# Mine"
        )
        return card + "\n## Thanks\n\nTo all.\n"

    (out / "README.md").write_bytes(edited((out / "README.md").read_text()).replace("\n", "\r\n").encode())
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(
            "webtext.pipeline.stages.publish.swap.place", lambda *_: (_ for _ in ()).throw(RuntimeError)
        )
        command(*arguments, out, "--set", "filter.min_words=150")
    assert not (out / "README.md").exists()
    for words in (150, 170):
        for folder in (out, tmp_path / f"fresh-{words}"):
            assert command(*arguments, folder, "--set", f"filter.min_words={words}")[0] == 0
        assert (out / "README.md").read_text() == edited((folder / "README.md").read_text())
    assert command("verify", out)[0] == 0


@pytest.mark.parametrize("seed", range(30))
def test_merging_cards_loses_no_line_of_the_users(seed):
    rng = random.Random(seed)

    def varied(lines, mark):
        return [
            each
            for line in lines
            for each in rng.choice([[line]] * 4 + [[], [mark + line], [line, mark + line]])
        ]

    old = [b"%d" % number for number in range(20)]
    edited, new = varied(old, b"mine "), varied(old, b"new ")
    old, edited, new = (b"\n".join(lines) + b"\n" for lines in (old, edited, new))
    assert merge(old, old, new) == new and merge(old, edited, old) == edited
    assert re.findall(rb"mine .*", merge(old, edited, new)) == re.findall(rb"mine .*", edited)


@pytest.mark.parametrize("stage", ["extract", "filter", "dedup", "vocab"])
def test_a_part_with_a_flipped_bit_is_made_again(tmp_path, corpus, in_process, stage):
    settings = {"vocab.size": 400, "shards.seed": 1}
    webtext.build(tmp_path / "out", text=corpus, settings={"vocab.size": 400})
    files = storage.list_files(f"{tmp_path}/out/private/work")
    own = (file for file in files if f"/work/{stage}-" in file.path and "/receipt" not in file.path)
    part = max(own, key=lambda file: file.size)
    content = bytearray(storage.read_bytes(part.path))
    content[len(content) // 2] ^= 1
    storage.write_bytes(part.path, content)
    manifest = webtext.build(tmp_path / "out", text=corpus, settings=settings)
    assert [entry.name for entry in manifest.stages if not entry.reused] == [stage, "shards"]
    webtext.build(tmp_path / "fresh", text=corpus, settings=settings)
    assert published(tmp_path / "out", "tokens") == published(tmp_path / "fresh", "tokens")


def test_a_record_with_a_flipped_bit_is_made_again(tmp_path, corpus, in_process):
    webtext.build(tmp_path / "out", text=corpus, until="filter")
    [record] = (tmp_path / "out").glob("private/work/filter-*/record.json.gz")
    content = bytearray(record.read_bytes())
    content[len(content) // 2] ^= 1
    record.write_bytes(content)
    manifest = webtext.build(tmp_path / "out", text=corpus, until="dedup")
    assert [entry.reused for entry in manifest.stages[:2]] == [True, False]


def test_redo_runs_a_stage_that_is_up_to_date(tmp_path, corpus, command):
    arguments = ("build", "--text", corpus, "-o", tmp_path / "out", "--until", "dedup")
    command(*arguments)
    command(*arguments, "--redo", "filter")
    stages = webtext.build(tmp_path / "out", text=corpus, until="dedup").stages
    assert [(stage.name, stage.reused) for stage in stages[:3]] == [
        ("extract", True),
        ("filter", False),
        ("dedup", True),
    ]
    assert "--redo takes links, lookup, crawl" in command(*arguments, "--redo", "filters")[2]


@pytest.mark.parametrize(
    ("setting", "note"),
    [
        ("links.min_karma=9", "links.min_karma has no effect without --reddit"),
        ("select.by=karma", "select.by has no effect without select.top or select.tokens"),
        ("sources.main.weight=2", "sources.main.weight has no effect without select.tokens"),
        ("crawl.delay=3", "crawl.delay has no effect without --reddit or --urls"),
        ("extract.engine=trafilatura", "extract.engine has no effect without"),
        ("filter.c4.min_sentences=1", 'filter.c4.min_sentences has no effect unless filter.rules has "c4"'),
        ("links.block_domains=a.org", None),
        ("filter.min_words=3", None),
    ],
)
def test_a_setting_that_cannot_matter_gets_a_note(tmp_path, corpus, command, setting, note):
    _, _, notes = command(
        "build", "--text", corpus, "-o", tmp_path / "out", "--until", "extract", "--set", setting
    )
    assert note in notes if note else "no effect" not in notes


@pytest.mark.parametrize("has_private", [True, False])
def test_an_input_that_loses_over_half_needs_replace(tmp_path, command, has_private):
    out, shrinking = tmp_path / "out", write_jsonl(tmp_path / "a.jsonl", prose(40))
    others = [write_jsonl(tmp_path / "b.jsonl", prose(60, seed=1))] if has_private else []
    arguments = ("build", "--text", shrinking, *others, "-o", out, "--until", "filter")
    command(*arguments)
    before = published(out, "text")
    if not has_private:
        shutil.rmtree(out / "private")
    write_jsonl(shrinking, prose(2))
    for _ in range(2):
        status, _, message = command(*arguments)
        assert (
            status == 2 and "a.jsonl" in message and "its 40 documents" in message and "--replace" in message
        )
    assert published(out, "text") == before
    assert command(*arguments, "--replace")[0] == 0 and len(published(out, "text")) == len(before) - 38

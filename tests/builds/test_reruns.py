"""What a second run reuses, redoes and removes."""

import os
import shutil

import pytest
from support import prose, published, write_jsonl

import webtext
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.verify import problems
from webtext.pipeline.io import storage

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]


def build(output, text, settings=None, **options):
    return webtext.build(output, text=text, settings={"vocab.size": 400} | (settings or {}), **options)


def reused(manifest):
    return [stage.name for stage in manifest.stages if stage.reused]


def test_the_same_command_touches_nothing(tmp_path, corpus):
    first = build(tmp_path / "out", corpus)
    shutil.rmtree(tmp_path / "out/private/work")
    stamp = storage.describe(f"{tmp_path}/out/manifest.json")
    assert build(tmp_path / "out", corpus) == first
    assert storage.describe(f"{tmp_path}/out/manifest.json") == stamp


def test_a_change_reruns_from_its_stage_and_equals_a_fresh_build(tmp_path, corpus):
    build(tmp_path / "out", corpus)
    change = {"filter.gopher_quality.min_words": 150}
    manifest = build(tmp_path / "out", corpus, change)
    assert (reused(manifest), 0 < manifest.kept < 60) == (["extract"], True)
    build(tmp_path / "fresh", corpus, change)
    assert published(tmp_path / "out", "tokens") == published(tmp_path / "fresh", "tokens")
    assert len(list((tmp_path / "out/private/work").glob("filter-*/layers-*"))) == 1


def test_an_edit_that_keeps_size_and_date_is_seen(tmp_path, corpus):
    build(tmp_path / "out", corpus)
    before = corpus.stat()
    corpus.write_text(corpus.read_text().replace(" that ", " THAT "))
    os.utime(corpus, ns=(before.st_atime_ns, before.st_mtime_ns))
    build(tmp_path / "out", corpus)
    assert any(" THAT " in row["text"] for row in published(tmp_path / "out", "text"))


def test_reuse_reads_another_build_even_after_a_move_and_leaves_it_alone(tmp_path, corpus):
    build(tmp_path / "first", corpus)
    (tmp_path / "first").rename(tmp_path / "moved")
    before = storage.list_files(f"{tmp_path}/moved")
    manifest = build(tmp_path / "second", corpus, {"vocab.size": 300}, reuse=tmp_path / "moved")
    assert reused(manifest) == ["extract", "filter", "dedup", "score", "select"]
    assert storage.list_files(f"{tmp_path}/moved") == before


@pytest.mark.parametrize(
    ("until", "folders"),
    [
        ("extract", set()),
        ("filter", {"text", "measures"}),
        ("dedup", {"text", "measures"}),
        ("vocab", {"text", "measures", "tokenizer"}),
    ],
)
def test_stopping_early_leaves_nothing_of_a_fuller_build(tmp_path, corpus, until, folders):
    output = tmp_path / "out"
    build(output, corpus)
    build(output, corpus, until=until, replace=True)
    assert {path.name for path in output.iterdir() if path.is_dir()} == {"ledger", "private", *folders}
    assert {(row["stage"], row["reason"]) for row in published(output, "ledger")} == {(until, "kept")}
    assert problems(Dataset.open(output)) == []


def test_shards_of_a_larger_run_do_not_linger_but_the_users_files_do(tmp_path, corpus):
    output = tmp_path / "out"
    assert len(build(output, corpus, {"shards.tokens": 2000}).files_in("tokens", "train")) > 5
    (output / "tokens/notes.txt").write_text("mine")
    build(output, corpus)
    names = sorted(path.name for path in (output / "tokens").iterdir())
    assert names == ["notes.txt", "train-00000-of-00001.parquet", "validation-00000-of-00001.parquet"]


def test_a_larger_sample_holds_a_smaller_one(tmp_path, corpus):
    ids = []
    for sample in (0.2, 0.6, 1):
        build(tmp_path / "out", corpus, sample=sample, until="extract")
        ids.append({row["id"] for row in published(tmp_path / "out", "ledger")})
    assert ids[0] < ids[1] < ids[2]


def test_an_interrupted_swap_never_shows_old_and_new_together(tmp_path, corpus, monkeypatch):
    output, other = tmp_path / "out", write_jsonl(tmp_path / "other.jsonl", prose(40, seed=1))
    build(output, corpus)
    old = {path.read_bytes() for path in output.glob("t*/*.parquet")}
    real_move = storage.move

    def move(source, target):
        if target.startswith(f"{output}/tokens/validation"):
            raise KeyboardInterrupt
        real_move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(storage, "move", move)
        build(output, other, replace=True)
    assert not (output / "manifest.json").exists() and not (output / "README.md").exists()
    assert not old & {path.read_bytes() for path in output.glob("t*/*.parquet")}
    assert build(output, other, replace=True).kept == 40
    assert problems(Dataset.open(output)) == []


def test_what_is_published_names_no_folder(tmp_path, corpus):
    benchmark = tmp_path / "questions.txt"
    benchmark.write_text(" ".join(f"word{number}" for number in range(20)))
    manifest = build(tmp_path / "out", corpus, {"filter.benchmarks": [benchmark]})
    assert manifest.settings["filter"]["benchmarks"] == [".../questions.txt"]
    for name in ("manifest.json", "README.md", "report.html"):
        assert str(tmp_path) not in (tmp_path / "out" / name).read_text()


def test_files_in_subfolders_keep_their_names_apart(tmp_path, in_process):
    names = ["1.txt", "a/1.txt", "a/b/1.txt", "a/1.html", "b/1.html"]
    for name, text in zip(names, prose(5), strict=True):
        (path := tmp_path / "in" / name.rpartition(".")[2] / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    inputs = {"text": tmp_path / "in/txt", "html": tmp_path / "in/html"}
    manifest = webtext.build(tmp_path / "out", **inputs, until="extract")
    assert sorted(row["source_id"] for row in published(tmp_path / "out", "ledger")) == sorted(names)
    assert [entry.name for entry in manifest.inputs] == ["3 files", "2 files"]

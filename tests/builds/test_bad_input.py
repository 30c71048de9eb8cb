"""Each fault gets one line that names it, and costs nothing that was there."""

import gzip

import pytest
from support import write_jsonl

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.inputs import find_inputs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "dedup.treshold=0.5"], "did you mean dedup.threshold?"),
        (["--set", "min_karma=5"], "did you mean links.min_karma?"),
        (["--set", "dedup.threshold=2"], "dedup.threshold takes a number (above 0 and at most 1)"),
        (["--set", "dedup.threshold"], "has no value"),
        (["--set", "extract.engine=fast"], 'takes "auto" or "trafilatura"'),
        (["--set", "filter.languages=english"], "unknown language 'english'"),
        (["--set", "filter.rules=c5"], 'each item "c4" or '),
        (["--set", "crawl.contact=caf\udce9"], "not UTF-8"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--warc", "absent/*.gz"], "absent/*.gz matches no file"),
        (["--sample", "10"], "--sample"),
        (["--sampel", "0.1"], "--sampel"),
        (["--workers", "0"], "--workers"),
        (["--until", "crawl"], "can't stop after 'crawl'"),
        (["--reuse", "absent"], "is not a build"),
    ],
)
def test_wrong_usage_is_refused_before_any_work(tmp_path, corpus, command, arguments, message):
    status, _, error = command("build", "--text", corpus, "-o", tmp_path / "out", *arguments)
    assert (status, error.count("\n"), message in error) == (2, 1, True), error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["README.md", "manifest.json", "tokens/deep/mine.bin"])
def test_a_folder_with_other_files_is_left_alone(tmp_path, corpus, command, name):
    storage.write_bytes(f"{tmp_path}/out/{name}", b"{}")
    before = storage.list_files(f"{tmp_path}/out")
    status, _, error = command("build", "--text", corpus, "-o", tmp_path / "out")
    assert (status, name in error, storage.list_files(f"{tmp_path}/out")) == (2, True, before)


def test_a_failed_rebuild_leaves_the_earlier_one(tmp_path, corpus, command):
    output, cut = tmp_path / "out", tmp_path / "cut.jsonl.gz"
    cut.write_bytes(gzip.compress(corpus.read_bytes())[:-100])
    assert command("build", "--text", corpus, "-o", output)[0] == 0
    for arguments, message in [
        (["--text", cut], "cut.jsonl.gz"),
        (["--text", corpus, "--set", "filter.languages=de"], "nothing survived: language took 60"),
        (["--text", output / "text/train-00000-of-00001.parquet"], "lies in the output folder"),
    ]:
        status, _, error = command("build", *arguments, "-o", output)
        assert status and message in error.splitlines()[-1]
        assert command("verify", output)[0] == 0


def test_when_nothing_survives_the_ledger_still_says_why(tmp_path, command):
    corpus = write_jsonl(tmp_path / "short.jsonl", ["This is the only sentence that the document has in it."])
    for _ in range(2):
        status, _, error = command("build", "--text", corpus, "-o", tmp_path / "out")
        assert (status, "nothing survived: gopher_few_words took 1" in error) == (1, True), error
    assert "min_words" in command("explain", tmp_path / "out", "0")[1]


@pytest.mark.parametrize("fault", ["flipped", "missing", "stray"])
def test_verify_names_a_bad_file_and_a_rerun_mends_it(tmp_path, corpus, command, fault):
    build = "build", "--text", corpus, "-o", tmp_path / "out", "--set", "vocab.size=300"
    command(*build)
    shard = tmp_path / "out/tokens/train-00000-of-00001.parquet"
    data = shard.read_bytes()
    if fault == "flipped":
        shard.write_bytes(data[:500] + bytes([data[500] ^ 1]) + data[501:])
    elif fault == "missing":
        shard.unlink()
    else:
        (shard := shard.with_name("train-00003-of-00009.parquet")).write_bytes(data)
    status, _, error = command("verify", tmp_path / "out")
    assert (status, f"tokens/{shard.name}" in error) == (1, True)
    shard.unlink(missing_ok=True)
    assert (command(*build)[0], command("verify", tmp_path / "out")[0]) == (0, 0)


def test_an_input_in_the_output_is_seen_through_any_symlink(tmp_path):
    out, mine = tmp_path / "out", tmp_path / "mine"
    for path in (out / "text/a.txt", out / "text-mine/b.txt", out / "private/crawl/c.txt", mine / "d.txt"):
        path.parent.mkdir(parents=True)
        path.write_text("text")
    (mine / "link.txt").symlink_to(out / "text/a.txt")
    (tmp_path / "alias").symlink_to(out)
    for output, folder in (out, tmp_path / "alias"), (tmp_path / "alias", out):
        found = find_inputs(str(output), text=[folder, mine]).text
        assert sorted(file.name for file in found) == ["b.txt", "c.txt", "d.txt"]


@pytest.mark.parametrize("place", ["", "exports/first"])
def test_an_export_in_an_input_folder_is_not_read_back(tmp_path, corpus, command, place):
    (folder := tmp_path / "in").mkdir()
    (folder / "own.jsonl").write_bytes(corpus.read_bytes())
    assert command("build", "--text", folder, "-o", tmp_path / "out")[0] == 0
    assert command("export", tmp_path / "out", "--format", "jsonl", "-o", folder / place)[0] == 0
    for path in (folder, folder / "**/*"):
        assert [file.name for file in find_inputs(f"{tmp_path}/out", text=path).text] == ["own.jsonl"]
    overwritten = next((folder / place).glob("train*"))
    overwritten.write_text('{"text": "My own, under the name of an export."}')
    assert overwritten.name in [file.name for file in find_inputs(f"{tmp_path}/out", text=folder).text]
    (folder / "own.jsonl").unlink()
    overwritten.unlink()
    assert find_inputs(f"{tmp_path}/out", text=folder / place).text

"""Faults that checksums can't show, since the manifest is made to agree with each changed file."""

import hashlib
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import prose, run_stages, write_jsonl

import webtext
from webtext import api
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.verify import problems

LEDGER = "ledger/part-00000-of-00001.parquet"
FIRST, SECOND, HELD = (
    f"{name}.parquet"
    for name in ("train-00000-of-00002", "train-00001-of-00002", "validation-00000-of-00001")
)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verify")
    corpus = write_jsonl(folder / "in.jsonl", [*prose(30), "Too short.", "Also too short."])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "run_job", lambda build, stages, **_: run_stages(build, *stages).records)
        webtext.build(folder / "out", text=corpus, settings={"vocab.size": 300, "shards.tokens": 12_000})
    return folder / "out"


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "out", ignore=shutil.ignore_patterns("private"))


def faults(folder, **changes):
    """What is found once the manifest lists the files as they now are, and has these changes."""
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["files"] = [file for file in manifest["files"] if (folder / file["path"]).exists()]
    for file in manifest["files"]:
        data = (folder / file["path"]).read_bytes()
        file.update(size=len(data), sha256=hashlib.sha256(data).hexdigest())
        if "rows" in file:
            file["rows"] = pq.read_metadata(folder / file["path"]).num_rows
    (folder / "manifest.json").write_text(json.dumps(manifest | changes))
    return "; ".join(problems(Dataset.open(folder)))


def rewrite(path, change):
    table = pq.read_table(path)
    change(rows := table.to_pylist())
    group_rows = pq.read_metadata(path).row_group(0).num_rows
    pq.write_table(pa.Table.from_pylist(rows, table.schema), path, group_rows)


def test_an_edited_card_is_no_fault(folder):
    (folder / "README.md").write_text("My own words.")
    assert problems(Dataset.open(folder)) == []


@pytest.mark.parametrize("name", ["vocab_size", "end_of_text"])
@pytest.mark.parametrize("value", [7, None])
def test_the_manifest_must_agree_with_the_tokenizer(folder, name, value):
    assert f"gives {name} as {value}" in faults(folder, **{name: value})


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ([f"tokens/{SECOND}"], f"tokens/{SECOND} is missing"),
        ([f"text/{HELD}"], f"text/{HELD} is missing"),
        ([f"tokens/{HELD}"], f"tokens/{HELD} is missing"),
        ([f"tokens/{FIRST}", f"text/{FIRST}"], f"text/{FIRST} is missing"),
        ([f"tokens/{HELD}", f"text/{HELD}"], f"text/{HELD} is missing"),
        (["tokens/*"], f"tokens/{FIRST} is missing"),
        (["tokens/*", "text/*"], f"text/{FIRST} is missing"),
        (["tokenizer/merges.txt"], "merges.txt is missing"),
        (["tokenizer/*"], "tokenizer.json is missing"),
        ([LEDGER], "ledger/ has 0 rows for kept, not 30"),
    ],
)
def test_a_file_that_is_gone_from_the_manifest_too(folder, paths, message):
    for path in [path for pattern in paths for path in folder.glob(pattern)]:
        path.unlink()
    assert message in faults(folder)


def test_a_file_listed_twice(folder):
    files = json.loads((folder / "manifest.json").read_text())["files"]
    assert "in the manifest 2 times" in faults(folder, files=[*files, files[-1]])


def kept(rows):
    return [row for row in rows if row["reason"] == "kept"]


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        (LEDGER, lambda rows: rows[5].update(id=rows[4]["id"]), "twice"),
        (LEDGER, lambda rows: rows[-1].update(id=rows[0]["id"]), "twice"),
        (LEDGER, lambda rows: rows[3].update(id=None), "without a proper id"),
        (LEDGER, lambda rows: kept(rows)[0].update(row=99), "does not hold the documents"),
        (LEDGER, lambda rows: kept(rows)[0].update(shard=None), "does not hold the documents"),
        (LEDGER, lambda rows: kept(rows)[0].update(reason="custom"), "29 rows for kept"),
        (f"text/{FIRST}", lambda rows: rows.reverse(), "does not hold the documents"),
        (f"text/{FIRST}", lambda rows: rows[3].update(text="Other words."), "is not the encoding"),
        (f"tokens/{FIRST}", lambda rows: rows.pop(), "does not have the rows"),
        (f"tokens/{FIRST}", lambda rows: rows[3].update(id=rows[2]["id"]), "is not the encoding"),
        (f"tokens/{FIRST}", lambda rows: rows[3]["input_ids"].reverse(), "is not the encoding"),
        (
            f"tokens/{FIRST}",
            lambda rows: rows[2]["input_ids"].append(rows[3]["input_ids"].pop(0)),
            "is not the encoding",
        ),
    ],
)
def test_changed_rows(folder, path, change, message):
    rewrite(folder / path, change)
    assert message in faults(folder)


def test_a_long_document_is_checked_to_its_end(folder, monkeypatch):
    monkeypatch.setattr("webtext.pipeline.corpus.verify.tokens.IDS_AT_ONCE", 7)
    assert not faults(folder)
    rewrite(folder / "tokens" / HELD, lambda rows: rows[-1]["input_ids"].__setitem__(-1, 0))
    assert "is not the encoding" in faults(folder)

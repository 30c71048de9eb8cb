"""Stages from a user's own file. The example is that of docs/extending.md, as it stands there."""

import dataclasses
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support import prose, published

import webtext
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.verify import problems

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
[EXAMPLE] = re.findall(r"```python\n# cap.py\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
SMALL = {"vocab.size": 300}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [{"url": f"https://{'ab'[n < 120]}.org/{n}", "text": text} for n, text in enumerate(prose(150))]
    for number in range(3):
        (tmp_path / f"{number}.jsonl").write_text("\n".join(map(json.dumps, rows[number::3])))
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "cap.py").write_text(EXAMPLE)
    return tmp_path


def build(stage, settings=SMALL, output="corpus", **options):
    return webtext.build(
        output, text="[012].jsonl", settings=settings, stages=[stage], progress=False, **options
    )


@pytest.mark.parametrize(("after", "more"), [("score", {}), ("select", {"select.tokens": 1_000_000})])
def test_the_example_caps_a_host_and_explains_why(folder, in_process, after, more):
    cap = dataclasses.replace(runpy.run_path("cap.py")["CAP"], after=after)
    build(cap, SMALL | more)
    webtext.build("all", text="[012].jsonl", until="score", progress=False)
    scores = {row["id"]: row["quality"] for row in published("all", "text")}
    full = [row for row in published("corpus", "ledger") if "b.org" in row["url"]]
    worst = sorted(full, key=lambda row: scores[row["id"]])[:20]
    assert {(row["stage"], row["reason"]) for row in worst} == {("cap", "host_is_full")}
    assert len(published("corpus", "tokens")) == 130 and problems(Dataset.open("corpus")) == []
    assert "Its host has 100 better documents" in (folder / "corpus/report.html").read_text()


def test_the_example_runs_from_an_installed_wheel(folder):
    ignored = shutil.ignore_patterns(".*", "tests", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, folder / "source", symlinks=True, ignore=ignored)
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", "site", folder / "source"]
    subprocess.run([sys.executable, *install], check=True)
    shutil.rmtree(folder / "source")
    kernels = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    (folder / "kernels").mkdir()
    for compiled in (
        path for name in ("kernels", "pipeline", "tokenizer") for path in (ROOT / name).rglob("*.kernel")
    ):
        shutil.copy(compiled, folder / "kernels")
    (folder / "cap.py").write_text(EXAMPLE + "    print(webtext.__file__)")
    environment = kernels | dict(os.environ) | {"PYTHONPATH": "site"}
    done = subprocess.run([sys.executable, "cap.py"], env=environment, capture_output=True, text=True)
    assert done.stdout.startswith(str(folder / "site")), done.stderr
    assert len(published("corpus", "tokens")) == 130


def shout(task):
    for documents in task.batches():
        is_loud = pc.ends_with(documents["url"], "7")
        texts = pc.if_else(is_loud, pc.utf8_upper(documents["text"]), documents["text"])
        limit = pa.repeat(task.settings.dedup.threshold, len(documents))
        task.keep(documents.drop_columns("text").append_column("text", texts).append_column("limit", limit))


SHOUT = webtext.Stage("shout", phases=[shout], gives=["text", "limit"], settings=["dedup.threshold"])


@pytest.mark.parametrize("after", ["filter", "dedup", "score", "select"])
def test_a_stage_changes_text_and_adds_columns_in_any_place(folder, in_process, after):
    manifest = build(dataclasses.replace(SHOUT, after=after))
    names = [stage.name for stage in manifest.stages]
    assert names[names.index(after) + 1] == "shout"
    rows = published("corpus", "text")
    assert [row["text"].isupper() for row in rows] == [row["url"].endswith("7") for row in rows]
    assert {row["limit"] for row in rows} == {0.7} and problems(Dataset.open("corpus")) == []


def test_a_stage_runs_again_only_for_a_setting_that_it_declares(folder, in_process):
    def is_reused(settings):
        manifest = build(dataclasses.replace(SHOUT, after="filter"), SMALL | settings)
        return next(stage.reused for stage in manifest.stages if stage.name == "shout")

    assert [is_reused({}), is_reused({"shards.seed": 1}), is_reused({"dedup.threshold": 0.9})] == [
        False,
        True,
        False,
    ]


def uncover(task):
    address = "jo.bloggs@gmail.com"
    for documents in task.batches():
        is_first = pc.ends_with(documents["url"], "/0")
        task.drop(documents.filter(is_first), "first", "logged in from 81.2.69.142")
        kept = documents.filter(pc.invert(is_first))
        texts = pc.if_else(pc.ends_with(kept["url"], "7"), f"Write to {address} now.", kept["text"])
        kept = kept.drop_columns("text").append_column("text", texts)
        task.keep(kept.append_column("to", [[{"all": [address]}] * len(kept)]))


def test_what_a_stage_adds_is_masked_unless_masking_is_off(folder, in_process):
    stage = webtext.Stage("mine", phases=[uncover], gives=["text", "to"], reasons={"first": "It is"})
    for is_on in (True, False):
        build(dataclasses.replace(stage, after="filter"), {"filter.mask_pii": is_on}, until="mine")
        rows, ledger = published("corpus", "text"), published("corpus", "ledger")
        shown = [row["text"] for row in rows], [row["to"] for row in rows], [row["detail"] for row in ledger]
        counts = [len(re.findall(r"jo\.bloggs|81\.2\.69", str(each))) for each in shown]
        assert counts == ([0, 0, 0] if is_on else [15, 149, 1])


def keep_half(task):
    for documents in task.batches():
        task.keep(documents[: len(documents) // 2])


def keep_twice(task):
    for documents in task.batches():
        task.keep(documents)
        task.keep(documents[:1])


def keep_one_for_another(task):
    for documents in task.batches():
        task.keep(documents[1:])
        task.keep(documents[1:2])


def keep_and_drop(task):
    for documents in task.batches():
        task.keep(documents)
        task.drop(documents[:1], "because")


def drop_all(task):
    for documents in task.batches():
        task.drop(documents, "because")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"phases": [keep_half]}, "neither kept nor dropped [1-9][0-9] of its rows"),
        ({"phases": [keep_twice]}, "more than one verdict"),
        ({"phases": [keep_one_for_another]}, "more than one verdict"),
        ({"phases": [keep_and_drop], "reasons": {"because": "Why"}}, "more than one verdict"),
        ({"phases": [drop_all]}, "'because', which is not in its reasons"),
        (
            {"phases": [shout], "gives": ["text"]},
            "reads dedup, which it does not declare.*test_own_stages.py",
        ),
        ({"phases": [keep_half], "gives": ["absent"]}, "lack the column absent"),
    ],
)
def test_a_faulty_stage_is_named(folder, in_process, fields, message):
    with pytest.raises(webtext.WebtextError, match=message):
        build(webtext.Stage("mine", **fields))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"needs": ["quality"], "after": "dedup"}, "needs `quality`.*put it after score"),
        ({"needs": ["colour"]}, "needs `colour`, which no stage before it gives"),
        ({"after": "vocab"}, "can follow filter, dedup, score, select, but not vocab"),
        ({"name": "dedup"}, "named dedup already"),
        ({"settings": ["dedup.limit"]}, "dedup.limit, which is no setting"),
        ({"gives": ["id"]}, "a column of webtext's own"),
        ({"gives": "text"}, "a list of names"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(folder, fields, message):
    with pytest.raises(webtext.UsageError, match=message):
        build(dataclasses.replace(SHOUT, **fields))
    assert not (folder / "corpus").exists()

"""Users' own steps and stages. The examples are those of docs/extending.md, as they stand there."""

import json
import pickle
import re
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import numpy as np
import pytest
from support import prose, published, write_jsonl

import webtext
from webtext.pipeline.engine.user_code.packing import find, name_objects
from webtext.pipeline.engine.user_code.running import Loaded, load

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text()
EXAMPLES = dict(re.findall(r"```python\n# (?:pipeline/)?(\S+)\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    for name, source in EXAMPLES.items():
        assert source.count("\n") < 32
        (tmp_path / name).write_text(source)
    first, second, *others = prose(10)
    write_jsonl(tmp_path / "in.jsonl", [f"{first} Why?", second + "?" * 51, *others])
    yield tmp_path
    for name in ("questions", "sentiment", "cap"):
        sys.modules.pop(name, None)


def run_script(name):
    done = subprocess.run([sys.executable, name], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.slow
def test_a_step_in_a_script_adds_a_column_and_drops(folder):
    run_script("questions.py")
    assert sorted(row["questions"] for row in published("corpus", "text")) == [0] * 8 + [1]
    query = """SELECT reason, questions, gopher_quality_words > 50
        FROM 'corpus/ledger/*.parquet' JOIN 'corpus/measures/filter-*.parquet' USING (id)
        WHERE questions > 0"""
    assert sorted(duckdb.sql(query).fetchall()) == [("a quiz", 51, True), ("kept", 1, True)]
    assert "is up to date" in run_script("questions.py")


def test_a_step_that_loads_a_model_runs_again_when_its_file_changes(folder, in_process):
    for weight, is_redone in (2.0, True), (2.0, False), (3.0, True):
        if is_redone:
            (folder / "weights.json").write_text(json.dumps({"Why?": weight}))
        before = (folder / "corpus/manifest.json").read_text() if (folder / "corpus").exists() else None
        webtext.build(
            "corpus", text="in.jsonl", until="filter", settings={"filter.steps": "sentiment:Sentiment"}
        )
        assert max(row["sentiment"] for row in published("corpus", "text")) == weight
        assert ((folder / "corpus/manifest.json").read_text() != before) == is_redone


NOTEBOOK = """
import sys, webtext
from pathlib import Path

CELL = '''
import dataclasses
SKIPPED = {"alpha", "beta", "gamma", "%s"}

@dataclasses.dataclass
class Marker:
    suffix: str = "!"
    def __call__(self, documents):
        from helpers.words import WORD
        return {"mark": [WORD + self.suffix + max(SKIPPED)] * len(documents)}
'''

def build(number, word):
    exec(compile("\\n" * number + CELL % word, f"<cell {number}>", "exec"), globals())
    manifest = webtext.build("corpus", text="in.jsonl", until="filter", steps=[Marker], progress=False)
    import pyarrow.parquet as pq
    print(manifest.run_id, pq.read_table("corpus/text")["mark"][0])

build(1, "x")
build(2, "x")
build(3, "y")
Path("helpers/words.py").write_text("WORD = open('word.txt').read().upper()")
build(4, "y")
Path("word.txt").write_text("two")
build(5, "y")
"""


@pytest.mark.slow
def test_a_notebooks_step_runs_again_only_when_it_or_what_it_uses_has_changed(folder):
    (folder / "helpers").mkdir()
    (folder / "helpers/words.py").write_text("WORD = open('word.txt').read().lower()")
    (folder / "word.txt").write_text("One")
    done = subprocess.run([sys.executable, "-c", NOTEBOOK], capture_output=True, text=True)
    runs, marks = zip(*map(str.split, done.stdout.splitlines()), strict=True)
    assert marks == ("one!x", "one!x", "one!y", "ONE!y", "TWO!y"), done.stderr
    assert runs[0] == runs[1] and len(set(runs)) == 4


def test_a_worker_needs_no_copy_of_the_users_modules(folder):
    (folder / "mine").mkdir()
    (folder / "mine/__init__.py").write_text("")
    (folder / "mine/limits.py").write_text("MOST = 7")
    (folder / "mine/judge.py").write_text("from .limits import MOST\ndef step(documents): return MOST")
    code = find("mine.judge:step", "filter.steps", {})
    for name in ("mine", "mine.limits", "mine.judge"):
        del sys.modules[name]
    (folder / "mine").rename(folder / "elsewhere")
    worker = "import pickle, sys; from webtext.pipeline.engine.user_code.running import load\n"
    worker += "print(load(pickle.load(sys.stdin.buffer))(None))"
    done = subprocess.run([sys.executable, "-c", worker], input=pickle.dumps(code), capture_output=True)
    assert done.stdout == b"7\n", done.stderr


CACHED = """
from functools import cache, cached_property

@cache
def number():
    return %d

class Step:
    @cached_property
    def twice(self):
        return 2 * number()

    def __call__(self, documents):
        return self.twice
"""


def test_a_scripts_cached_function_travels_and_its_edit_is_seen():
    packed = []
    for number in 1, 1, 2:
        exec(CACHED % number, script := {"__name__": "__main__"})
        packed += name_objects({"step": script["Step"]})[1].values()
    assert packed[0].digest == packed[1].digest != packed[2].digest
    assert Loaded(packed[2])(None) == 4


def test_steps_that_share_a_cached_file_all_depend_on_it(folder):
    (folder / "shared_list.py").write_text(
        "import functools\nread = functools.cache(lambda: open('in.jsonl').read())\n"
        "def first(_): return read()\ndef second(_): return read()"
    )
    for name in "first", "second":
        loaded = load(find(f"shared_list:{name}", "filter.steps", {}))
        loaded(None)
        assert str(folder / "in.jsonl") in loaded.opened


def test_columns_come_in_any_form_and_later_steps_see_them(folder, in_process):
    def first(documents):
        rows = len(documents)
        return {
            "vector": np.ones((rows, 2), np.float32),
            "tags": [["a"]] * rows,
            "title": ["jo@firm.com"] * rows,
        }

    def second(documents):
        texts = [f"{row['tags'][0]} {row['source_id']}" for row in documents.to_pylist()]
        return {"text": texts, "drop": np.array([text == "a 3" for text in texts])}

    webtext.build("corpus", text="in.jsonl", until="filter", steps=[first, lambda documents: None, second])
    rows = published("corpus", "text")
    assert sorted(row["text"] for row in rows) == [f"a {number}" for number in range(10) if number != 3]
    assert (rows[0]["vector"], rows[0]["title"]) == ([1, 1], "email@example.com")


def fails_on_one(documents):
    return {"ratio": [1 / (int(name) - 6) for name in documents["source_id"].to_pylist()]}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            fails_on_one,
            r"fails_on_one, on document ID, raised ZeroDivisionError.*test_extending.py, line \d+",
        ),
        (
            lambda documents: {"n": [1]},
            r"<lambda>, on document \w{24} and the 9 after it, returned 1 values of 'n' for 10",
        ),
        (lambda documents: {"n": 1}, "returned one int as 'n'"),
        (lambda documents: [1] * 10, "returned a list: return a dictionary"),
        (lambda documents: {"id": ["x"] * 10}, "returned 'id', which is a column of webtext's own"),
        (lambda documents: {"text": [None] * 10}, "returned no text"),
        (lambda documents: {"drop": ["kept"] * 10}, "give None for a document that stays"),
        (lambda documents: sys.exit(3), "raised SystemExit"),
        (
            type("Broken", (), {"__init__": lambda self: Path("absent.bin").read_bytes()}),
            "Broken could not start.*absent.bin",
        ),
        (lambda documents, lock=threading.Lock(): None, "can't be sent to the workers"),  # noqa: B008
    ],
)
def test_a_faulty_step_is_named(folder, in_process, step, message):
    webtext.build("corpus", text="in.jsonl", until="extract")
    [sixth] = [row["id"] for row in published("corpus", "ledger") if row["source_id"] == "6"]
    with pytest.raises(webtext.WebtextError, match=message.replace("ID", sixth)):
        webtext.build("corpus", text="in.jsonl", steps=[step])

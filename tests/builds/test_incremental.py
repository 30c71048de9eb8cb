"""Work is kept for each file and each score, and the result is still that of a fresh build."""

import contextlib
import json
import os
import random
import shutil
from pathlib import Path

import pytest
import support
from support import everything_in, prose, published

import webtext
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.engine import code_digest
from webtext.pipeline.engine.visibility import visible_settings
from webtext.pipeline.stages.score import cache
from webtext.schemas.settings import Settings

pytestmark = pytest.mark.slow

TEXTS = prose(300)
SMALL = {"vocab.size": 300}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()


def write(name, numbers, **fields):
    rows = ({"url": f"https://site{n % 7}.org/{n}", "text": TEXTS[n], **fields} for n in numbers)
    Path("in", name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def build(output="out", settings=(), **options):
    return webtext.build(
        output, text="in/*.jsonl", settings=SMALL | dict(settings), progress=False, **options
    )


def log(name, documents):
    with open(name, "a") as file:
        file.writelines(f"{url}\n" for url in documents["url"].to_pylist())


def taken(name):
    """The numbers of the documents that were logged since the last look."""
    lines = Path(name).read_text().split() if os.path.exists(name) else []
    Path(name).unlink(missing_ok=True)
    return sorted(int(line.rpartition("/")[2]) for line in lines)


def step(documents):
    log("step.log", documents)


def length(documents):
    if os.path.exists("fail") and os.path.exists("score.log"):
        raise ConnectionError("the server is down")
    log("score.log", documents)
    return [len(text) for text in documents["text"].to_pylist()]


SCORED = {"scores.length.model": length}


def test_a_file_that_comes_changes_or_goes_costs_only_its_own_work(monkeypatch):
    ran = []
    run_task = support.run_task

    def noting(order, supervisor):
        outcome = run_task(order, supervisor)
        ran.extend(
            [order.work.func.__name__ if hasattr(order.work, "func") else order.work.__name__]
            * bool(outcome.cpu_seconds)
        )
        return outcome

    def costs():
        ran.clear()
        build(settings=SCORED, steps=[step], replace=True)
        counts = {ran.count(name) for name in ("read_inputs", "filter_part", "sign_part")}
        return counts, taken("step.log"), taken("score.log")

    monkeypatch.setattr(support, "run_task", noting)
    for number in range(4):
        write(f"{number + 1}.jsonl", range(10 * number, 10 * number + 10))
    assert costs() == ({4}, [*range(40)], [*range(40)])
    write("0.jsonl", range(40, 45))
    assert costs() == ({1}, [*range(40, 45)], [*range(40, 45)])
    write("2.jsonl", [*range(10, 20), 50])
    assert costs() == ({1}, [*range(10, 20), 50], [50])
    Path("in/3.jsonl").unlink()
    assert costs() == ({0}, [], [])


def test_a_score_is_computed_again_only_for_other_text_or_columns():
    write("a.jsonl", range(20))
    build(settings=SCORED)
    assert taken("score.log") == [*range(20)]
    Path("in/a.jsonl").unlink()
    write("b.jsonl", range(19, 4, -1))
    write("c.jsonl", range(5), year=1999)
    build(settings=SCORED | {"dedup.threshold": 0.9, "filter.min_words": 3}, replace=True)
    assert taken("score.log") == [*range(5)]
    assert all(row["length"] == len(row["text"]) for row in published("out", "text"))
    build(settings=SCORED, redo="score")
    assert taken("score.log") == [*range(20)]


@pytest.mark.parametrize(
    ("old", "new"),
    [({"a": 1}, {"b": "x"}), (1999, 0.5), (1999, "c. 1850"), ([1], [0.5]), ({"a": 1}, "none")],
    ids=str,
)
def test_a_score_is_not_computed_again_when_another_file_widens_a_column(old, new):
    write("a.jsonl", range(5), about=old)
    build(settings=SCORED, until="score")
    assert taken("score.log") == [*range(5)]
    for number in (5, 6):
        write(f"{number}.jsonl", [number], about=new)
        build(settings=SCORED, until="score")
        assert taken("score.log") == [number]


def test_a_changed_value_of_a_mixed_column_is_scored_again():
    write("a.jsonl", [0], year="c. 1850")
    for year, scored in ((1999, [0, 1]), (2000, [1])):
        write("b.jsonl", [1], year=year)
        build(settings=SCORED, until="score")
        assert taken("score.log") == scored


def test_a_field_that_makes_way_for_a_score_has_one_name_in_all_files():
    write("a.jsonl", [0], length="a's own", input_length="a's earlier")
    write("b.jsonl", [1], length="b's own")
    write("c.jsonl", [2], input_length="c's earlier")
    manifest = build(settings=SCORED, until="score")
    rows = sorted(published("out", "text"), key=lambda row: row["url"])
    assert [row["input_input_length"] for row in rows] == ["a's own", "b's own", None]
    assert [row["input_length"] for row in rows] == ["a's earlier", None, "c's earlier"]
    assert [note.split()[-1] for stage in manifest.stages for note in stage.notes] == ["`input_input_length`"]


def years(documents):
    log("step.log", documents)
    return {"has_years": ["year" in documents.column_names] * len(documents)}


def test_a_step_sees_other_files_again_only_for_a_new_field():
    def run():
        build(steps=[years], until="filter")
        return taken("step.log"), {row["has_years"] for row in published("out", "text")}

    write("b.jsonl", [0], by="Jo", place="Oslo")
    assert run() == ([0], {False})
    write("a.jsonl", [1], place="Rome")
    assert run() == ([1], {False})
    write("c.jsonl", [2], year=1999)
    assert run() == ([0, 1, 2], {True})


@pytest.mark.parametrize("saves_at_the_end", [True, False], ids=["an error", "a kill"])
def test_scores_outlive_a_failure(monkeypatch, saves_at_the_end):
    write("a.jsonl", range(50))
    Path("fail").touch()
    with monkeypatch.context() as patch, pytest.raises(webtext.WebtextError, match="server is down"):
        if not saves_at_the_end:
            patch.setattr(cache, "SECONDS_BETWEEN_SAVES", 0)
            patch.setattr(cache.Writer, "__exit__", lambda *_: None)
        build(settings=SCORED)
    Path("fail").unlink()
    first = taken("score.log")
    build(settings=SCORED)
    assert first and sorted(first + taken("score.log")) == [*range(50)]


def marked(documents):
    log("step.log", documents)
    secret = os.environ.get("MY_API_KEY", "") + os.getenv("HUB_TOKEN", "") + os.getenv("OPENAI_KEY", "")
    setting = os.getenv("EOS_TOKEN", "") + os.getenv("SORT_KEY", "")
    return {"mark": [os.environ.get("MARK", "none") + setting + secret[:0]] * len(documents)}


def test_a_step_runs_again_when_a_variable_that_it_read_changes(monkeypatch):
    write("a.jsonl", range(5))
    monkeypatch.setenv("OPENAI_KEY", "the-first-key-of-two")

    def run(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        build(steps=[marked], until="filter")
        return len(taken("step.log")), published("out", "text")[0]["mark"][:4]

    assert run() == (5, "none")
    assert run(MARK="blue", MY_API_KEY="key-one-of-two") == (5, "blue")
    assert run(MY_API_KEY="key-two-of-two", HUB_TOKEN="token-value", UNREAD="1") == (0, "blue")
    assert run(OPENAI_KEY="the-second-key-of-two") == (0, "blue")
    assert run(MARK="pink") == run(EOS_TOKEN="</s>") == run(SORT_KEY="date") == (5, "pink")
    assert not any(secret in everything_in("out") for secret in ("of-two", "token-value"))


@pytest.mark.parametrize(
    ("file", "redone"),
    [
        ("stages/filter/private/secrets.py", "filter"),
        ("stages/filter/quality/notices.toml", "filter"),
        ("stages/extract/html/model.npz", "extract"),
        ("stages/extract/pdf/document.py", "extract"),
        ("stages/score/classifier/builtin.npz", "score"),
    ],
)
def test_an_upgrade_redoes_the_stages_that_use_what_changed(monkeypatch, file, redone):
    write("a.jsonl", range(10))
    build()
    checksum = code_digest._checksum
    monkeypatch.setattr(
        code_digest, "_checksum", lambda path: checksum(path) + b"new" * str(path).endswith(file)
    )
    again = [stage.name for stage in build().stages if not stage.reused]
    assert redone in again and "dedup" not in again


def test_an_upgraded_library_changes_the_digest_under_its_package_name(monkeypatch):
    def digest(**versions):
        monkeypatch.setattr(code_digest, "version", lambda name: versions.get(name.replace("-", "_"), "1"))
        monkeypatch.setattr(code_digest, "_version", uncached)
        return code_digest.code_digest(["webtext.pipeline.stages.filter.stage"])

    uncached = code_digest._version.__wrapped__
    assert len({digest(), digest(regex="2"), digest(fasttext_community="2")}) == 3


def test_a_stage_sees_only_the_settings_that_it_declares():
    visible = visible_settings(Settings(), ["dedup", "shards.seed"])
    assert (visible.dedup, visible.shards.seed) == (Settings().dedup, 0)
    for path in ("vocab", "shards.tokens", "source_names"):
        with pytest.raises(AttributeError, match=f"reads {path}, which it does not declare"):
            eval(f"visible.{path}")


CHANGES = [
    {"filter.gopher_quality.min_words": 150},
    {"filter.mask_pii": False},
    {"extract.columns": []},
    {"links.block_domains": ["site3.org"]},
    {"dedup.threshold": 0.3},
    {"dedup.threshold": None},
    {"dedup.passage_words": 20},
    {"select.by": "quality", "select.top": 0.7},
    {"select.where": "length(text) % 3 > 0"},
    {"select.tokens": 8000},
    {"vocab.size": 280},
    {"shards.seed": 3},
    {"shards.tokens": 9000},
    {"shards.validation_fraction": 0.2},
    SCORED,
]


class Killed(BaseException):
    pass


def contents(output):
    folders = ("tokens", "text", "tokenizer", "ledger", "measures")
    return {
        path.relative_to(output): path.read_bytes()
        for name in folders
        for path in Path(output, name).iterdir()
    }


@pytest.mark.parametrize("seed", range(int(os.environ.get("WEBTEXT_TEST_SEEDS", 3))))
def test_any_history_gives_the_bytes_of_a_fresh_build(monkeypatch, seed):
    rng, settings, run_task = random.Random(seed), {}, support.run_task

    def write_one(name):
        fields = rng.choice([{}, {}, {"year": 1999}, {"year": "c. 1850", "by": "jo@firm.com"}])
        write(name, rng.choices(range(120), k=rng.randint(10, 25)), **fields)  # some come twice

    def kill_after(count):
        def run(order, supervisor):
            if not next(left, 0):
                raise Killed
            return run_task(order, supervisor)

        left = iter(range(count, 0, -1))
        return run

    for name in "bd":
        write_one(f"{name}.jsonl")
    build()
    for _ in range(4):
        for action in rng.sample(["write", "write", "delete", "set", "set", "remove", "kill"], 3):
            files = sorted(Path("in").iterdir())
            if action == "write":
                write_one(f"{rng.choice('abcdef')}.jsonl")
            elif action == "delete" and len(files) > 2:
                rng.choice(files).unlink()
            elif action == "set":
                settings = dict(rng.choice(CHANGES), **rng.choice([{}, settings]))
            elif action == "remove" and os.path.exists("out/manifest.json"):
                remove("out", urls=[rng.choice(published("out", "text"))["url"]])
            elif action == "kill":
                with monkeypatch.context() as patch, contextlib.suppress(Killed):
                    patch.setattr(support, "run_task", kill_after(rng.randrange(30)))
                    build(settings=settings | rng.choice([{}, *CHANGES]), replace=True)
        build(settings=settings, replace=True)
        shutil.rmtree("fresh", ignore_errors=True)
        shutil.copytree(
            "out/private", "fresh/private", ignore=shutil.ignore_patterns("work", "runs")
        )  # takedowns
        build("fresh", settings)
        assert contents("out") == contents("fresh")

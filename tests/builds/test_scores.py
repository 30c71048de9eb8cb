"""The score stage, in whole builds."""

import json
import os
import random
import shutil

import numpy as np
import pyarrow as pa
import pytest
from support import everything_in, prose, published

import webtext
from webtext.pipeline.common import fasttext_models
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.stages.score import finding
from webtext.pipeline.stages.score.classifier.builtin import builtin_scores
from webtext.schemas import tables
from webtext.schemas.errors import UsageError, WebtextError

pytestmark = pytest.mark.slow

GERMAN = (
    "Der Zug nach Hamburg fährt heute leider nicht, weil ein Baum auf die Gleise gefallen ist. "
    "Die Reisenden werden gebeten, mit dem Bus weiterzufahren oder auf den nächsten Morgen zu warten."
)


@pytest.fixture
def build(tmp_path, in_process, monkeypatch):
    """Builds from two sources, so that there are several parts. Returns the rows of text/."""
    rows = [{"text": f"mark{n}x {text}", "topic": "mine", "size": n} for n, text in enumerate(prose(24))]
    for name, some in ("a", [*rows[:12], {"text": GERMAN}]), ("b", rows[12:]):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, some)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("webtext.pipeline.stages.score.computing.MOST_ROWS", 5)

    def run(until="score", **scores):
        settings = {"sources.a.text": "a.jsonl", "sources.b.text": "b.jsonl", "scores": scores}
        run.manifest = webtext.build("out", preset="as-is", settings=settings, until=until, workers=2)
        return published("out", "text")

    return run


@pytest.fixture
def counted(tmp_path):
    """A module whose functions log their calls."""
    (tmp_path / "counted.py").write_text(
        "def _log(name, documents):\n"
        "    print(name, file=open('calls.txt', 'a'))\n"
        "    return documents['text'].to_pylist()\n"
        "def length(documents):\n"
        "    return list(map(len, _log('length', documents)))\n"
        "class First:\n"
        "    def __call__(self, documents):\n"
        "        return [text.split()[0] for text in _log('first', documents)]\n"
    )

    def calls():
        (log := tmp_path / "calls.txt").touch()
        names = set(log.read_text().split())
        log.unlink()
        return names

    return calls


def test_each_document_gets_its_own_built_in_scores(build, command):
    rows = build()
    assert len(rows) == 25
    for row in rows:
        scores = {name: row[name] for name in tables.SCORES.names}
        alone = builtin_scores(pa.table({"text": [row["text"]], "language": [row["language"]]}))
        assert [scores] == alone.to_pylist()
        assert row["text"] == GERMAN or row["input_topic"] == "mine"
    row = next(row for row in rows if row["spam"])
    assert f"quality {row['quality']:.3f}, spam" in command("explain", "out", row["id"])[1]


def test_the_defaults_drop_spam_and_pornography_and_keep_what_resembles_them(tmp_path, in_process):
    texts = {
        "spam": "Discovering a Great Roofing Technique to Get Your Service. There are numerous sorts of "
        "providers that a person can easily discover on the web nowadays, as well as it is actually crucial "
        "to pick the most effective one. You ought to additionally make certain that you comprehend every "
        "one of the kinds of solutions that they provide. Consequently, it is essential that you do your "
        "research study prior to you choose. This will certainly aid you to locate the ideal firm.",
        "adult": "Watch free porn videos and hot xxx sex movies on the best tube of the web. Horny milfs, "
        "busty amateur sluts and naked cam girls are waiting for you with new hardcore clips that we add "
        "every day. Join now to see all of the HD porn galleries, and chat live with the sexy babes who love "
        "to fuck. You must be 18 or older to enter this site.",
        "health": "Genital herpes is a common infection that is passed on through vaginal, anal and oral "
        "sex. It causes small blisters on the penis, the vulva or around the anus, which burst and leave "
        "sores. There is no cure, but tablets from a sexual health clinic shorten an outbreak. Condoms lower "
        "the risk to a partner, and it is best to avoid sex until the sores have healed.",
        "fiction": "He kissed her on the stairs, and she let him, though the lodger was still awake. In the "
        "bedroom she undressed with her back to the lamp. They had been lovers for a year, and she had never "
        "told him about the child. Afterwards he slept with his hand on her breast, and she lay listening to "
        "the trains until the window turned grey.",
    }
    source = tmp_path / "in.jsonl"
    source.write_text("\n".join(json.dumps({"id": name, "text": text}) for name, text in texts.items()))
    webtext.build(tmp_path / "out", text=source, until="select")
    fates = {row["source_id"]: row["reason"] for row in published(tmp_path / "out", "ledger")}
    assert fates == {"spam": "spam", "adult": "adult", "health": "kept", "fiction": "kept"}


def test_one_more_score_computes_nothing_twice(build, counted):
    build(size={"model": "counted:length"})
    assert counted() == {"length"}
    rows = build(first={"model": "counted:First"}, size={"model": "counted:length"})
    assert counted() == {"first"}
    assert all((row["size"], row["first"]) == (len(row["text"]), row["text"].split()[0]) for row in rows)
    assert {row["input_size"] for row in rows} == {*range(24), None}
    assert any("`input_size`" in note for stage in build.manifest.stages for note in stage.notes)


def test_a_removed_document_leaves_no_score_and_the_rest_keep_theirs(build, counted):
    scores = {"first": {"model": "counted:First"}}
    [gone] = [row for row in build(**scores) if row["first"] == "mark3x"]
    remove("out", ids=[gone["id"]])
    for rows in published("out", "text"), build(**scores):
        assert len(rows) == 24 and all(row["text"].startswith(row["first"]) for row in rows)
        assert "mark3x" not in everything_in("out")


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ({"Quality": {"model": "a.jsonl"}}, "a column of that name"),
        ({"x": {"label": "hq"}}, "scores.x.model is not set"),
        ({"x": {"model": "a.jsonl"}}, "neither a model from"),
        ({"x": {"model": "missing.model"}}, "is no file"),
        ({"x": {"model": "no_such_module:f"}}, "can't load"),
        ({"x": {"model": len, "label": "hq"}}, "takes no label"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(build, scores, message):
    with pytest.raises(UsageError, match=message):
        build(**scores)
    assert not os.path.exists("out")


def test_a_function_must_give_a_value_for_each_document(build):
    with pytest.raises(WebtextError, match="returned 1 values of 'x' for 5 documents"):
        build(x={"model": lambda documents: [1.0]})


@pytest.fixture(scope="module")
def fasttext_file(tmp_path_factory):
    fasttext = pytest.importorskip("fasttext")
    folder, chance = tmp_path_factory.mktemp("fasttext"), random.Random(0)
    lines = [f"__label__{chance.choice(['cc', 'hq'])} {text}" for text in prose(40)]
    (folder / "train.txt").write_text("\n".join(lines))
    options = {"wordNgrams": 2, "bucket": 500, "dim": 8, "epoch": 20, "lr": 1, "thread": 1, "verbose": 0}
    fasttext.train_supervised(str(folder / "train.txt"), **options).save_model(str(folder / "model.bin"))
    return folder / "model.bin"


@pytest.mark.parametrize("large_bytes", [1, finding.LARGE_BYTES], ids=["shared by forks", "small"])
def test_fasttext_scores_are_the_library_s_own(build, fasttext_file, monkeypatch, large_bytes):
    monkeypatch.setattr(finding, "LARGE_BYTES", large_bytes)
    rows = build(hq={"model": fasttext_file, "label": "hq"}, best={"model": fasttext_file})
    model = pytest.importorskip("fasttext").load_model(str(fasttext_file))
    for row in rows:
        labels, chances = model.predict(row["text"], k=2)
        assert row["hq"] == np.float32(chances[labels.index("__label__hq")])
        assert f"__label__{row['best']}" == labels[0]
    assert len({row["hq"] for row in rows}) > 20


def test_a_wrong_label_lists_the_right_ones(build, fasttext_file):
    with pytest.raises(UsageError, match=r"no 'good'. It has (cc, hq|hq, cc)"):
        build(x={"model": fasttext_file, "label": "good"})


def test_the_preset_dclm_finds_its_model_by_hub_name(corpus, fasttext_file, tmp_path, in_process):
    """An earlier run's copy stands in for the download."""
    copy = fasttext_models.path_of("mlfoundations/fasttext-oh-eli5", str(tmp_path / "out"))
    webtext.build(tmp_path / "out", text=corpus, until="extract")
    os.makedirs(os.path.dirname(copy))
    shutil.copy(fasttext_file, copy)
    webtext.build(tmp_path / "out", text=corpus, preset="dclm", until="score")
    assert len({row["dclm"] for row in published(tmp_path / "out", "text")}) > 20


@pytest.mark.parametrize(
    ("settings", "is_scored"),
    [
        ({}, False),
        ({"shards.builtin_scores": True}, True),
        ({"select.max_spam": 0.99}, True),
        ({"splits.best.by": "Quality", "splits.best.top": 0.5}, True),
    ],
)
def test_as_is_computes_only_the_scores_that_a_setting_reads(
    tmp_path, corpus, in_process, settings, is_scored
):
    webtext.build(tmp_path / "out", text=corpus, preset="as-is", settings={"vocab.size": 300} | settings)
    assert ("quality" in published(tmp_path / "out", "text")[0]) == is_scored

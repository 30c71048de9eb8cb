"""What reads or changes a build must be right on one that has repeated documents and cut passages."""

import json
import random
import shutil
from collections import Counter

import lxml.html
import numpy as np
import pytest
from dedup.plain_words import fresh, ngrams
from support import everything_in, published, run_stages

import webtext
from webtext import api, cli
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.overlap import overlap_stage
from webtext.pipeline.corpus.verify import problems
from webtext.pipeline.engine.build import Build
from webtext.pipeline.stages.shards import mix

NOTICE = " ".join(fresh(random.Random(0), 25)) + "."
SETTINGS = {
    "filter": {"rules": [], "languages": []},
    "dedup.passage_words": 20,
    "select": {"tokens": 60_000, "by": "merit", "where": "merit >= 0.05", "max_spam": 1, "max_adult": 1},
    "vocab.size": 300,
    "shards": {"tokens": 25_000, "validation_fraction": 0.1},
}


def merit(id):
    return random.Random(id).random()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("finished"), random.Random(1)
    for name, count in ("big", 200), ("small", 30):
        with (folder / name).with_suffix(".jsonl").open("w") as file:
            for id in (f"{name}{number}" for number in range(count)):
                text = f"{' '.join(fresh(rng, 40))}. {NOTICE} The {id} text ends here."
                print(json.dumps({"id": id, "text": text, "merit": merit(id)}), file=file)
    sources = {
        "big": {"text": [folder / "big.jsonl"]},
        "small": {"text": [folder / "small.jsonl"], "epochs": 9},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "run_job", lambda build, stages, **_: run_stages(build, *stages).records)
        webtext.build(folder / "out", settings=SETTINGS | {"sources": sources}, progress=False)
    return folder / "out"


@pytest.fixture
def command(capsys):
    def run(*arguments):
        assert cli.main(list(map(str, arguments))) == 0
        return capsys.readouterr().out

    return run


def most_repeated(folder):
    rows = published(folder, "text")
    id, uses = Counter(row["id"] for row in rows if NOTICE not in row["text"]).most_common(1)[0]
    assert uses > 2
    return next(row for row in rows if row["id"] == id), uses


def check_whole(folder):
    """The manifest, the ledger, the report and the Loader agree with the shards."""
    dataset = Dataset.open(folder)
    assert problems(dataset) == []
    count = sum(file.rows for file in dataset.manifest.files_in("text", "train"))
    texts, tokens = published(folder, "text"), published(folder, "tokens")[:count]
    by_source = Counter()
    for text, row in zip(texts, tokens, strict=False):
        by_source[text["source"]] += len(row["input_ids"])
    counts = next(stage.counts for stage in dataset.manifest.stages if stage.name == "shards")
    assert mix.tokens_by("source", counts) == by_source
    page = lxml.html.parse(folder / "report.html").getroot()
    assert f"small: {by_source['small'] / by_source.total():.1%}" in page.xpath("//text/text()")
    held_out = {passage for row in texts[count:] for passage in ngrams(row["text"], 20)}
    assert held_out and not any(held_out.intersection(ngrams(row["text"], 20)) for row in texts[:count])
    stream = np.concatenate([row["input_ids"] for row in tokens])
    inputs = np.concatenate([x.ravel() for x, _ in webtext.Loader(folder, context=50, shuffle=False)])
    assert len(stream) - len(inputs) <= 400 and (inputs == stream[: len(inputs)]).all()
    return stream


def test_the_loader_and_exports_have_every_copy(original, tmp_path, command):
    stream = check_whole(original)
    command("export", original, "--format", "nanogpt", "-o", tmp_path / "bin")
    assert np.array_equal(np.fromfile(tmp_path / "bin/train.bin", np.uint16), stream)
    command("export", original, "--format", "jsonl", "-o", tmp_path / "lines")
    exported = everything_in(tmp_path / "lines")
    row, uses = most_repeated(original)
    assert exported.count(row["text"]) == uses


def test_explain_tells_of_the_cut_and_the_repeats(original, command):
    row, uses = most_repeated(original)
    story = " ".join(command("explain", original, row["source_id"], "--text").split())
    assert f"cut {len(NOTICE) + 1} of {len(row['text']) + len(NOTICE) + 1} bytes" in story
    assert f"trained on {uses} times" in story and row["text"] in story and story.count("in row") == 1
    dropped = next(each for each in published(original, "ledger") if each["reason"] == "select_tokens")
    story = command("explain", original, dropped["id"], "--text")
    assert f"merit {merit(dropped['source_id']):.6g}" in story and f"The {dropped['source_id']} text" in story


def test_remove_takes_every_copy(original, tmp_path, command):
    folder = shutil.copytree(original, tmp_path / "out")
    row, uses = most_repeated(folder)
    command("remove", folder, "--id", row["id"])
    assert row["text"][:40] in everything_in(original) and row["text"][:40] not in everything_in(folder)
    assert len(published(folder, "text")) == len(published(original, "text")) - uses
    assert Dataset.open(folder).manifest.kept == Dataset.open(original).manifest.kept - 1
    check_whole(folder)


def test_a_later_build_is_compared_with_each_document_once(original, tmp_path, build):
    row, _ = most_repeated(original)
    own = " ".join(fresh(random.Random(2), 200))
    texts = {"same": row["text"], "quoting": f"{row['text']} {own}"}
    (path := tmp_path / "later.jsonl").write_text(
        "\n".join(json.dumps({"id": id, "text": text}) for id, text in texts.items())
    )
    build({"dedup": {"against": [original], "threshold": 0.7, "passage_words": 20}}, text=path, until="dedup")
    ledger = {each["source_id"]: each for each in published(tmp_path / "out", "ledger")}
    assert (ledger["same"]["reason"], ledger["same"]["duplicate_of"]) == ("in_earlier_build", row["id"])
    assert [each["text"] for each in published(tmp_path / "out", "text")] == [own]

    stage = overlap_stage(Dataset.open(original), [str(path)], worst=5)
    [overlap] = run_stages(Build(output=str(tmp_path / "overlap")), stage).current.facts["overlaps"]
    assert str(overlap).count(row["id"]) == 1


def test_the_report_draws_each_score_with_its_cuts_and_kept_samples(original):
    page, ledger = lxml.html.parse(original / "report.html").getroot(), published(original, "ledger")
    figure = page.xpath("//figure[figcaption/h3 = 'merit']")[0]
    kept = sorted(
        merit(row["source_id"]) for row in ledger if row["reason"] == "kept" and row["source"] == "big"
    )
    cut = next(stage for stage in Dataset.open(original).manifest.stages if stage.name == "budget").facts
    assert figure.xpath("figcaption/code/text()") == [
        f"cut at {cut['big.cuts']['tokens']:.6g} (select.tokens)",
        "cut at 0.05 (select.where)",
    ]
    values = list(map(float, figure.xpath(".//summary/b/text()")))
    assert len(values) == 5 and (values[0], values[-1]) == (round(kept[-1], 3), round(kept[0], 3))
    fates = {row["id"]: row["select.reason"] for row in published(original, "measures") if "select.by" in row}
    assert fates == {row["id"]: row["reason"] for row in ledger}
    assert not any(
        f"The {row['source_id']} text" in page.text_content() for row in ledger if row["reason"] != "kept"
    )

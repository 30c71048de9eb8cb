"""The card, the loader, verify, remove and the report know the splits of `[splits.NAME]`."""

import lxml.html
import pytest
import yaml
from msgspec.structs import replace
from support import everything_in, prose, published, write_jsonl

import webtext
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.corpus.verify import problems

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_charts")]

SETTINGS = {
    "vocab.size": 300,
    "shards.tokens": 4000,
    "select.by": "quality",
    "select.top": 0.5,
    "splits.train2.top": 1.0,
    "splits.train2.copies": "case when rank > 0.8 then 2 else 1 end",
    "splits.no.top": 1.0,
    "splits.no.by": "-quality",
    "splits.no.tokens": 8000,
    "splits.no.group": "words > 180",
    "splits.no.weights": {"true": 3, "*": 1},
}


@pytest.fixture
def built(tmp_path, in_process):
    webtext.build(tmp_path / "out", text=write_jsonl(tmp_path / "in.jsonl", prose(60)), settings=SETTINGS)
    return tmp_path / "out"


def ids_by_split(folder):
    dataset, rows = Dataset.open(folder), iter(published(folder, "text"))
    found = {split: [] for split in dataset.manifest.splits}
    for file in dataset.manifest.files_in("text"):
        found[file.series] += [next(rows)["id"] for _ in range(file.rows)]
    return found


def test_the_card_the_loader_the_report_and_the_recipe_know_them(built, tmp_path):
    manifest = Dataset.open(built).manifest
    assert manifest.splits == ["train", "train2", "no", "validation"] and problems(Dataset.open(built)) == []
    for config in yaml.safe_load((built / "README.md").read_text().split("---\n")[1])["configs"]:
        files = {each["split"]: len([*built.glob(each["path"])]) for each in config["data_files"]}
        assert files == {split: len(manifest.files_in("text", split)) for split in manifest.splits}
    loader = webtext.Loader(built, "train2", context=1, batch_size=1)
    assert len(loader) == manifest.tokens("train2") - 1 > manifest.tokens("train")
    titles = "\n".join(lxml.html.parse(built / "report.html").xpath("//figcaption/h3/text()"))
    assert "of those asked (grey), in no" in titles and "to the best, in train2" in titles
    again = webtext.build(tmp_path / "again", config=built / "recipe.toml", text=tmp_path / "in.jsonl")
    assert again.files_in("tokens") == manifest.files_in("tokens")


def test_a_takedown_reaches_every_split_and_every_count(built):
    before = ids_by_split(built)
    repeated = next(each for each in before["train"] if before["train2"].count(each) == 2)
    gone = [repeated, min(set(before["train2"]) - set(before["train"])), before["no"][0]]
    texts = [row["text"] for row in published(built, "text") if row["id"] in gone]
    remove(built, ids=gone)
    assert ids_by_split(built) == {
        split: [each for each in ids if each not in gone] for split, ids in before.items()
    }
    content, dataset = everything_in(built), Dataset.open(built)
    assert problems(dataset) == [] and not any(text in content for text in texts)
    [counts] = (stage.counts for stage in dataset.manifest.stages if stage.name == "shards")
    for split in dataset.manifest.splits:
        assert counts[f"{split}_tokens"] == dataset.manifest.tokens(split)
        assert counts[f"{split}_documents"] == dataset.manifest.rows("text", split)
    assert counts["mix.language.en"] == dataset.manifest.tokens("train")


def test_verify_sees_a_ledger_that_points_at_the_wrong_split(built):
    dataset = Dataset.open(built)
    splits = dict(reversed(dataset.manifest.settings["splits"].items()))
    reordered = replace(dataset.manifest, settings=dataset.manifest.settings | {"splits": splits})
    assert "does not hold the documents" in problems(Dataset(dataset.folder, reordered))[0]

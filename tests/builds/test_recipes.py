"""A build goes on from its own recipe, and a colleague makes it again from the published one."""

import hashlib
import json
import shutil
import tomllib

import pytest
import yaml
from support import everything_in, prose, published, write_jsonl

import webtext
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.stages.publish.recipe import checksums

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_charts")]

SETTINGS = {
    "vocab.size": 300,
    "select.by": "quality",
    "filter.min_words": 20,
    "filter.benchmarks": ["zzfolder/quiz.txt"],
    "links.block_domains": ["@zzfolder/blocked.txt", "spam.net"],
    "crawl.contact": "zzme@uni.edu",
    "sources.notes.text": ["zzfolder/notes"],
    "sources.notes.filter.min_words": 50,
}


@pytest.fixture
def home(tmp_path, monkeypatch, in_process):
    """The working folder, with inputs in a folder whose name must not be published."""
    folder = tmp_path / "home/zzfolder"
    (folder / "notes").mkdir(parents=True)
    for month in (1, 2):
        write_jsonl(folder / f"month-{month}.jsonl", prose(15, seed=month))
    for number, text in enumerate(prose(3, seed=3)):
        (folder / f"notes/zznote{number}.txt").write_text(text)
    (folder / "quiz.txt").write_text(prose(15, seed=1)[0][:120])
    (folder / "blocked.txt").write_text("ads.net\n")
    monkeypatch.chdir(folder.parent)
    return folder.parent


def shards(folder):
    return {file.path: file.sha256 for file in Dataset.open(folder).manifest.files_in("tokens")}


def test_it_goes_on_from_any_folder_and_says_what_changed(home, tmp_path, command, monkeypatch):
    given = {"text": "zzfolder/month-*.jsonl", "sample": 0.9}
    webtext.build("out", **given, settings=SETTINGS)
    webtext.build("fresh", **given, settings=SETTINGS | {"select.top": 0.5, "shards.seed": 1})
    monkeypatch.chdir(tmp_path)
    assert command("build", "-o", home / "out", "--set", "select.where=zz")[0] != 0  # and is not remembered
    assert "select.top = 0.5 (was 1.0)" in command("build", "-o", home / "out", "--set", "select.top=0.5")[1]
    assert (
        "run's: shards.seed = 1 (was 0)\n"
        in command("build", "-o", home / "out", "--set", "shards.seed=1")[1]
    )
    assert shards(home / "out") == shards(home / "fresh")
    assert "is up to date" in command("build", "-o", home / "out")[2]
    assert "there is no input" in command("build", "-o", "elsewhere")[2]


def test_none_clears_a_remembered_split_or_cut(home, command):
    settings = {"splits.best.top": 0.2, "select.top": ".4"}
    assert webtext.build("out", text="zzfolder/month-1.jsonl", until="select", settings=settings).kept == 6
    assert command("build", "-o", "out", "--set", "splits.best=none", "--set", "select.top=none")[0] == 0
    manifest = Dataset.open("out").manifest
    assert manifest.kept == 15 and "best" not in manifest.splits and not manifest.recipe.settings


def test_a_colleague_gets_the_same_shards_or_the_name_of_the_file_that_differs(
    home, tmp_path, command, monkeypatch
):
    webtext.build("out", text="zzfolder/month-*.jsonl", settings=SETTINGS)
    text = (recipe := home / "out/recipe.toml").read_text()
    assert "zz" not in text and str(tmp_path) not in everything_in(home / "out", private=False)
    assert hashlib.sha256((home / "zzfolder/month-1.jsonl").read_bytes()).hexdigest() in text
    assert tomllib.loads(text)["vocab"] == {"size": 300} and "dedup" not in tomllib.loads(text)

    monkeypatch.chdir(theirs := shutil.copytree(home / "zzfolder", tmp_path / "theirs"))
    assert command("build", "--config", recipe, "-o", "again")[0] == 0
    assert shards("again") == shards(home / "out")
    for name in ("month-2.jsonl", "notes/zznote1.txt", "quiz.txt", "blocked.txt"):
        content = (theirs / name).read_bytes()
        (theirs / name).write_bytes(content.replace(b"s", b"z", 1))
        status, _, message = command("build", "--config", recipe, "-o", "other")
        assert status == 2 and f"{name.rpartition('/')[2]} differs" in message
        (theirs / name).write_bytes(content)
    (theirs / "month-2.jsonl").unlink()
    assert "month-2.jsonl is missing" in command("build", "--config", recipe, "-o", "other")[2]
    (theirs / "month-1.jsonl").unlink()
    assert "made from month-1.jsonl, month-2.jsonl" in command("build", "--config", recipe, "-o", "other")[2]
    assert not (theirs / "other").exists()


def test_many_files_share_one_checksum_that_sees_their_contents(home, monkeypatch):
    monkeypatch.setattr(checksums, "MOST_FILES", 2)
    monkeypatch.chdir("zzfolder")
    assert len(webtext.build("out", text="notes", until="extract").recipe.files) == 1
    note = home / "zzfolder/notes/zznote1.txt"
    note.write_text(note.read_text().swapcase())
    with pytest.raises(webtext.UsageError, match="one of 3 files differs"):
        webtext.build("again", config="out/recipe.toml")


def test_going_on_from_relative_paths_changes_nothing(home, command, monkeypatch):
    monkeypatch.chdir("zzfolder")
    settings = {"filter.benchmarks": "quiz.txt", "sources.notes.text": "notes"}
    webtext.build("out", text="month-1.jsonl", until="filter", settings=settings)
    assert "is up to date" in command("build", "-o", "out")[2]


def test_a_folder_with_brackets_in_its_name_is_not_published(home, monkeypatch):
    monkeypatch.chdir((home / "zzfolder").rename(home / "zzfolder [2024]"))
    settings = {"filter.benchmarks": "quiz.txt"}
    recipe = webtext.build("out", text=["month-1.jsonl", "notes"], until="filter", settings=settings).recipe
    assert "zzfolder" not in everything_in("out", private=False)
    assert recipe.inputs == {"text": ["month-1.jsonl", "notes"]}
    assert "quiz.txt" in {file.name for file in recipe.files}


def test_a_recipe_carries_takedowns_and_stands_in_for_private(home, monkeypatch, capsys):
    monkeypatch.chdir("zzfolder")
    webtext.build("out", text=["month-1.jsonl", "notes"], until="filter")
    remove("out", ids=["zznote1.txt"])
    assert "zznote1" not in everything_in("out", private=False)
    assert webtext.build("again", config="out/recipe.toml").kept == 17
    assert "the shards will differ" in capsys.readouterr().err
    assert webtext.build("third", config="again/recipe.toml").kept == 17
    assert "differ" not in capsys.readouterr().err
    shutil.rmtree("out/private")
    assert webtext.build("out", until="dedup").kept == 17


def drop_none(documents):
    return {}


def keep_all(task):
    for documents in task.batches():
        task.keep(documents)


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"steps": [drop_none]}, "steps="),
        ({"settings": {"filter.steps": [drop_none]}}, "filter.steps"),
        ({"stages": [webtext.Stage("mine", phases=[keep_all], after="filter")]}, "the stage mine"),
        ({"settings": {"crawl.proxy": "http://me:zzsecret@127.0.0.1:9"}}, "crawl.proxy"),
    ],
)
def test_it_never_goes_on_without_an_object_or_a_secret(home, given, named):
    webtext.build("out", text="zzfolder/month-1.jsonl", until="dedup", **given)
    assert "zzsecret" not in everything_in("out")
    with pytest.raises(webtext.UsageError, match=named):
        webtext.build("out")
    assert webtext.build("out", **given).kept == 15
    if named != "crawl.proxy":
        with pytest.raises(webtext.UsageError, match=named):
            webtext.build("again", config="out/recipe.toml")


def test_the_card_has_tags_licences_and_only_the_changed_settings(home):
    licenses = ["CC-BY-4.0"] * 6 + ["<b>|mine"] + [None] * 3
    rows = [{"id": n, "text": text, "license": licenses[n]} for n, text in enumerate(prose(10))]
    (home / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    webtext.build("out", text="in.jsonl", until="filter", settings={"filter.min_words": 20})
    _, front, body = (home / "out/README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(front).items() >= {"language": ["en"], "size_categories": ["n<1K"]}.items()
    assert "| CC-BY-4.0 | 6 | 60.0% |\n| none declared | 3 | 30.0% |\n| \\<b\\>\\|mine | 1 | 10.0% |" in body
    assert body.endswith("    [filter]\n    min_words = 20\n")
    remove("out", ids=["6"])
    assert "mine" not in (home / "out/README.md").read_text() and len(published("out", "text")) == 9

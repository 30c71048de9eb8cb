"""The recipes in examples/, as they stand there, and what becomes of their answers and rewrites."""

import re
import shlex
from pathlib import Path
from string import Template

import pyarrow.parquet as pq
import pytest
from input_files import json_lines
from model_server import answered_ids
from support import everything_in, prose, published

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def follow(command, model):
    def run(script, texts, *settings):
        Path("texts").mkdir(exist_ok=True)
        records = ({"text": text, "url": f"https://site{n}.example/a"} for n, text in enumerate(texts))
        Path("texts/a.jsonl").write_bytes(json_lines(records))
        text = (EXAMPLES / script).read_text().replace("\\\n", "")
        for unless_there, line in re.findall(r"^(?:\[ -e (\S+) \] \|\| )?webtext (.*)", text, re.MULTILINE):
            if unless_there and Path(unless_there).exists():
                continue
            words = shlex.split(Template(line).substitute(here=EXAMPLES, SERVER=model.url, MODEL="judge"))
            small = [f"--set={each}" for each in ("vocab.size=300", *settings)]
            status, said = command(*words, *small * (words[0] == "build"))
            assert status == 0, said

    return run


def page_in(prompt):
    return re.search(r"<page>\n(.*)\n</page>", prompt, re.DOTALL)[1]


def test_grades_teach_a_classifier_to_choose(follow, model):
    texts = prose(150)
    wanted = [text.replace(" the ", " the tidal ").replace(" a ", " a sandy ") for text in texts[:30]]
    model.reply = lambda prompt: f"It has 2 parts.\nGrade: {4 if 'tidal' in page_in(prompt) else 1}"
    follow("grade_and_select.sh", [*wanted, *texts[30:]])
    assert sorted(row["text"] for row in published("corpus", "text")) == sorted(wanted)


@pytest.fixture
def rewritten(follow, model):
    """Runs the recipe with a model that gives each page a new text. Returns those, by the page's text."""
    rewrites, new_texts = {}, iter(prose(60, seed=1))
    model.reply = lambda prompt: rewrites.setdefault(page_in(prompt), next(new_texts))

    def run(*settings):
        follow("rewrite_and_mix.sh", prose(60), *settings)
        return rewrites

    return run


def test_the_best_pages_are_rewritten_once_and_mixed_in(rewritten, model):
    rewrites = rewritten("shards.validation_fraction=0")
    rows = published("corpus", "text")
    pages = {row["id"]: row for row in rows if row["source"] == "main"}
    assert len(pages) == 60 and len(rewrites) > 10
    assert rewrites.keys() == {row["text"] for row in pages.values() if row["quality"] > 0.6}
    mixed_in = [row for row in rows if row["source"] == "rewrites"]
    assert {pages[row["original_id"]]["text"]: row["text"] for row in mixed_in} == rewrites
    assert all(row["url"] == pages[row["original_id"]]["url"] for row in mixed_in)
    rewritten("shards.validation_fraction=0")
    assert len(model.asked) == len(rewrites) and published("corpus", "text") == rows


@pytest.mark.parametrize(
    ("option", "column"),
    [("--id", "id"), *(pytest.param(each, "url", marks=pytest.mark.slow) for each in ("--url", "--domain"))],
)
def test_a_takedown_takes_the_originals_answers_and_rewrites(rewritten, command, model, option, column):
    rewrites = rewritten("shards.validation_fraction=0")
    before = published("corpus", "text")
    page = next(row for row in before if row["text"] in rewrites)
    model.reply = lambda prompt: f"A note on this: {page_in(prompt)}"  # also on the rewrite
    asking = "--prompt", EXAMPLES / "grade.txt", "--server", model.url, "--model", "judge"
    assert command("ask", "corpus", *asking, "-o", "notes.parquet")[0] == 0
    assert pq.read_table("notes.parquet")["original_id"].to_pylist().count(page["id"]) == 2
    name = page[column].split("/")[2] if option == "--domain" else page[column]
    assert command("remove", "corpus", option, name)[0] == 0

    def is_gone():
        everything = everything_in("corpus")
        return not any(text[:300] in everything for text in (page["text"], rewrites[page["text"]]))

    assert is_gone() and len(answered_ids("corpus")) == len(before) - 2
    assert command("verify", "corpus")[0] == 0
    again = "--set=sources.rewrites.text=rewrites.parquet", "--set=shards.validation_fraction=0"
    assert command("build", "--text", "texts", *again, "--set=vocab.size=300", "-o", "corpus")[0] == 0
    assert is_gone() and len(published("corpus", "text")) == len(before) - 2
    assert command("ask", "corpus", *asking, "-o", "notes.parquet")[1].startswith("0 requests")
    assert page["id"] not in pq.read_table("notes.parquet")["original_id"].to_pylist()


def test_no_rewrite_is_held_out_and_none_of_a_held_out_page_is_trained_on(rewritten, command):
    rewritten("shards.validation_fraction=0")
    originals = {row["original_id"] for row in published("corpus", "text")} - {None}
    more = "sources.rewrites.text=rewrites.parquet", "shards.validation_fraction=0.4", "vocab.size=300"
    assert command("build", "--text", "texts", *(f"--set={each}" for each in more), "-o", "corpus")[0] == 0
    train, validation = (
        pq.read_table(sorted(Path("corpus/text").glob(f"{name}*"))) for name in ("train", "valid")
    )
    held_out = set(validation["id"].to_pylist())
    assert originals & held_out and set(validation["source"].to_pylist()) == {"main"}
    assert set(train["original_id"].drop_null().to_pylist()) == originals - held_out


def test_every_training_split_is_asked_about_and_each_document_once(command, model):
    Path("in.jsonl").write_bytes(json_lines({"text": text, "n": n} for n, text in enumerate(prose(30))))
    settings = "select.where=n < 15", "splits.anneal.where=n between 10 and 24", "splits.anneal.copies=2"
    given = (f"--set={each}" for each in (*settings, "shards.validation_fraction=0.2", "vocab.size=300"))
    assert command("build", "--text", "in.jsonl", *given, "-o", "corpus")[0] == 0
    held_out = set(pq.read_table(sorted(Path("corpus/text").glob("validation-*")))["text"].to_pylist())
    options = f"--prompt prompt.txt --server {model.url} --model judge -o out.parquet"
    assert command("ask", "corpus", *options.split())[0] == 0
    assert held_out and sorted(model.paid) == sorted(set(prose(30)[:25]) - held_out)

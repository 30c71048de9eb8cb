"""`webtext classifier train`, and its models in a build."""

import json
import random
import re

import numpy as np
import pytest
from support import prose, published, write_jsonl

SEA = ["море", "корабль", "волна", "парус", "якорь", "шторм", "берег"]
KITCHEN = ["хлеб", "мука", "печь", "тесто", "соль", "масло", "сахар"]
COMMON = ["и", "в", "на", "это", "был", "очень", "когда", "потом", "снова", "там"]


def text_of(words, chance, count=8):
    return " ".join(chance.choices(words, k=count) + chance.choices(COMMON, k=40 - count))


@pytest.fixture
def scores_by(command, tmp_path):
    def run(model, texts, *settings):
        source, output = write_jsonl(tmp_path / "new.jsonl", texts), tmp_path / "scored"
        options = ["--preset", "as-is", "--until", "score", "--set", f"scores.x.model={model}", *settings]
        status, _, errors = command("build", "--text", source, "-o", output, *options)
        assert status == 0, errors
        found = {row["text"]: row["x"] for row in published(output, "text")}
        return [found[text] for text in texts]

    return run


def write_rows(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_good_text_is_told_from_a_build_in_any_language(command, scores_by, tmp_path):
    chance = random.Random(0)
    good = write_jsonl(tmp_path / "good.jsonl", [text_of(SEA, chance) for _ in range(40)])
    bad = write_jsonl(tmp_path / "bad.jsonl", [text_of(KITCHEN, chance) for _ in range(60)])
    assert (
        command("build", "--text", bad, "-o", tmp_path / "all", "--preset", "as-is", "--until", "filter")[0]
        == 0
    )
    model = tmp_path / "sea.model"
    status, output, _ = command("classifier", "train", "--good", good, "--bad", tmp_path / "all", "-o", model)
    assert status == 0 and "AUC 1.000" in output
    assert set(re.search(r"higher +(.*)", output)[1].split()[:7]) == set(SEA)
    sea, kitchen = scores_by(model, [text_of(SEA, chance), text_of(KITCHEN, chance)])
    assert 0 < kitchen < 0.2 < 0.8 < sea < 1


def test_a_small_good_side_weighs_as_much_as_a_large_bad_one(command, tmp_path):
    """The sides overlap, so by their sizes alone hardly any text would be likelier good than bad."""
    chance = random.Random(0)
    good = write_jsonl(tmp_path / "good.jsonl", [text_of(SEA, chance) for _ in range(50)])
    rest = [text_of(words, chance) for words in [SEA, KITCHEN, KITCHEN, KITCHEN] * 150]
    bad = write_jsonl(tmp_path / "bad.jsonl", rest)
    _, output, _ = command("classifier", "train", "--good", good, "--bad", bad, "-o", tmp_path / "model")
    wanted, others = map(int, re.search(r"keeps (\d+)% of the wanted and (\d+)%", output).groups())
    assert wanted >= 70 and others <= 35


def test_a_class_is_learned(command, scores_by, tmp_path):
    chance, classes = random.Random(0), {"sea": SEA, "kitchen": KITCHEN, "neither": COMMON}
    rows = [{"text": text_of(classes[name], chance), "meta": {"topic": name}} for name in [*classes] * 20]
    source, model = write_rows(tmp_path / "in.jsonl", rows), tmp_path / "model"
    assert command("classifier", "train", source, "--label", "meta.topic", "-o", model)[0] == 0
    texts = [text_of(words, chance) for words in classes.values()]
    assert scores_by(model, texts) == [*classes]
    sea, *others = scores_by(model, texts, "--set", "scores.x.label=sea")
    assert sea > 0.5 > max(others)


def test_a_number_is_learned(command, scores_by, tmp_path):
    chance = random.Random(0)
    rows = [{"text": text_of(SEA, chance, count), "n": 100 + count} for count in [*range(20)] * 8]
    source, model = write_rows(tmp_path / "in.jsonl", rows), tmp_path / "model"
    assert command("classifier", "train", source, "--label", "n", "-o", model)[0] == 0
    found = scores_by(model, [text_of(SEA, chance, count) for count in (2, 10, 18)])
    assert np.allclose(found, [102, 110, 118], atol=3.5)


def test_a_spreadsheet_s_true_and_false_give_a_probability(command, tmp_path):
    lines = [f'"{text}",{label}' for text, label in zip(prose(15), ["TRUE", "FALSE", " "] * 5, strict=True)]
    (source := tmp_path / "in.csv").write_text("\r\n".join(["text,good", *lines]), encoding="utf-8-sig")
    _, output, _ = command("classifier", "train", source, "--label", "Good", "-o", tmp_path / "model")
    assert output.startswith("Trained on 10 documents. The model gives `Good` as a probability.")


@pytest.mark.parametrize("label", ["meta.good", "META.Good"])
def test_the_label_s_case_is_ignored_in_each_file(command, tmp_path, label):
    rows = [(text, number % 2) for number, text in enumerate(prose(20))]
    first = write_rows(tmp_path / "a.jsonl", [{"text": t, "Meta": {"Good": y}} for t, y in rows[:10]])
    second = write_rows(tmp_path / "b.jsonl", [{"text": t, "meta": {"good": y}} for t, y in rows[10:]])
    _, output, _ = command("classifier", "train", first, second, "--label", label, "-o", tmp_path / "model")
    assert output.startswith("Trained on 20 documents.")


def test_labels_that_mean_nothing_get_no_good_score(command, tmp_path):
    chance = random.Random(0)
    source = write_rows(tmp_path / "in.jsonl", [{"text": t, "y": chance.random() < 0.5} for t in prose(400)])
    _, output, _ = command("classifier", "train", source, "--label", "y", "-o", tmp_path / "model")
    assert 0.3 < float(re.search(r"AUC (\S+),", output)[1]) < 0.7


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([None] * 12, "no document with a value in `y`"),
        ([1] * 12, "the same `y`"),
        ([0, 1], "at least 10"),
        ([1, 2, 3, "n/a"] * 3, "numbers, but also 'n/a'"),
        (["1,5", "2,5"] * 6, "write each as 1234.5"),
        ([[1, 2]] * 12, "one number or string"),
    ],
)
def test_labels_that_teach_nothing_are_refused(command, tmp_path, labels, message):
    rows = [{"text": text, "y": label} for text, label in zip(prose(12), labels, strict=False)]
    source = write_rows(tmp_path / "in.jsonl", rows)
    status, _, errors = command("classifier", "train", source, "--label", "y", "-o", tmp_path / "model")
    assert status and message in errors and not (tmp_path / "model").exists()


def test_an_input_is_not_overwritten(command, corpus):
    status, _, errors = command("classifier", "train", "--good", corpus, "--bad", corpus, "-o", corpus)
    assert status and "not one of our models" in errors

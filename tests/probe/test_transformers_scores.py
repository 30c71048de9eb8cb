"""Classifiers of the form of FineWeb-Edu's, with random weights, as scores."""

import json
import shutil

import pytest
from support import prose, published, run_stages, write_jsonl

from webtext import api, build
from webtext.pipeline.common import fasttext_models
from webtext.schemas.errors import UsageError

torch = pytest.importorskip("torch", reason="needs the environment of scripts/test-probe.sh")
transformers = pytest.importorskip("transformers", reason="needs the environment of scripts/test-probe.sh")

TEXTS = [*prose(9), "Short.", " ".join(prose(30, seed=1)), "Ünïcode 語\n\nand lines."]


def save_model(folder, labels):
    words = sorted({word for text in TEXTS for word in text.lower().split() if word.isalpha()})
    vocabulary = {word: id for id, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    transformers.BertTokenizer(vocabulary, model_max_length=512).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), id2label=dict(enumerate(labels)), initializer_range=0.5, **sizes
    )
    torch.manual_seed(0)
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(api, "run_job", lambda build, stages, **_: run_stages(build, *stages).records)


def scored(folder, scores):
    source = write_jsonl(folder / "in.jsonl", TEXTS)
    build(folder / "out", text=source, preset="as-is", settings={"scores": scores}, until="score", workers=2)
    return published(folder / "out", "text")


def test_scores_are_the_library_s_own(tmp_path):
    number, classes = (
        save_model(tmp_path / "a", ["score"]),
        save_model(tmp_path / "b", ["no", "maybe", "yes"]),
    )
    rows = scored(
        tmp_path,
        {"edu": {"model": number}, "yes": {"model": classes, "label": "yes"}, "best": {"model": classes}},
    )
    rate = transformers.pipeline("text-classification", number, function_to_apply="none", truncation=True)
    classify = transformers.pipeline("text-classification", classes, top_k=None, truncation=True)
    assert len({round(row["edu"], 3) for row in rows}) == len(TEXTS)
    for row in rows:
        chances = {each["label"]: each["score"] for each in classify(row["text"])[0]}
        assert row["edu"] == pytest.approx(rate(row["text"])[0]["score"], abs=1e-4)
        assert row["yes"] == pytest.approx(chances["yes"], abs=1e-4)
        assert row["best"] == max(chances, key=chances.get)


@pytest.mark.parametrize(("family", "positions"), [("Roberta", 32), ("MPNet", 32), ("Bert", 34)])
def test_a_tokenizer_that_states_no_length_gets_the_models(tmp_path, in_this_process, family, positions):
    save_model(folder := tmp_path / "model", ["score"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, model_max_length=int(1e30))
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=len(tokenizer), num_labels=1, max_position_embeddings=34, initializer_range=0.5, **sizes
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    model.save_pretrained(folder)
    rows = scored(tmp_path, {"x": {"model": folder}})
    longest = max(rows, key=lambda row: len(row["text"]))
    tokens = tokenizer(longest["text"], truncation=True, max_length=positions, return_tensors="pt")
    assert longest["x"] == pytest.approx(model(**tokens).logits.item(), abs=1e-4)


def test_the_preset_fineweb_edu_keeps_what_rounds_to_three(tmp_path, in_this_process):
    """An earlier run's copy stands in for the download."""
    source, output = write_jsonl(tmp_path / "in.jsonl", prose(40)), tmp_path / "out"
    build(output, text=source, until="extract")
    copy = fasttext_models.path_of("HuggingFaceFW/fineweb-edu-classifier", str(output)) + ".transformers"
    save_model(copy, ["score"])
    build(output, text=source, preset="fineweb-edu", until="score")
    scores = sorted(row["edu"] for row in published(output, "text"))
    model = transformers.AutoModelForSequenceClassification.from_pretrained(copy)
    model.classifier.bias.data += 2.5 - (scores[-10] + scores[-11]) / 2
    model.save_pretrained(copy)
    build(output, text=source, preset="fineweb-edu", until="select", redo="score")
    assert [round(min(5, row["edu"])) >= 3 for row in published(output, "text")] == [True] * 10


def test_a_model_that_would_give_random_scores_is_refused(tmp_path, in_this_process):
    folder = tmp_path / "model"
    save_model(folder, ["score"])
    bare = shutil.copytree(folder, tmp_path / "bare")
    config = json.loads((folder / "config.json").read_text())
    (bare / "config.json").write_text(json.dumps(config | {"architectures": ["BertForMaskedLM"]}))
    with pytest.raises(UsageError, match="not a text classifier"):
        scored(tmp_path, {"x": {"model": bare}})
    for path in [*folder.glob("tokenizer*"), *folder.glob("vocab*")]:
        path.unlink()
    with pytest.raises(UsageError, match="tokenizer"):
        scored(tmp_path, {"x": {"model": folder}})

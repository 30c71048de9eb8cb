import json
import math
import shutil
from collections import Counter
from itertools import chain

import pytest

from webtext.cli import main

torch = pytest.importorskip("torch", reason="needs the environment of scripts/test-probe.sh")
transformers = pytest.importorskip("transformers", reason="needs the environment of scripts/test-probe.sh")

FOREIGN = "すべての人間は、生まれながらにして自由である。\nВсе люди свободны. 🙂\n"


def probe(corpus, *options):
    return main(["probe", *map(str, (corpus, *options))])


def results(folder):
    return json.loads((folder / "probe.json").read_text())


@pytest.fixture(scope="module")
def trained(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    (text := folder / "foreign.txt").write_text(FOREIGN, encoding="utf-8")
    assert probe(corpus, "--size", "tiny", "--text", text, "-o", folder) == 0
    return folder


def test_it_learns_what_a_unigram_cannot(trained):
    found = results(trained)
    validation, curve = found["scores"][0], found["curve"]
    assert validation["bits_per_byte"] < 0.7 * validation["unigram_bits_per_byte"]
    assert (len(curve), curve[0]["step"], curve[-1]["step"]) == (11, 0, found["steps"])
    assert curve[-1]["validation_bits_per_byte"] < curve[0]["validation_bits_per_byte"] / 2
    assert found["epochs"] == pytest.approx(4, abs=0.1)
    assert len(found["sample"].split()) > 30


def test_the_baseline_is_the_train_splits_frequencies(trained, corpus, column):
    counts = Counter(chain(*column("input_ids")))
    total = counts.total() + json.loads((corpus / "manifest.json").read_text())["vocab_size"]
    bits = sum(math.log2(total / (counts[id] + 1)) for id in chain(*column("input_ids", "validation")))
    size = len("".join(column("text", "validation")).encode())
    validation = results(trained)["scores"][0]
    assert (validation["bytes"], validation["unigram_bits_per_byte"]) == (size, pytest.approx(bits / size))


def test_from_pretrained_gives_the_reported_score_in_any_script(trained):
    model = transformers.AutoModelForCausalLM.from_pretrained(trained)
    tokenizer = transformers.AutoTokenizer.from_pretrained(trained)
    ids = torch.tensor([[tokenizer.eos_token_id, *tokenizer(FOREIGN)["input_ids"], tokenizer.eos_token_id]])
    assert ids.numel() <= model.config.n_positions
    bits = model(ids, labels=ids).loss.item() * (ids.numel() - 1) / math.log(2)
    assert results(trained)["scores"][1]["bits_per_byte"] == pytest.approx(
        bits / len(FOREIGN.encode()), rel=0.01
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notepad.txt", FOREIGN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("powershell.txt", FOREIGN.encode("utf-16")),
        ("lines.jsonl", json.dumps({"id": 1, "text": FOREIGN}).encode() + b"\n\n"),
        ("lines.json", json.dumps({"text": FOREIGN}).encode()),
    ],
)
def test_the_saved_model_scores_a_text_however_it_was_saved(corpus, trained, tmp_path, capsys, name, content):
    (tmp_path / name).write_bytes(content)
    assert probe(corpus, "--score-only", "--text", tmp_path / name, "-o", trained) == 0
    rows = capsys.readouterr().out.splitlines()[1:]
    assert [row.split()[0] for row in rows] == [
        f"{score['bits_per_byte']:.3f}" for score in results(trained)["scores"]
    ]


def test_a_seed_decides_the_run_and_a_rerun_replaces_it(corpus, capsys):
    scores = []
    for seed in (0, 0, 1):
        assert probe(corpus, "--steps", 2, "--seed", seed) == 0
        scores.append(results(corpus / "private/probe")["scores"])
    assert scores[0] == scores[1] != scores[2]
    assert capsys.readouterr().out.replace("\n", "").isprintable()  # such a model's sample is any bytes
    assert main(["verify", str(corpus)]) == 0


def test_validation_is_cut_by_bytes(corpus, column):
    from webtext.pipeline.corpus.dataset import Dataset
    from webtext.probe.passages import validation_texts

    whole = "".join(column("text", "validation")).encode()
    for limit in range(2000, 2040):
        assert "".join(validation_texts(Dataset.open(corpus), limit)) == whole[:limit].decode(errors="ignore")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--text", "missing.txt"], 1, "missing.txt"),
        (["--text", "empty.txt"], 1, "holds no text"),
        (["--text", "latin.txt"], 1, "not UTF-8"),
        (["--text", "other.jsonl"], 1, "has no text in the field `text`"),
        (["--size", "gpt2"], 2, "takes 524,289"),
        (["--steps", "0"], 2, "at least 1"),
        (["--score-only"], 2, "no trained probe"),
        ([], 2, "config.json is not as webtext wrote it"),
    ],
)
def test_mistakes_are_found_before_training(corpus, tmp_path, monkeypatch, capsys, options, status, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("webtext.probe.probing.new_model", None)
    files = {
        "empty.txt": b"",
        "latin.txt": b"caf\xe9",
        "other.jsonl": b'{"body": ""}',
        "config.json": b"mine",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert probe(corpus, "-o", ".", *options) == status
    assert message in capsys.readouterr().err


def test_another_tokenizers_model_is_not_scored(corpus, trained, tmp_path, capsys):
    other = shutil.copytree(trained, tmp_path / "other")
    (other / "merges.txt").write_text("#version: 0.2\na b\n")
    assert probe(corpus, "--score-only", "-o", other) == 2
    assert "another tokenizer" in capsys.readouterr().err

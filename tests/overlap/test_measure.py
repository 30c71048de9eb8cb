import json
import random

from dedup import plain_words
from dedup.published import publish, snapshot
from support import documents, make_build, run_stages

from webtext.cli import main
from webtext.pipeline.corpus import text_slices
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.overlap import overlap_stage
from webtext.pipeline.engine import parts


def test_counts_are_those_of_plain_python(tmp_path, monkeypatch):
    for module in (text_slices, parts):
        monkeypatch.setattr(module, "piece_bytes", lambda total: 20_000)
    rng = random.Random(0)

    def texts(count):
        return [" ".join(rng.choices(["a", "B,", "c", "中"], k=rng.randint(1, 80))) for _ in range(count)]

    train, validation = documents(texts(450)), documents(texts(50))
    dataset = Dataset.open(publish(tmp_path / "corpus", train=train, validation=validation))
    files = {"first.txt": texts(40) * 2, "second.txt": texts(30)}
    files["second.txt"] += files["first.txt"][:5]
    for name, items in files.items():
        (tmp_path / name).write_text("\n".join(items))
    stage = overlap_stage(dataset, [str(tmp_path / name) for name in files], worst=3)
    assert len(stage.phases[0].over(None)) > 2
    overlaps = run_stages(make_build(tmp_path / "work"), stage).current.facts["overlaps"]

    held = {row["id"]: set(plain_words.ngrams(row["text"], 8)) for row in train.to_pylist()}
    in_train = set().union(*held.values())
    held |= {row["id"]: set(plain_words.ngrams(row["text"], 8)) for row in validation.to_pylist()}
    in_corpus = set().union(*held.values())
    for overlap, (name, items) in zip(overlaps, files.items(), strict=True):
        ngrams = [ngram for item in items for ngram in plain_words.ngrams(item, 8)]
        worst = sorted((-sum(ngram in own for ngram in ngrams), id) for id, own in held.items())[:3]
        assert overlap == {
            "name": name,
            "items": len(items),
            "short_items": sum(len(item.split()) < 8 for item in items),
            "ngrams": len(ngrams),
            "in_corpus": sum(ngram in in_corpus for ngram in ngrams),
            "in_train": sum(ngram in in_train for ngram in ngrams),
            "worst": [{"id": id, "source_id": None, "url": None, "ngrams": -count} for count, id in worst],
        }
        assert 0 < overlap["in_train"] < overlap["in_corpus"] < overlap["ngrams"]


def test_the_command(tmp_path, capsys):
    leaked, unseen, other = (" ".join(plain_words.fresh(random.Random(seed), 17)) for seed in range(3))
    corpus = documents([f"As seen: {leaked.upper()}.", other], url=["http://a.test/\x1b[2J", None])
    folder = publish(tmp_path / "corpus", train=corpus)
    before = snapshot(tmp_path / "corpus")
    quiz, clean = tmp_path / "quiz.jsonl", tmp_path / "clean.txt"
    quiz.write_text("\n".join(json.dumps({"q": text}) for text in (leaked, unseen, "Why?")))
    clean.write_text(unseen)
    assert main(["overlap", folder, str(quiz), str(clean), "--workers", "1"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["quiz.jsonl", "50.00%", "50.00%", "20", "10", "3", "1"] in lines
    assert ["clean.txt", "0.00%", "0.00%", "10", "0", "1", "0"] in lines
    assert [corpus["id"][0].as_py(), "50.00%", "10", r"http://a.test/\x1b[2J"] in lines
    assert snapshot(tmp_path / "corpus") == before

    clean.write_text("too short")
    assert main(["overlap", folder, str(clean)]) == 2
    assert "clean.txt yields no 8-gram" in capsys.readouterr().err

"""The classifier's kernels and solver, against plain Python and numpy."""

import math
import random
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from support import prose

from webtext.kernels.strings import as_strings
from webtext.pipeline.common.matching.words import hash_words
from webtext.pipeline.stages.score.classifier import coherence, fitting, style, subwords, terms, windows
from webtext.pipeline.stages.score.classifier.builtin import MODEL_FILE, builtin_model
from webtext.pipeline.stages.score.classifier.model import Classifier, Head
from webtext.pipeline.stages.score.classifier.training import train
from webtext.schemas.errors import InputError


def random_texts(pieces, count=60):
    chance = random.Random(0)
    return ["".join(chance.choices(pieces, k=chance.choice([0, 1, 5, 90, 400]))) for _ in range(count)]


def test_terms_are_weighed_by_tf_idf():
    texts = random_texts(
        [f"{word}{gap}" for word in ["a", "The", "the", "ÉTÉ", "été", "cat", "dog", "x9"] for gap in " \n,"]
    )
    words = [re.findall(r"\w+", text.lower()) for text in texts]
    counts = [Counter([*each, *pairwise(each)]) for each in words]
    spread = Counter(term for each in counts for term in each)
    rarity = {term: math.sqrt(1 + math.log(len(texts) / n)) for term, n in spread.items() if n > 1}
    expected = np.array([[(1 + math.log(c[t])) * rarity[t] if c[t] else 0 for t in rarity] for c in counts])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True) + 1e-12
    batch = as_strings(pa.array(texts))
    table = terms.term_table(terms.learn_vocabulary([batch]))
    found, _ = terms.weigh_terms(terms.find_terms(hash_words(batch), table), table)
    matrix = sparse.csr_array(tuple(found)).toarray()
    assert np.allclose(matrix @ matrix.T, expected @ expected.T, atol=1e-5)  # in any order of the terms


def test_style_counts_lines_and_marks():
    texts = random_texts(["Word ", "word" * 12, ". ", "\n", " \n", "7", "é", "?", "(", "-"])
    found = style.measure_style(as_strings(pa.array(texts)), np.zeros((len(texts), 5), np.int64))
    for text, values in zip(map(str.encode, texts), found, strict=True):
        measures, size = dict(zip(style.MEASURES, values, strict=True)), len(text) + 1
        lines = [line.rstrip() for line in text.split(b"\n")]
        expected = {
            "long lines": sum(len(line) for line in lines if len(line) > style.LONG_LINE) / size,
            "finished lines": sum(len(line) for line in lines if line.endswith((b".", b"?"))) / size,
        }
        for bounds in style.BYTE_RANGES:
            expected[bounds] = math.sqrt(sum(bounds[0] <= chr(byte) <= bounds[1] for byte in text) / size)
        assert {name: measures[name] for name in expected} == pytest.approx(expected)


def test_windows_are_the_whole_text_in_whole_characters(monkeypatch):
    monkeypatch.setattr(windows, "WINDOW_BYTES", 16)
    texts = random_texts("aé語😀 ")
    cut = windows.cut(pa.array(texts))
    pieces = iter(bytes(each).decode() for each in np.split(cut.text.data, cut.text.offsets[1:-1]))
    assert ["".join(next(pieces) for _ in range(count)) for count in cut.counts] == texts


def test_each_trial_learns_its_own_targets():
    texts = pa.array(["the cat sat", "the dog ran"] * 4)
    final, *trials = ([fitting.Target(Head("n", "number"), np.full(8, n), np.ones(8))] for n in (7, 1, 2))
    trained = train(texts, final, np.repeat([0, 1], 4), trial_targets=trials)
    assert trained.predictions["n"] == pytest.approx([1] * 4 + [2] * 4)
    assert trained.model.predict(texts)["n"] == pytest.approx([7] * 8)


def test_ridge_agrees_with_the_closed_form(monkeypatch):
    monkeypatch.setattr(fitting, "TOLERANCE", 1e-5)
    chance = np.random.default_rng(0)
    matrix, wanted, weights = (
        chance.random((30, 50)) / 5,
        chance.normal(size=(30, 3)),
        chance.random(30) + 0.1,
    )
    weighted = matrix.T * weights
    expected = np.linalg.solve(weighted @ matrix + np.eye(50), weighted @ wanted)
    assert np.allclose(fitting.ridge(sparse.csr_array(matrix), wanted, weights), expected, atol=1e-3)


def test_a_score_does_not_depend_on_the_batch():
    texts = ["", *prose(9), " ".join(prose(40)), "😀"]
    together = builtin_model().outputs(pa.array(texts))
    assert np.isfinite(together).all()
    assert (together == np.vstack([builtin_model().outputs(pa.array([text])) for text in texts])).all()


@pytest.mark.parametrize("size", [0, 4, 1000, -30])
def test_a_file_cut_short_is_refused(size):
    with pytest.raises(InputError, match="damaged"):
        Classifier.from_bytes(MODEL_FILE.read_bytes()[:size], "model")


def test_a_released_version_s_model_gives_the_scores_that_it_gave():
    model = Classifier.from_bytes(Path(__file__).with_name("released.model").read_bytes(), "model")
    texts = ["The SEA is warm in KÖLN. Yes!", "bread 和平 today", "", "calm sea tonight\n" * 2000]
    assert model.predict(texts)["sea"] == pytest.approx([0.45369, 0.597683, 0.484488, 0.221552], abs=1e-6)


def test_subwords_are_the_longest_from_the_left():
    chance = random.Random(0)
    drawn = (
        chance.choice(["", " "]) + "".join(chance.choices("abé語", k=chance.randint(1, 5)))
        for _ in range(150)
    )
    vocabulary = sorted({" ", *drawn})
    longest = re.compile("|".join(sorted(vocabulary, key=len, reverse=True)))
    texts = [*random_texts([*"aabbAéÉ語😀 \n", "  "]), "ab" * 3000, " ".join("a" * 3000)]
    ids, offsets = subwords.split_subwords(as_strings(texts), subwords.prefix_table(as_strings(vocabulary)))
    for text, found in zip(texts, np.split(ids, offsets[1:-1]), strict=True):
        assert [vocabulary[each] for each in found] == longest.findall(
            re.sub(r"\s+", " ", f" {text.lower()}")
        )


def test_repeats_and_open_brackets_are_counted():
    batch = as_strings([f"the zqx (of “a” {'and ' * 9}zqx. the zqx (of", "zqx)"])
    words, table = hash_words(batch), builtin_model().table
    counts = coherence.count_coherence(batch, words, terms.find_terms(words, table), table)
    assert counts.words[:, -4:].tolist() == [[1, 1, 0, 1], [0, 0, 0, 1]]  # zqx: near, middling, far and new
    assert counts.runs[0].tolist() == [8, 2, 2, 1, 4]
    assert counts.marks.tolist() == [[3, 1, 1], [0, 1, 0]]

import sys
from pathlib import Path

import numpy as np
import pytest

from webtext.pipeline.stages.extract.html.features import describe
from webtext.pipeline.stages.extract.html.layout import lay_out
from webtext.pipeline.stages.extract.html.lexicon import first_equals, key_of
from webtext.pipeline.stages.extract.html.model import MODEL_FILE, load_model, save_model
from webtext.pipeline.stages.extract.html.neural import UNITS, Network, predict
from webtext.pipeline.stages.extract.main_text import extract, extract_with

sys.path.append(str(Path(__file__).parents[2] / "scripts"))

from extractor_training.alignment import align, tokens
from extractor_training.examples import make_example
from extractor_training.fitting import fit
from extractor_training.pages import Page, read_pages, score


@pytest.mark.parametrize(("width", "blocks"), [(3, 1), (8, 128), (13, 300)])
def test_the_network_agrees_with_numpy(width, blocks):
    random = np.random.default_rng(0)
    shapes = [(width, UNITS), UNITS, UNITS, 1, (blocks, width)]
    weights, biases, outputs, bias, features = (random.standard_normal(each, np.float32) for each in shapes)
    scales = random.random(width, np.float32) + 0.1
    units = np.maximum(features / (abs(features) + scales) @ weights + biases, 0)
    expected = 1 / (1 + np.exp(-(units @ outputs + bias)))
    assert predict(Network(scales, weights, biases, outputs, bias), features) == pytest.approx(
        expected, abs=1e-5
    )


def test_equal_keys_get_the_place_of_the_first():
    keys = np.random.default_rng(0).integers(0, 300, 1000, np.uint64)
    assert first_equals(keys).tolist() == [keys.tolist().index(key) for key in keys]


def test_the_model_file_is_small_plain_data_that_fits_the_features():
    assert MODEL_FILE.stat().st_size < 2_000_000
    with np.load(MODEL_FILE, allow_pickle=False) as file:
        assert all(np.isfinite(file[name]).all() for name in file)
    model = load_model()
    assert describe(lay_out(b"<p>a"), model.vocabulary).shape == (1, len(model.network.weights))


def test_the_vocabularys_keys_are_those_that_pages_give():
    names = load_model().vocabulary.names
    weights = dict(zip(names.keys, names.values, strict=True))
    assert weights[key_of("footer")] < 0 < weights[key_of("entry-content")]
    assert key_of("entry-content") in lay_out(b"<p class=entryContent>a").tree.names


def test_a_label_claims_the_copy_of_a_heading_that_stands_by_its_text():
    body = tokens("The pot is warmed before the leaves go in, and then the water is poured.")
    blocks = [["tea"], *[["menu"]] * 20, ["tea"], body, ["in"]]
    targets, coverage = align(blocks, ["tea", *body])
    assert (np.flatnonzero(targets).tolist(), coverage) == ([21, 22], 1)


def made_up_page(number):
    """Only a class name tells the main text from the rest."""
    random = np.random.default_rng(number)
    texts = [" ".join(map("".join, random.choice(list("abcdefgh"), (15, 5)))) for _ in range(12)]
    is_main = random.random(12) < 0.5
    html = "".join(
        f"<p class={'wheat' if main else 'chaff'}>{text}" for text, main in zip(texts, is_main, strict=True)
    )
    label = {"set": "mixed", "text": "\n\n".join(np.array(texts)[is_main])}
    return Page(f"https://site{number}.example/", html.encode(), label)


def test_training_learns_is_reproducible_and_survives_saving(tmp_path):
    examples = [make_example(made_up_page(number)) for number in range(400)]
    for name in ("first.npz", "second.npz"):
        save_model(fit(examples), tmp_path / name)
    assert (tmp_path / "first.npz").read_bytes() == (tmp_path / "second.npz").read_bytes()
    unseen = made_up_page(1000)
    assert extract_with(load_model(tmp_path / "first.npz"), unseen.html) == unseen.label["text"]


def test_the_model_still_matches_the_code_on_real_pages(shared_data):
    """It was trained on these, so this shows no skill: it catches a feature that changed since."""
    pages = read_pages(shared_data / "pages")[::4]
    scores = score(pages, [extract(page.html.decode()) for page in pages])
    assert scores["articles"] > 0.95 and scores["mixed"] > 0.89 and scores["snippets"] > 0.94

"""Tests that need PyTorch or another trainer's reader. scripts/test-probe.sh installs those and runs them."""

import json
import os
import random

import pyarrow.parquet as pq
import pytest

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the models are too small to share out


@pytest.fixture(scope="session")
def make_build(tmp_path_factory):
    """Builds from texts in which each word has four that may follow: what a unigram model can't learn."""
    from webtext import build

    def make(folder, seed=0):
        chance = random.Random(seed)
        words = ["".join(chance.choices("abcdefghilmnoprstué", k=4)) for _ in range(60)]
        followers = {word: chance.sample(words, 4) for word in words}
        source = tmp_path_factory.mktemp("source") / "texts.jsonl"
        with open(source, "w") as file:
            for _ in range(300):
                text = [chance.choice(words)]
                while len(text) < 100 or chance.random() > 0.02:
                    text.append(chance.choice(followers[text[-1]]))
                print(json.dumps({"text": " ".join(text)}), file=file)
        settings = {
            "filter.languages": [],
            "filter.rules": [],
            "vocab.size": 420,
            "shards.tokens": 20_000,
            "shards.validation_fraction": 0.1,
        }
        build(folder, text=source, settings=settings, replace=True, workers=1, progress=False)
        return folder

    return make


@pytest.fixture(scope="session")
def corpus(make_build, tmp_path_factory):
    return make_build(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def column(corpus):
    def read(name, split="train", folder=corpus):
        paths = sorted(folder.glob(f"{'tokens' if name == 'input_ids' else 'text'}/{split}-*.parquet"))
        assert paths
        return [value for path in paths for value in pq.read_table(path)[name].to_pylist()]

    return read

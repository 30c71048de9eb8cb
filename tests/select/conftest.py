import json
import random

import pytest
from support import prose, run_stages

import webtext
from webtext import api


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    monkeypatch.setattr(api, "run_job", lambda build, stages, **_: run_stages(build, *stages).records)


@pytest.fixture
def write(tmp_path):
    """Writes documents with fields to choose by. Returns the file, and its records by id."""

    def write_records(name, count):
        rng = random.Random(name)
        records = {
            f"{name}{number}": {
                "id": f"{name}{number}",
                "text": text[: rng.randint(60, 900)] + f" {name} {number}",
                "stars": rng.choice([None, *range(40)]),
                "merit": rng.gauss(),
                "genre": rng.choice(["news", "poem", "shop"]),
                "meta": {"year": rng.randint(1990, 2020)},
            }
            for number, text in enumerate(prose(count, name))
        }
        path = tmp_path / f"{name}.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records.values()))
        return path, records

    return write_records


@pytest.fixture
def build(tmp_path):
    def build_with(settings, output="out", **options):
        keep_all = {"filter.rules": [], "filter.languages": [], "dedup.threshold": "none", "vocab.size": 500}
        keep_all |= {"select.max_spam": 1, "select.max_adult": 1}
        return webtext.build(tmp_path / output, settings=keep_all | settings, progress=False, **options)

    return build_with

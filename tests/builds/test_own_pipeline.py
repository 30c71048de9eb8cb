import json
import subprocess
import sys
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to
from support import prose, write_jsonl

from webtext.beam import CleanDocuments

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_pipeline.py"


@pytest.mark.slow
def test_the_example_cleans_documents_inside_a_users_pipeline(tmp_path):
    texts = prose(20)
    source = write_jsonl(tmp_path / "in.jsonl", [*texts, texts[0], "This is the only sentence that it has."])
    done = subprocess.run([sys.executable, EXAMPLE, source, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0 and "type hint" not in done.stderr, done.stderr
    kept = [json.loads(line)["text"] for line in (tmp_path / "kept.jsonl").read_text().splitlines()]
    assert sorted(kept) == sorted(texts)
    assert sorted((tmp_path / "dropped.txt").read_text().splitlines()) == [
        "exact_duplicate 1",
        "gopher_few_words 1",
    ]


@pytest.mark.slow
def test_fields_reach_a_step_a_condition_and_the_kept_rows(tmp_path):
    def twice(documents):
        return {"twice": [2 * stars for stars in documents["stars"].to_pylist()]}

    rows = [{"text": text, "stars": stars} for stars, text in enumerate(prose(4))]
    with beam.Pipeline("apache_beam.runners.portability.fn_api_runner.FnApiRunner") as pipeline:
        clean = CleanDocuments(tmp_path, steps=[twice], settings={"select.where": "twice < 5"})
        cleaned = pipeline | beam.Create(rows) | clean
        pairs = cleaned["kept"] | beam.Map(lambda row: (row["stars"], row["twice"]))
        assert_that(pairs, equal_to([(0, 0), (1, 2), (2, 4)]))

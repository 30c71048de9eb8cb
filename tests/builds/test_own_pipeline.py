import json
import subprocess
import sys
from pathlib import Path

from support import prose, write_jsonl

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_pipeline.py"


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

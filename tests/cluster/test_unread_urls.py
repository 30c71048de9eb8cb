import pytest
from input_files import json_lines
from support import make_build, run_stages

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.inputs import find_inputs
from webtext.pipeline.stages.extract import unopened
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.schemas.errors import UsageError


def test_unread_urls_are_found_in_a_file_that_the_driver_does_not_open(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(unopened, "MOST_OPENED", 2)
    for number in range(4):
        storage.write_bytes(f"s3://bucket/in/{number}.jsonl", json_lines([{"text": "Words. " * 20}]))
    storage.write_bytes("s3://bucket/in/small.jsonl", json_lines([{"text": "a", "link": "http://a.com/"}]))
    inputs = find_inputs(str(tmp_path), text="s3://bucket/in")
    with pytest.raises(UsageError, match=r"small\.jsonl, whose URLs are in the unread field `link`"):
        run_stages(make_build(tmp_path, {"links": {"only_domains": ["b.com"]}}, inputs=inputs), EXTRACT)

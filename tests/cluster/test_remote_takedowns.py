"""Takedowns and recipes of a build on an object store."""

import pytest
from support import prose, run_stages, write_jsonl

import webtext
from webtext import api
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.corpus.verify import problems

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("folder", ["memory"], indirect=True)
def test_a_document_goes_and_stays_out_when_the_build_goes_on(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(api, "run_job", lambda build, stages, **_: run_stages(build, *stages).records)
    corpus = write_jsonl(tmp_path / "in.jsonl", prose(40))
    kept = webtext.build(folder, text=corpus, settings={"vocab.size": 300}).kept
    remove(folder, ids=["7"])
    assert problems(dataset := Dataset.open(folder)) == [] and dataset.manifest.kept == kept - 1
    assert webtext.build(folder, settings={"dedup.threshold": 0.8}).kept == kept - 1

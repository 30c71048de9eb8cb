"""Whole builds on object stores, against emulators."""

import os
import re
import signal

import pytest
from cluster import rig
from support import prose, write_jsonl

from webtext.pipeline.io import storage

pytestmark = rig.needs_emulators
on_each_store = pytest.mark.parametrize("folder", ["s3", "gs"], indirect=True)


@on_each_store
def test_a_killed_build_blocks_others_only_while_it_lives_and_ends_as_a_local_one(folder, web):
    for name in ("RS_test.jsonl", "settings.toml"):
        storage.write_bytes(f"{folder}/in/{name}", (web.home / name).read_bytes())
    output = f"{folder}/out"
    arguments = "--reddit", f"{folder}/in/RS_*", "--config", f"{folder}/in/settings.toml", "-o", output
    arguments += "--s3_access_key_id=key", f"--s3_secret_access_key={rig.SECRET}"
    web.pages.hold()
    with rig.start_build(*arguments) as first:
        web.pages.wait_for(first)
        assert f"another build is running in {output} (process {first.pid}" in rig.build(*arguments, status=1)
        os.kill(first.pid, signal.SIGKILL)
    web.pages.gate.set()
    said = rig.build(*arguments)
    assert "links: reused" in said and "waiting" not in said
    assert rig.published(output) == web.expected
    assert "up to date" in rig.build(*arguments)
    with rig.running(*rig.WEBTEXT, "verify", output) as verify:
        assert verify.wait(rig.PATIENCE) == 0
    stored = list(storage.walk(output))
    assert not [path for path in stored if rig.SECRET.encode() in storage.read_bytes(path)]
    assert f"{output}/private/lock.json" not in stored


COUNTING_STEP = """
def count(documents):
    with open("seen.log", "a") as log:
        log.write("." * len(documents))
    return {"one": [1] * len(documents)}
"""


@on_each_store
def test_adding_a_file_redoes_only_that_file(folder, tmp_path, monkeypatch):
    def add(number, count):
        path = write_jsonl(tmp_path / f"{number}.jsonl", prose(count, seed=number))
        storage.write_bytes(f"{folder}/in/{path.name}", path.read_bytes())

    def work_for_files():
        """With their stamps, which change even if a file is written again with the same bytes."""
        files = storage.list_files(f"{folder}/out/private/work")
        return {file for file in files if re.search(r"/(extract|filter|dedup)-\w+/.*-own-", file.path)}

    monkeypatch.chdir(tmp_path)
    (tmp_path / "counting.py").write_text(COUNTING_STEP)
    (tmp_path / "settings.toml").write_text('[vocab]\nsize = 300\n[filter]\nsteps = ["counting:count"]\n')
    arguments = "--text", f"{folder}/in", "--config=settings.toml"
    add(0, 30), add(2, 30)
    rig.build(*arguments, "-o", f"{folder}/out")
    before = work_for_files()
    (tmp_path / "seen.log").unlink()

    add(1, 7)
    rig.build(*arguments, "-o", f"{folder}/out")
    assert len((tmp_path / "seen.log").read_text()) == 7
    after = work_for_files()
    assert before < after
    new_folders = {file.path.split("/")[-2] for file in after - before}
    assert sorted(name.partition("-")[0] for name in new_folders) == ["dedup", "extract", "filter"]
    rig.build(*arguments, "-o", "fresh")
    assert rig.published(f"{folder}/out") == rig.published(tmp_path / "fresh")


@on_each_store
def test_a_missing_bucket_is_one_line(folder, tmp_path):
    pattern = f"{folder[:5]}no-such-bucket/*.jsonl"
    said = rig.build("--text", pattern, "-o", tmp_path / "out", status=1)
    assert said.count("\n") == 1 and "no-such-bucket" in said

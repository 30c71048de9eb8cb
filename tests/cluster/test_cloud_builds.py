"""Whole builds on object stores, against emulators."""

import os
import signal

import pytest
from cluster import rig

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


@on_each_store
def test_a_missing_bucket_is_one_line(folder, tmp_path):
    pattern = f"{folder[:5]}no-such-bucket/*.jsonl"
    said = rig.build("--text", pattern, "-o", tmp_path / "out", status=1)
    assert said.count("\n") == 1 and "no-such-bucket" in said

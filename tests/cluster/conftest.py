import json
import os
import runpy
import shutil
import subprocess
import sys
import threading
import uuid
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from cluster import rig
from support import prose

from webtext.pipeline.io import storage

runpy.run_path(str(rig.HERE / "guard" / "sitecustomize.py"))


@pytest.fixture(scope="module", autouse=True)
def environment(tmp_path_factory):
    """No credentials of the user's, no proxy, and no address but loopback, here and in child processes."""
    home = tmp_path_factory.mktemp("environment")
    paths = rig.HERE / "guard", rig.HERE.parent, os.environ.get("PYTHONPATH")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith(("AWS_", "GOOGLE_", "CLOUDSDK_")) or name.upper().endswith("_PROXY"):
                patch.delenv(name)
        for name, value in {
            "LOOPBACK_ONLY": home / "attempts",
            "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths))),
            "NO_GCE_CHECK": "true",
            "CLOUDSDK_CONFIG": home,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": home / "none",
            "AWS_SHARED_CREDENTIALS_FILE": home / "none",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "GRPC_DNS_RESOLVER": "native",  # its own resolver would ask a name server about localhost
        }.items():
            patch.setenv(name, str(value))
        storage.configure({})
        storage._connect.cache_clear()
        yield patch
    storage._connect.cache_clear()
    assert not (home / "attempts").exists(), (home / "attempts").read_text()


@pytest.fixture
def memory(monkeypatch):
    store = rig.MemoryStore()
    monkeypatch.setattr(storage, "_connect", lambda *_: store)
    return store


@pytest.fixture(scope="module")
def s3(environment):
    with rig.s3_emulator(environment) as bucket:
        yield bucket


@pytest.fixture(scope="module")
def gs(environment, tmp_path_factory):
    port = rig.free_port()
    environment.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
    options = "--host=127.0.0.1", f"--port={port}", "--in-memory", "--default-bucket=bucket", "--quiet"
    command = sys.executable, "-m", "gcp_storage_emulator", "start", *options
    with rig.running(*command, cwd=tmp_path_factory.mktemp("emulator"), stderr=subprocess.DEVNULL):
        rig.wait_until(lambda: rig.answers(port))
        yield "gs://bucket"


@pytest.fixture
def folder(request):
    """A new folder on the store that the test's parameter names: "memory", "s3" or "gs"."""
    bucket = request.getfixturevalue(request.param)
    return f"{'s3://bucket' if request.param == 'memory' else bucket}/{uuid.uuid4().hex[:8]}"


@pytest.fixture
def own_stage(tmp_path, monkeypatch):
    """A folder with a user's script and its input, and what the script publishes on this machine."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(rig.HERE / "users_stage.py", "longest.py")
    # Enough for two tasks in each phase.
    pages = ({"url": f"https://{n % 7}.example/{n}", "text": text} for n, text in enumerate(prose(10_000)))
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, pages)))
    subprocess.run([sys.executable, "longest.py", "local"], check=True)
    expected = rig.published(tmp_path / "local")
    texts = pq.read_table(tmp_path / "local/text")
    assert sorted(texts["rank"].to_pylist()) == sorted([*range(100)] * 7)
    assert set(texts["partition"].to_pylist()) == {0, 1}
    return expected


class _GatedPages(dict):
    """Once `hold` is called, a crawl waits at its next page until `gate` is set."""

    def __init__(self, pages):
        super().__init__(pages)
        self.reached, self.gate = threading.Event(), threading.Event()
        self.gate.set()

    def hold(self):
        self.reached.clear()
        self.gate.clear()

    def wait_for(self, driver):
        rig.wait_until(lambda: self.reached.is_set() or driver.poll() is not None)
        assert driver.poll() is None, driver.stdout.read()

    def __getitem__(self, path):
        self.reached.set()
        self.gate.wait(rig.PATIENCE)
        return super().__getitem__(path)


@pytest.fixture(scope="module")
def web(environment, tmp_path_factory):
    """The demo's site, a dump that links to it, and what a local build with a user's code makes of them."""
    from webtext.demo import server, site

    home = tmp_path_factory.mktemp("web")
    pages, posts = site.pages_and_posts()
    pages = _GatedPages(pages)
    (home / "settings.toml").write_text(
        '[crawl]\nallow_networks = ["127.0.0.1/32"]\ndelay = 0.01\ntimeout = 600\n'
        "[vocab]\nsize = 1024\n[shards]\ntokens = 20000\n"
        '[filter]\nsteps = ["mine:commas"]\n[scores.length]\nmodel = "mine:length"\n'
        '[select]\nwhere = "commas > 1 and quality >= 0"\nby = "length"\ntop = 0.8\n'
    )
    shutil.copy(rig.HERE / "users_code.py", home / "mine.py")
    environment.chdir(home)
    with server.serve(pages, site.ROBOTS) as address:
        lines = (
            {"url": address + path, "score": karma, "created_utc": 1_420_070_400} for path, karma in posts
        )
        (home / "RS_test.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        arguments = "--reddit", home / "RS_test.jsonl", "--config", home / "settings.toml"
        rig.build(*arguments, "-o", home / "local")
        assert {"commas", "length"} <= {*pq.read_schema(next(home.glob("local/text/train-*"))).names}
        yield SimpleNamespace(
            home=home,
            address=address,
            pages=pages,
            arguments=arguments,
            expected=rig.published(home / "local"),
        )
        pages.gate.set()

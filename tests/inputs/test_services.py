"""Common Crawl and the hub, as mocks with their limits and their refusals."""

import io
import random
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import huggingface_hub
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from file_server import serve
from huggingface_hub import constants

import webtext
from webtext.pipeline.common import fasttext_models
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import parquet
from webtext.pipeline.io.storage import common_crawl, retries
from webtext.pipeline.stages.score import transformers_runtime
from webtext.schemas import extras
from webtext.schemas.errors import InputError, UsageError
from webtext.tokenizer import files, hub

WARC, DATA = "crawl-data/CC-MAIN-2024-22/0.warc.gz", "hf://datasets/me/set/a.parquet"


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Pauses take no time. It lists them, and the `notes` to the user."""

    class Clock(list):
        notes, time = [], time.time

        def monotonic(self):
            return time.monotonic() + sum(self)

    monkeypatch.setattr(retries, "time", clock := Clock())
    monkeypatch.setattr(retries, "_noted_at", -1e9)
    monkeypatch.setattr(retries._given_up, "wait", clock.append)
    monkeypatch.setattr(hub, "PAUSES", (0, 0))
    storage._connect.cache_clear()
    retries._answered.clear()
    storage.configure({}, clock.notes.append)
    yield clock
    storage.configure({})
    storage._connect.cache_clear()


@contextmanager
def counting_at_once(site):
    """Gives the count of open requests that each request met."""
    open_now, counts = set(), []

    def linger(path):
        open_now.add(threading.get_ident())
        counts.append(len(open_now))
        time.sleep(0.05)
        open_now.remove(threading.get_ident())

    site.meddle = linger
    yield counts


@pytest.mark.slow
def test_all_processes_together_keep_to_common_crawls_ten_requests():
    script = "import sys; from webtext.pipeline.io import storage; print(flush=True); input()\n"
    script += (
        "assert b''.join(storage.read_ranges([(sys.argv[1], n, 1) for n in range(80)])) == bytes(range(80))"
    )
    with serve({WARC: bytes(range(80))}) as site, counting_at_once(site) as counts:
        command = [sys.executable, "-c", script, f"{site.url}/{WARC}"]
        workers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
        assert all(worker.stdout.readline() for worker in workers)
        for worker in workers:
            worker.stdin.write(b"\n")
            worker.stdin.close()
        assert [worker.wait() for worker in workers] == [0] * 3
    assert 1 < max(counts) <= 10


@pytest.mark.parametrize(("processes", "at_once", "idle_per_busy"), [(5, 2, 0), (40, 1, 3)])
def test_a_clusters_process_keeps_to_its_share(clock, processes, at_once, idle_per_busy):
    storage.configure({}, print, processes)
    with serve({WARC: bytes(4)}) as site, counting_at_once(site) as counts:
        list(storage.read_ranges([(f"{site.url}/{WARC}", n, 1) for n in range(4)]))
    assert max(counts) <= at_once and sum(clock) >= idle_per_busy * 4 * 0.05


def test_a_403_from_common_crawl_is_waited_out_and_explained(clock):
    with serve({WARC: b"record", "a.jsonl": b"{}"}) as site:
        site.meddle = lambda path: sum(clock) < 100 and (403, {})
        assert storage.read_range(f"{site.url}/{WARC}", 0, 6) == b"record"
        assert len(site.asked) <= 2 + 100 / common_crawl.REST_SECONDS
        assert "asked too fast" in clock.notes[0] and "s3://commoncrawl" in clock.notes[0]
        site.meddle = lambda path: (403, {})
        with pytest.raises(PermissionError):  # from any other server, it is final
            storage.read_bytes(f"{site.url}/a.jsonl")
        with pytest.raises(OSError, match=r"still failing after 12 minutes.*asked too fast"):
            storage.read_range(f"{site.url}/{WARC}", 0, 6)


def test_a_403_as_the_first_answer_is_explained_at_once(clock):
    storage.configure({})
    with serve({}) as site, pytest.raises(OSError, match="asked too fast"):
        site.meddle = lambda path: (403, {})
        storage.describe(f"{site.url}/{WARC}")
    assert not clock


@pytest.fixture
def site(monkeypatch, tmp_path):
    """The hub. Its Parquet file takes some twenty requests to read."""
    noise = random.Random(0).randbytes
    table = pa.table({name: [noise(100_000) for _ in range(10)] for name in "ab"})
    pq.write_table(table, file := io.BytesIO(), row_group_size=1, write_statistics=False)
    with serve({"a.parquet": file.getvalue()}) as site:
        template = site.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", site.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(
            huggingface_hub, "list_repo_files", huggingface_hub.HfApi(site.url).list_repo_files
        )
        monkeypatch.setenv("HF_TOKEN", "hf_first")
        yield site


def rows_read():
    return sum(len(rows) for rows, _ in parquet.batches(storage.describe(DATA), None, ["b"]))


def resolves(site):
    return sum("/resolve/" in path for path, _ in site.asked)


def test_a_file_takes_two_requests_to_the_hub_and_the_cdn_gets_no_token(site):
    assert rows_read() == 10 and len(site.asked) > 12 and resolves(site) == 2
    assert not any(headers["Authorization"] for path, headers in site.asked if path == "a.parquet")


@pytest.mark.parametrize("status", [403, 400])
def test_an_address_that_the_cdn_refuses_is_renewed_with_the_latest_token(site, monkeypatch, status):
    def expire(path):
        if len(site.asked) == 8:
            site.token = "hf_second"
            monkeypatch.setenv("HF_TOKEN", site.token)
            return status, {}
        return None

    site.meddle = expire
    assert rows_read() == 10 and resolves(site) == 3


def test_a_new_version_is_not_read_from_the_old_ones_address(site):
    file = storage.describe(DATA)
    site.files["a.parquet"] = b"new"
    with pytest.raises(InputError, match="was replaced"), storage.open_file(file) as stored:
        stored.read()
    with storage.open_file(DATA) as stored:
        assert stored.read() == b"new"


@pytest.mark.parametrize("headers", [{"Retry-After": "90"}, {"RateLimit": '"resolvers";r=0;t=90'}])
def test_the_hub_gets_the_pause_that_it_asks_for(site, clock, headers):
    site.meddle = lambda path: sum(clock) < 89 and (429, headers)
    assert rows_read() == 10 and resolves(site) == 3
    assert "resting for 90 s" in clock.notes[0]


def test_a_spent_quota_is_waited_out_before_the_hub_refuses(site, clock):
    site.hub_headers = {"RateLimit": '"resolvers";r=0;t=200'}
    assert rows_read() == 10
    assert len(clock) == 1 and clock[0] > 190  # and the CDN is read meanwhile
    site.meddle = lambda path: (429, {"Retry-After": "7200"})
    with pytest.raises(OSError, match="try again in 120 minutes"):
        rows_read()


def test_each_failure_of_a_data_set_gets_its_own_advice(site):
    for reading in (storage.exists, storage.list_files):
        with pytest.raises(UsageError, match=r"me/set has no branch, tag or commit named mian$"):
            reading("hf://datasets/me/set@mian/data")
    site.meddle = lambda path: path == "a.parquet" and (403, {})
    with pytest.raises(OSError, match="its CDN localhost answered 403") as refusal:
        rows_read()
    assert "HF_TOKEN" not in str(refusal.value) and "s3cret" not in str(refusal.value)


def test_a_hub_that_is_down_is_named(monkeypatch):
    with serve({}) as gone:
        monkeypatch.setattr(constants, "ENDPOINT", gone.url)
    storage.configure({})
    with pytest.raises(OSError, match=f"the hub at {gone.url} could not be reached"):
        storage.exists(DATA)


CLASSIFIER = b'{"model_type": "bert", "architectures": ["BertForSequenceClassification"]}'
DOWNLOADS = {
    "tokenizer": lambda output: files.read("me/model"),
    "fasttext": lambda output: fasttext_models.fetch("me/model", output),
    "transformers": lambda output: transformers_runtime.fetch("me/model", output),
}


@pytest.fixture
def model(site, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: True)
    names = ("tokenizer.json", "model.safetensors", "pytorch_model.bin", "onnx/config.json")
    site.files |= {name: name.encode() for name in names}
    site.files |= {"config.json": CLASSIFIER, "model.bin": fasttext_models.MAGIC}
    return site


def test_models_and_tokenizers_come_through_a_passing_403_and_then_from_the_cache(
    model, tmp_path, monkeypatch
):
    refusals = [(403, {}), None] * 4
    model.meddle = lambda path: path in model.files and refusals and refusals.pop(0)
    for output in ("online", "offline"):
        assert files.read("me/model").contents.keys() == {"tokenizer.json", "config.json"}
        folder = transformers_runtime.fetch("me/model", str(tmp_path / output))
        names = [file.name for file in storage.list_files(folder)]
        assert names == ["config.json", "model.safetensors", "tokenizer.json"]
        path = fasttext_models.fetch(
            "me/model" + "/model.bin" * (output == "offline"), str(tmp_path / output)
        )
        assert storage.read_bytes(path) == fasttext_models.MAGIC
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert not refusals


def test_a_mirror_may_answer_a_bare_404_for_a_tokenizers_optional_files(model):
    model.meddle = lambda path: "resolve" in path and not path.endswith("/tokenizer.json") and (404, {})
    assert files.read("me/model").contents.keys() == {"tokenizer.json"}


@pytest.mark.parametrize("kind", DOWNLOADS)
def test_each_failure_of_a_download_gets_its_own_advice(model, tmp_path, monkeypatch, kind):
    model.meddle = lambda path: path in model.files and (403, {})
    with pytest.raises(
        UsageError, match=r"^the hub has me/model, but its CDN answered 403: try again later$"
    ):
        DOWNLOADS[kind](str(tmp_path))
    model.token = "hf_another"
    with pytest.raises(UsageError, match="the hub answered 401: check the name, or for a private"):
        DOWNLOADS[kind](str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UsageError, match="the hub could not be reached"):
        DOWNLOADS[kind](str(tmp_path))


@pytest.mark.parametrize(("preset", "extra"), [("dclm", "fasttext"), ("fineweb-edu", "train")])
def test_a_preset_names_its_missing_extra_before_any_work(site, tmp_path, monkeypatch, preset, extra):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    (text := tmp_path / "in.txt").write_text("Some text.")
    with pytest.raises(UsageError, match=rf'"\.\[{extra}\]".*EXTRAS={extra}'):
        webtext.build(tmp_path / "out", text=text, preset=preset, progress=False)
    assert not site.asked and not list(tmp_path.glob("out/private/work/*"))

import gzip
import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from file_server import serve
from huggingface_hub import constants
from input_files import json_lines, run_on_files, use_small_pieces, warc_record
from support import everything_in, make_build, prose, published, rows, run_stages

import webtext
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import listings, streams
from webtext.pipeline.io.readers.inputs import download_notice, find_inputs
from webtext.pipeline.io.storage import retries
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.schemas.errors import InputError, UsageError

RECORDS = [{"id": n, "text": random.Random(n).randbytes(2000).hex()} for n in range(100)]


def wet(records):
    return b"".join(gzip.compress(warc_record(r["text"], WARC_Record_ID=r["id"])) for r in records)


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), file := io.BytesIO(), row_group_size=20)
    return file.getvalue()


FILES = {"a.jsonl": json_lines(RECORDS), "a.parquet": parquet(RECORDS), "a.wet.gz": wet(RECORDS)}
CRAWL = {f"crawl-data/X/wet/{n}.wet.gz": wet(RECORDS[5 * n : 5 * n + 5]) for n in range(20)}
CRAWL["crawl-data/X/wet.paths.gz"] = gzip.compress("".join(f"{name}\n" for name in CRAWL).encode())


@pytest.fixture(autouse=True)
def new_clients(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.001)
    storage._connect.cache_clear()
    retries._answered.clear()


def extracted(output, sample=1.0, **paths):
    storage.configure({})
    inputs = find_inputs(str(output), sample=sample, **paths)
    build = make_build(output, inputs=inputs, sample=sample, storage_options=storage.configuration())
    return rows(run_stages(build, EXTRACT), "extract")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "faults", [{"busy_every": 3, "breaks_at": 50_000}, {"ranges": False, "busy_every": 3}]
)
def test_a_file_on_a_server_gives_the_rows_of_one_on_disk(tmp_path, monkeypatch, name, faults):
    kind = "warc" if "wet" in name else "text"
    expected = rows(run_on_files(EXTRACT, tmp_path, **{kind: {name: FILES[name]}}), "extract")
    use_small_pieces(monkeypatch, "webtext.pipeline.stages.extract.planning", 100_000)
    monkeypatch.setattr(streams, "LEAST_WEB_SPAN", 0)
    with serve(FILES, **faults) as site:
        assert extracted(tmp_path / "out", **{kind: f"{site.url}/{name}?signature=a/b"}) == expected


def test_a_sample_of_a_listing_is_of_whole_files_and_no_other_is_downloaded(tmp_path):
    taken = []
    for sample in (1e-9, 0.3, 0.6, 1):
        with serve(CRAWL) as site:
            found = extracted(tmp_path / str(sample), sample, warc=f"{site.url}/crawl-data/X/wet.paths.gz")
        taken.append({path for path, _ in site.asked if "/wet/" in path})
        assert len(found) == 5 * len(taken[-1])
    assert len(taken[0]) == 1 and taken[0] < taken[1] < taken[2] < taken[3] and len(taken[3]) == 20


def test_a_long_listing_starts_at_once_and_a_resumed_build_reads_no_file_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(listings, "MOST_DESCRIBED", 2)
    monkeypatch.setattr(retries, "PATIENCE_SECONDS", 0.02)
    use_small_pieces(monkeypatch, "webtext.pipeline.stages.extract.planning", 1000)
    (tmp_path / "wet.paths.gz").write_bytes(CRAWL["crawl-data/X/wet.paths.gz"])
    with serve(CRAWL) as site:
        given = {"warc": tmp_path / "wet.paths.gz", "common_crawl_url": site.url}
        files = find_inputs("out", **given).warc
        assert (len(files), len(site.asked)) == (20, 2)
        assert download_notice(files).startswith("The inputs to download are 20 files, about 2")
        site.down = ["crawl-data/X/wet/8.wet.gz"]
        with pytest.raises(OSError, match=r"HTTP 503.*8\.wet\.gz"):
            extracted(tmp_path / "out", **given)
        site.down, site.asked, site.sent = [], [], {}
        assert len(extracted(tmp_path / "out", **given)) == len(RECORDS)
    assert {path[17:-7] for path, _ in site.asked} == {"0", "1", "8", "9"}  # the first two are checked again
    assert site.sent["crawl-data/X/wet/1.wet.gz"] < 20


def test_a_data_set_on_the_hub(tmp_path, monkeypatch):
    files = {f"data/{n}.parquet": parquet(RECORDS[20 * n : 20 * n + 20]) for n in range(5)}
    with serve(files | {"README.md": b"# About"}, token="hf_secret", busy_every=7) as site:
        monkeypatch.setattr(constants, "ENDPOINT", site.url)
        monkeypatch.setenv("HF_TOKEN", "hf_wrong")
        with pytest.raises(PermissionError, match="private, gated or misspelt: set HF_TOKEN"):
            find_inputs("out", text="hf://datasets/me/set")
        monkeypatch.setenv("HF_TOKEN", "hf_secret")
        for path, count in ("", 100), ("/data", 100), ("@main/*/[12].parquet", 40), ("/data/3.parquet", 20):
            assert len(extracted(tmp_path, text=f"hf://datasets/me/set{path}")) == count
    assert not any(headers["Authorization"] for path, headers in site.asked if path in files)
    assert not any(b"hf_secret" in storage.read_bytes(path) for path in storage.walk(str(tmp_path)))


def test_a_signed_address_reaches_no_output_and_may_be_signed_again(tmp_path):
    texts = prose(6)
    files = {
        f"{n}.jsonl": json_lines({"id": t[:30], "text": t} for t in texts[n::2]) + b"{\n" for n in (0, 1)
    }
    with serve(files, query="Signature=") as site:

        def build(signature, *names):
            paths = [f"{site.url}/{name}?Signature=a/{signature}" for name in names]
            settings = {"sources.a.text": paths}
            return webtext.build(
                tmp_path, settings=settings, preset="as-is", until="filter", workers=1, progress=False
            )

        assert build("s3cret", *files).kept == 6
        assert "s3cret" not in everything_in(tmp_path)
        with pytest.raises(UsageError, match=r"leaves out 1\.jsonl\. "):
            build("other", "0.jsonl")
        remove(tmp_path, ids=[texts[0][:30]])
        assert build("other", *files).kept == 5
        assert build("third", *files).stages[0].reused
    assert sorted(row["text"] for row in published(tmp_path, "text")) == sorted(texts[1:])


def test_addresses_that_differ_only_in_their_queries_are_different_files():
    for name in ("id", "token"):
        storage.configure({})
        assert len({storage.absolute(f"http://a.example/get?{name}={n}") for n in (1, 2, 1)}) == 2


def test_a_file_that_is_replaced_midway_is_refused():
    with serve(dict(FILES)) as site:
        file = storage.describe(f"{site.url}/a.jsonl")
        site.files["a.jsonl"] = FILES["a.jsonl"][::-1]
        with pytest.raises(InputError, match="was replaced"), storage.open_file(file) as stored:
            stored.read()


def test_what_cannot_be_read_or_written(tmp_path):
    with serve({"a.paths": b"/etc/hostname\n", "empty.jsonl": b""}) as site:
        for path, error, message in [
            ("absent.jsonl?signature=a", UsageError, "absent.jsonl is not found$"),
            ("*.jsonl", UsageError, "can't be searched"),
            ("a.paths", InputError, "line 1: a remote listing may only name its host's files"),
            ("empty.jsonl", InputError, "it is empty"),
        ]:
            with pytest.raises(error, match=message):
                extracted(tmp_path, text=f"{site.url}/{path}")
        with pytest.raises(UsageError, match="must be local"):
            webtext.build(f"{site.url}/out", text=f"{site.url}/empty.jsonl")
    storage._connect.cache_clear()
    retries._answered.clear()
    with pytest.raises(OSError, match="no answer"):
        storage.describe(f"{site.url}/a.paths")
    with pytest.raises(UsageError, match=r"^http://127[^@]*: put the user name and password in ~/\.netrc"):
        storage.describe(site.url.replace("//", "//me:secret@"))

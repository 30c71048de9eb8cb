import gzip
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import brotli
import pyarrow as pa
import pytest
from crawl.small_web import Crawl, in_turn, moved, pages, reply
from warcio.archiveiterator import ArchiveIterator

from webtext.pipeline.io.readers import bodies
from webtext.pipeline.stages.crawl import hosts, outage, stage, store
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.schemas.errors import InputError, WebtextError

pytestmark = pytest.mark.slow


def test_every_encoding_is_stored_as_valid_warc(tmp_path, serve):
    page = b"<p>One\r\n\r\npage</p>" * 100
    chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(page), page)
    answers = {
        "/plain": reply(body=page),
        "/gzip": reply(body=gzip.compress(page), Content_Encoding="gzip"),
        "/br": reply(body=brotli.compress(page), Content_Encoding="br"),
        "/zstd": reply(body=bodies.zstd.compress(page), Content_Encoding="zstd"),
        "/chunked": reply(body=chunks, Content_Length=None, Transfer_Encoding="chunked"),
    }
    site = serve(answers)
    links = [site.url + path for path in answers]
    assert Crawl(tmp_path, links).bodies == dict.fromkeys(links, page)
    [segment] = tmp_path.glob("private/crawl/*.warc.gz")
    found = {}
    with segment.open("rb") as file:
        for record in ArchiveIterator(file, check_digests="raise"):
            if record.rec_type == "response":
                found[record.rec_headers["WARC-Target-URI"]] = record.raw_stream.read()
                assert record.digest_checker.passed
    assert sorted(found) == sorted(links)
    assert found[f"{site.url}/chunked"] == gzip.decompress(found[f"{site.url}/gzip"]) == page


def checksums(crawl):
    return [(part.output, part.checksum) for part in crawl.record.parts]


def test_a_rerun_fetches_only_new_links_and_keeps_identical_parts(tmp_path, serve, monkeypatch):
    monkeypatch.setattr(stage, "SMALLEST_PART_BYTES", 2000)
    sites = [serve({"/0": reply(404)}) for _ in range(3)]
    links = [link for site in sites for link in pages(site, 8)]
    Crawl(tmp_path / "a", links[::2], workers=2)
    first = Crawl(tmp_path / "a", links, workers=3)
    assert sum(path != "/robots.txt" for site in sites for path in site.paths) == len(links)
    assert len(first.state.records["crawl"].of("kept")) > 2
    asked = [len(site.requests) for site in sites]
    assert Crawl(tmp_path / "a", links).record.reused
    shutil.move(tmp_path / "a", tmp_path / "b")
    shutil.rmtree(tmp_path / "b/private/work")
    for again in (Crawl(tmp_path / "b", links, delay=9), Crawl(tmp_path / "c", links, 2, [tmp_path / "b"])):
        assert checksums(again) == checksums(first)
        assert again.ledger == first.ledger
        assert again.bodies[links[1]] == b"<p>/1</p>"
    assert [len(site.requests) for site in sites] == asked
    assert not (tmp_path / "c/private/crawl").exists()


def test_lost_pages_are_fetched_again(tmp_path, serve):
    site = serve()
    Crawl(tmp_path, pages(site, 5))
    [segment] = tmp_path.glob("private/crawl/*.warc.gz")
    segment.write_bytes(segment.read_bytes()[:-10])
    assert len(Crawl(tmp_path, pages(site, 5)).bodies) == 5
    assert len(site.paths) == (1 + 5) + (1 + 1)
    segment.unlink()
    assert len(Crawl(tmp_path, pages(site, 5)).bodies) == 5


def test_format_1_is_read_and_a_later_one_refused(tmp_path, serve):
    site = serve()
    [row] = Crawl(tmp_path / "other", [f"{site.url}/a"]).kept
    visit = {"id": row["id"], "url": row["url"], "karma": 3, "posted": 0, "hops": ["http://example.com/b"]}
    visit |= {
        "archived": False,
        "status": "not_found",
        "detail": "HTTP 410",
        "time": 1,
        "offset": 0,
        "size": 0,
    }
    index = tmp_path / "private/crawl/old.index.arrow"
    index.parent.mkdir(parents=True)

    def write(version):
        table = pa.Table.from_pylist([visit], metadata={"webtext_crawl_format": version})
        with pa.ipc.new_file(index, table.schema) as writer:
            writer.write_table(table)

    write("2")
    with pytest.raises(InputError, match="later webtext"):
        Crawl(tmp_path, [row["url"]])
    index.write_bytes(b"ARROW1")
    with pytest.raises(InputError, match="damaged"):
        Crawl(tmp_path, [row["url"]])
    write("1")
    assert Crawl(tmp_path, [row["url"]]).details == {row["url"]: "HTTP 410"}


CRAWL_UNTIL_KILLED = """
from crawl.small_web import Crawl
from webtext.pipeline.stages.crawl import store
store.COMMIT_SECONDS = 0.05
Crawl({!r}, {!r}, timeout=60)
"""


def test_a_killed_crawl_goes_on_from_its_last_commit(tmp_path, serve):
    site = serve({"/3": moved("/hang"), "/hang": in_turn(lambda handler: time.sleep(60), reply())})
    links = {link: 100 - number for number, link in enumerate(pages(site, 6))}
    script = CRAWL_UNTIL_KILLED.format(str(tmp_path), links)
    process = subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[1])
    try:
        while (
            sum(len(segment.read_index()) for segment in store.list_segments([f"{tmp_path}/private/crawl"]))
            < 4
        ):
            assert process.poll() is None
            time.sleep(0.05)
    finally:
        process.kill()
        process.wait()
    site.requests.clear()
    assert len(Crawl(tmp_path, links).kept) == 6
    assert site.paths == ["/robots.txt", "/hang", "/4", "/5"]


def test_a_task_that_runs_again_skips_what_it_committed(tmp_path, serve, monkeypatch):
    from webtext.pipeline.stages.crawl import crawler

    crawl_once = crawler.crawl

    def crawl_twice(task):
        crawl_once(task)
        task._outbox._waiting.clear()
        crawl_once(task)

    monkeypatch.setattr(crawler, "crawl", crawl_twice)
    target = serve()
    sources = [serve({"/0": moved(f"{target.url}/{number}")}) for number in range(4)]
    assert len(Crawl(tmp_path, [link for site in sources for link in pages(site, 2)], workers=3).kept) == 8
    assert all(site.paths.count("/0") == site.paths.count("/1") == 1 for site in (target, *sources))


def test_of_two_copies_of_a_page_the_first_stands(tmp_path, serve):
    site = serve({"/0": in_turn(reply(body=b"first"), reply(body=b"second"), reply(404))})
    for name in "abc":
        Crawl(tmp_path / name, pages(site, 1))
    crawl = Crawl(tmp_path / "c", pages(site, 1), reuse=[tmp_path / "b", tmp_path / "a"])
    assert list(crawl.bodies.values()) == [b"first"]


def test_passing_faults_are_retried_and_failures_on_request(tmp_path, serve):
    site = serve({"/0": in_turn(reply(503), reply(500), reply()), "/1": in_turn(*[reply(500)] * 3, reply())})
    site.answers["/2"] = reply(X_Robots_Tag="noai")
    links = pages(site, 3)
    for _ in range(2):
        assert Crawl(tmp_path, links).reasons == dict(
            zip(links, ["kept", "http_error", "opt_out"], strict=True)
        )
    site.requests.clear()
    assert len(Crawl(tmp_path, links, retry_failed=True).kept) == 2
    assert site.paths == ["/robots.txt", "/1"]
    assert len(Crawl(tmp_path, links).kept) == 2


@pytest.mark.parametrize("workers", [1, 2])
def test_max_hours_fetches_the_best_first_and_a_rerun_goes_on(tmp_path, serve, workers):
    site = serve()
    links = {link: number for number, link in enumerate(pages(site, 40))}
    first = Crawl(tmp_path, links, workers, delay=0.05, max_hours=0.4 / 3600)
    assert first.record.drops == {"waiting": 40 - len(first.kept)}
    assert not first.record.final
    assert min(site.gaps, default=1) >= 0.05
    assert Crawl(tmp_path, links).record.final
    assert [path for path in site.paths if path != "/robots.txt"] == [f"/{n}" for n in reversed(range(40))]


def test_best_karma_first_across_hosts(tmp_path, serve):
    sites = [serve() for _ in range(3)]
    links = {f"{sites[karma % 3].url}/{karma}": karma for karma in range(12)}
    Crawl(tmp_path, links, connections=1, max_hours=1)
    requests = sorted(request for site in sites for request in site.requests)
    assert [int(path[1:]) for _, path, _ in requests if path[1:].isdigit()] == list(reversed(range(12)))


def test_forgetting_hosts_never_breaks_their_pace(tmp_path, serve, monkeypatch):
    monkeypatch.setattr(hosts, "REMEMBERED_HOSTS", 1)
    sites = [serve() for _ in range(5)]
    assert len(Crawl(tmp_path, [link for site in sites for link in pages(site, 3)], delay=0.05).kept) == 15
    assert min(gap for site in sites for gap in site.gaps) >= 0.05


@pytest.mark.parametrize("workers", [1, 4])
def test_no_network_from_the_start_records_nothing(tmp_path, serve, dns, workers):
    site = serve()
    links = [f"http://site{number}.example:{site.server_port}/a" for number in range(30)]
    assert Crawl(tmp_path / "few", links[:8], workers).record.drops == {"dead_host": 8}
    with pytest.raises(WebtextError, match="network seems to be down"):
        Crawl(tmp_path, links, workers)
    dns.update({f"site{number}.example": ["127.7.0.1"] for number in range(30)})
    assert len(Crawl(tmp_path, links, workers).kept) == 30


def test_a_network_that_goes_down_midway_stops_the_crawl(tmp_path, serve):
    sites = [serve() for _ in range(3)]

    def pull_the_plug(handler):
        handler.close_connection = True
        for site in sites:
            site.stop()

    sites[0].answers["/3"] = pull_the_plug
    links = {link: -number for site in sites for number, link in enumerate(pages(site, 40))}
    with pytest.raises(WebtextError, match="network seems to be down"):
        Crawl(tmp_path, links, delay=0.02)
    back = [serve(address=site.server_address[0], port=site.server_port) for site in sites]
    assert len(Crawl(tmp_path, links).kept) == 120
    assert "/0" not in back[0].paths


@pytest.mark.parametrize("workers", [1, 2])
def test_many_dead_hosts_beside_a_live_one_are_dead(tmp_path, serve, workers):
    links = [f"{serve().url}/a", *(f"http://site{number}.example/a" for number in range(80))]
    assert Crawl(tmp_path, links, workers).record.drops == {"dead_host": 80}
    assert Crawl(tmp_path / "unchecked", links[1:], check_network=False).record.drops == {"dead_host": 80}


@pytest.mark.parametrize("workers", [1, 4])
def test_one_large_dead_host_is_no_outage(tmp_path, serve, dead_site, monkeypatch, workers):
    url = dead_site()
    links = [f"{url}/{number}" for number in range(80)]
    assert Crawl(tmp_path / "alone", links, workers).record.drops == {"dead_host": 80}
    monkeypatch.setattr(outage, "_MOST_HELD", 30)
    monkeypatch.setattr(outage, "HOLD_SECONDS", 30 if workers == 1 else 1)
    slow = serve({"/robots.txt": lambda handler: (time.sleep(0.3), reply(404)(handler))})
    assert Crawl(tmp_path, [*links, f"{slow.url}/a"], workers).record.drops == {"dead_host": 80}


def test_what_lies_past_the_start_of_a_page_is_judged_by_extraction(tmp_path, serve):
    start = b"<p>" + random.Random(0).randbytes(50_000).hex().encode()
    late = gzip.compress(start + b"<meta name=robots content=noai>")
    bomb = gzip.compress(start + b" " * bodies.MAX_BODY_BYTES, 1)
    cases = {"/late": late, "/bomb": bomb, "/cut": late[:-100]}
    site = serve({path: reply(body=body, Content_Encoding="gzip") for path, body in cases.items()})
    crawl = Crawl(tmp_path, [site.url + path for path in cases], then=[EXTRACT])
    assert crawl.state.records["extract"].drops == {"opt_out": 1, "too_large": 1, "bad_response": 1}

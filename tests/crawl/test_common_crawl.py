"""Links are posted in July 2017. No name resolves, so a link that went to its site would be `dead_host`."""

import itertools
import random
from collections import Counter
from contextlib import suppress
from functools import partial

import pytest
from common_crawl import Captured, lay_out
from crawl.small_web import Crawl, reply
from file_server import serve as serve_files
from support import everything_in, prose
from surt import surt

import webtext
from webtext.pipeline.common import urls
from webtext.pipeline.corpus.remove import remove
from webtext.pipeline.io import storage
from webtext.pipeline.io.storage import retries
from webtext.pipeline.stages.crawl.common_crawl import index, records
from webtext.schemas.errors import UsageError

WARC = "crawl-data/CC-MAIN-2017-22/segments/1/warc/0.warc.gz"
PAGES = [
    Captured(f"https://{'www.' * (n % 2)}site{n % 9}.example/Page{n}?b=1&a=2", b"<p>Page %d" % n)
    for n in range(60)
]


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(index, "BATCH_ROWS", 3)
    storage._connect.cache_clear()


def join(folder, site, links, years=(2017,), live=False, **settings):
    crawls = [f"CC-MAIN-{year}-22" for year in years]
    return Crawl(folder, links, common_crawl=crawls, common_crawl_url=site.url, live=live, **settings)


@pytest.mark.parametrize("is_old", [False, True])
def test_links_are_found_in_any_spelling_and_only_their_records_are_fetched(tmp_path, is_old):
    spelt = [each._replace(url=f"{each.url}&utm_source=a") if n % 4 else each for n, each in enumerate(PAGES)]
    expected = {each.url.replace("https", "http", n % 2): each.body for n, each in enumerate(PAGES[::5])}
    others = [PAGES[1].url.replace("www.", ""), PAGES[2].url.lower(), "http://absent.example/"]
    with serve_files(files := lay_out(spelt, is_old=is_old), busy_every=5) as site:
        crawl = join(tmp_path, site, [*expected, *others])
    assert crawl.bodies == expected
    assert {crawl.reasons[url] for url in others} == {"not_archived"}
    assert {(row["archive"], str(row["fetched"].date())) for row in crawl.kept} == {
        ("CC-MAIN-2017-22", "2017-06-01")
    }
    assert site.sent[WARC] == pytest.approx(len(files[WARC]) / 5, rel=0.05)


@pytest.mark.parametrize("is_old", [False, True])
def test_the_nearest_capture_wins_and_redirects_and_opt_outs_hold(tmp_path, is_old):
    a, b = "http://a.example", "http://b.example"
    captures = [
        *(Captured(f"{a}/often", b"<p>%d" % year, year) for year in (2015, 2018, 2020)),
        Captured(f"{a}/moved", b"<p>old", 2015),
        Captured(f"{a}/moved", year=2018, redirect="https://a.example/moved"),
        Captured("https://a.example/moved", year=2018, redirect=f"{b}/1"),
        Captured(f"{b}/1", year=2020, redirect="/2#top"),
        Captured(f"{b}/2", b"<p>new", 2015),
        Captured(f"{a}/", b"<p>home", 2018),
        Captured(f"{a}/gone", year=2018, redirect="/"),
        Captured(f"{a}/gone", b"<p>still there", 2015),
        *(Captured(f"{a}/loop{n}", year=2018, redirect=f"/loop{(n + 1) % 3}") for n in range(3)),
        Captured(f"{a}/out", year=2018, redirect="http://blocked.example/1"),
        Captured("http://blocked.example/1", b"<p>blocked", 2018),
        Captured(f"{a}/header", b"<p>no", 2018, headers=[("X-Robots-Tag", "noai")]),
        Captured(f"{a}/meta", b"<meta name=robots content=noai>", 2018),
    ]
    links = [f"{a}/{name}" for name in ("often", "moved", "gone", "loop0", "out", "header", "meta")]
    with serve_files(lay_out(captures, is_old=is_old)) as site:
        crawl = join(
            tmp_path, site, links, (2015, 2018, 2020), link_settings={"block_domains": ["blocked.example"]}
        )
    assert [crawl.bodies[link] for link in links[:3]] == [b"<p>2018", b"<p>new", b"<p>still there"]
    assert {row["final_url"] for row in crawl.kept} == {None, f"{b}/2"}
    assert [crawl.reasons[link] for link in links[3:]] == [
        "not_archived",
        "blocked_domain",
        "opt_out",
        "opt_out",
    ]
    assert {row["archive"] for row in crawl.ledger if row["reason"] == "opt_out"} == {"CC-MAIN-2018-22"}


def test_403s_during_the_lookup_and_the_downloads_cost_no_page(tmp_path, monkeypatch):
    monkeypatch.setattr(storage.common_crawl, "REST_SECONDS", 0.001)
    count = itertools.count(1)
    with serve_files(lay_out(PAGES)) as site:
        site.meddle = lambda path: next(count) % 7 == 0 and (403, {})
        assert len(join(tmp_path, site, [each.url for each in PAGES]).kept) == len(PAGES)


def test_only_the_rest_go_to_their_sites(tmp_path, serve):
    live = serve({f"/{name}": reply() for name in ("held", "refused", "damaged", "new")})
    held, refused, damaged, new = links = [
        f"{live.url}/{name}" for name in ("held", "refused", "damaged", "new")
    ]
    files = lay_out(
        [Captured(held, b"<p>held"), Captured(refused, headers=[("TDM-Reservation", "1")]), Captured(damaged)]
    )
    files[WARC] = files[WARC][:-100] + bytes(100)
    with serve_files(files) as site:
        crawl = join(tmp_path, site, links, retry_failed=True)
        assert not live.requests
        assert crawl.reasons == {
            held: "kept",
            refused: "opt_out",
            damaged: "not_archived",
            new: "not_archived",
        }
        crawl = join(tmp_path, site, links, live=True)
    assert {row["url"]: row["archive"] for row in crawl.kept} == {
        held: "CC-MAIN-2017-22",
        damaged: None,
        new: None,
    }
    assert not {"/held", "/refused"} & set(live.paths)


def test_the_wayback_machine_may_stand_in_for_the_sites(tmp_path, serve):
    live, wayback = serve({}), serve({})
    held, other = links = [f"{live.url}/held", f"{live.url}/other"]
    with serve_files(lay_out([Captured(held, b"<p>held")])) as site:
        crawl = join(tmp_path, site, links, wayback=True, wayback_url=f"{wayback.url}/web")
    assert {row["url"]: row["archive"] for row in crawl.kept} == {
        held: "CC-MAIN-2017-22",
        other: "Wayback Machine",
    }
    assert not live.requests


def test_a_build_of_a_named_source_and_a_takedown(tmp_path):
    texts = dict(zip(["http://a.example/1", "http://b.example/2"], prose(2), strict=True))
    captures = [Captured(url, f"<p>{text}".encode()) for url, text in texts.items()]
    (tmp_path / "urls.txt").write_text("http://a.example/1\nhttp://a.example/moved\n")
    with serve_files(
        lay_out([*captures, Captured("http://a.example/moved", redirect="//b.example/2")])
    ) as site:
        crawl = {"common_crawl": ["CC-MAIN-2017-22"], "common_crawl_url": site.url, "live": False}
        settings = {"crawl": crawl, "sources.web.urls": tmp_path / "urls.txt"}
        build = partial(
            webtext.build, out := tmp_path / "out", settings=settings, until="crawl", progress=False
        )
        assert build().kept == 2
        remove(out, domains=["b.example"])
        assert build(redo="lookup").kept == 1
    assert [texts[url] in everything_in(out) for url in texts] == [True, False]


def test_a_stopped_join_goes_on_where_it_was(tmp_path, monkeypatch):
    def stop_once(module, name, after):
        real, calls = getattr(module, name), itertools.count()
        monkeypatch.setattr(module, name, lambda *given: real(*given) if next(calls) != after else 1 / 0)

    stop_once(index, "captures_of", 1)
    stop_once(records, "unpack", 40)
    links, runs = [each.url for each in PAGES], []
    with serve_files(lay_out(PAGES)) as site:
        for _ in range(3):
            site.asked = []
            with suppress(ZeroDivisionError):
                crawl = join(tmp_path, site, links)
            runs.append(Counter(path.rpartition("/")[2] for path, _ in site.asked))
    assert runs[1].keys() == {"cc-index-table.paths.gz", "1.parquet", "0.warc.gz"}
    assert runs[2] == {"0.warc.gz": 20}
    assert len(crawl.kept) == len(PAGES)


def test_one_link_needs_little_of_the_index(tmp_path):
    noise = random.Random(0).randbytes
    pages = [Captured(f"http://site{n // 10:02}.example/{noise(300).hex()}", b"<p>Hi") for n in range(1000)]
    with serve_files(files := lay_out(pages, group_rows=50)) as site:
        assert len(join(tmp_path, site, [pages[123].url, "http://site77a.example/"]).kept) == 1
    indexed = [path for path in files if "subset=warc" in path]
    sent = [site.sent[path] - 2 * 2**16 for path in indexed]  # less the footer, which is read twice
    assert 30_000 < sent[0] < 40_000 and sent[1] < 1000  # one group's URLs, and only another's hosts


def test_keys_start_as_the_index_has_them():
    rng = random.Random(0)
    for _ in range(300):
        labels = rng.choices(["a", "B-1", "a_b", "7", "b\xfccher", "wwwx"], k=rng.randint(1, 3))
        host = rng.choice(["", "www.", "www2."]) + ".".join(labels) + rng.choice([".com", ".co.uk."])
        url = urls.canonical(
            f"https://{rng.choice([host] * 5 + ['10.2.3.4'])}{rng.choice(['', ':443', ':81'])}/a"
        )
        assert surt(url).startswith(index.key_prefix(url))


def test_a_crawl_that_does_not_exist_is_named(tmp_path):
    with serve_files({}) as site, pytest.raises(UsageError, match="CC-MAIN-2017-22 has no index"):
        join(tmp_path, site, ["http://a.example/"])

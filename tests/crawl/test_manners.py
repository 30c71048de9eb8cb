import time
from email.utils import formatdate
from itertools import pairwise

import pytest
from crawl.small_web import Crawl, in_turn, moved, reply, robots

from webtext.pipeline.engine.task import Supervisor
from webtext.pipeline.stages.crawl import frontier, permission
from webtext.schemas.errors import WebtextError


def test_robots_txt_is_read_once_and_obeyed(tmp_path, serve):
    site = serve({"/robots.txt": robots("\ufeffUser-agent: *\r\nDisallow: /private\r\n")})
    crawl = Crawl(tmp_path, [f"{site.url}/a", f"{site.url}/private/b"], contact="ops@example.org")
    assert crawl.reasons == {f"{site.url}/a": "kept", f"{site.url}/private/b": "robots"}
    assert site.paths == ["/robots.txt", "/a"]
    for request in site.requests:
        assert request.headers["User-Agent"].startswith("webtext/")
        assert "ops@example.org" in request.headers["User-Agent"]


@pytest.mark.parametrize(
    ("status", "reason"),
    [(401, "kept"), (404, "kept"), (429, "robots_unavailable"), (501, "robots_unavailable")],
)
def test_status_of_robots_txt(tmp_path, serve, status, reason):
    site = serve({"/robots.txt": reply(status, b"User-agent: *\nDisallow: /")})
    assert Crawl(tmp_path, [f"{site.url}/a"]).reasons == {f"{site.url}/a": reason}
    assert ("/a" in site.paths) == (reason == "kept")


def test_robots_txt_behind_five_redirects_and_500_kib_of_comments(tmp_path, serve):
    other = serve({"/5": robots("#" * 510_000 + "\nUser-agent: *\nDisallow: /a\n" + "# more\n" * 50_000)})
    steps = {f"/{number}": moved(f"/{number + 1}") for number in (1, 2, 3)}
    site = serve({"/robots.txt": moved("/1"), **steps, "/4": moved(f"{other.url}/5")})
    assert list(Crawl(tmp_path, [f"{site.url}/a"]).reasons.values()) == ["robots"]


def test_robots_txt_expires_and_the_old_one_stands_if_there_is_no_new(tmp_path, serve, monkeypatch):
    monkeypatch.setattr(permission, "ROBOTS_SECONDS", 0)
    site = serve({"/robots.txt": in_turn(reply(404), robots("User-agent: *\nDisallow: /"), reply(501))})
    crawl = Crawl(tmp_path, {f"{site.url}/{karma}": karma for karma in (3, 2, 1)})
    assert [crawl.reasons[f"{site.url}/{karma}"] for karma in (3, 2, 1)] == ["kept", "robots", "robots"]


def test_a_dead_host_is_no_robots_refusal(tmp_path, serve, dead_site):
    mute = serve({"/robots.txt": lambda handler: time.sleep(1)})
    links = [f"{dead_site()}/a", "http://gone.example/a", f"{mute.url}/a"]
    links.append(
        serve({"/robots.txt": lambda handler: setattr(handler, "close_connection", True)}).url + "/a"
    )
    assert set(Crawl(tmp_path, links, timeout=0.2).reasons.values()) == {"dead_host"}


def test_no_spelling_of_a_redirect_gets_past_robots_txt(tmp_path, serve):
    site = serve({"/robots.txt": robots("User-agent: *\nDisallow: /no")})
    ways = (f"{site.url}/x/../no", "/x/%2E%2e/no", "/x\\..\\no", "/%6eo")
    site.answers |= {f"/{number}": moved(way) for number, way in enumerate(ways)}
    assert Crawl(tmp_path, [f"{site.url}/{number}" for number in range(4)]).record.drops == {"robots": 4}


def test_a_fragment_is_never_sent(tmp_path, serve):
    site = serve()
    assert Crawl(tmp_path, [f"{site.url}/a#!/b"]).kept
    assert site.paths == ["/robots.txt", "/a"]


def test_a_site_blocked_since_is_not_asked_whether_the_network_is_up(tmp_path, serve):
    site = serve()
    Crawl(tmp_path, [f"{site.url}/a"])
    links = [f"http://site{number}.example/a" for number in range(25)]
    with pytest.raises(WebtextError, match="network seems to be down"):
        Crawl(tmp_path, links, link_settings={"block_domains": [site.server_address[0]]})
    assert site.paths == ["/robots.txt", "/a"]


def test_opt_outs_are_not_stored(tmp_path, serve):
    site = serve(
        {
            "/1": reply(body=b"secret", X_Robots_Tag="noindex, NoAI"),
            "/2": reply(body=b"secret", TDM_Reservation=1),
            "/3": reply(body=b"secret", Content_Usage="train-ai=n"),
            "/4": reply(body=b"<meta content=noai name=robots>secret"),
        }
    )
    signal = serve(
        {"/robots.txt": robots("User-agent: *\nContent-Signal: search=yes, ai-train=no\nAllow: /")}
    )
    crawl = Crawl(tmp_path, [f"{signal.url}/a", *(f"{site.url}/{number}" for number in (1, 2, 3, 4))])
    assert set(crawl.reasons.values()) == {"opt_out"}
    assert signal.paths == ["/robots.txt"]
    assert all(path.stat().st_size < 400 for path in tmp_path.glob("private/crawl/*.warc.gz"))


@pytest.mark.parametrize("workers", [1, 3])
def test_a_host_is_paced_however_it_is_reached(tmp_path, serve, workers):
    target = serve({"/robots.txt": robots("User-agent: *\nDisallow: /no")})
    sources = [serve({"/go": moved(f"{target.url}/{path}")}) for path in ("a", "b", "c", "no")]
    assert len({frontier.owner(site.server_address[0], 3) for site in (target, *sources)}) > 1
    crawl = Crawl(tmp_path, [f"{target.url}/x", *(f"{site.url}/go" for site in sources)], workers, delay=0.04)
    assert sorted(target.paths) == ["/a", "/b", "/c", "/robots.txt", "/x"]
    assert min(target.gaps) >= 0.04
    assert crawl.reasons[f"{sources[3].url}/go"] == "robots"
    assert {row["final_url"] for row in crawl.kept} == {None, *(f"{target.url}/{path}" for path in "abc")}


def test_a_host_is_paced_when_other_sites_robots_txt_redirect_to_it(tmp_path, serve):
    target = serve({"/robots.txt": robots("User-agent: *\nDisallow: /no")})
    sources = [serve({}) for _ in range(4)]
    for site in sources:
        site.answers = {"*": lambda handler: moved(target.url + handler.path)(handler)}
    links = [f"{site.url}/{path}" for site in (target, *sources) for path in ("yes", "no")]
    crawl = Crawl(tmp_path, links, workers=3, delay=0.05)
    assert crawl.reasons == {link: "robots" if link.endswith("no") else "kept" for link in links}
    assert all(site.paths == ["/robots.txt", "/yes"] for site in sources)
    assert target.paths.count("/robots.txt") == 1
    assert min(target.gaps) >= 0.05


@pytest.mark.parametrize("workers", [1, 4])
def test_five_changes_of_domain_are_followed_and_no_more(tmp_path, serve, workers):
    sites = [serve() for _ in range(7)]
    for site, following in pairwise(sites):
        site.answers = {"*": lambda handler, url=following.url: moved(url + handler.path)(handler)}
    crawl = Crawl(tmp_path, [f"{sites[0].url}/a", f"{sites[1].url}/b"], workers)
    assert crawl.reasons == {f"{sites[0].url}/a": "bad_redirect", f"{sites[1].url}/b": "kept"}


def test_crawl_delay_and_retry_after(tmp_path, serve):
    slow = serve({"/robots.txt": robots("User-agent: *\nCrawl-delay: 0.1")})
    busy = serve({"/a": in_turn(reply(429, Retry_After=0.3), reply())})
    crawl = Crawl(tmp_path, [f"{slow.url}/a", f"{slow.url}/b", f"{busy.url}/a"])
    assert set(crawl.reasons.values()) == {"kept"}
    assert min(slow.gaps) >= 0.1
    assert busy.gaps[-1] >= 0.3


def test_a_host_that_asks_for_hours_is_left_alone(tmp_path, serve):
    slow = serve({"/robots.txt": robots("User-agent: *\nCrawl-delay: 86400")})
    busy = serve({"*": reply(503, Retry_After=formatdate(time.time() + 7200, usegmt=True))})
    crawl = Crawl(tmp_path, [f"{site.url}/{path}" for site in (slow, busy) for path in "ab"])
    assert set(crawl.reasons.values()) == {"host_busy"}
    assert (len(slow.requests), len(busy.paths)) == (1, 2)


def test_sites_of_one_domain_share_a_cap(tmp_path, serve, dns):
    site = serve()
    dns.update({f"blog{number}.example.com": [site.server_address[0]] for number in range(12)})
    start = time.monotonic()
    assert len(Crawl(tmp_path, [f"http://{name}:{site.server_port}/a" for name in dns], delay=0.1).kept) == 12
    assert all(request.time - start >= number * 0.01 for number, request in enumerate(site.requests))


def test_the_whole_crawl_has_a_rate_cap(tmp_path, serve):
    sites = [serve() for _ in range(10)]
    start = time.monotonic()
    Crawl(tmp_path, [f"{site.url}/a" for site in sites], max_rate=60)
    times = sorted(request.time for site in sites for request in site.requests)
    assert all(moment - start >= number / 60 - 0.1 for number, moment in enumerate(times))


def test_a_slow_host_holds_up_no_other(tmp_path, serve):
    quick = serve()

    def after_the_other(handler):
        while len(quick.requests) < 21:
            time.sleep(0.01)
        reply()(handler)

    slow = serve({"*": after_the_other})
    links = [f"{slow.url}/{number}" for number in range(30)] + [
        f"{quick.url}/{number}" for number in range(20)
    ]
    assert len(Crawl(tmp_path, links).kept) == 50
    assert len(slow.paths) == 31


def test_block_lists_hold_at_every_hop_and_are_not_remembered(tmp_path, serve, dns):
    blocked = serve()
    dns["www.blocked.example"] = [blocked.server_address[0]]
    there = f"http://www.blocked.example:{blocked.server_port}"
    site = serve({"/a": moved(f"{there}/a"), "/b": moved("/film.mp4")})
    moved_site = serve({"/robots.txt": moved(f"{there}/robots.txt")})
    links = [f"{site.url}/a", f"{site.url}/b", f"{moved_site.url}/c"]
    block = {"block_domains": ["blocked.example"]}
    crawl = Crawl(tmp_path, links, link_settings=block)
    assert [crawl.reasons[link] for link in links] == ["blocked_domain", "file_type", "robots_blocked"]
    assert not blocked.requests
    assert [Crawl(tmp_path, links).reasons[link] for link in links] == ["kept", "file_type", "kept"]
    assert site.paths.count("/a") == 1
    assert Crawl(tmp_path, links, link_settings=block, wayback=False).reasons[links[0]] == "blocked_domain"


def test_the_estimate_names_the_largest_hosts(tmp_path, serve, monkeypatch):
    notes = []
    monkeypatch.setattr(Supervisor, "note", lambda self, text: notes.append(text))
    large, small = serve(), serve()
    links = [f"{small.url}/a", *(f"{large.url}/{number}" for number in range(2000))]
    Crawl(tmp_path, links, delay=200, max_hours=1e-9)
    [note] = notes
    assert "2,001" in note
    assert "127.7.0.1 (2,000 in 4.6 days), 127.7.0.2" in note
    assert not large.requests

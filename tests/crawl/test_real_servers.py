"""The crawler against nginx, Apache, Caddy and squid, with curl as the oracle: `make test-servers`."""

import os
import re
import socket
import subprocess
import sys
import threading

import pytest
from crawl.real_servers import IS_ROOT, SERVERS, Servers, page
from crawl.small_web import Crawl, Site, raw

from webtext.pipeline.stages.crawl import hosts
from webtext.schemas.errors import WebtextError

ROOT = os.environ.get("WEBTEXT_TEST_SERVERS")
pytestmark = pytest.mark.skipif(not ROOT, reason="make test-servers runs this")
each_server = pytest.mark.parametrize("server", SERVERS)


@pytest.fixture(scope="module")
def web():
    body, head = page("upstream"), b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
    answers = {
        "/no-last-chunk": raw(head + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(body), body)),
        "/long-length": raw(head + b"Content-Length: %d\r\n\r\n%s" % (len(body) + 5, body)),
        "/cut": raw(head + b"Content-Length: %d\r\n\r\n%s" % (len(body), body[:300])),
    }
    upstream = Site("127.8.9.2", answers)
    with Servers(ROOT, upstream.url).running() as servers, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", servers.certificate)
        yield servers
    upstream.stop()


def curl(url, *options):
    """The last answer's status and body. As a browser does, it follows redirects and keeps cookies."""
    command = ["curl", "-q", "-sL", "--compressed", "-m60", "-b", "", "--cacert", os.environ["SSL_CERT_FILE"]]
    found = subprocess.run(
        [*command, "-w", "%{stderr}%{http_code} %{http_connect}", *options, url],
        capture_output=True,
        env={"PATH": os.environ["PATH"]},  # with no proxy
    )
    status, tunnel = map(int, found.stderr.split())
    return status or tunnel, found.stdout


def curl_statuses(urls):
    """Of requests that follow each other with no pause."""
    command = ["curl", "-q", "-s", "-w", "%{stderr}%{http_code} ", *urls]
    found = subprocess.run(command, capture_output=True, env={"PATH": os.environ["PATH"]})
    return set(map(int, found.stderr.split()))


def assert_gets_what_curl_gets(crawl, links, *options):
    expected = {link: curl(link, *options) for link in links}
    assert all(status == 200 and body.endswith(b"</html>\n") for status, body in expected.values())
    assert not crawl.details.keys() & expected.keys(), crawl.details
    assert {link: (200, crawl.bodies[link]) for link in links} == expected


def numbered(site, count):
    return [f"{site}/{number}.html" for number in range(count)]


@each_server
@pytest.mark.parametrize("site", ["plain", "secure"])
def test_pages_redirects_and_opt_outs(tmp_path, web, server, site):
    url = web.url(server, site)
    pages = [f"{url}/{path}" for path in ("story.html", "cookie.html", "otherbot.html", "project", "news")]
    refreshing = [f"{url}/meta.html", f"{url}/header.html"]
    dropped = {"private.html": "robots", "old": "home_redirect", "gone": "not_found"}
    dropped |= dict.fromkeys(("noai.html", "essays/a.html", "poems/a.html", "books/a.html"), "opt_out")
    crawl = Crawl(tmp_path, [*pages, *refreshing, *(f"{url}/{path}" for path in dropped)], 2)
    assert_gets_what_curl_gets(crawl, pages)
    assert [crawl.bodies[link] for link in refreshing] == [curl(f"{url}/story.html")[1]] * 2
    assert {path: crawl.reasons[f"{url}/{path}"] for path in dropped} == dropped
    assert [path for path in dropped if curl(f"{url}/{path}")[0] != 200] == ["gone"]


@each_server
@pytest.mark.parametrize(("site", "folder"), [("landing", "2015"), ("fallback", "blog")])
def test_links_that_land_on_one_page(tmp_path, web, server, site, folder):
    url = web.url(server, site)
    dead = [f"{url}/{folder}/story-{number}" for number in range(8)]
    assert [status for status, _ in set(map(curl, dead))] == [200]
    crawl = Crawl(tmp_path, [*dead, *numbered(url, 8)])
    assert crawl.record.drops == {"same_page": 8}
    assert_gets_what_curl_gets(crawl, numbered(url, 8))


@each_server
def test_a_site_that_refuses_everything(tmp_path, web, server):
    url = web.url(server, "refusing")
    assert Crawl(tmp_path, numbered(url, 200)).record.drops == {"http_error": 10, "host_refuses": 190}
    assert len(web.requests(server, "refusing")) <= 13
    assert curl(f"{url}/199.html")[0] == 403


@each_server
def test_a_spell_of_503(tmp_path, web, server, monkeypatch):
    links, down = numbered(web.url(server, "failing"), 30), web.work / "down"
    down.touch()
    assert curl(links[0])[0] == 503
    first = Crawl(tmp_path / "outlasted", links)
    assert first.record.drops["waiting"] >= 10 and not first.record.final
    monkeypatch.setattr(hosts, "SHORT_RESTS", 20)  # so that a late timer is waited for
    threading.Timer(0.5, down.unlink).start()
    assert_gets_what_curl_gets(Crawl(tmp_path / "ridden out", links), links)
    assert len(Crawl(tmp_path / "outlasted", links).kept) == first.record.drops["waiting"]


def test_the_summary_says_what_waits_and_what_could_be_retried(tmp_path, web):
    url = web.url("nginx", "failing")
    (tmp_path / "urls.txt").write_text("\n".join(numbered(url, 40) + numbered(web.url("caddy", "plain"), 2)))
    settings = ("--set=crawl.allow_networks=127.8.0.0/16", "--set=crawl.delay=0", "--until=crawl")
    command = [sys.executable, "-m", "webtext", "build", "--urls", "urls.txt", "-o", "out", *settings]

    def build():
        return " ".join(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.split())

    (web.work / "down").touch()
    counts = re.search(r"(\d+) waiting for the next run, (\d+) could be retried", build())
    waiting, failed = map(int, counts.groups())
    assert waiting + failed == 40 and waiting >= 25
    (web.work / "down").unlink()
    assert f"kept {2 + waiting} pages" in build()


@pytest.mark.parametrize("status", ["429", "503"])
def test_a_rate_limit(tmp_path, web, status, monkeypatch):
    monkeypatch.setattr(hosts, "LEAST_STEP", 0.02)
    links = numbered(web.url("nginx", f"limited_{status}"), 25)
    assert len(Crawl(tmp_path, links).kept) == 25
    assert sum(found == status for _, found, _ in web.requests("nginx", f"limited_{status}")) <= 8
    assert int(status) in curl_statuses(links * 20)


def test_old_tls(tmp_path, web, monkeypatch):
    links = [f"{web.url('nginx', site)}/story.html" for site in ("rsa", "sha1")]
    assert_gets_what_curl_gets(Crawl(tmp_path / "trusted", links), links)
    monkeypatch.delenv("SSL_CERT_FILE")
    assert Crawl(tmp_path / "untrusted", links).record.drops == {"tls_error": 2}


@pytest.mark.skipif(not IS_ROOT, reason="needs ports 80 and 443")
def test_a_scheme_that_no_longer_connects(tmp_path, web):
    secure, plain = (web.at["nginx"][site].host for site in ("only_https", "only_http"))
    links = {
        f"http://{secure}/1.html": f"https://{secure}/1.html",
        f"https://{plain}/2.html": f"http://{plain}/2.html",
    }
    with socket.socket() as closed_80, socket.socket() as closed_443:
        closed_80.bind((secure, 80))
        closed_443.bind((plain, 443))
        assert [curl(link)[0] for link in links] == [0, 0]
        assert Crawl(tmp_path, list(links)).bodies == {link: curl(other)[1] for link, other in links.items()}


def test_framing_that_is_slightly_off(tmp_path, web):
    url = web.url("nginx", "plain")
    whole = [
        f"{url}/{path}" for path in ("no-trailer.html", "upstream/no-last-chunk", "upstream/long-length")
    ]
    crawl = Crawl(tmp_path, [*whole, f"{url}/upstream/cut"])
    assert_gets_what_curl_gets(crawl, whole)
    assert crawl.record.drops == {"bad_response": 1}


def test_the_wayback_machine(tmp_path, web):
    paths = ("kept", "late", "limited", *range(20))
    links = [f"{web.url('nginx', 'plain')}/{path}" for path in paths]
    crawl = Crawl(tmp_path, links, wayback=True, wayback_url=f"{web.url('nginx', 'archive')}/web")
    assert curl(links[0])[0] == 404  # once nginx has answered this, it has logged all that came before
    requests = web.requests("nginx", "archive")
    assert len(requests) == 1 + len(links) and len({connection for *_, connection in requests}) == 1
    [row] = crawl.kept
    assert (str(row["fetched"].date()), crawl.bodies[links[0]]) == ("2017-07-17", curl(row["final_url"])[1])
    assert "too late" in crawl.details[links[1]]


def test_through_squid(tmp_path, web):
    proxy = f"http://me:right@{web.proxy['asking']}"
    pages = [f"{web.url(server, site)}/cookie.html" for server in SERVERS[:2] for site in ("plain", "secure")]
    others = {
        f"{web.url('nginx', 'plain')}/members": (401, "http_error"),
        f"{web.url('caddy', 'refusing')}/a": (403, "http_error"),
        f"{web.url('caddy', 'secure')}/story.html": (403, "proxy_refused"),
    }
    crawl = Crawl(tmp_path, [*pages, *others], proxy=proxy)
    assert_gets_what_curl_gets(crawl, pages, "--proxy", proxy)
    assert {link: (curl(link, "--proxy", proxy)[0], crawl.reasons[link]) for link in others} == others


@pytest.mark.parametrize("site", ["plain", "secure"])
@pytest.mark.parametrize(("port", "status"), [("asking", 407), ("denying", 403)])
def test_squids_own_refusal_stops_the_build(tmp_path, web, site, port, status):
    proxy, link = f"http://me:wrong@{web.proxy[port]}", f"{web.url('nginx', site)}/story.html"
    assert curl(link, "--proxy", proxy)[0] == status
    with pytest.raises(WebtextError, match=f"crawl.proxy refused .*{status}"):
        Crawl(tmp_path, [link], proxy=proxy)
    assert not list(tmp_path.glob("private/crawl/*"))

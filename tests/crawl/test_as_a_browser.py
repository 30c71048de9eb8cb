"""Pages that a browser gets, and pages that it gets but that are not the link's."""

import gzip
import itertools
import os
import socket
import struct

import pytest
from crawl.small_web import Crawl, moved, pages, raw, reply, robots

from webtext.pipeline.stages.crawl import client

PAGE = b"<html><title>Our site</title><p>" + b"All the news of the day. " * 20 + b"</p></html>\n"


def behind_a_cookie(answer):
    numbers = itertools.count()

    def gate(handler):
        if "seen=crumb" in handler.headers.get("Cookie", ""):
            return answer(handler)
        return reply(302, b"", Location=handler.path, Set_Cookie=f"seen=crumb{next(numbers)}; Path=/")(
            handler
        )

    return gate


def test_cookies_last_for_one_links_redirects_and_are_not_stored(tmp_path, serve):
    site = serve({"*": behind_a_cookie(reply(Set_Cookie="later=crumb"))})
    site.answers["/robots.txt"] = behind_a_cookie(robots("User-agent: *\nDisallow: /2"))
    assert Crawl(tmp_path, pages(site, 3)).record.drops == {"robots": 1}
    sent = [(request.path, request.headers.get("Cookie")) for request in site.requests[3:]]
    assert sent == [("/0", None), ("/0", "seen=crumb0"), ("/1", None), ("/1", "seen=crumb1")]
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert b"crumb" not in (
            gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        )


@pytest.mark.parametrize("workers", [1, 3])
def test_a_cookie_goes_only_to_its_own_site(tmp_path, serve, workers):
    site, consent = serve(), serve()
    consent.answers["/ask"] = moved(f"{site.url}/a")
    away = reply(302, b"", Location=f"{consent.url}/ask", Set_Cookie="seen=1")
    site.answers["/a"] = lambda handler: (reply() if "Cookie" in handler.headers else away)(handler)
    site.answers["/loop"] = reply(302, b"", Location="/loop", Set_Cookie="again=1")
    crawl = Crawl(tmp_path, [f"{site.url}/a", f"{site.url}/loop"], workers)
    assert crawl.details == {f"{site.url}/loop": "a loop"}
    assert not any("Cookie" in request.headers for request in consent.requests)


def refresh(content, around="{}"):
    return reply(body=around.format(f'<META content="{content}" HTTP-EQUIV="Refresh">').encode())


def test_a_refresh_is_a_redirect_with_all_its_checks(tmp_path, serve):
    inside = serve(address="127.7.9.9")
    cases = {
        "/meta": (refresh("0; URL='/new?a=1&amp;b=é'"), "/new?a=1&b=%C3%A9"),
        "/bare": (refresh("3,new"), "/new"),
        "/header": (reply(Refresh="0;url=/new"), "/new"),
        "/later": (refresh("600; url=/new"), None),
        "/reload": (refresh("5"), None),
        "/itself": (refresh("0; url=/itself#top"), None),
        "/noscript": (refresh("0; url=/new", "<noscript>{}</noscript>"), None),
        "/comment": (refresh("0; url=/new", "<!-- {} -->"), None),
        "/app": (refresh("0; url=app://open"), None),
        "/forbidden": (refresh("0; url=/no"), "robots"),
        "/inside": (refresh(f"0; url={inside.url}/a"), "private_address"),
        "/film": (reply(Refresh="0; url=/film.mp4"), "file_type"),
        "/gone": (refresh("0; url=/"), "home_redirect"),
        "/onward": (lambda handler: refresh(f"0; url={handler.path}x")(handler), "bad_redirect"),
    }
    site = serve({path: answer for path, (answer, _) in cases.items()} | {"*": cases["/onward"][0]})
    site.answers |= dict.fromkeys(("/new", cases["/meta"][1]), reply())
    site.answers["/robots.txt"] = robots("User-agent: *\nDisallow: /no$")
    crawl = Crawl(tmp_path, [site.url + path for path in cases], allow_networks=["127.7.0.0/24"])
    ends = crawl.reasons | {row["url"]: row["final_url"] for row in crawl.kept}
    assert {url: end and end.removeprefix(site.url) for url, end in ends.items()} == {
        site.url + path: end for path, (_, end) in cases.items()
    }
    assert not inside.requests


def test_only_a_sites_own_home_page_is_a_home_redirect(tmp_path, serve, dns):
    site, shortener = serve(), serve()
    dns.update({name: ["127.7.0.1"] for name in ("a.example", "www.a.example", "project.a.example")})
    at = f"a.example:{site.server_port}"
    site.answers |= {"/old": moved(f"http://www.{at}/"), "/project": moved(f"http://project.{at}/")}
    site.answers["/start"] = moved("/")
    shortener.answers |= {"/x": moved(f"{site.url}/"), "/y": moved(f"{site.url}/start")}
    links = {f"http://{at}/old": "home_redirect", f"http://{at}/project": "kept"}
    links |= {f"{shortener.url}/x": "kept", f"{shortener.url}/y": "home_redirect"}
    assert Crawl(tmp_path, list(links)).reasons == links


def test_a_whole_page_is_kept_though_its_framing_is_off(tmp_path, serve, monkeypatch):
    monkeypatch.setattr(client, "STALL_SECONDS", 0.05)
    head, packed = b"HTTP/1.1 200 OK\r\n", gzip.compress(PAGE)

    def answers(page, packed):
        return [
            reply(body=packed[:-8], Content_Encoding="gzip"),
            raw(head + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(page), page)),
            raw(head + b"Content-Length: %d\r\n\r\n%s" % (len(PAGE) + 30, page)),
            raw(head + b"Content-Encoding: gzip\r\nContent-Length: 999\r\n\r\n" + packed),
        ]

    left_open = reply(body=PAGE, Content_Length=len(PAGE) + 3)
    whole = [f"{serve({'/a': answer}).url}/a" for answer in (*answers(PAGE, packed), left_open)]
    cut = [f"{serve({'/a': answer}).url}/a" for answer in answers(PAGE[:-40], packed[:-20])]
    text = b"Plain text does not show where it ends. " * 20
    miscounted = serve({"/a": reply(body=text, Content_Length=len(text) + 3)}).url + "/a"
    crawl = Crawl(tmp_path, [*whole, *cut, miscounted], timeout=600)
    assert crawl.bodies == dict.fromkeys(whole, PAGE) | {miscounted: text}
    assert crawl.record.drops == {"bad_response": len(cut)}


def test_a_reset_is_not_the_end_of_a_body_that_states_no_length(tmp_path, serve):
    def then_reset(body):
        def answer(handler):
            raw(b"HTTP/1.0 200 OK\r\n\r\n" + body)(handler)
            handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(handler.connection.detach())

        return answer

    whole, cut = (f"{serve({'/a': then_reset(body)}).url}/a" for body in (PAGE, PAGE[:-40]))
    crawl = Crawl(tmp_path, [whole, cut])
    assert crawl.bodies == {whole: PAGE}
    assert crawl.reasons[cut] == "bad_response"


@pytest.mark.parametrize("landing", ["/news/", "/en/", "/?from=404"])
def test_links_that_all_redirect_to_one_page_are_dead(tmp_path, serve, landing):
    site = serve({landing: reply(body=PAGE), "/alive": reply(), "*": moved(landing)})
    dead = [f"{site.url}/2015/story-{letter}" for letter in "abc"]
    assert len(Crawl(tmp_path, dead[:2]).kept) == 2
    crawl = Crawl(tmp_path, [*dead, f"{site.url}/alive", site.url + landing], 2)
    assert crawl.details == dict.fromkeys(dead, f"3 different links redirect to {site.url}{landing}")


def test_links_that_all_get_the_home_page_are_dead(tmp_path, serve):
    def home(handler):
        reply(body=PAGE + f"<link href={handler.path}><script>track('{handler.path}')</script>".encode())(
            handler
        )

    site = serve({"/alive": reply(body=PAGE.replace(b"news", b"sport")), "*": home})
    crawl = Crawl(tmp_path / "a", [*pages(site, 8), f"{site.url}/alive"])
    assert (crawl.record.drops, crawl.reasons[f"{site.url}/alive"]) == ({"same_page": 8}, "kept")
    crawl = Crawl(tmp_path / "b", [*pages(site, 3), f"{site.url}/"])
    assert [row["url"] for row in crawl.kept] == [f"{site.url}/"]


def test_an_article_with_many_addresses_is_alive(tmp_path, serve):
    article = "/2015/a-long-story"
    site = serve({article: reply(body=PAGE), "*": moved(article)})
    as_it_is, shortener = serve({"*": reply(body=PAGE)}), serve({"*": moved(site.url + article)})
    ways = [*(f"{article}?_r={n}" for n in range(9)), *(f"/section-{n}{article}/" for n in range(9))]
    ways += [*(f"/a/123456/title-{n}" for n in range(9)), "/?p=12", "/its-first-title"]
    links = [each.url + way for each in (site, as_it_is) for way in ways] + pages(shortener, 9)
    assert len(Crawl(tmp_path, links).kept) == len(links)

import asyncio
import base64
import contextlib
import datetime
import gzip
import socket
import ssl
import threading
import time
import types

import aiodns
import pytest
import uvloop
from crawl.small_web import Crawl, moved, raw, reply, stream
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from webtext.pipeline.engine import parts
from webtext.pipeline.io.readers import bodies
from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.stages.crawl import connector, crawler
from webtext.pipeline.stages.crawl.addresses import AddressGuard, Resolver, literal_address
from webtext.pipeline.stages.crawl.client import Client
from webtext.pipeline.stages.crawl.fetched import read_pages
from webtext.schemas.errors import WebtextError
from webtext.schemas.settings.crawl import CrawlSettings

# These are only ever judged, never connected to.
NOT_PUBLIC = """
    0.0.0.0 0 127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 0x7f.1 10.1.2.3 172.16.0.1 192.168.1.1
    169.254.169.254 0xa9fea9fe 100.100.100.200 192.0.0.192 168.63.129.16 198.18.0.1 224.0.0.1 255.255.255.255
    [::] [::1] [::ffff:127.0.0.1] [::ffff:a9fe:a9fe] [::127.0.0.1] [64:ff9b::a00:1] [64:ff9b:1::1]
    [2002:7f00:1::] [2001::1] [fe80::1] [fec0::1] [fd00:ec2::254] [ff02::1] [::ffff:0:7f00:1]
"""


def test_which_addresses_are_public():
    guard = AddressGuard([])
    assert [host for host in NOT_PUBLIC.split() if guard.permits(literal_address(host))] == []
    for host in ("93.184.216.34", "1572395042", "[2606:2800:220:1::1]", "[64:ff9b::5db8:d822]"):
        assert guard.permits(literal_address(host))
    allowing = AddressGuard(["10.0.0.0/8"])
    assert [allowing.permits(text) for text in ("10.1.1.1", "::ffff:10.1.1.1", "::1")] == [True, True, False]


def test_no_connection_to_loopback_by_default_and_no_memory_of_the_refusal(tmp_path, serve, dns):
    site = serve(address="127.7.0.1")
    dns["inside.example"] = ["127.7.0.1"]
    hosts = ("127.7.0.1", "127.7.1", "0x7f070001", "2131165185", "0177.7.0.1", "inside.example")
    links = [f"http://{host}:{site.server_port}/a" for host in hosts]
    assert set(Crawl(tmp_path, links, allow_networks=[]).reasons.values()) == {"private_address"}
    assert not site.requests
    assert set(Crawl(tmp_path, links).reasons.values()) == {"kept"}


def test_the_guard_holds_at_every_hop_and_for_robots_txt(tmp_path, serve, dns):
    inside = serve(address="127.7.9.9")
    dns["inside.example"] = ["127.7.9.9"]
    hosts = ("127.7.9.9", "inside.example", "[::ffff:127.7.9.9]", "0x7f070909")
    site = serve({f"/{n}": moved(f"http://{host}:{inside.server_port}/a") for n, host in enumerate(hosts)})
    other = serve({"/robots.txt": moved(f"{inside.url}/robots.txt")})
    links = [f"{other.url}/a", *(f"{site.url}/{number}" for number in range(4))]
    assert set(Crawl(tmp_path, links, allow_networks=["127.7.0.0/24"]).reasons.values()) == {
        "private_address"
    }
    assert not inside.requests


def test_a_name_with_a_forbidden_address_among_others_or_later(tmp_path, serve, dns, monkeypatch):
    outside = serve()
    inside = serve(address="127.7.9.9", port=outside.server_port)
    outside.answers["/robots.txt"] = reply(404, Connection="close")
    monkeypatch.setattr("webtext.pipeline.stages.crawl.addresses.CACHE_SECONDS", -1)
    dns["both.example"] = ["127.7.9.9", "127.7.0.1"]
    answers = iter([["127.7.0.1"]])
    dns["changing.example"] = lambda: next(answers, ["127.7.9.9"])
    links = [f"http://{name}:{outside.server_port}/a" for name in dns]
    crawl = Crawl(tmp_path, links, allow_networks=["127.7.0.0/24"])
    assert [crawl.reasons[link] for link in links] == ["kept", "private_address"]
    assert not inside.requests


def test_lookups_with_a_name_server_of_our_own(monkeypatch):
    import dns.message
    import dns.rrset

    server, questions = socket.socket(type=socket.SOCK_DGRAM), []
    server.bind(("127.0.0.1", 0))
    server.settimeout(60)

    def answer():
        while True:
            try:
                query, client = server.recvfrom(512)
            except OSError:
                return
            response = dns.message.make_response(dns.message.from_wire(query))
            questions.append(question := response.question[0])
            if str(question.name) != "known.example.":
                response.set_rcode(dns.rcode.NXDOMAIN)
            elif question.rdtype == dns.rdatatype.A:
                response.answer.append(dns.rrset.from_text(question.name, 0, "IN", "A", "127.7.0.1"))
            server.sendto(response.to_wire(), client)

    async def look_up():
        resolver = Resolver(AddressGuard(["127.0.0.0/8"]))
        resolver._dns = aiodns.DNSResolver([f"127.0.0.1:{server.getsockname()[1]}"])
        resolver.look_up = types.MethodType(Resolver.look_up.real, resolver)
        assert await resolver.addresses("known.example") == ["127.7.0.1"]
        asked = len(questions)
        assert await resolver.addresses("known.example") == ["127.7.0.1"]
        assert len(questions) == asked
        with pytest.raises(Fault) as raised:
            await resolver.addresses("unknown.example")
        assert raised.value.detail == "no such host"
        await resolver.close()

    threading.Thread(target=answer, daemon=True).start()
    with server:
        asyncio.run(look_up())


def test_each_bad_answer_costs_one_row(tmp_path, serve):
    bomb = gzip.compress(b"a" * (bodies.MAX_BODY_BYTES + 1), 1)
    cases = {
        "/endless": (stream(b"a" * 65536), "too_large"),
        "/bomb": (reply(body=bomb, Content_Encoding="gzip"), "too_large"),
        "/damaged": (reply(body=bomb[:500], Content_Encoding="gzip"), "bad_response"),
        "/short": (raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nshort"), "bad_response"),
        "/garbage": (raw(b"SSH-2.0\r\n\r\n"), "bad_response"),
        "/headers": (raw(b"HTTP/1.1 200 OK\r\n" + b"A: b\r\n" * 100_000), "bad_response"),
        "/picture": (reply(Content_Type="image/\x9b\xffpng"), "not_text"),
        "/disguised": (reply(body=b"\x89PNG" + bytes(99)), "not_text"),
        "/loop": (moved("/loop"), "bad_redirect"),
        "/onward": (lambda handler: moved(handler.path + "x")(handler), "bad_redirect"),
        "/file": (moved("file:///nothing/here"), "bad_redirect"),
        "/nowhere": (moved(None), "bad_redirect"),
        "/bracket": (moved("http://[oops/"), "bad_redirect"),
        "/article": (moved("/index.html?utm_source=404"), "home_redirect"),
        "/gone": (reply(410), "not_found"),
        "/forbidden": (reply(403), "http_error"),
        "/untyped": (reply(Content_Type=None), "kept"),
    }
    links = {f"{serve({'*': answer}).url}{path}": reason for path, (answer, reason) in cases.items()}
    crawl = Crawl(tmp_path, list(links), timeout=60)
    assert crawl.reasons == links
    assert all(detail.isascii() and detail.isprintable() for detail in crawl.details.values())


def test_a_dripping_body_times_out(serve):
    async def read(site):
        async with Client(CrawlSettings(allow_networks=("127.0.0.0/8",), timeout=0.2)) as client:
            await client.get(f"{site.url}/a")

    with pytest.raises(Fault) as raised:
        asyncio.run(read(serve({"/a": stream(b"a", 0.01)})))
    assert raised.value.reason == "timeout"


ODD_HEADER_LINES = [
    *(b"Content-Length: 4", b"Content-Length: 4, 4", b"Content-Length:", b"Transfer-Encoding: identity"),
    *(b"A : b", b"Cache Control: b", b"no colon", b": b", b"X-\xc3\xa9: b", b"A: b\r", b"HTTP/1.1 200 OK"),
    b"Upgrade: h2,h2c\r\nConnection: Upgrade",
]


def test_an_answer_may_be_cut_anywhere(serve):
    whole = b"HTTP/1.1 100 Go\n\nHTTP/1.1 200 OK\r\nA : b,\r\n c\r\nContent-Length: 4\r\n\r\npage"

    def answer(handler):
        cut = int(handler.path[1:])
        handler.wfile.write(whole[:cut])
        time.sleep(0.002)
        handler.wfile.write(whole[cut:])

    async def read(site):
        async with Client(CrawlSettings(allow_networks=("127.0.0.0/8",)), idle_connections=1) as client:
            for cut in range(1, len(whole)):
                response = await client.get(f"{site.url}/{cut}")
                assert (response.status, response.headers["a"], response.body) == (200, "b, c", b"page")

    asyncio.run(read(site := serve({"*": answer})))
    assert site.connections == 1


def test_a_request_is_sent_again_only_at_the_hosts_pace(tmp_path, serve):
    site = serve({"/a": raw(b"")})
    assert Crawl(tmp_path, [f"{site.url}/a"], delay=0.02).record.drops == {"bad_response": 1}
    assert site.paths.count("/a") == 3 and min(site.gaps) >= 0.02


def test_answers_as_servers_really_send_them(tmp_path, serve):
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2 \r\npa\r\n2;x=y\r\nge\r\n"
    sized = b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npage"
    whole = [
        b"HTTP/1.0 200 OK\r\n\r\npage",
        b"HTTP/1.1 200\nContent-Type: text/html \nContent-Length: 4\n\npage",
        b"HTTP/1.1 200 OK\r\nA: b\r\n c\r\nD: \x01\xff\r\nE:\r\nF: " + b"f" * 50_000 + b"\r\n\r\npage",
        b"HTTP/1.1 103 Early Hints\r\nContent-Type: image/png\r\n\r\n" + sized,
        chunked + b"0\r\nContent-Encoding: gzip\r\n\r\n",
        sized + b" and more than was promised",
        sized + sized,
        b"\r\nhttp/1.1  200 OK\r\nContent-Type: text/html charset=utf-8\r\n\r\npage",
        *(sized.replace(b"OK\r\n", b"OK\r\n" + line + b"\r\n") for line in ODD_HEADER_LINES),
        chunked.replace(b"OK", b"OK\r\nContent-Length: 99") + b"0\r\n\r\n",
    ]
    broken = [chunked, chunked + b"zz\r\n", b"HTTP/1.1 200 OK\r\nA: b", b""]
    broken.append(sized.replace(b"OK", b"OK\r\nContent-Length: 2"))
    links = [f"{serve({'/a': raw(answer)}).url}/a" for answer in whole + broken]
    crawl = Crawl(tmp_path, links)
    assert [crawl.reasons[link] for link in links] == ["kept"] * len(whole) + ["bad_response"] * len(broken)
    assert {
        page.body for page in read_pages(crawl.build, parts.read(crawl.state.records["crawl"].of("kept")))
    } == {b"page"}


def test_connections_are_reused_and_open_files_are_capped(tmp_path, serve, monkeypatch):
    monkeypatch.setattr(crawler, "_raise_file_limit", lambda: crawler._SPARE_FILES + 4)
    connections, most_open, connection_made = [], [], connector._ForgivingHandler.connection_made

    def counted(connection, transport):
        connection_made(connection, transport)
        connections.append(connection)
        most_open.append(sum(connection.is_connected() for connection in connections))

    monkeypatch.setattr(connector._ForgivingHandler, "connection_made", counted)
    site = serve()
    assert len(Crawl(tmp_path, [f"{site.url}/{number}" for number in range(5)]).kept) == 5
    assert site.connections == 1
    assert len(Crawl(tmp_path, [f"{serve().url}/a" for _ in range(12)]).kept) == 12
    assert max(most_open) <= 4
    assert not any(connection.is_connected() for connection in connections)


def test_redirects_as_sites_write_them(tmp_path, serve):
    site = serve()
    with_password = site.url.replace("//", "//user:hunter2@")
    cases = {
        "/": ("/index.html", "/index.html"),
        "/a/b": ("../c d?x=1#top", "/c%20d?x=1"),
        "/tracked": ("/tracked?utm_source=x", "/tracked?utm_source=x"),
        "/post": ("/?p=12", "/?p=12"),
        "/utf8": ("/café".encode().decode("latin-1"), "/caf%C3%A9"),
        "/latin": ("/thé", "/th%E9"),
        "/escaped": ("/a%2Fb%3f?q=a%3Db%26c%3A", "/a%2Fb%3f?q=a%3Db%26c%3A"),
        "/password": (f"{with_password}/in", "/in"),
    }
    site.answers |= {path: moved(location) for path, (location, _) in cases.items()}
    crawl = Crawl(tmp_path, [site.url + path for path in cases])
    assert {row["url"]: row["final_url"] for row in crawl.kept} == {
        site.url + path: site.url + final for path, (_, final) in cases.items()
    }
    assert not any("Authorization" in request.headers for request in site.requests)


@pytest.fixture
def certificate(tmp_path):
    """A server's TLS context for secure.example, and the file that makes a client trust it."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=secure.example")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("secure.example")]), False)
    pem, path = serialization.Encoding.PEM, tmp_path / "certificate.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context, str(path)


def test_tls_is_verified(tmp_path, serve, dns, certificate, monkeypatch):
    site = serve({"/a": raw(b"HTTP/1.0 200 OK\r\n\r\n" + b"long " * 600_000)}, tls=certificate[0])
    dns.update(dict.fromkeys(("secure.example", "other.example"), ["127.7.0.1"]))  # noqa: RUF024
    links = [f"https://{name}:{site.server_port}/a" for name in dns]
    assert set(Crawl(tmp_path / "untrusted", links).reasons.values()) == {"tls_error"}
    assert len(Crawl(tmp_path / "untrusted", links, wayback=True, wayback_url=f"{serve().url}/web").kept) == 2
    monkeypatch.setenv("SSL_CERT_FILE", certificate[1])
    crawl = Crawl(tmp_path / "trusted", links, timeout=60)
    assert crawl.reasons == {links[0]: "kept", links[1]: "tls_error"}
    [page] = read_pages(crawl.build, parts.read(crawl.state.records["crawl"].of("kept")))
    assert page.body == b"long " * 600_000  # though the server hung up without ending TLS


def test_a_slow_reader_loses_nothing_when_a_server_hangs_up_without_ending_tls(serve, certificate):
    pages = {f"/{size}": b"x" * size for size in range(100_000, 1_300_000, 100_000)}
    answers = {path: raw(b"HTTP/1.0 200 OK\r\n\r\n" + body) for path, body in pages.items()}
    site = serve(answers, tls=certificate[0])

    async def length(session, path):
        async with session.get(site.url + path, ssl=False) as answer:
            await asyncio.sleep(0.3)
            return len(await answer.read())

    async def lengths():
        async with connector.open_session(1, {}) as session:
            return await asyncio.gather(*(length(session, path) for path in pages))

    assert uvloop.run(lengths()) == list(map(len, pages.values()))


def test_a_link_is_tried_in_the_other_scheme_but_not_for_a_bad_certificate(
    tmp_path, serve, dns, certificate, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", certificate[1])
    secure, plain = (
        serve(tls=certificate[0]),
        serve({"/robots.txt": reply(body=b"User-agent: *\nDisallow: /no")}),
    )
    dns.update({"secure.example": ["127.7.0.1"], "other.example": ["127.7.0.1"]})
    now_secure, now_plain = f"://secure.example:{secure.server_port}", plain.url.removeprefix("http")
    wrong_name = f"https://other.example:{secure.server_port}/a"
    crawl = Crawl(
        tmp_path, [f"http{now_secure}/a", f"https{now_plain}/a", f"https{now_plain}/no", wrong_name]
    )
    assert {row["final_url"] for row in crawl.kept} == {f"https{now_secure}/a", f"http{now_plain}/a"}
    assert (crawl.reasons[f"https{now_plain}/no"], crawl.reasons[wrong_name]) == ("robots", "tls_error")


def test_proxy(tmp_path, serve, dns, certificate, monkeypatch):
    secure = serve(tls=certificate[0])

    def tunnel(handler):
        def copy(source, target):
            with contextlib.suppress(OSError):  # the crawler resets a connection that it is done with
                while data := source.recv(65536):
                    target.sendall(data)

        with socket.create_connection(secure.server_address) as upstream:
            handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(upstream, handler.connection), daemon=True).start()
            copy(handler.connection, upstream)

    proxy = serve({f"127.7.0.1:{secure.server_port}": tunnel}, address="127.7.9.1")
    monkeypatch.setenv("SSL_CERT_FILE", certificate[1])
    dns.update({"secure.example": ["127.7.0.1"], "plain.example": ["127.7.0.1"], "in.example": ["127.7.9.1"]})
    links = [
        f"https://secure.example:{secure.server_port}/a",
        "http://plain.example/a",
        "http://in.example/a",
    ]
    address = proxy.url.replace("//", "//me:hunter%402@")
    crawl = Crawl(tmp_path / "out", links, proxy=address, allow_networks=["127.7.0.0/24"])
    assert [crawl.reasons[link] for link in links] == ["kept", "kept", "private_address"], crawl.details
    assert "http://plain.example/a" in proxy.paths
    assert not any("in.example/" in path.replace("plain", "") for path in proxy.paths)
    token = base64.b64encode(b"me:hunter@2").decode()
    assert {request.headers["Proxy-Authorization"] for request in proxy.requests} == {f"Basic {token}"}
    assert {request.headers["Host"] for request in secure.requests} == {
        f"secure.example:{secure.server_port}"
    }
    assert not any("Proxy-Authorization" in request.headers for request in secure.requests)
    for path in filter(lambda path: path.is_file(), (tmp_path / "out").rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert b"hunter" not in content and token.encode() not in content


def test_a_proxy_gets_no_name_that_it_could_take_for_a_forbidden_address(tmp_path, serve, dns):
    proxy = serve()
    dns["both.example"] = ["127.7.0.1", "127.7.9.9"]
    links = ["http://both.example/a", "http://0177.7.0.1/a"]
    crawl = Crawl(tmp_path, links, proxy=proxy.url, allow_networks=["127.7.0.0/24"])
    assert crawl.record.drops == {"private_address": 2}
    assert not proxy.requests


def test_what_sites_say_through_a_proxy_is_not_blamed_on_it(tmp_path, serve, dns):
    proxy = serve({"http://rude.example/a": reply(407), "http://dead.example/robots.txt": reply(502)})
    dns.update({name: ["127.7.0.1"] for name in ("rude.example", "dead.example")})
    links = {"http://rude.example/a": "http_error", "http://dead.example/a": "dead_host"}
    assert Crawl(tmp_path, list(links), proxy=proxy.url).reasons == links


def test_a_site_that_the_proxy_refuses_is_asked_again_by_the_next_run(tmp_path, serve, dns):
    denied = reply(403, X_Squid_Error="ERR_ACCESS_DENIED 0")
    proxy = serve({"http://barred.example/robots.txt": denied, "127.7.0.1:8443": reply(403)})
    proxy.answers["http://members.example/a"] = reply(401)
    dns.update({name: ["127.7.0.1"] for name in ("barred.example", "members.example")})
    links = ["http://barred.example/a", "https://members.example:8443/b", "http://members.example/a"]
    crawl = Crawl(tmp_path, links, proxy=proxy.url)
    assert [crawl.reasons[link] for link in links] == ["proxy_refused", "proxy_refused", "http_error"]
    del proxy.answers["http://barred.example/robots.txt"]
    assert Crawl(tmp_path, links, proxy=proxy.url).reasons[links[0]] == "kept"


def test_a_proxy_that_has_lost_its_network_stops_the_crawl(tmp_path, serve, dns):
    dns.update({f"site{number}.example": ["127.7.0.1"] for number in range(25)})
    with pytest.raises(WebtextError, match="network seems to be down"):
        Crawl(tmp_path, [f"http://{name}/a" for name in dns], proxy=serve({"*": reply(503)}).url)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_fails_ends_the_crawl_and_blames_no_link(tmp_path, serve, dead_site, scheme):
    refusing = [(serve({"*": reply(status)}).url, f"refused .*{status}") for status in (401, 403, 407)]
    for proxy, message in (*refusing, (dead_site(), "can't be reached")):
        with pytest.raises(WebtextError, match=message) as raised:
            Crawl(tmp_path, [f"{scheme}://127.7.0.9/a"], proxy=proxy.replace("//", "//me:hunter2@"))
        assert "hunter2" not in str(raised.value)
    assert not list(tmp_path.glob("private/crawl/*"))


@pytest.mark.parametrize(
    "setting",
    [
        {"proxy": "socks5://me:hunter2@proxy"},
        {"proxy": "http://me:hunter2/x@proxy"},
        {"contact": "me\r\nCookie: x"},
        {"allow_networks": ("lan",)},
        {"wayback_url": "archive"},
        {"ai_agents": ("GPTBot, CCBot",)},
    ],
)
def test_wrong_settings_are_refused(setting):
    with pytest.raises(ValueError, match=f"crawl.{next(iter(setting))}") as raised:
        CrawlSettings(**setting)
    assert "hunter2" not in str(raised.value)

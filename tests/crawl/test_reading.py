"""Opt-outs, robots.txt and compressed bodies, as pure functions."""

import contextlib
import gzip
import json
import random
import tracemalloc
import zlib
from html.parser import HTMLParser

import brotli
import pytest

from webtext.pipeline.io.readers import bodies, optout
from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.io.readers.formats import looks_binary
from webtext.pipeline.stages.crawl import robots
from webtext.pipeline.stages.crawl.client import seconds_to_wait
from webtext.schemas.settings.crawl import CrawlSettings

ENCODERS = [
    ("gzip", gzip.compress),
    ("GZip, identity", lambda data: gzip.compress(data[:7]) + gzip.compress(data[7:])),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", lambda data: bodies.zstd.compress(data[:7]) + bodies.zstd.compress(data[7:])),
    ("gzip, br", lambda data: brotli.compress(gzip.compress(data), quality=1)),
]


@pytest.mark.parametrize(("name", "encode"), ENCODERS)
def test_bodies_decode_whole_or_not_at_all(name, encode):
    generator = random.Random(0)
    for size in (0, 1, 100, 70_000):
        data = bytes(generator.choices(b"abc <>", k=size))
        assert bodies.decode(encode(data), name, limit=70_000) == data
    start = bodies.peek(encode(data), name)
    assert len(start) >= 4096 and data.startswith(start)
    with pytest.raises(bodies.BodyTooLarge):
        bodies.decode(encode(data), name, limit=69_999)
    encoded = encode(data)
    for _ in range(20):
        with pytest.raises(bodies.BodyError):
            bodies.decode(encoded[: generator.randrange(50, len(encoded))], name)


@pytest.mark.parametrize(("name", "encode"), ENCODERS)
def test_a_bomb_takes_little_memory(name, encode):
    bomb = encode(bytes(10 << 20))
    tracemalloc.start()
    with pytest.raises(bodies.BodyTooLarge):
        bodies.decode(bomb, name, limit=100_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_what_is_text():
    assert all(map(bodies.is_text_type, ["TEXT/html;charset=x", "application/xhtml+xml", "text/plain", None]))
    assert not any(map(bodies.is_text_type, ["image/png", "application/pdf", "text/css"]))
    assert looks_binary(random.Random(0).randbytes(2000))
    assert not any(looks_binary("<p>日本語\n".encode(name)) for name in ("utf-8", "utf-16", "iso2022_jp"))


class Oracle(HTMLParser):
    opted_out = False

    def handle_starttag(self, tag, attributes):
        values = dict(attributes)
        name, content = values.get("name", "").lower(), values.get("content", "").lower()
        self.opted_out |= tag == "meta" and (
            (name == "robots" and "noai" in content.split(",")) or (name, content) == ("tdm-reservation", "1")
        )


def test_meta_tags_against_the_standard_librarys_parser():
    generator, verdicts = random.Random(0), []
    for _ in range(1000):
        quote = generator.choice(['"', "'", ""])
        name = generator.choice(["robots", "tdm-reservation", "description"])
        content = generator.choice(["noai", "noindex,noai", "noimageai", "noair", "1", "0"])
        attributes = [f"name={quote}{name}{quote}", f"content = {quote}{content}{quote}", "title='a > b'"]
        tag = "<meta " + "\n".join(generator.sample(attributes, 3)) + " >"
        tag = "".join(generator.choice([letter, letter.upper()]) for letter in tag)
        place = generator.choice(["<head>{}</head>", "<p>é{}", "<!-- {} -->", "<script>{}</script>"])
        page = place.format(tag.replace("<", "&lt;") if generator.random() < 0.1 else tag)
        oracle = Oracle()
        oracle.feed(page)
        verdicts.append(oracle.opted_out)
        assert bool(optout.from_html(page.encode(generator.choice(["utf-8", "utf-16"])))) == verdicts[-1], (
            page
        )
    assert 30 < sum(verdicts) < 970
    assert optout.from_html(b"") is None


@pytest.mark.parametrize(
    ("name", "value", "opted_out"),
    [
        ("X-ROBOTS-TAG", "noindex,NOAI", True),
        ("X-Robots-Tag", "noimageai", False),
        ("tdm-reservation", " 1", True),
        ("tdm-reservation", "0", False),
        ("Content-Usage", "bots=y, train-ai=n", True),
        ("Content-Usage", "train-ai=y, search=n", False),
        ("Server", "noai", False),
        ("X-Robots-Tag", "otherbot: noai", False),
        ("X-Robots-Tag", "otherbot: noindex, noai", False),
        ("X-Robots-Tag", "otherbot: noindex, WebText: noai", True),
        ("X-Robots-Tag", "noai, otherbot: noindex", True),
        ("X-Robots-Tag", "max-snippet: 20, unavailable_after: Fri, 25 Jun 2010 15:00:00 GMT, noai", True),
    ],
)
def test_headers(name, value, opted_out):
    assert bool(optout.from_headers([("X-Robots-Tag", "all"), (name, value)])) == opted_out


@pytest.mark.parametrize(
    ("text", "path", "reason"),
    [
        ("User-agent: *|Disallow: /|User-agent: WebText/0.1|Disallow:", "/a", None),
        ("User-agent: web|User-agent: webtextual|Disallow: /", "/a", None),
        ("User-agent: webtext||Sitemap: x|User-agent: other|Disallow: /a # why", "/a", "robots"),
        ("User-agent: *|Disallow: /b|User-agent: x|Allow: /|User-agent: *|Disallow: /a", "/a", "robots"),
        ("Disallow: /", "/a", None),
        ("User-agent: *|Disallow: /a|Allow: /a/b", "/a/b", None),
        ("User-agent: *|Disallow: /a|Allow: /a", "/a", None),
        ("User-agent: *|Disallow: /*.php$", "/x/y.php", "robots"),
        ("User-agent: *|Disallow: /*.php$", "/y.php?z", None),
        ("User-agent: *|Disallow: /ツ", "/%E3%83%84", "robots"),
        ("Content-Signal: ai-train=no", "/a", "opt_out"),
        ("User-agent: *|Content-Signal: ai-train=yes, search=no", "/a", None),
        ("User-agent: *|# Content-Signal: ai-train=no", "/a", None),
        ("User-agent: other|Content-Usage: train-ai=n", "/a", None),
        ("User-agent: *|Content-Usage: train-ai=n|User-agent: webtext|Allow: /", "/a", "opt_out"),
        ("User-agent: *|Content-Usage: train-ai=n|Content-Usage: /open/ train-ai=y", "/open/a", None),
        ("User-agent: *|Content-Usage: /shut/ train-ai=n", "/shut/a", "opt_out"),
        ("User-agent: *|Content-Usage: /shut/ train-ai=n", "/a", None),
        ("User-agent: other|Disallow: /|Content-Signal: ai-train=no", "/a", "opt_out"),
        ("User-agent: *|Allow: /||User-agent: other|Disallow: /||Content-Usage: train-ai=n", "/a", "opt_out"),
        ("User-agent: other|Content-Signal: ai-train=no|Allow: /", "/a", None),
        (
            "Content-Signal: ai-train=no|User-agent: other|Allow: /|Content-Signal: /a ai-train=yes",
            "/a",
            "opt_out",
        ),
        ("User-agent: CCBot|Content-Signal: ai-train=no", "/a", "opt_out"),
        ("User-agent: GPTBot|Disallow: /", "/a", "opt_out"),
        ("User-agent: *|Allow: /|User-agent: x|User-agent: google-extended|Disallow: /a", "/a", "opt_out"),
        ("User-agent: ClaudeBot/1.0|Disallow: /|Allow: /open", "/open/a", None),
        ("User-agent: GPTBot|Disallow: /b|User-agent: CCBot|Disallow: /a", "/a", "opt_out"),
        ("User-agent: GPTBot|Allow: /a|User-agent: CCBot|Disallow: /", "/a", "opt_out"),
        ("User-agent: GPTBot|Crawl-delay: 900|User-agent: CCBot|Disallow:", "/a", None),
        ("User-agent: GPTBot|Disallow: /|User-agent: webtext|Disallow: /b", "/a", None),
        ("User-agent: OAI-SearchBot|User-agent: Googlebot|User-agent: Applebot|Disallow: /", "/a", None),
        ("User-agent: *|Disallow: /|User-agent: GPTBot|Allow: /", "/a", "robots"),
    ],
)
def test_robots_txt(text, path, reason):
    first = robots.parse(text.replace("|", "\n"), agents := CrawlSettings().ai_agents)
    for rules in (first, robots.parse(first.text, agents)):  # the second as a later round reads it
        try:
            found = rules.check(f"http://example.com{path}")
        except Fault as fault:
            found = fault.reason
        assert found == reason
        assert rules.delay == 0


@pytest.mark.parametrize(
    ("rules", "is_reserved"),
    [
        ([("/", 1)], True),
        ([("/", 0)], False),
        ([("/news/", 0), ("/", 1)], False),
        ([("/", 1), ("/news/", 0)], True),
        ([("/other", 0), ("/*.html$", "1")], True),
        ([("*", 1)], True),
        ([("https://example.com/news", 1)], True),
        ([("/other\nDisallow: /", 1), (7, 1), ("/", [])], False),
    ],
)
def test_tdmrep_json(rules, is_reserved):
    text = json.dumps([{"location": location, "tdm-reservation": value} for location, value in rules])
    with pytest.raises(Fault) if is_reserved else contextlib.nullcontext():
        robots.check_reservations(text, "http://example.com/news/a.html")


def test_a_gzip_body_that_lacks_only_its_ending_is_whole():
    text, page = b"Some text. " * 99, b"<p>A page</p>" * 99 + b"</HTML>\n<!-- cached -->\n"
    assert bodies.decode(gzip.compress(text)[:-8], "gzip") == text
    assert bodies.decode(gzip.compress(page)[:-3], "gzip") == page
    for data in (text, page):
        packer = zlib.compressobj(wbits=31)
        unfinished = packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)
        assert bodies.is_complete(unfinished, "gzip") == bodies.is_complete(data, None) == (data is page)
    assert not bodies.is_complete(b"<script>write('</html>'); more(", None)


def test_retry_after_ignores_nonsense():
    values = ["7", "", "soon", "-1", "nan", "²", "Wed, 21 Oct 2015 07:28:00 GMT", "1 Jan 99999999999 1:1"]
    assert list(map(seconds_to_wait, values)) == [7, 0, 0, 0, 0, 0, 0, 0]

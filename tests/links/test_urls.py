import random
import weakref
from urllib.parse import unquote, urljoin, urlsplit

import pytest

from webtext.pipeline.common import urls
from webtext.pipeline.common.urls import canonical, identify, link_id, registrable_domain
from webtext.pipeline.stages.links.rules import LinkRules
from webtext.schemas.errors import UsageError
from webtext.schemas.settings.links import LinksSettings


@pytest.mark.parametrize(
    ("spelling", "url"),
    [
        ("HTTP://Example.COM", "http://example.com/"),
        (" https://example.com.:443/A#part ", "https://example.com/A"),
        ("http://example.com/a?utm_id=1#!/b c", "http://example.com/a#!/b%20c"),
        ("http://example.com/a#!/", "http://example.com/a"),
        ("http://example.com:443/", "http://example.com:443/"),
        ("http://example.com/?a=1&amp;amp;b=2&utm_medium=x&fbclid=y", "http://example.com/?a=1&b=2"),
        ("http://example.com/?a=1&copy=2&region=3", "http://example.com/?a=1&copy=2&region=3"),
        ("http://example.com/a?utm_source=x", "http://example.com/a"),
        ("http://example.com/%7euser/%2f%e3%81%82", "http://example.com/~user/%2F%E3%81%82"),
        ("http://example.com/あ b/100%", "http://example.com/%E3%81%82%20b/100%25"),
        ("http://example.com/a/./b/../../.well-known/%2E%2E/c", "http://example.com/c"),
        ("http://Bücher.example/", "http://xn--bcher-kva.example/"),
        ("http://faß.example/", "http://xn--fa-hia.example/"),
        ("http://[2001:DB8:0::1]:8080/", "http://[2001:db8::1]:8080/"),
        ("example.com/a", "http://example.com/a"),
        ("example.com:8080/@name", "http://example.com:8080/@name"),
        ("localhost:8000", "http://localhost:8000/"),
        ("//example.com/a", "http://example.com/a"),
        ("http://user:p@ss@example.com/", "http://example.com/"),
        ("http://example.com\\@other.example/", "http://example.com/@other.example/"),
    ],
)
def test_canonical(spelling, url):
    assert canonical(spelling) == url


@pytest.mark.parametrize(
    "spelling",
    [
        *("", "word", "http://", "http:///", "/r/pics", "ftp://example.com/", "javascript:alert(1)"),
        *("name@example.com", "http://a b.com/", "http://a..com/", "http://example.com:99999/"),
        *("http://[::g]/", "http://example.com/\r\nHost: x", "http://example.com/\ud800", "https:x"),
        "http://example.com/" + "a" * 511_885,
    ],
    ids=lambda spelling: ascii(spelling[:30]),
)
def test_what_is_no_web_address(spelling):
    _, shown, valid = identify(spelling)
    assert not valid
    assert len(shown.encode()) < 1000


def test_distinct_pages_never_merge():
    paths = ["a", "A", "a/", "a?x=1", "a?x=2", "a?ref=dev", "a?x=1&y=2", "a?y=2&x=1", "a/b", "a%2Fb", "a//b"]
    paths += ["a?x=1%26y=2", "a?q=a+b", "a?q=a%2Bb", "a?autm_x=1", "a?_game=1", "a;v=1", "a?x", "a?x="]
    paths += ["", "#!a", "#!/a", "#/a", "#/b", "a#!topic/1", "a#!topic/2"]
    paths += ["a?z&#038;p=1", "a?z&amp;#38;p=2", "a?utm_id=1;p=1", "a?utm_id=1;p=2", "a?utm_id=1?p=3"]
    hosts = ["example.com", "www.example.com", "example.com:8080"]
    assert len({link_id(f"http://{host}/{path}") for host in hosts for path in paths}) == 3 * len(paths)
    assert link_id("http://example.com/a") == link_id("https://example.com/a")


@pytest.mark.parametrize(
    "form", ["http://{}@example.com/", "ftp://{}@example.com/", "{}@example.com/a", "http://{}@a b/"]
)
@pytest.mark.parametrize("user", ["name:secret", "secret", "name:x/secret", "name:secret#1", "name:secret@x"])
def test_no_password_is_shown(form, user):
    assert "secret" not in identify(form.format(user))[1]


def test_random_spellings(monkeypatch):
    pieces = [*"ab/.?&=#%;:@ \\+~'é[|", "..", "/./", "%41", "%2f", "%2e", "&amp;", "amp;", "utm_a=1", "%25"]
    pieces += ["?a=1", "_ga", "&lt;", "#!", "#/", "&#038;"]
    generator = random.Random(0)
    spellings = [
        "http://example.com/" + "".join(generator.choices(pieces, k=generator.randrange(8)))
        for _ in range(10_000)
    ]
    results = [canonical(spelling) for spelling in spellings]
    for spelling, url in zip(spellings, results, strict=True):
        assert url.isascii() and canonical(url) == url, spelling
        if not set(spelling[19:]) & set("\\%; :?#") and "//" not in spelling[7:]:
            resolved = urljoin("http://example.com/", spelling[18:])
            assert unquote(urlsplit(url).path) == urlsplit(resolved).path
    monkeypatch.setattr(urls, "_PLAIN", lambda spelling: None)
    assert [canonical(spelling) for spelling in spellings] == results


def test_a_page_named_only_by_its_fragment_is_left_out():
    verdict = LinkRules(LinksSettings()).verdict
    paths = ("/#!/a", "#/a", "/#a", "/?p=/#!a", "/a#!b.jpg", "/a.jpg#!b")
    reasons = ["script_route", "script_route", None, None, None, "file_type"]
    assert [verdict(f"http://example.com{path}") for path in paths] == reasons


def test_registrable_domain():
    hosts = ["news.bbc.co.uk", "a.blogspot.com", "127.0.1.2", "[::1]", "localhost", "a.b.unlisted"]
    domains = ["bbc.co.uk", "blogspot.com", "127.0.1.2", "[::1]", "localhost", "b.unlisted"]
    assert [registrable_domain(host) for host in hosts] == domains


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("https://old.reddit.com/r/a", "reddit_link"),
        ("https://EN.m.Wikipedia.org./wiki/A", "wikipedia"),
        ("http://i.imgur.com:8080/a", "media_host"),
        ("http://example.com/a.PDF?download=1", "file_type"),
        ("file:///etc/hosts", "invalid_url"),
        ("http://notreddit.com/reddit.com", None),
        ("http://reddit.com.example.com/", None),
        ("http://example.zip/", None),
        ("http://example.com/a.pdf/comments?file=a.jpg", None),
        ("http://127.0.0.1:8123/a.txt", None),
    ],
)
def test_default_rules(url, reason):
    assert LinkRules(LinksSettings()).verdict(url) == reason


def test_users_lists(tmp_path):
    (tmp_path / "block.txt").write_bytes(
        "\ufeff# ours\r\n\r\n*.Example.com # all\r\nhttps://b.org/\r\n".encode()
    )
    settings = LinksSettings(
        block_domains=(f"@{tmp_path}/block.txt",), allow_domains=("good.example.com", "wikipedia.org")
    )
    hosts = ["a.example.com", "b.org", "a.good.example.com", "anexample.com", "en.wikipedia.org"]
    assert [LinkRules(settings).verdict(host) for host in hosts] == ["blocked_domain"] * 2 + [None] * 3
    only = LinkRules(LinksSettings(only_domains=("org",)))
    assert [only.verdict(host) for host in ("a.org", "a.com", "wikipedia.org")] == [
        None,
        "blocked_domain",
        "wikipedia",
    ]


@pytest.mark.parametrize("entry", ["example.com/news", "a.com, b.com", "", "@missing.txt"])
def test_a_list_entry_that_could_never_match_is_refused(entry):
    with pytest.raises(UsageError):
        LinkRules(LinksSettings(block_domains=(entry,)))


def test_a_tasks_rules_and_their_cache_are_freed_with_it():
    rules = LinkRules(LinksSettings())
    rules.verdict("http://example.com/")
    cache = weakref.ref(rules._judge_host)
    del rules
    assert cache() is None

import random

import pytest
from input_files import json_lines, run_on_files, warc_record
from support import rows

from webtext.pipeline.common import domains
from webtext.pipeline.common.domains import DomainRules
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.schemas.errors import UsageError
from webtext.schemas.settings.links import LinksSettings

HOSTS_FILE = """\ufeff# A hosts file\r
127.0.0.1 localhost\r
127.0.0.1 local\r
255.255.255.255 broadcasthost
fe80::1%lo0 localhost ip6-localhost
0.0.0.0 0.0.0.0

0.0.0.0 a.com # ads\r
127.0.0.1\tB.com c.com
:: bücher.de
  192.0.2.7
last.org"""


def test_a_hosts_file(tmp_path):
    (tmp_path / "hosts").write_bytes(HOSTS_FILE.encode())
    rules = DomainRules(LinksSettings(block_domains=(f"@{tmp_path}/hosts",)))
    blocked = ["x.a.com", "b.com", "c.com", "xn--bcher-kva.de", "192.0.2.7", "last.org"]
    free = ["localhost", "a.local", "127.0.0.1", "0.0.0.0", "aa.com"]
    assert [host for host in blocked + free if rules.blocks(f"http://{host}/")] == blocked


def test_a_long_list_agrees_with_a_set_and_is_read_once(tmp_path, monkeypatch):
    generator = random.Random(0)
    names = [f"{generator.randrange(10**5)}.example" for _ in range(90_000)]
    listed, path = set(names[:80_000]), tmp_path / "list"
    forms = ["{}\n", "0.0.0.0 {}\n", "{}\r\n"] * 30 + ["*.{}\n", "https://{}/\n"]
    path.write_text("".join(generator.choice(forms).format(name) for name in sorted(listed)))
    settings = LinksSettings(block_domains=(f"@{path}",))
    DomainRules(settings)
    with monkeypatch.context() as patch:
        patch.delattr(domains, "_read")
        rules = DomainRules(settings)
    assert all(rules.blocks(f"http://www.{name}/") == (name in listed) for name in names[75_000:])
    path.write_text("a.com\nb.com/news\n")
    with pytest.raises(UsageError, match=r"'b\.com/news' in .*list is not a domain"):
        DomainRules(settings)


@pytest.mark.parametrize("name", ["hosts", "missing.txt"])
def test_a_file_without_its_mark_is_not_taken_for_a_domain(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hosts").write_text("a.com")
    with pytest.raises(UsageError, match=f"write @{name}"):
        domains.domain_files(LinksSettings(block_domains=("b.com", name)))


def wet(urls):
    return b"".join(warc_record("text", WARC_Target_URI=url or "") for url in urls)


@pytest.mark.parametrize("kind", ["warc", "text"])
def test_the_lists_hold_for_every_input_with_urls(tmp_path, kind):
    bad = ["https://A.bad.com./x", "bad.com/x", "ftp://bad.com:21", "http://bad.com/" + "x" * 9000]
    good, other = ["http://docs.bad.com/", "https://en.wikipedia.org/a.png", None], ["http://a.com/bad.com"]
    urls = bad + good + other
    content = wet(urls) if kind == "warc" else json_lines({"url": url, "text": "text"} for url in urls)
    for settings, blocked in [
        ({"block_domains": ["bad.com"], "allow_domains": ["docs.bad.com"]}, bad),
        ({"only_domains": ["org"], "allow_domains": ["docs.bad.com"]}, bad + other),
    ]:
        state = run_on_files(EXTRACT, tmp_path, {"links": settings}, **{kind: {"file": content}})
        ledger = [(row["url"], row["reason"]) for row in rows(state, "extract", "ledger")]
        assert ledger == [(url, "blocked_domain") for url in blocked]
        assert [row["url"] for row in rows(state, "extract")] == [url for url in urls if url not in blocked]

"""What `webtext remove` has taken down is never requested again."""

import pytest
from crawl.small_web import moved, pages, reply
from support import published, run_stages

import webtext
from webtext import api
from webtext.pipeline.common import urls
from webtext.pipeline.corpus.remove import remove

SETTINGS = {"crawl.allow_networks": "127.7.0.0/24", "crawl.delay": 0, "crawl.retry_failed": True}


@pytest.mark.parametrize("by", ["urls", "ids", "domains"])
def test_not_when_it_was_waiting_nor_by_way_of_a_redirect(tmp_path, serve, monkeypatch, by):
    monkeypatch.setattr(api, "run_job", lambda build, stages, **_: run_stages(build, *stages).records)
    healthy, site, shortener = serve(), serve(), serve()
    site.answers["*"] = shortener.answers["*"] = reply(503)
    karma = {link: 100 - number for number, link in enumerate(pages(site, 25) + pages(shortener, 25))}
    gone, short = f"{site.url}/24", f"{shortener.url}/24"
    gone_id, short_id = map(urls.link_id, (gone, short))
    posts = [f'{{"url": "{link}", "score": {score}}}' for link, score in (karma | {healthy.url: 5}).items()]
    (tmp_path / "RS.jsonl").write_text("\n".join(posts))

    def build():
        webtext.build(tmp_path / "out", reddit=tmp_path / "RS.jsonl", until="crawl", settings=SETTINGS)
        return {row["id"]: row for row in published(tmp_path / "out", "ledger")}

    ledger = build()
    assert ledger[gone_id]["reason"] == ledger[short_id]["reason"] == "waiting"
    names = {"urls": gone, "ids": gone_id, "domains": site.server_address[0]}
    remove(tmp_path / "out", **{by: [names[by]]})
    site.requests.clear()
    site.answers["*"], shortener.answers["*"] = reply(404), reply(404)
    shortener.answers["/24"] = moved(gone)
    ledger = build()
    assert ledger[gone_id]["reason"] == ledger[short_id]["reason"] == "removed"
    assert gone not in str(ledger)
    assert set(site.paths) == (set() if by == "domains" else {"/robots.txt", *map("/{}".format, range(24))})

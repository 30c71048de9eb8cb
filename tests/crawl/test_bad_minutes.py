"""Sites that fail for a while, limit our rate, or refuse us."""

import itertools
import time

import pytest
from crawl.small_web import TDMREP, Crawl, in_turn, pages, raw, reply

from webtext.pipeline.common import urls
from webtext.pipeline.stages.crawl import hosts, routing, store
from webtext.pipeline.stages.crawl.visits import Visit


@pytest.mark.parametrize("fault", [reply(503), reply(429)])
@pytest.mark.parametrize("count", [1, 5])
def test_a_site_that_recovers_loses_no_link(tmp_path, serve, fault, count):
    site = serve({"*": in_turn(*[fault] * 6, reply())})
    assert len(Crawl(tmp_path, pages(site, count), delay=0.001).kept) == count


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("fault", [reply(500), raw(b"")])
def test_a_failing_site_rests_ever_longer_and_its_links_wait(tmp_path, serve, fault, workers):
    site, other = serve({"*": fault}), serve()
    links = pages(site, 60) + pages(other, 5)
    first = Crawl(tmp_path, links, workers)
    asked = len(set(site.paths) - {"/robots.txt"})
    assert len(first.kept) == 5 and asked < 22
    assert first.record.drops["waiting"] == first.record.counts["links_left"] == 60 - asked
    assert first.record.counts["links_failed"] == asked
    gaps = [
        gap for gap, request in zip(site.gaps, site.requests[1:], strict=True) if request.path[1:].isdigit()
    ]
    assert all(gap >= 0.005 * 2**number for number, gap in enumerate(gaps[5:]))
    del site.answers["*"]
    second = Crawl(tmp_path, links, workers)
    assert len(second.kept) == 65 - asked and second.record.final
    assert len(Crawl(tmp_path, links, workers, retry_failed=True).kept) == 65


def test_a_long_rest_ends_while_other_sites_are_crawled(tmp_path, serve, monkeypatch):
    monkeypatch.setattr(hosts, "SHORT_RESTS", 0)
    site = serve({"*": in_turn(*[reply(503)] * 7, reply())})

    def after_the_other(handler):
        while len(site.paths) < 1 + 7 + 3:
            time.sleep(0.01)
        reply()(handler)

    crawl = Crawl(tmp_path, pages(site, 8) + pages(serve({"/0": after_the_other}), 1), timeout=60)
    assert crawl.record.drops == {"http_error": 5}


@pytest.mark.parametrize("path", ["/robots.txt", TDMREP])
def test_a_bad_minute_for_a_sites_own_files_is_no_verdict(tmp_path, serve, path):
    site = serve({path: reply(503)})
    assert set(Crawl(tmp_path, pages(site, 20)).record.drops) == {"waiting", "robots_unavailable"}
    assert set(site.paths) == {"/robots.txt"}
    site.answers[path] = reply(404)
    assert len(Crawl(tmp_path, pages(site, 20)).kept) == 20


@pytest.mark.parametrize("reason", ["host_given_up", "dead_host"])
def test_links_that_an_earlier_release_gave_up_on_wait(tmp_path, serve, reason):
    site = serve()
    writer = store.SegmentWriter(f"{tmp_path}/private/crawl", "old", "webtext")
    for link in pages(site, 3):
        writer.add(Visit(urls.link_id(link), link).then(reason, "last: no answer"))
    writer.commit()
    assert Crawl(tmp_path, pages(site, 3), max_hours=1e-9).record.drops == {"waiting": 3}
    assert len(Crawl(tmp_path, pages(site, 3)).kept) == 3


def test_a_long_retry_after_holds_across_runs_until_it_is_over(tmp_path, serve, monkeypatch):
    site = serve({"*": in_turn(reply(503, Retry_After=600), reply())})
    for _ in range(2):
        assert Crawl(tmp_path, pages(site, 3)).record.drops == {"host_busy": 3}
    assert len(site.paths) == 2
    monkeypatch.setattr(routing, "busy_until", lambda now, text=routing.busy_until: text(now + 602))
    assert len(Crawl(tmp_path, pages(site, 3)).kept) == 3


@pytest.mark.parametrize("status", [429, 503])
def test_the_pace_adapts_to_a_rate_limit(tmp_path, serve, status, monkeypatch):
    monkeypatch.setattr(hosts, "LEAST_STEP", 0.02)
    served = [0.0]

    def limited(handler):
        is_early = time.monotonic() - served[-1] < 0.016
        served.extend([] if is_early else [time.monotonic()])
        reply(status if is_early else 200)(handler)

    site = serve({"*": limited})
    assert len(Crawl(tmp_path, pages(site, 6)).kept) == 6
    assert len(site.paths) <= 1 + 6 + 1


def test_a_rate_limit_that_outlasts_the_short_rests_is_waited_for(tmp_path, serve):
    site = serve({"*": in_turn(reply(), *[reply(429)] * (5 + hosts.SHORT_RESTS + 2), reply())})
    assert len(Crawl(tmp_path, pages(site, 12)).kept) == 12


def test_a_site_that_refuses_everything_is_not_asked_for_every_link(tmp_path, serve):
    site = serve({"*": reply(403)})
    for _ in range(2):
        assert Crawl(tmp_path, pages(site, 50)).record.drops == {"http_error": 10, "host_refuses": 40}
    assert len(site.paths) == 1 + 10 + 1
    del site.answers["*"]
    assert len(Crawl(tmp_path, pages(site, 50), retry_failed=True).kept) == 50


def test_a_section_for_members_closes_no_site(tmp_path, serve):
    site = serve({f"/{number}": reply(403) for number in range(25)})
    crawl = Crawl(tmp_path, dict(zip(pages(site, 30), itertools.count(0, -1))))
    assert (len(crawl.kept), crawl.record.drops) == (5, {"http_error": 25})


def test_a_ban_midway_leaves_links_waiting(tmp_path, serve):
    site = serve({"*": in_turn(reply(), reply(403))})
    assert Crawl(tmp_path, pages(site, 50)).record.drops["waiting"] >= 30

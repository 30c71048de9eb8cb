from datetime import UTC, datetime

from crawl.small_web import Crawl, in_turn, moved, pages, reply

from webtext.pipeline.stages.crawl import fetcher

AT = "/web/20170714024000id_/"  # when the links were posted


def with_archive(folder, links, archive, **settings):
    return Crawl(folder, links, wayback=True, wayback_url=f"{archive.url}/web", **settings)


def captured(day, status=200, **options):
    return reply(status, Memento_Datetime=f"Mon, {day} 12:00:00 GMT", **options)


def test_wayback_machine(tmp_path, serve, dead_site):
    site = serve(
        {
            "/robots.txt": reply(body=b"User-agent: *\nDisallow: /no"),
            "/alive": reply(),
            "/home": moved("/"),
            "/members": reply(403),
            "/opted": reply(404, X_Robots_Tag="noai"),
            "*": reply(404),
        }
    )
    dead = f"{dead_site()}/a"
    at, nearest = "/web/20170714024000id_/", "/web/20170801000000id_/"
    archive = serve(
        {
            f"{at}{site.url}/gone": moved(f"{nearest}{site.url}/gone"),
            f"{at}{site.url}/never": reply(404),
            f"{at}{site.url}/moved": moved(f"{nearest}{site.url}/"),
            f"{at}{site.url}/noai": reply(X_Archive_Orig_X_Robots_Tag="noai"),
        }
    )
    expected = {"alive": "kept", "gone": "kept", "home": "kept", "never": "not_found", "moved": "not_found"}
    expected |= {"no": "robots", "opted": "opt_out", "members": "http_error", "noai": "opt_out"}
    expected = {f"{site.url}/{path}": reason for path, reason in expected.items()} | {dead: "kept"}
    site.answers["/robots.txt"] = reply(body=b"User-agent: *\nDisallow: /no$")
    without = Crawl(tmp_path, list(expected), wayback_url=f"{archive.url}/web")
    assert not archive.requests
    crawl = Crawl(tmp_path, list(expected), 2, wayback=True, wayback_url=f"{archive.url}/web")
    assert crawl.reasons == expected
    assert crawl.bodies[f"{site.url}/gone"] == f"<p>{nearest}{site.url}/gone</p>".encode()
    assert {path.rpartition("/")[2] for path in archive.paths}.isdisjoint({"alive", "no", "opted", "members"})
    assert min(archive.gaps) >= fetcher.ARCHIVE_DELAY
    assert Crawl(tmp_path, list(expected)).reasons == without.reasons


def test_the_archive_gets_a_rest_after_429(tmp_path, serve, monkeypatch):
    monkeypatch.setattr(fetcher, "ARCHIVE_REST", 0.2)
    archive = serve({"*": in_turn(reply(429), reply())})
    assert Crawl(tmp_path, ["http://gone.example/a"], wayback=True, wayback_url=f"{archive.url}/web").kept
    assert archive.gaps[-1] >= 0.2


def test_one_connection_serves_all_lookups(tmp_path, serve):
    picture = captured("17 Jul 2017", body=bytes(500_000), Content_Type="image/png")
    archive = serve({"*": in_turn(*[reply(404, b"x" * 25_000), picture, captured("17 Jul 2017", 503)] * 4)})
    assert not with_archive(tmp_path, pages(serve({"*": reply(404)}), 12), archive).kept
    assert (len(archive.requests), archive.connections) == (1 + 12, 1)


def test_a_captured_429_is_the_sites_and_costs_no_rest(tmp_path, serve):
    archive = serve({"*": in_turn(captured("17 Jul 2017", 429, Retry_After=9000), captured("17 Jul 2017"))})
    crawl = with_archive(tmp_path, {"http://gone.example/a": 2, "http://gone.example/b": 1}, archive)
    assert crawl.details == {"http://gone.example/a": "no such host; in the archive: http_error"}
    assert len(archive.requests) == 1 + 2


def test_the_date_of_a_capture_is_kept_and_a_late_one_refused(tmp_path, serve):
    days = {"before": "02 Jan 2017", "soon": "31 Dec 2017", "next": "01 Jan 2018", "late": "04 Jan 2021"}
    links = {name: f"http://gone.example/{name}" for name in days}
    archive = serve({AT + links[name]: captured(day) for name, day in days.items()})
    crawl = with_archive(tmp_path, list(links.values()), archive)
    assert crawl.details == {links["late"]: "no such host; in the archive: captured too late, on 2021-01-04"}
    fetched = {row["url"]: row["fetched"] for row in crawl.kept}
    assert fetched[links["before"]].replace(tzinfo=UTC) == datetime(2017, 1, 2, 12, tzinfo=UTC)
    archive.requests.clear()
    crawl = with_archive(tmp_path, list(links.values()), archive, link_settings={"until": "2017-12-31"})
    assert {row["url"] for row in crawl.kept} == {links["before"], links["soon"]}
    assert not archive.requests


def test_links_that_share_a_page_are_looked_up_in_the_same_run(tmp_path, serve):
    site, archive = serve({"/news/": reply(), "*": moved("/news/")}), serve({})
    archive.answers[f"{AT}{site.url}/0"] = reply(404)
    crawl = with_archive(tmp_path, pages(site, 3), archive, workers=2)
    assert crawl.record.final and crawl.record.drops == {"same_page": 1}
    assert crawl.bodies[f"{site.url}/1"] == f"<p>{AT}{site.url}/1</p>".encode()
    asked = len(site.requests), len(archive.requests)
    assert with_archive(tmp_path, pages(site, 3), archive, retry_failed=True).reasons == crawl.reasons
    assert (len(site.requests), len(archive.requests)) == asked


def test_a_captured_refresh_stays_in_the_archive(tmp_path, serve):
    archive = serve(
        {f"{AT}http://gone.example/a": reply(body=b'<meta http-equiv=refresh content="0;url=/b">')}
    )
    [row] = with_archive(tmp_path, ["http://gone.example/a"], archive).kept
    assert row["final_url"] == f"{archive.url}{AT}http://gone.example/b"

"""What a site's robots.txt and tdmrep.json say about training."""

import pytest
from crawl.small_web import TDMREP, Crawl, moved, pages, raw, reply, robots

RESERVED = reply(
    body=b'\xef\xbb\xbf[{"location": "/1", "tdm-reservation": 1}]', Content_Type="application/json"
)


def tdmrep_requests(site):
    return sum(request.path == TDMREP for request in site.requests)


def test_other_agents_rules_are_an_opt_out_that_each_run_judges_afresh(tmp_path, serve):
    site = serve(
        {"/robots.txt": robots("User-agent: gptbot\nDisallow: /1\n\nUser-agent: Mine\nDisallow: /2")}
    )
    links = pages(site, 3)
    assert Crawl(tmp_path / "a", links).details == {links[1]: "robots.txt disallows GPTBot"}
    assert "/1" not in site.paths
    assert len(Crawl(tmp_path / "a", links, ai_agents=[]).kept) == 3
    assert Crawl(tmp_path / "b", links, ai_agents=["Mine"]).details == {links[2]: "robots.txt disallows Mine"}


@pytest.mark.parametrize("workers", [1, 3])
def test_tdmrep_json_is_read_once_however_the_site_is_reached(tmp_path, serve, workers):
    site = serve({TDMREP: RESERVED})
    old = [serve() for _ in range(3)]
    for each in old:
        each.answers = {"*": lambda handler: moved(site.url + handler.path)(handler)}
    links = [link for each in (site, *old) for link in pages(each, 2)]
    crawl = Crawl(tmp_path, links, workers)
    assert crawl.reasons == {link: "opt_out" if link.endswith("/1") else "kept" for link in links}
    assert "/1" not in site.paths
    assert [tdmrep_requests(each) for each in (site, *old)] == [1] * 4


def test_tdmrep_json_is_followed_to_another_domain_for_a_sites_own_pages(tmp_path, serve):
    files = serve({"/ours.json": RESERVED})
    site = serve({TDMREP: moved(f"{files.url}/ours.json")})
    assert Crawl(tmp_path, pages(site, 3), 3).details == {f"{site.url}/1": "tdmrep.json reserves it"}
    assert files.paths == ["/ours.json"]


def test_what_sites_answer_for_an_unknown_path_reserves_nothing(tmp_path, serve):
    answers = reply(), reply(500), reply(403), moved("/"), raw(b""), reply(body=b'["tdm-reservation"')
    sites = [serve({TDMREP: answer}) for answer in answers]
    assert len(Crawl(tmp_path, [link for site in sites for link in pages(site, 2)]).kept) == 12
    assert all(site.paths == ["/robots.txt", "/0", "/1"] for site in sites)

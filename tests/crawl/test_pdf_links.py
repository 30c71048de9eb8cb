import gzip

import pyarrow as pa
from common_crawl import Captured, lay_out
from crawl.small_web import Crawl, moved, reply, robots, stream
from file_server import serve as serve_files
from pdf_files import page_of, pdf
from support import make_build, prose, rows

from webtext.pipeline.io.readers import bodies
from webtext.pipeline.stages.crawl import estimate
from webtext.pipeline.stages.crawl.routing import History, Router
from webtext.pipeline.stages.crawl.visits import Visit
from webtext.pipeline.stages.extract.stage import EXTRACT

TEXT = " ".join(prose(1)[0].split())
PAPER = pdf(page_of(TEXT))


def paper(body=PAPER, kind="application/pdf", **headers):
    return reply(body=body, Content_Type=kind, **headers)


def test_a_linked_pdf_gets_every_check(tmp_path, serve, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BODY_BYTES", 2 << 20)
    monkeypatch.setattr(bodies, "MAX_DOCUMENT_BYTES", 4 << 20)
    cases = {
        "/a.pdf": (paper(), TEXT),
        "/moved": (moved("/a.pdf"), TEXT),
        "/download": (paper(kind="application/octet-stream"), TEXT),
        "/mislabelled": (paper(kind="text/html"), TEXT),
        "/packed": (paper(gzip.compress(PAPER), Content_Encoding="gzip"), TEXT),
        "/longer-than-a-page": (paper(PAPER + bytes(3 << 20)), TEXT),
        "/large": (paper(PAPER + bytes(4 << 20)), "too_large"),
        "/endless": (stream(PAPER), "too_large"),
        "/bomb": (paper(gzip.compress(PAPER + bytes(4 << 20)), Content_Encoding="gzip"), "too_large"),
        "/program": (paper(bytes(5 << 20), "application/octet-stream"), "not_text"),
        "/login": (paper(b"<p>Sign in"), "not_text"),
        "/private.pdf": (paper(), "robots"),
        "/header": (paper(TDM_Reservation=1), "opt_out"),
        "/xmp": (paper(pdf(page_of(TEXT), xmp='<rdf:Description tdm:reservation="1"/>')), "opt_out"),
        "/broken": (paper(PAPER[:999]), "cut_short"),
    }
    answers = {path: answer for path, (answer, _) in cases.items()}
    site = serve(answers | {"/robots.txt": robots("User-agent: *\nDisallow: /private")})
    crawl = Crawl(tmp_path, [site.url + path for path in cases], then=[EXTRACT])
    found = crawl.ledger + rows(crawl.state, "extract") + rows(crawl.state, "extract", "ledger")
    assert {row["url"].removeprefix(site.url): row.get("reason") or row["text"] for row in found} == {
        path: fate for path, (_, fate) in cases.items()
    }


def test_a_rerun_fetches_the_pdfs_that_were_refused_and_nothing_else(tmp_path, serve):
    answers = {
        "/paper": paper(),
        "/moved": moved("/b.pdf"),
        "/b.pdf": paper(),
        "/login": paper(b"<p>Sign in"),
    }
    site = serve(answers | {"/picture": reply(Content_Type="image/png")})
    links = [site.url + path for path in ("/paper", "/moved", "/login", "/picture", "/page")]
    first = Crawl(tmp_path, links, pdf=False)
    assert [first.reasons[link] for link in links] == [
        "not_text",
        "file_type",
        "not_text",
        "not_text",
        "kept",
    ]
    site.requests.clear()
    second = Crawl(tmp_path, links[:-1])
    assert [second.reasons[link] for link in links[:-1]] == ["kept", "kept", "not_text", "not_text"]
    assert sorted(site.paths) == ["/b.pdf", "/paper", "/robots.txt"]
    site.requests.clear()
    third = Crawl(tmp_path, links, pdf=False, then=[EXTRACT])
    assert [row["url"] for row in rows(third.state, "extract")] in ([], links[-1:])
    assert not site.requests


def test_the_forecast_counts_the_pdfs(tmp_path):
    build = make_build(tmp_path)
    router = Router(build)
    links = [
        Visit("1", "http://a.example/paper", status="not_text", detail="application/pdf"),
        Visit("2", "http://a.example/b.PDF?download=1"),
        Visit("3", "http://a.example/page"),
        Visit("4", "http://a.example/picture", status="not_text", detail="image/png"),
    ]
    due = list(filter(None, (router.resume(router.as_allowed(History(link))) for link in links)))
    forecast = estimate.largest(pa.chunked_array([[visit.host for visit in due]]), due)
    said = estimate.describe(forecast, build.settings.crawl)
    assert "Links to fetch: 3," in said and "PDFs among them: 2." in said


def test_a_capture_that_common_crawl_cut_short_is_left_to_its_site(tmp_path, serve):
    live = serve({"/cut.pdf": paper(), "/gone.pdf": reply(404)})
    whole, cut, gone = links = [f"{live.url}/{name}.pdf" for name in ("whole", "cut", "gone")]
    captures = [Captured(whole, PAPER), Captured(cut, PAPER[:999]), Captured(gone, PAPER[:999])]
    with serve_files(lay_out(captures)) as archive:
        settings = {"common_crawl": ["CC-MAIN-2017-22"], "common_crawl_url": archive.url}
        crawl = Crawl(tmp_path, links, live=False, **settings)
        assert crawl.reasons == {whole: "kept", cut: "cut_short", gone: "cut_short"}
        for more in [], [f"{live.url}/new"]:
            crawl = Crawl(tmp_path, links + more, **settings)
            assert crawl.bodies[whole] == crawl.bodies[cut] == PAPER and crawl.reasons[gone] == "not_found"
    assert sorted(path for path in live.paths if path.endswith(".pdf")) == ["/cut.pdf", "/gone.pdf"]

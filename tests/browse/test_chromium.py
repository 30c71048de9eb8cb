"""The app in a real browser, which can reach only loopback."""

import json
import re
import shutil
import socket
import subprocess
import sys

import pytest
from browsing import build
from support import prose

from webtext.pipeline.corpus.remove import remove

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="no Chromium")]

ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=[ONLY_LOOPBACK])


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


def settled(page):
    expect(page.locator("html[aria-busy]")).to_have_count(0)


def test_the_command_serves_a_list_that_keys_can_search_mark_and_open(page, copy):
    command = [sys.executable, "-m", "webtext", "browse", copy, "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline())
            page.keyboard.type("/zebra\n")
            expect(page.locator("h1")).to_have_text("3 documents")
            page.keyboard.type("jgb")
            expect(page.locator("[aria-pressed=true]")).to_have_text(["Good", "Bad"])
            page.keyboard.press("Enter")
            expect(page.locator(".text mark")).to_have_text("ZEBRA")
            page.go_back()
            expect(page.locator("[aria-pressed=true]")).to_have_text(["Good", "Bad"])
            page.locator(".bar", has_text="dropped").click()
            expect(page).to_have_url(re.compile(r"\?q=zebra&fate=dropped$"))
        finally:
            server.terminate()
    assert server.returncode == 0
    marks = map(json.loads, (copy / "private" / "marks.jsonl").read_text().splitlines())
    assert sorted(mark["label"] for mark in marks) == [False, True]
    page.locator(".brand").click()
    expect(page.locator("#toast")).to_contain_text("has stopped")


def test_a_search_runs_to_its_end_by_itself(page, browse, tmp_path, monkeypatch):
    monkeypatch.setattr("webtext.pipeline.stages.extract.collector.PART_ROWS", 5)
    for name in "FIRST_SCAN_SECONDS", "SCAN_SECONDS":
        monkeypatch.setattr(f"webtext.browse.views.documents.{name}", 0)
    page.goto(browse(build(tmp_path / "corpus")).url + "?q=zebra")
    expect(page.locator("h1")).to_have_text("3 documents")


def test_a_slider_changes_the_preview_and_keeps_the_focus(page, browse, built):
    page.goto(browse(built).url + "choose")
    before = page.locator(".figure b").first.text_content()
    page.get_by_role("slider", name="Share to keep").focus()
    for _ in range(5):
        page.keyboard.press("PageDown")
    expect(page.locator(".command code")).to_contain_text(re.compile(r"--set select.top=0.5\d?$"))
    assert int(page.locator(".figure b").first.text_content()) < 0.6 * int(before)
    page.get_by_label("Tokens", exact=True).fill("9000")
    page.get_by_label("Group by").fill("site")
    page.get_by_label("Share the tokens by weight").check()
    page.get_by_role("slider", name="site1.org").fill("0")
    expect(page.locator(".command code")).to_contain_text('"site1.org" = 0,')


def test_teaching_from_the_keyboard(page, browse, copy):
    page.goto(browse(copy).url + "teach")
    for key in "gbsgbgbgbgbgu":
        page.keyboard.press(key)
        settled(page)
    expect(page.locator("#good")).to_have_text("5")
    expect(page.locator("#accuracy")).to_be_visible()


def test_an_open_page_loses_a_document_that_is_taken_down(page, browse, copy, ledger):
    row = ledger["https://www.site0.org/0"]
    page.goto(f"{browse(copy).url}documents/{row['id']}")
    expect(page.locator(".text")).to_contain_text("Zebra keeper")
    remove(copy, ids=[row["id"]])
    expect(page.locator("main")).to_contain_text("no such document")


def test_an_original_page_runs_no_script_and_opens_no_connection(page, browse, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        to = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        (tmp_path / "pages").mkdir()
        (tmp_path / "pages" / "page.html").write_text(
            f"""<meta http-equiv=refresh content="0;url={to}"><LINK rel=preconnect href={to}>
            <link/rel=stylesheet href={to}><style>@import "{to}"; p {{ background: url({to}) }}</style>
            <article><p>{prose(1)[0]}</p></article><a id=link href={to} ping={to}>More</a>
            <script>document.body.append("it ran"); fetch("{to}")</script><img src={to} srcset={to}>
            <iframe src={to}></iframe><object data={to}></object><embed src={to}><video poster={to}></video>
            <iframe srcdoc="&lt;link rel=preconnect href={to}>"></iframe>
            <svg><use href="{to}icons.svg#a"/></svg><form action={to}><button>Go</button></form>"""
        )
        client = browse(
            build(tmp_path / "corpus", {"select.where": None}, html=tmp_path / "pages", until="filter")
        )
        url = f"{client.url}documents/{client.ids()[0]}"
        for address, frame in (url, page.frame_locator("iframe")), (f"{url}/original", page):
            page.goto(address)
            frame.locator("#link").click()
            frame.locator("button").click()
            assert "it ran" not in frame.locator("body").inner_text()
        listener.settimeout(0.5)
        with pytest.raises(TimeoutError):
            listener.accept()


def test_every_view_fits_a_narrow_window_and_sets_hebrew_from_the_right(page, browse, built, rebuilt, ledger):
    url, row_id = browse(built, rebuilt).url, ledger["https://www.site0.org/0"]["id"]
    page.set_viewport_size({"width": 340, "height": 700})
    for path in f"documents/{row_id}", "choose?select.top=0.5", "teach", "compare", f"compare/{row_id}", "":
        page.goto(url + path)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
    page.goto(url + "?site=hebrew.net")
    expect(page.locator(".excerpt")).to_have_css("direction", "rtl")

import subprocess
import sys

import pyarrow as pa
import pytest

from webtext import UsageError, extract
from webtext.pipeline.stages.extract import main_text as page_module
from webtext.pipeline.stages.extract.main_text import PageRefused

ENGINES = ["auto", "trafilatura"]
STORY = [
    "The harbour council met on Tuesday to decide whether the old ferry, built in 1962, should stop.",
    "Residents of the island told the meeting that a bridge would take six years to build, and that they "
    "could not wait so long for a way to reach the hospital.",
    "After three hours of argument, the council voted to repair the engine and to meet again in spring.",
]
CLUTTER = ["Politics", "We use cookies", "Ten best beaches", "All rights reserved", "Share on", "Great post"]
NEWS_PAGE = f"""<!doctype html><title>Ferry stays | The Bugle</title>
<header><nav><ul><li><a href=/>Home</a><li><a href=/p>Politics</a><li><a href=/s>Sport</a></ul></nav></header>
<div class=cookie-banner><p>We use cookies to improve your experience. By continuing, you accept.</div>
<main><article><h1>Ferry stays</h1><div class=entry-content><p>{STORY[0]}<h2>No bridge soon</h2><p>{STORY[1]}
<p>{STORY[2]}</div><div class=share><a href=#>Share on Facebook</a> <a href=#>Share on Twitter</a></div>
</article><section id=comments><h3>1 comment</h3><div class=comment><p>Great post, thanks for writing it!
</div></section></main><aside><h3>Related</h3>
<ul><li><a href=/b>Ten best beaches to visit this summer</a></ul></aside>
<footer><p>© 2020 The Bugle. All rights reserved.</footer>"""


def test_an_article_comes_out_without_its_clutter():
    text = extract(NEWS_PAGE)
    assert text.endswith("\n\n".join([STORY[0], "No bridge soon", *STORY[1:]]))
    assert [each for each in CLUTTER if each in text] == []


def test_code_lists_and_tables_within_an_article_are_kept():
    extras = (
        "<pre>def f():\n    return 1</pre><ul><li>Oil<li>Rope</ul>"
        "<table><tr><th>Year<th>Trips<tr><td>1962<td>310</table><p>Slow the tide,<br>and wide the bay"
    )
    text = extract(NEWS_PAGE.replace("<h2>", extras + "<h2>"))
    assert (
        "def f():\n    return 1\n\n- Oil\n- Rope\n\nYear | Trips\n1962 | 310\n\nSlow the tide,\nand" in text
    )


def test_comments_that_outweigh_a_short_post_are_left_out():
    comment = (
        "My grandfather worked on that boat for {} years, and he always said that it would outlast us all."
    )
    comments = "".join(f"<li class=comment><p>{comment.format(years)}" for years in range(12))
    post = f"<h1>Ferry stays</h1><p>{STORY[0]}<p>{STORY[2]}"
    text = extract(
        f"<div class=content>{post}<div id=comments><h3>12 Responses</h3><ol>{comments}</ol></div>"
    )
    assert text.endswith(f"{STORY[0]}\n\n{STORY[2]}")


@pytest.mark.parametrize("header", ["text/plain charset=utf-8", "text/plain, text/plain", '"Text/Plain"'])
def test_plain_text_passes_through_under_a_sloppy_header(header):
    text = "Line one of a file.\n  if a <b and c> d:\n    go()\n"
    assert extract(text.encode(), content_type=header) == text


def test_the_example_in_the_docstring():
    page = "<nav><a href=/>Home</a></nav><h1>Tea</h1><p>Warm the pot, then add the leaves.</p>"
    assert extract(page) == "Tea\n\nWarm the pot, then add the leaves."


@pytest.mark.parametrize(
    "page",
    [
        b"",
        " \n",
        "<script>go()</script>",
        "<frameset></frameset>",
        "<nav><a href=/>Home</a> <a href=/a>About</a>",
    ],
)
def test_a_page_without_main_text_gives_nothing(page):
    assert extract(page) == ""


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("declared_in", ["header", "meta", "http-equiv"])
@pytest.mark.parametrize(
    ("label", "codec", "sentence"),
    [
        ("Shift_JIS", "cp932", "港の議会は火曜日に集まり、古い船を①番目の議題にした。"),
        ("EUC-JP", "euc_jp", "港の議会は火曜日に集まり、古い船について話し合った。"),
        ("gb2312", "gbk", "港口委员会星期二开会，朱镕基讨论了旧渡轮的问题。"),
        ("iso-8859-1", "cp1252", "Le conseil a décidé que le “vieux” bac coûterait 5 € par an."),
    ],
)
def test_declared_charsets(engine, declared_in, label, codec, sentence):
    head = {
        "header": "<meta charset=koi8-r>",
        "meta": f"<meta charset={label}>",
        "http-equiv": f"<meta http-equiv=Content-Type content='text/html; charset={label}'>",
    }[declared_in]
    header = f"text/html; charset={label}" if declared_in == "header" else "text/html"
    page = f"<html><head>{head}</head><body><article><p>{sentence * 6}</p></article></body></html>"
    assert extract(page.encode(codec), content_type=header, engine=engine) == sentence * 6


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_beats_the_header(codec):
    page = NEWS_PAGE.replace("harbour", "hårbour")
    assert extract(page.encode(codec), content_type="text/html; charset=koi8-r") == extract(page)


def test_plain_text_passes_through():
    text = "Dear <b>all</b>,\n\n    café &amp; more\n"
    assert extract(text.encode("cp1252"), content_type="Text/Plain; charset=windows-1252") == text


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("damage", ["\ud83d", "&#xD83D;", "\0", b"\xed\xa0\xbd", b"\xff"])
def test_the_result_is_always_valid_for_arrow(engine, damage):
    if isinstance(damage, str):
        page = NEWS_PAGE.replace("1962", damage)
    else:
        page = NEWS_PAGE.encode().replace(b"1962", damage)
    text = extract(page, content_type="text/html; charset=utf-8", engine=engine)
    pa.array([text]).validate(full=True)
    assert STORY[2] in text


def test_trafilatura_is_not_imported_for_an_ordinary_page():
    code = (
        "import sys, webtext; webtext.extract(sys.stdin.buffer.read()); print('trafilatura' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], input=NEWS_PAGE.encode(), capture_output=True, check=True
    )
    assert done.stdout.strip() == b"False"


def test_an_unknown_engine_is_refused():
    with pytest.raises(UsageError, match="'fast'"):
        extract(NEWS_PAGE, engine="fast")


OPEN_FORMATTING = "".join(f"<b id={number}>" for number in range(3000))
PAST_A_LIMIT = {
    "larger than 32 MiB": lambda: b" " * (33 << 20),
    "more than 1,000,000 tags": lambda: "<br>" * 1_000_001,
    "nested more than 4,096 deep": lambda: "<div>" * 10_000,
    "levels deep in all": lambda: "<div>" * 4000 + "<br>" * 60_000,
    "unclosed formatting": lambda: f"<p>{OPEN_FORMATTING}" + "<p>x" * 5000,
    "would grow past": lambda: f"<p><b class={'x' * 1_000_000}>" + "<p>x" * 1000,
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_a_page_past_a_limit_is_refused(engine, message):
    with pytest.raises(PageRefused, match=message):
        extract(PAST_A_LIMIT[message](), engine=engine)


def test_too_many_blocks_are_refused():
    with pytest.raises(PageRefused, match="200,000 paragraphs"):
        extract("<p>a" * 200_001)


@pytest.mark.parametrize(
    "filler",
    ["<p><font size=2>a", "<li><a href=/>a", "<tr><td><b>a<td><span>b", "<option>a", "<path d=1 />", "<img>"],
)
def test_tags_that_a_parser_closes_itself_are_not_taken_for_nesting(filler):
    script = "<script>" + "if (a<b) write('<div>');" * 5000 + "</script>"
    wrapper = {"<t": "<table>", "<p": "<svg>" if "path" in filler else "<div>"}.get(filler[:2], "<div>")
    page_module.check_markup((script + wrapper + filler * 10_000).encode())


def test_many_tiny_paragraphs_all_come_out():
    lines = [f"This is line {number}." for number in range(50_000)]
    text = extract("<article>" + "".join(f"<p>{line}</p>" for line in lines))
    assert text.split("\n\n") == lines


def test_a_flood_of_attributes_never_reaches_the_parser():
    attributes = " ".join(f"a{number}=1" for number in range(500_000))
    assert extract(NEWS_PAGE.replace("<h2>", f"<h2 {attributes}>")) == extract(NEWS_PAGE)


def test_an_absurd_colspan_adds_nothing():
    page = NEWS_PAGE.replace("<h2>", "<table><tr><td colspan=999999999 rowspan=999999999>a<td>b</table><h2>")
    assert STORY[2] in extract(page)
    assert len(extract(page)) < len(NEWS_PAGE)

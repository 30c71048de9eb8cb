import json
import random
from datetime import UTC, datetime

import pytest
from input_files import run_on_files
from selectolax.lexbor import LexborHTMLParser
from support import rows

from webtext.pipeline.stages.extract.metadata import read_metadata
from webtext.pipeline.stages.extract.stage import EXTRACT

BY, BY_SA = (f"https://creativecommons.org/licenses/{name}/4.0/" for name in ("by", "by-sa"))
DAY, NOON = datetime(2021, 3, 4, tzinfo=UTC), datetime(2021, 3, 4, 12, tzinfo=UTC)


def json_ld(thing):
    return f'<script type="application/ld+json">{json.dumps(thing, indent=1)}</script>'


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (
            "<meta property=og:title content=B><TITLE lang=en>\n A &amp; <b>\n c</TITLE>",
            {"title": "A & <b> c"},
        ),
        ("<title> </title><meta content='A > B' property='og:title'/>", {"title": "A > B"}),
        ("<!-- <title>A</title> --><svg><title>B</title></svg><script>'<title>C</title>'</script>", {}),
        (
            '<meta property="article:published_time" content="2021-03-04T13:00:00.5+01:00">',
            {"published": NOON},
        ),
        (
            '<meta name="date" content="2020-01-01">'
            + json_ld({"@graph": [{"datePublished": "2021-03-04"}]}),
            {"published": DAY},
        ),
        ('<time itemprop="datePublished" datetime="2021-03-04 12:00">', {"published": NOON}),
        ('<meta name="DC.date" content="Thu, 04 Mar 2021 12:00:00 GMT">', {"published": NOON}),
        ('<meta name="citation_date" content="2021/3/4">', {"published": DAY}),
        (json_ld({"datePublished": "March 4, 2021"}), {"published": DAY}),
        ('<meta name="date" content="03/04/2021"><meta name="pubdate" content="0001-01-01">', {}),
        ('<meta property="article:modified_time" content="2021-03-04">', {}),
        ('<a href="http://creativecommons.org/licenses/by/4.0/deed.de">CC</a>', {"license": BY}),
        (f'<a href="{BY}">CC</a><p><a href="{BY_SA}" rel="noopener license">CC</a>', {"license": BY_SA}),
        ('<link rel="license" href="/terms">', {"license": "https://a.com/terms"}),
        (f'<meta name="dc.rights" content="Under {BY}legalcode">', {"license": BY}),
        (json_ld([{"@type": "ImageObject", "license": BY}, {"license": {"url": BY_SA}}]), {"license": BY_SA}),
        ('<meta name="dc.rights" content="All rights reserved">', {}),
        (f'<figcaption>A ferry (<a href="{BY}">CC</a>)</figcaption><p>Photo: X, <a href="{BY}">CC</a>', {}),
        (f'<p>Text and photos are under <a href="{BY}">CC</a>', {"license": BY}),
        (f'<p><a href="{BY}">One</a><p><a href="{BY_SA}">Another</a>', {}),
        (f'<script>credit = \'<a href="{BY}">\'</script><a href="https://creativecommons.org/about/">', {}),
    ],
)
def test_what_a_page_declares(page, expected):
    found = read_metadata(page.encode(), "https://a.com/b")
    assert {name: value for name, value in found.items() if value} == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "shift_jis", "iso-2022-jp"])
def test_the_columns_of_a_saved_page(tmp_path, encoding):
    head = f'<meta charset="{encoding}"><title>日本語</title><meta name="date" content="2021-03-04">'
    page = f'{head}<link rel="license" href="{BY}"><p>{"The ferry leaves at dawn, and is back by noon. " * 5}'
    (row,) = rows(run_on_files(EXTRACT, tmp_path, html={"a.html": page.encode(encoding)}), "extract")
    assert (row["title"], row["published"], row["license"]) == ("日本語", DAY, BY)


def test_attributes_are_read_as_a_browser_reads_them():
    generator = random.Random(0)
    for _ in range(500):
        quote, blank = generator.choice(['"', "'", ""]), generator.choice(["", " ", "\n  "])
        value = generator.choice(["A", "a/b=c", *["a > b", " é "] * bool(quote)])
        attributes = [
            f"CONTENT{blank}={blank}{quote}{value}{quote}",
            f"name={quote}OG:title{quote}",
            "x",
            "y=''",
        ]
        generator.shuffle(attributes)
        page = f"<meta {(blank or ' ').join(attributes)}{generator.choice(['>', ' />', ' >'])}"
        expected = LexborHTMLParser(page).css_first("meta").attributes["content"].strip()
        assert read_metadata(page.encode())["title"] == expected, page
        for cut in range(len(page)):
            assert read_metadata(page[:cut].encode())["title"] in (None, expected)

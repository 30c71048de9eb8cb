"""Wherever we nest a page's elements ourselves, we must read what the parser does."""

import random
from html.entities import html5

import numpy as np
import pytest
from fastwarc.warc import ArchiveIterator, WarcRecordType
from selectolax.lexbor import LexborHTMLParser

from webtext.pipeline.stages.extract.html.blocks import cut_blocks
from webtext.pipeline.stages.extract.html.nesting import nest
from webtext.pipeline.stages.extract.html.signs import SELF_CLOSED
from webtext.pipeline.stages.extract.html.slimming import slim
from webtext.pipeline.stages.extract.html.tree import read_tree

TAGS = """div div p p li li ul ol dl dd dt h1 h2 span span x-y a a b i font button form label table tbody
    thead tr tr td td th caption colgroup col select option optgroup rt template object noscript section
    address dialog br hr img input wbr meta body html head svg path title textarea iframe script style"""
TEXTS = [" ", "\n", "a", "b c", "<", "&", "&amp", "&notit;", "&#x41", "&#150;", "&#;", "d\r\ne", "<!-- f -->"]
WHOLE = ["<table><tr><td>", "<svg><path/></svg>", "<title>g</title>", "<script>h</script>", "<!doctype html>"]
ATTRIBUTES = ["", "", "", " class=nav", " ID='a b' href='>'", ' style="display:none"', " hidden", "/"]


def reading(html):
    """Each block's text and traits, and the elements above each run of text."""
    tree = read_tree(html)
    blocks = cut_blocks(tree)
    runs = [(run["gap"], run["breaks"], tree.elements[run["element"]]["path"]) for run in tree.runs]
    return list(map(blocks.text_of, range(len(blocks.records)))), blocks.records["traits"].tolist(), runs


def agrees_with_parser(page, read=reading):
    """None where we leave the page to the parser."""
    slimmed = slim(page)
    if slimmed.signs & ~SELF_CLOSED or (nested := nest(slimmed)) is None:
        return None
    document = LexborHTMLParser(slimmed.html.tobytes())
    document.strip_tags(["script", "svg", "title", "wbr"])
    return read(nested) == read(np.frombuffer(bytearray(document.body.html, "utf-8"), np.uint8))


def soup(draw):
    tags = draw.sample(TAGS.split(), 6)
    pieces = [f"<{tag}{draw.choice(ATTRIBUTES)}>" for tag in tags * 2] + [f"</{tag}>" for tag in tags]
    return "".join(draw.choices([*pieces, *draw.sample(TEXTS, 6), draw.choice(WHOLE)], k=draw.randrange(24)))


def test_random_markup():
    draw = random.Random(0)
    verdicts = {page: agrees_with_parser(page.encode()) for page in (soup(draw) for _ in range(5000))}
    assert [page for page, verdict in verdicts.items() if verdict is False] == []
    assert sum(map(bool, verdicts.values())) > 2000


def test_every_character_reference():
    numbers = [*range(300), 0xD800, 0xFFFE, 0x1F600, 0x110000, 10**30]
    references = [*html5, *(f"#{each};" for each in numbers), *(f"#X{each:x}" for each in numbers)]
    assert agrees_with_parser("".join(f"<p>x&{each}x" for each in references).encode())


@pytest.mark.parametrize("page", ["<b>1<p>2</b>3", "<p><i>1</p>2", "<table>1<tr><td>2", "<div>" * 300])
def test_markup_that_a_browser_rearranges_is_left_to_the_parser(page):
    assert nest(slim(page.encode())) is None


def test_most_real_pages(shared_data):
    """The text is always the parser's. On about one page in 200, the markup above some of it is not."""
    with (shared_data / "pages" / "pages-0.warc.gz").open("rb") as file:
        pages = [each.reader.read() for each in ArchiveIterator(file, record_types=WarcRecordType.response)]
    pages = [page.decode(errors="replace").encode() for page in pages[::2]]
    assert False not in [agrees_with_parser(page, lambda html: reading(html)[0]) for page in pages]
    verdicts = list(map(agrees_with_parser, pages))
    assert verdicts.count(True) > 0.6 * len(pages) and verdicts.count(False) < 0.02 * len(pages)

"""One page, parsed and cut into blocks: all that the model looks at."""

from typing import NamedTuple

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from webtext.pipeline.extract.html.block_words import Words, read_words
from webtext.pipeline.extract.html.blocks import Blocks, cut_blocks
from webtext.pipeline.extract.html.formulas.delimiters import has_delimiters, rewrite_delimiters
from webtext.pipeline.extract.html.limits import MAX_BLOCKS, PageRefused, check_markup
from webtext.pipeline.extract.html.rewriting import rewrite
from webtext.pipeline.extract.html.signs import SELF_CLOSED
from webtext.pipeline.extract.html.slimming import slim
from webtext.pipeline.extract.html.tree import Tree, read_tree
from webtext.pipeline.extract.html.xhtml import as_html, is_xhtml

_STRIPPED = ["script", "svg", "wbr"]
_META_TAGS = "[name=description i], [property='og:description'], [property='og:type'], [property$=_time]"


class Layout(NamedTuple):
    tree: Tree
    blocks: Blocks
    words: Words
    title: str
    summary: Words  # of the page's title, and of its description
    declarations: list[bool]  # whether its <meta> tags call it an article, date it, or call it a product


def lay_out(page: bytes) -> Layout:
    """`page` is valid UTF-8."""
    slimmed, signs = slim(page)
    if signs & SELF_CLOSED and is_xhtml(page):
        slimmed, signs = slim(as_html(page))
    check_markup(slimmed)
    document = LexborHTMLParser(slimmed, options=LexborDocumentOptions.WO_EVENTS)
    rewrite(document, signs)
    document.strip_tags(_STRIPPED)
    tree, blocks = _read_body(document)
    if has_delimiters(blocks.text.tobytes()):
        rewrite_delimiters(document)
        tree, blocks = _read_body(document)
    if len(blocks.records) > MAX_BLOCKS:
        raise PageRefused(f"the page has more than {MAX_BLOCKS:,} paragraphs, items and cells")
    return Layout(tree, blocks, read_words(blocks.text, blocks.offsets), *_read_head(document))


def _read_body(document: LexborHTMLParser) -> tuple[Tree, Blocks]:
    tree = read_tree(((document.body and document.body.html) or "").encode())
    return tree, cut_blocks(tree)


def _read_head(document: LexborHTMLParser) -> tuple[str, Words, list[bool]]:
    head = document.head
    title = head and head.css_first("title")
    tags = [element.attributes for element in (head.css(_META_TAGS) if head else ())]
    meta = {tag.get("property") or "description": tag.get("content") or "" for tag in tags}
    first = f"{title.text() if title else ''} ".encode()
    text = first + f"{meta.get('description') or meta.get('og:description', '')} ".encode()
    kind = meta.get("og:type", "").lower()
    return (
        " ".join(first.decode().split()),
        read_words(np.frombuffer(bytearray(text), np.uint8), np.array([0, len(first), len(text)])),
        ["article" in kind, "article:published_time" in meta, "product" in kind],
    )

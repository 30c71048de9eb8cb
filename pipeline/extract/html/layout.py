"""One page, parsed and cut into blocks: all that the model looks at."""

from typing import NamedTuple

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from webtext.pipeline.extract.html.block_words import Words, read_words
from webtext.pipeline.extract.html.blocks import Blocks, cut_blocks
from webtext.pipeline.extract.html.limits import MAX_BLOCKS, PageRefused, check_markup
from webtext.pipeline.extract.html.slimming import slim
from webtext.pipeline.extract.html.traits import RAW
from webtext.pipeline.extract.html.tree import Tree, read_tree

_STRIPPED = ["script", "svg", "wbr"]
_META_TAGS = "[name=description i], [property='og:description'], [property='og:type'], [property$=_time]"


class Layout(NamedTuple):
    tree: Tree
    blocks: Blocks
    words: Words
    summary: Words  # of the page's title, and of its description
    declarations: list[bool]  # whether its <meta> tags call it an article, date it, or call it a product


def lay_out(page: bytes) -> Layout:
    """`page` is valid UTF-8."""
    page = slim(page)
    check_markup(page)
    document = LexborHTMLParser(page, options=LexborDocumentOptions.WO_EVENTS)
    document.strip_tags(_STRIPPED)
    tree = _read_body(document)
    if tree.elements[0]["traits"] & RAW:
        _rewrite_source_text(document)
        tree = _read_body(document)
    blocks = cut_blocks(tree)
    if len(blocks.records) > MAX_BLOCKS:
        raise PageRefused(f"the page has more than {MAX_BLOCKS:,} paragraphs, items and cells")
    return Layout(tree, blocks, read_words(blocks.text, blocks.offsets), *_read_head(document))


def _read_body(document: LexborHTMLParser) -> Tree:
    return read_tree(((document.body and document.body.html) or "").encode())


def _rewrite_source_text(document: LexborHTMLParser) -> None:
    """Lexbor writes the text of <xmp> unescaped. A formula says more as TeX than as its symbols in a row."""
    for element in document.css("xmp, plaintext"):
        listing = document.create_node("pre")
        listing.insert_child(element.text())
        element.replace_with(listing)
    for formula in reversed(document.css("math")):
        if source := formula.css_first("annotation"):
            wrapper = formula.parent  # it may hide the formula, for a picture of it
            is_wrapped = wrapper and wrapper.tag == "span" and not (formula.prev or formula.next)
            (wrapper if wrapper and is_wrapped else formula).replace_with(f"${source.text().strip()}$")


def _read_head(document: LexborHTMLParser) -> tuple[Words, list[bool]]:
    head = document.head
    title = head and head.css_first("title")
    tags = [element.attributes for element in (head.css(_META_TAGS) if head else ())]
    meta = {tag.get("property") or "description": tag.get("content") or "" for tag in tags}
    first = f"{title.text() if title else ''} ".encode()
    text = first + f"{meta.get('description') or meta.get('og:description', '')} ".encode()
    kind = meta.get("og:type", "").lower()
    return (
        read_words(np.frombuffer(bytearray(text), np.uint8), np.array([0, len(first), len(text)])),
        ["article" in kind, "article:published_time" in meta, "product" in kind],
    )

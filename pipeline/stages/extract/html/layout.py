"""One page, parsed and cut into blocks: all that the model looks at."""

from typing import NamedTuple

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from webtext.pipeline.stages.extract.html.addresses import with_addresses
from webtext.pipeline.stages.extract.html.block_words import Words, read_words
from webtext.pipeline.stages.extract.html.blocks import Blocks, cut_blocks
from webtext.pipeline.stages.extract.html.declarations import (
    DESCRIPTION,
    META_DESCRIPTION,
    PAGE_TYPE,
    PUBLISHED,
    TITLE,
    find_declarations,
    text_of,
)
from webtext.pipeline.stages.extract.html.formulas.delimiters import has_delimiters, rewrite_delimiters
from webtext.pipeline.stages.extract.html.limits import MAX_BLOCKS, PageRefused, check_markup
from webtext.pipeline.stages.extract.html.nesting import nest
from webtext.pipeline.stages.extract.html.rewriting import rewrite
from webtext.pipeline.stages.extract.html.rewriting.notes import move_inline_notes
from webtext.pipeline.stages.extract.html.signs import ADDRESSES, SELF_CLOSED
from webtext.pipeline.stages.extract.html.slimming import Slimmed, slim
from webtext.pipeline.stages.extract.html.traits import BLOCK, NOTE
from webtext.pipeline.stages.extract.html.tree import Tree, read_tree
from webtext.pipeline.stages.extract.html.xhtml import as_html, is_xhtml

_STRIPPED = ["colgroup", "script", "svg", "title", "wbr"]


class Layout(NamedTuple):
    tree: Tree
    blocks: Blocks
    words: Words
    title: str
    summary: Words  # of the page's title, and of its description
    declarations: tuple[bool, bool, bool]  # whether it calls itself an article, has a date, or is a product


def lay_out(page: bytes) -> Layout:
    """`page` is valid UTF-8."""
    slimmed = slim(page)
    if slimmed.signs & SELF_CLOSED and is_xhtml(page):
        slimmed = slim(as_html(page))
    html = slimmed.html.tobytes()
    if slimmed.signs & ADDRESSES:
        slimmed = slim(html := with_addresses(html))
    tree, blocks = _read_without_parser(slimmed) or _read_with_parser(html, slimmed.signs)
    if len(blocks.records) > MAX_BLOCKS:
        raise PageRefused(f"the page has more than {MAX_BLOCKS:,} paragraphs, items and cells")
    return Layout(tree, blocks, read_words(blocks.text, blocks.offsets), *_read_head(html))


def _read_without_parser(slimmed: Slimmed) -> tuple[Tree, Blocks] | None:
    """None for a page with markup or formulas to rewrite, or one that needs more repair."""
    if slimmed.signs & ~SELF_CLOSED or (body := nest(slimmed)) is None:
        return None
    blocks = cut_blocks(tree := read_tree(body))
    return None if has_delimiters(blocks.text) or _has_inline_notes(tree) else (tree, blocks)


def _read_with_parser(html: bytes, signs: int) -> tuple[Tree, Blocks]:
    check_markup(html)
    document = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)
    rewrite(document, signs)
    document.strip_tags(_STRIPPED)
    tree, blocks = _read_body(document)
    if has_tex := has_delimiters(blocks.text):
        rewrite_delimiters(document)
    if has_notes := _has_inline_notes(tree):
        move_inline_notes(document)
    return _read_body(document) if has_tex or has_notes else (tree, blocks)


def _has_inline_notes(tree: Tree) -> bool:
    return bool(np.count_nonzero(tree.elements["traits"] & (NOTE | BLOCK) == NOTE))


def _read_body(document: LexborHTMLParser) -> tuple[Tree, Blocks]:
    body = (document.body and document.body.html) or ""
    tree = read_tree(np.frombuffer(bytearray(body, "utf-8"), np.uint8))
    return tree, cut_blocks(tree)


def _read_head(html: bytes) -> tuple[str, Words, tuple[bool, bool, bool]]:
    head = html[:end] if (end := html.find(b"<body")) > 0 else html
    found = {kind: head[start:stop] for kind, start, stop in reversed(find_declarations(head))}
    title = text_of(found.get(TITLE, b""))
    description = text_of(found.get(DESCRIPTION) or found.get(META_DESCRIPTION, b""))
    text, kind = bytearray(f"{title} {description} ", "utf-8"), found.get(PAGE_TYPE, b"").lower()
    summary = read_words(np.frombuffer(text, np.uint8), np.array([0, len(title.encode()) + 1, len(text)]))
    return title, summary, (b"article" in kind, PUBLISHED in found, b"product" in kind)

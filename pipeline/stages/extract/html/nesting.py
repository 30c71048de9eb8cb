"""Closes a page's elements where a browser would, for the many pages whose markup needs no more than that.

    <ul><li>Salt &#38; oil<li>Caf&eacute;</div></ul>
    <body><ul><li>Salt &amp; oil</><li>Café</></>

This is several times faster than a parser. It follows the HTML standard's rules for the body and for tables,
and gives up wherever a browser would move or copy an element, as in <b>1<p>2</b> or <table>3.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.pipeline.stages.extract.html.entities import MAX_GROWTH, entity_lexicon, write_plainly
from webtext.pipeline.stages.extract.html.lexicon import NO_KEY, Lexicon, key_of, lexicon_of, look_up
from webtext.pipeline.stages.extract.html.slimming import Slimmed
from webtext.pipeline.stages.extract.html.tags import (
    SLASH,
    SPARE_BYTES,
    copy_bytes,
    is_blank,
    literal,
    write_literal,
)
from webtext.pipeline.stages.extract.html.traits import FORMATTING_TAGS, SCRIPT_TAGS, VOID_TAGS

# Kinds of element. The standard calls those that most end tags can't close "special"
_SPECIAL, _ENDS_P, _FORMATTING, _VOID, _RAW, _IN_HEAD, _SKIPPED, _RARE = (1 << bit for bit in range(8))
_P, _HEADING, _ITEM, _TERM, _LIST, _HOLDS_ITEMS, _LINK, _BUTTON = (1 << bit for bit in range(8, 16))
_TABLE, _ROWS, _ROW, _CELL, _CAPTION, _COLUMN = (1 << bit for bit in range(16, 22))
_FORM, _SELECT, _IN_SELECT, _OPTION, _TEMPLATE, _OBJECT = (1 << bit for bit in range(22, 28))
_FRAME, _TABLE_PART = _TABLE | _ROWS | _ROW, _ROWS | _ROW | _CELL | _CAPTION
_ENDS_FORMATTING = _CELL | _CAPTION | _TEMPLATE | _OBJECT
_SCOPE = _ENDS_FORMATTING | _TABLE | _SELECT  # a tag within one of these closes nothing outside it

_BLOCKS = """<article <aside <blockquote <center <dd <details <dir <dl <dt <fieldset <figcaption <figure
    <footer <form <h1 <h2 <h3 <h4 <h5 <h6 <header <hgroup <li <listing <main <menu <nav <ol <pre <search
    <section <summary <ul"""
_BOXES = f"""{_BLOCKS} <button <caption <noscript <object <select <table <tbody <td <template <tfoot <th
    <thead <tr"""
_NAMES = {
    _SPECIAL: f"{_BOXES} <address <div <p",
    _HOLDS_ITEMS: _BOXES,  # an item within it does not close an item around it
    _ENDS_P: f"{_BLOCKS} <address <dialog <div <hr <p <table",
    _FORMATTING: f"{FORMATTING_TAGS} <a",
    _VOID: VOID_TAGS,
    _RAW: f"{SCRIPT_TAGS} <title",
    _IN_HEAD: "<base <head <html <link <meta <noscript <script <style <title",
    _SKIPPED: "<body <col <colgroup <head <html <script <svg <title <wbr",
    _COLUMN: "<col <colgroup",
    _RARE: "<applet <frame <frameset <image <marquee <math <nobr <rb <rp <rt <rtc",
    _P: "<p",
    _HEADING: "<h1 <h2 <h3 <h4 <h5 <h6",
    _ITEM: "<li",
    _TERM: "<dd <dt",
    _LIST: "<ol <ul",
    _LINK: "<a",
    _BUTTON: "<button",
    _FORM: "<form",
    _SELECT: "<select",
    _OPTION: "<option",
    _IN_SELECT: "<option <optgroup",
    _TABLE: "<table",
    _ROWS: "<tbody <tfoot <thead",
    _ROW: "<tr",
    _CELL: "<td <th",
    _CAPTION: "<caption",
    _TEMPLATE: "<template",
    _OBJECT: "<object",
}
_BODY, _BREAK, _HEAD, _HTML, _NOSCRIPT, _SPAN, _SVG, _TBODY, _TR = (
    key_of(f"<{tag}") for tag in ("body", "br", "head", "html", "noscript", "span", "svg", "tbody", "tr")
)
_OPEN_BODY, _OPEN_ROWS, _OPEN_ROW, _CLOSE = map(literal, (b"<body>", b"<tbody>", b"<tr>", b"</>"))
_EMPTY_P, _LINE_BREAK = map(literal, (b"<p></>", b"<br>"))
_DEEPEST = 200
_IGNORE, _GIVE_UP = 0, -1  # in place of how many elements stay open

_ELEMENT = np.dtype([("tag", np.uint64), ("kind", np.int64), ("inherited", np.int64)])


class _Page(NamedTuple):
    html: np.ndarray
    tokens: np.ndarray
    kinds: Lexicon
    stack: np.ndarray  # the open elements, from the body inwards
    output: np.ndarray


def nest(slimmed: Slimmed) -> np.ndarray | None:
    """The body, in which "</>" closes an element, or None if it takes a parser. It must have no signs."""
    html, tokens, _ = slimmed
    output = np.empty((MAX_GROWTH + 1) * len(html) + SPARE_BYTES, np.uint8)
    length = _nest(_Page(html, tokens, _kinds(), np.empty(_DEEPEST + 3, _ELEMENT), output), entity_lexicon())
    return None if length == _GIVE_UP else output[:length]


@cache
def _kinds() -> Lexicon:
    return lexicon_of(_NAMES)


@lean_kernel
def _nest(page: _Page, entities: Lexicon) -> int:
    """`html[:position]` and `tokens[:index]` are done with, and `stack[:depth]` is open."""
    html, tokens, kinds, stack, output = page
    index, position = _skip_head(page)
    written, depth, has_form = _open_body(page), 1, False
    while written != _GIVE_UP:
        end = tokens[index]["start"] if index < len(tokens) else len(html)
        if position < end:
            if stack[depth - 1]["kind"] & _FRAME and not is_blank(html, position, end):
                return _GIVE_UP
            written = write_plainly(html, position, end, entities, output, written)
        if index == len(tokens):
            return written
        token, is_end = tokens[index], _is_end_tag(page, index)
        tag, kind = token["tag"], look_up(kinds, token["tag"])
        index = index + 1 if is_end else _after_content(page, index, kind)
        if index == _GIVE_UP or depth >= _DEEPEST or _is_rare(tag, kind, stack[depth - 1]):
            return _GIVE_UP
        position = tokens[index - 1]["end"]
        if tag == NO_KEY or kind & _SKIPPED or (kind & _FORM and has_form != is_end):
            continue
        has_form = not is_end if kind & _FORM else has_form
        staying = _end(stack, depth, tag, kind) if is_end else _close_implied(stack, depth, kind)
        if staying == _GIVE_UP or (staying and _leaves_formatting_open(stack, staying, depth, tag)):
            return _GIVE_UP
        while depth > staying != _IGNORE:
            depth, written = depth - 1, write_literal(_CLOSE, output, written)
        if staying != _IGNORE and not is_end:
            depth, written = _open_rows(page, depth, kind, written)
            written = copy_bytes(html, token["start"], position, output, written)
            depth = depth if kind & (_VOID | _RAW) else _push(stack, depth, tag, kind)
        elif staying == _IGNORE and (kind & _P or tag == _BREAK):  # a stray </p> or </br> makes an element
            written = write_literal(_EMPTY_P if kind & _P else _LINE_BREAK, output, written)
    return _GIVE_UP


@inlined
def _is_rare(tag: np.uint64, kind: int, around: np.void) -> bool:
    """Whether the tag has rules of its own there, which are left to the parser."""
    if kind & _COLUMN:
        return not around["kind"] & _TABLE
    return kind & _RARE > 0 or (tag == _BODY and around["inherited"] & _TEMPLATE > 0)


@inlined
def _is_end_tag(page: _Page, index: int) -> bool:
    return page.html[page.tokens[index]["start"] + 1] == SLASH


@inlined
def _skip_head(page: _Page) -> tuple[int, int]:
    """The first token of the body, and where the text before it starts."""
    index = position = 0
    is_in_head = True
    while index < len(page.tokens) and is_blank(page.html, position, page.tokens[index]["start"]):
        tag, is_end = page.tokens[index]["tag"], _is_end_tag(page, index)
        kind = look_up(page.kinds, tag)
        belongs = tag == NO_KEY or (tag not in (_BREAK, _BODY, _HTML) if is_end else kind & _IN_HEAD != 0)
        if not belongs or (tag == _NOSCRIPT and not is_in_head):
            break
        is_in_head &= tag != _HEAD or not is_end
        index = index + 1 if is_end else _after_content(page, index, kind)
        position = page.tokens[index - 1]["end"]
    return index, position


@inlined
def _open_body(page: _Page) -> int:
    """Writes its tag, wherever on the page that is. A browser would merge the attributes of several."""
    page.stack[0]["tag"], page.stack[0]["kind"], page.stack[0]["inherited"] = _BODY, 0, 0
    written, count = write_literal(_OPEN_BODY, page.output, 0), 0
    for index in range(len(page.tokens)):
        token = page.tokens[index]
        if token["tag"] == _BODY and not _is_end_tag(page, index):
            written, count = copy_bytes(page.html, token["start"], token["end"], page.output, 0), count + 1
    return _GIVE_UP if count > 1 else written


@inlined
def _after_content(page: _Page, index: int, kind: int) -> int:
    """The token after a start tag, and after all of it if it is a script or a drawing."""
    if page.tokens[index]["tag"] != _SVG:
        return index + (2 if kind & _RAW else 1)
    depth = 0
    for inner in range(index, len(page.tokens)):
        token = page.tokens[inner]
        if token["tag"] == _SVG and page.html[token["end"] - 2] != SLASH:
            depth += -1 if _is_end_tag(page, inner) else 1
        elif token["tag"] == _SPAN or look_up(page.kinds, token["tag"]) & (_SPECIAL | _FORMATTING | _VOID):
            break
        if not depth:
            return inner + 1
    return _GIVE_UP


@inlined
def _close_implied(stack: np.ndarray, depth: int, kind: int) -> int:
    """How many elements stay open when one of this kind starts."""
    around = stack[depth - 1]
    if kind & _TABLE_PART:
        holders = _FRAME if kind & _CELL else _TABLE | _ROWS if kind & _ROW else _TABLE
        place = _find(stack, depth, holders, _TEMPLATE)
        return place + 1 if place else _IGNORE
    if around["kind"] & _FRAME and not kind & (_TEMPLATE | _RAW):
        return _GIVE_UP
    if around["inherited"] & _SELECT and not kind & _IN_SELECT:
        return _GIVE_UP
    place = _find(stack, depth, kind & (_LINK | _BUTTON), _ENDS_FORMATTING)  # neither can hold another
    if place:
        return place if place == depth - 1 else _GIVE_UP
    if kind & (_ITEM | _TERM):
        depth = _find(stack, depth, kind & (_ITEM | _TERM), _HOLDS_ITEMS) or depth
    place = _find(stack, depth, _P, _SCOPE | _BUTTON) if kind & _ENDS_P else 0
    if place and kind & _TABLE:  # whether it ends the paragraph depends on the doctype
        return _GIVE_UP
    depth = place or depth
    ends = _OPTION if kind & _IN_SELECT else kind & _HEADING
    return depth - 1 if stack[depth - 1]["kind"] & ends else depth


@inlined
def _end(stack: np.ndarray, depth: int, tag: np.uint64, kind: int) -> int:
    """How many elements stay open after an end tag."""
    if kind & (_TABLE | _TABLE_PART):
        barriers = _TABLE | _TEMPLATE
    elif kind & _TEMPLATE:
        barriers = 0
    elif kind & (_SPECIAL | _ENDS_P | _FORMATTING) and tag != _NOSCRIPT:
        barriers = _SCOPE | (_LIST if kind & _ITEM else _BUTTON if kind & _P else 0)
    else:
        barriers = _SPECIAL
    passed = 0
    for place in range(depth - 1, 0, -1):
        if stack[place]["tag"] == tag or stack[place]["kind"] & kind & _HEADING:
            splits_a_block = kind & _FORMATTING and passed & _SPECIAL
            return _GIVE_UP if splits_a_block or (kind & _FORM and place < depth - 1) else place
        passed |= stack[place]["kind"]
        if passed & barriers:
            break
    makes_element = kind & _P or tag == _BREAK
    is_misplaced = stack[depth - 1]["kind"] & (_FRAME | _SELECT) and makes_element
    return _GIVE_UP if is_misplaced else _IGNORE


@inlined
def _find(stack: np.ndarray, depth: int, kinds: int, barriers: int) -> int:
    """The place of the innermost element of those kinds, or 0 if there is none or a barrier comes first."""
    for place in range(depth - 1, 0, -1):
        if stack[place]["kind"] & kinds:
            return place
        if stack[place]["kind"] & barriers or not stack[place]["inherited"] & kinds:
            break
    return 0


@inlined
def _leaves_formatting_open(stack: np.ndarray, staying: int, depth: int, tag: np.uint64) -> bool:
    """Whether `tag` closes a <b> or the like in passing, which a browser would open again."""
    for place in range(staying, depth):
        if stack[place]["kind"] & _ENDS_FORMATTING:
            break
        if stack[place]["kind"] & (_FORMATTING | _SELECT) and (place > staying or stack[place]["tag"] != tag):
            return True
    return False


@inlined
def _open_rows(page: _Page, depth: int, kind: int, written: int) -> tuple[int, int]:
    """Adds the <tbody> and the <tr> that a row or a cell may go without."""
    if kind & (_ROW | _CELL) and page.stack[depth - 1]["kind"] & _TABLE:
        depth = _push(page.stack, depth, _TBODY, look_up(page.kinds, _TBODY))
        written = write_literal(_OPEN_ROWS, page.output, written)
    if kind & _CELL and page.stack[depth - 1]["kind"] & _ROWS:
        depth = _push(page.stack, depth, _TR, look_up(page.kinds, _TR))
        written = write_literal(_OPEN_ROW, page.output, written)
    return depth, written


@inlined
def _push(stack: np.ndarray, depth: int, tag: np.uint64, kind: int) -> int:
    element = stack[depth]
    element["tag"], element["kind"], element["inherited"] = tag, kind, kind | stack[depth - 1]["inherited"]
    return depth + 1

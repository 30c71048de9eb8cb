"""Code that is not in a <pre>, and leaves its white space to a style sheet."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

_BOXES = """code, .fragment, .code, .code-block, .codeblock, .codecolorer, .sourcecode, .sourceCode, .highlight,
    .hljs, .prettyprint, .programlisting, .syntaxhighlighter, .cm-content, .CodeMirror-code, .ace_text-layer,
    .view-lines, .code-snippet, .code-lines, .code-container"""
_PROSE = "p, h1, h2, h3, h4, h5, h6, ul, img, button, pre:not(.CodeMirror-line)"
_LINES = "div, li, tr, pre"
_INDENTED = re.compile(r"(?:  |\t|\xa0)[ \t\xa0]*\S")


def mark_listings(document: LexborHTMLParser) -> None:
    for box in document.css(_BOXES):
        if box.parent and box.parent.tag != "pre" and not box.css_first(_PROSE) and _is_listing(box):
            for holder in {line.parent for line in _lines(box) if line.parent}:
                _keep_only_lines(holder)
            listing = document.create_node("pre")
            box.insert_before(listing, move=True)
            listing.insert_child(box, move=True)


def _is_listing(box: LexborNode) -> bool:
    if lines := _lines(box):
        are_named = all("line" in (line.attributes.get("class") or "").lower() for line in lines[-2:])
        return are_named or any(_INDENTED.match(line.text()) for line in lines)
    if box.css_first("br"):
        return False  # then the line breaks of its source are not its own
    siblings = box.parent.iter(include_text=True) if box.parent else ()
    is_block = box.tag == "div" or all(each == box or not each.text().strip() for each in siblings)
    text = box.text().strip()
    return is_block and "\n" in text and (box.tag == "code" or bool(re.search(r"[(){};=]", text)))


def _lines(box: LexborNode) -> list[LexborNode]:
    return [node for node in box.css(_LINES) if node != box]


def _keep_only_lines(holder: LexborNode) -> None:
    """The white space between lines is not part of the code."""
    for child in list(holder.iter(include_text=True)):
        if child.is_text_node and "\n" in (text := child.text()) and text.isspace():
            child.decompose()


def rewrite_raw_text(document: LexborHTMLParser) -> None:
    """Lexbor writes the text of <xmp> unescaped."""
    for element in document.css("xmp, plaintext"):
        listing = document.create_node("pre")
        listing.insert_child(element.text())
        element.replace_with(listing)

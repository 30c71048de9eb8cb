"""Code that is not in a <pre>, and leaves its white space to a style sheet."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from webtext.pipeline.stages.extract.html.listing_signs import BOX_NAMES, PROSE_TAGS
from webtext.pipeline.stages.extract.html.nodes import classes_of, parents_of, siblings_of, tag_of

_NAMES = [*BOX_NAMES.split(), "cm-content", "ace_text", "view-lines"]
_BOXES = f"code, :is(div, table, td, ol):is({', '.join(f'[class*={name} i]' for name in _NAMES)})"
_PROSE = ", ".join([*PROSE_TAGS.split(), "pre:not(.CodeMirror-line)"])
_LINES = "div, li, td, pre"
_INDENTED = re.compile(r"^(?:  |\t|\xa0)[ \t\xa0]*\S")
_PUNCTUATED = re.compile(r"[(){};=]")


def mark_listings(document: LexborHTMLParser) -> None:
    """Puts each such listing in a <pre>."""
    boxes = document.css(_BOXES)
    boxes += parents_of(line for line in document.css("div.line, .code-line") if _INDENTED.match(line.text()))
    done: set[int] = set()
    for box in boxes:
        if box.mem_id in done or tag_of(box.parent) == "pre" or box.css_first(_PROSE):
            continue
        lines = [line for line in box.css(_LINES) if line.mem_id != box.mem_id]
        if _are_code(lines) if lines else _is_code(box):
            done.update(node.mem_id for node in box.traverse())
            _mark_lines(lines)
            listing = document.create_node("pre")
            box.insert_before(listing, move=True)
            listing.insert_child(box, move=True)


def _are_code(lines: list[LexborNode]) -> bool:
    are_named = all(re.search(r"line(?![\w-])", classes_of(line)) for line in lines[-2:])
    return are_named or any(_INDENTED.match(line.text()) for line in lines)


def _is_code(box: LexborNode) -> bool:
    text = box.text().strip()
    if breaks := box.css("br"):  # then any line breaks of its source are not its own
        return "\n" not in text and any(_INDENTED.match(_text_after(each)) for each in breaks)
    if box.tag == "code":
        return "\n" in text and not any(each.is_text_node for each in siblings_of(box))
    return "\n" in text and bool(_PUNCTUATED.search(text)) and "code" in re.split(r"[ _-]", classes_of(box))


def _text_after(node: LexborNode) -> str:
    """Of the next two nodes, since an indent may stand alone before a coloured word."""
    return "".join(each.text() for each in (node.next, node.next and node.next.next) if each)


def _mark_lines(lines: list[LexborNode]) -> None:
    """The white space between lines is not part of the code, and an empty line is."""
    for holder in parents_of(lines):
        for child in list(holder.iter(include_text=True)):
            if child.is_text_node and "\n" in (text := child.text()) and text.isspace():
                child.decompose()
    for line in lines:
        if line.tag != "td" and not classes_of(line) and not line.text():
            line.attrs["class"] = "line"


def rewrite_raw_text(document: LexborHTMLParser) -> None:
    """Lexbor writes the text of <xmp> unescaped."""
    for element in document.css("xmp, plaintext"):
        listing = document.create_node("pre")
        listing.insert_child(element.text())
        element.replace_with(listing)

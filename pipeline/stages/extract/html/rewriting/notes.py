"""Finds footnotes by the marks that link to them, whatever their markup."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from webtext.pipeline.stages.extract.html.formulas.superscripts import END, NOTED
from webtext.pipeline.stages.extract.html.nodes import classes_of, tag_of

_MARK = re.compile(r"\[?\d{1,3}\]?|\[\w{1,4}\]|\*+")
_BLOCKS = ("p", "li", "div", "aside", "dd", "dt", "td", "tr", "table", "section")
_LEAST_PROSE = 25  # characters around a mark. A row of numbers turns pages or slides
_LONGEST_NOTE = 3000


def mark_notes(document: LexborHTMLParser) -> None:
    """Gives each note the class "footnote". A mark comes before its note, and the link back comes after."""
    targets: dict[str, LexborNode] = {}
    for node in reversed(document.css("[id], a[name], a[href^='#']")):
        attributes = node.attributes
        if (target := targets.get((attributes.get("href") or "")[1:])) and _is_mark(node):
            note = _block_of(target)
            if not note.css_first("h1, h2, h3, pre") and len(note.text()) <= _LONGEST_NOTE:
                note.attrs["class"] = f"{classes_of(note)} footnote"
                if not _is_raised(node):
                    node.insert_before(NOTED)
                    node.insert_after(END)
        for name in filter(None, (attributes.get("id"), attributes.get("name"))):
            targets[name] = node


def _is_mark(link: LexborNode) -> bool:
    """A bare number needs more to tell it from "see step 2"."""
    text = link.text().strip()
    names = " ".join(link.attributes.get(name) or "" for name in ("class", "role", "href"))
    is_set_off = not text.isdigit() or _is_raised(link) or re.search("note|fn|ftn", names)
    return bool(_MARK.fullmatch(text) and is_set_off) and len(_block_of(link).text()) >= _LEAST_PROSE


def _is_raised(link: LexborNode) -> bool:
    return tag_of(link.parent) == "sup" or bool(link.css_first("sup"))


def _block_of(node: LexborNode) -> LexborNode:
    for _ in range(4):
        if node.tag in _BLOCKS or not node.parent:
            break
        node = node.parent
    return node

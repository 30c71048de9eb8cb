"""Finds footnotes by the marks that link to them, whatever their markup."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from webtext.pipeline.extract.html.formulas.superscripts import END, NOTED

_MARK = re.compile(r"\[?\d{1,3}\]?|\[\w{1,4}\]|\*+")
_BLOCKS = ("p", "li", "div", "aside", "dd", "dt", "td", "tr", "table", "section")
_LEAST_PROSE = 25  # characters around a mark. A row of numbers turns pages or slides
_LONGEST_NOTE = 3000


def mark_notes(document: LexborHTMLParser) -> None:
    """Gives each note the class "footnote". A mark comes before its note, and the link back comes after."""
    targets: dict[str, LexborNode] = {}
    for node in reversed(document.css("[id], a[name], a[href^='#']")):
        attributes = node.attributes
        target = targets.get((attributes.get("href") or "")[1:])
        if target and _MARK.fullmatch(node.text().strip()) and _follows_prose(node):
            note = _block_of(target)
            if len(note.text()) <= _LONGEST_NOTE and not note.css_first("h1, h2, h3, pre"):
                note.attrs["class"] = f"{note.attributes.get('class') or ''} footnote"
                if not (node.css_first("sup") or (node.parent and node.parent.tag == "sup")):
                    node.insert_before(NOTED)
                    node.insert_after(END)
        for name in filter(None, (attributes.get("id"), attributes.get("name"))):
            targets[name] = node


def _follows_prose(mark: LexborNode) -> bool:
    """Not if it is a number within a sentence, as in "see section 2" or "[2]" in "as [2] shows"."""
    text = mark.text().strip()
    is_set_off = not text.isdigit() or mark.css_first("sup") or (mark.parent and mark.parent.tag == "sup")
    names = f"{mark.attributes.get('class')} {mark.attributes.get('role')} {mark.attributes.get('href')}"
    return bool(is_set_off or re.search("note|fn|ftn", names)) and len(_block_of(mark).text()) >= _LEAST_PROSE


def _block_of(node: LexborNode) -> LexborNode:
    for _ in range(4):
        if node.tag in _BLOCKS or not node.parent:
            break
        node = node.parent
    return node

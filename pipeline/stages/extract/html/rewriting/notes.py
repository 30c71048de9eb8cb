"""Finds footnotes by the marks that link to them, and those that lie within their sentence."""

import regex
from selectolax.lexbor import LexborHTMLParser, LexborNode

from webtext.pipeline.stages.extract.html.formulas.superscripts import END, NOTED, RAISED
from webtext.pipeline.stages.extract.html.nodes import classes_of, tag_of

_MARK = regex.compile(r"\[?\d{1,3}\]?|\[\w{1,4}\]|\*+")
_SENTENCE = regex.compile(r"\p{Sentence_Terminal}\W?$")
_BLOCKS = ("p", "li", "div", "aside", "dd", "dt", "td", "tr", "table", "section")
_MIN_PROSE = 25  # characters around a mark. A row of numbers turns pages or slides
_LONGEST_NOTE = 3000
_INLINE_NOTES = ":is(span, a, small, cite):is([class*=footnote i], [class*=sidenote i])"
_MAX_INLINE_NOTES = 500
_PADDING = f" \t\n\xa0{RAISED}{NOTED}{END}"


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


def move_inline_notes(document: LexborHTMLParser) -> None:
    """Leaves the mark of a pop-up note or a side note in its sentence, and puts its text after the paragraph.

    <p>Oats.<span class=footnote>1<span hidden>Or barley.</span></span>  ->  Oats.[1]  [1] Or barley.
    """
    page_text = document.body.text() if document.body else ""
    last_notes: dict[int, LexborNode] = {}  # for each paragraph
    for node in document.css(_INLINE_NOTES)[:_MAX_INLINE_NOTES]:
        block, text = _block_of(node), node.text()
        if not (node.parent and node.prev and block.parent) or len(block.text()) - len(text) < _MIN_PROSE:
            continue
        label, note = _split_note(node)
        if label:
            node.insert_before(f"{NOTED}{label}{END}")
        if note and page_text.count(note) == 1:  # or else the page lists it again, at its foot
            paragraph = document.create_node("p")
            paragraph.attrs["class"] = "footnote"
            paragraph.insert_child(f"{NOTED}{label}{END} {note}" if label else note)
            last_notes.get(block.mem_id, block).insert_after(paragraph, move=True)
            last_notes[block.mem_id] = paragraph
        if label or note:
            node.decompose()


def _split_note(node: LexborNode) -> tuple[str, str]:
    """Its mark's label and its text. Either may be empty."""
    texts = [each.text() for each in node.traverse(include_text=True) if each.is_text_node]
    label = next((text.strip() for text in texts if text.strip(_PADDING)), "")
    label = label if _MARK.fullmatch(label) else ""
    note = "".join(texts).replace(label, "", 1).lstrip(_PADDING).rstrip()
    is_note = " " in note if label else node.tag != "a" and _SENTENCE.search(note)  # and not the noted words
    return (label, note) if is_note or not note else ("", "")


def _is_mark(link: LexborNode) -> bool:
    """A bare number needs more to tell it from "see step 2"."""
    text = link.text().strip()
    names = " ".join(link.attributes.get(name) or "" for name in ("class", "role", "href"))
    is_set_off = not text.isdigit() or _is_raised(link) or regex.search("note|fn|ftn", names)
    return bool(_MARK.fullmatch(text) and is_set_off) and len(_block_of(link).text()) >= _MIN_PROSE


def _is_raised(link: LexborNode) -> bool:
    return tag_of(link.parent) == "sup" or bool(link.css_first("sup"))


def _block_of(node: LexborNode) -> LexborNode:
    for _ in range(4):
        if node.tag in _BLOCKS or not node.parent:
            break
        node = node.parent
    return node

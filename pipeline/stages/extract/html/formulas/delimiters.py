r"""Finds the TeX that a page leaves for a script to draw, such as \(x\). Code is left as it is."""

import re

import numpy as np
from selectolax.lexbor import LexborHTMLParser, LexborNode

from webtext.pipeline.stages.extract.html.formulas.finding import insert_formula
from webtext.pipeline.stages.extract.html.nodes import classes_of

_CLOSINGS = {r"\(": r"\)", r"\[": r"\]", "[latex]": "[/latex]", "$latex ": "$", "$$": "$$"}
_OPENING = re.compile(
    r"(?<!\\)\\[(\[]|\[latex\]|\$latex |\$\$|\\begin\{((?:equation|align|eqnarray|gather)\*?)\}"
)
_NO_FORMULA = re.compile(r"[\W_]*| (?:and|or|to)(?: [a-z]+)* ")
_HINTS = [
    (b"\\", re.compile(rb"\\(?:[(\[]|begin\{)")),
    (b"$", re.compile(rb"\$(?:\$[^$]*[\\^_=]|latex )")),
    (b"[", re.compile(rb"\[latex\]")),
]
_LITERAL = ("pre", "code", "tt", "kbd", "samp", "script", "style", "textarea", "annotation")
_MAX_PIECES = 100  # of text and <br> in one formula


def has_delimiters(text: np.ndarray) -> bool:
    """A quick look at a page's text. A search for one byte is many times faster than one for more."""
    utf8 = text.tobytes()
    return any(sign in utf8 and hint.search(utf8) for sign, hint in _HINTS)


def rewrite_delimiters(document: LexborHTMLParser) -> None:
    nodes = document.body.traverse(include_text=True) if document.body else ()
    for node in [node for node in nodes if node.is_text_node and _OPENING.search(node.text_content or "")]:
        if node.parent and not _is_literal(node):
            _rewrite_text(node)


def _rewrite_text(node: LexborNode) -> None:
    text, position, pieces = node.text_content or "", 0, [node]
    while opening := _OPENING.search(text, position):
        closing = _CLOSINGS.get(opening[0]) or f"\\end{{{opening[1]}}}"
        rest, more = _continuation(pieces[-1], closing) if text.find(closing, opening.end()) < 0 else ("", [])
        text, pieces = text + rest, pieces + more
        if (end := text.find(closing, opening.end())) < 0:
            break
        tex = text[opening.start() : end + len(closing)] if opening[1] else text[opening.end() : end]
        if _NO_FORMULA.fullmatch(tex) or (closing == "$$" and not re.search(r"[\\^_=]", tex)):
            break  # a price range such as $$, or a sentence about brackets
        node.insert_before(text[position : opening.start()])
        insert_formula(node, tex, is_displayed=closing not in (r"\)", "$", "[/latex]"))
        position = end + len(closing)
    node.insert_before(text[position:])
    for piece in pieces:
        piece.decompose()


def _continuation(node: LexborNode, closing: str) -> tuple[str, list[LexborNode]]:
    """The text and the nodes that follow, up to the one with `closing`, if only <br>s part them."""
    pieces: list[LexborNode] = []
    following = node.next
    while following and (following.is_text_node or following.tag == "br") and len(pieces) < _MAX_PIECES:
        pieces.append(following)
        if closing in (following.text_content or ""):
            return "".join(piece.text_content or "\n" for piece in pieces), pieces
        following = following.next
    return "", []


def _is_literal(node: LexborNode) -> bool:
    parent = node.parent
    for _ in range(4):
        if not parent or parent.tag in _LITERAL:
            break
        parent = parent.parent
    return bool(parent and parent.tag in _LITERAL) or classes_of(node.parent) == "formula"

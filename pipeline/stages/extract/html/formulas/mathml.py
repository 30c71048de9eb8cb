"""Reads MathML, and the two forms in which MathJax 3 and 4 draw it: elements such as <mjx-mfrac>, and SVG."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from webtext.pipeline.stages.extract.html.formulas.tex import DEEPEST, Term
from webtext.pipeline.stages.extract.html.nodes import classes_of

_TOKENS = ("mi", "mn", "mo", "mtext", "ms")
_CODE_POINT = re.compile(r"\bmjx-c([0-9A-F]{2,5})\b")
_LOWERED = re.compile(r"translate\([^, ]+[, ]+-")
_NO_RULE = re.compile(r"0*\.?0+[a-z]*")


def read_mathml(node: LexborNode, depth: int = 0) -> Term:
    name, attributes = (node.tag or "").rpartition(":")[2], node.attributes
    children = list(node.iter())
    if name in _TOKENS or not children or depth > DEEPEST:
        return Term(name, text=node.text(), variant=attributes.get("mathvariant") or "")
    parts = [read_mathml(child, depth + 1) for child in children]
    if name == "mfrac" and _NO_RULE.fullmatch(attributes.get("linethickness") or ""):
        return Term("atop", parts)
    if name == "mfenced":
        separator = Term("mo", text=(attributes.get("separators", ",") or "").strip()[:1])
        opening, closing = attributes.get("open", "("), attributes.get("close", ")")
        inside = [each for part in parts for each in (separator, part)][1:]
        parts = [Term("mo", text=opening or ""), *inside, Term("mo", text=closing or "")]
    return Term(name, parts)


def read_mathjax(node: LexborNode, depth: int = 0) -> Term:
    """The parts come in the order in which they are drawn, which is not always MathML's."""
    name, is_svg = _drawn_name(node), node.tag == "g"
    if name in _TOKENS or depth > DEEPEST:
        return Term(name, text=_drawn_text(node, depth))
    parts = list(_drawn_parts(node, depth + 1))
    match name, parts:
        case "msubsup", [base, above, below]:
            parts = [base, below, above]
        case "mfrac", _ if not any(child.tag == "rect" or _has_rule(child) for child in node.iter()):
            name = "atop"
        case "msqrt" | "mroot", [*_, last]:
            parts = [part for part in parts if part.text != "√"]
            parts = parts if last.text == "√" or name == "msqrt" else parts[::-1]
        case "mover", [above, base] if not is_svg:
            parts = [base, above]
        case "munderover", [above, Term("munder", [base, below])]:
            parts = [base, below, above]
        case "munderover", [base, above, below] if not is_svg or _is_lowered(node.last_child):
            parts = [base, below, above]  # limits beside their operator are drawn like scripts
    return Term(name, parts)


def _drawn_text(node: LexborNode, depth: int) -> str:
    """MathJax 3 gives a character only by its code point. MathJax 4 puts it in the element too."""
    if not node.is_element_node or depth > DEEPEST:
        return node.text()
    if code := _CODE_POINT.search(f"{classes_of(node)} mjx-c{node.attributes.get('data-c')}"):
        character = chr(int(code[1], 16))
        return character if character.isprintable() or character.isspace() else ""
    return "".join(_drawn_text(child, depth + 1) for child in node.iter(include_text=True))


def _is_lowered(node: LexborNode | None) -> bool:
    return bool(node and _LOWERED.match(node.attributes.get("transform") or ""))


def _drawn_parts(node: LexborNode, depth: int) -> Iterator[Term]:
    for child in node.iter():
        if _drawn_name(child) or depth > DEEPEST:
            yield read_mathjax(child, depth)
        else:
            yield from _drawn_parts(child, depth + 1)


def _drawn_name(node: LexborNode) -> str:
    """MathML's name for what the node draws, or "" if it only serves the layout."""
    tag = node.tag or ""
    name = node.attributes.get("data-mml-node") or (tag[4:] if tag.startswith("mjx-") else "")
    return name if name.lower().startswith(("m", "texatom")) and name != "mark" else ""


def _has_rule(fraction: LexborNode) -> bool:
    return fraction.tag == "mjx-frac" and fraction.css_first("mjx-line") is not None

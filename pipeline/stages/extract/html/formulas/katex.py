"""Reads what KaTeX draws with <span>s. Whatever it stacks is a "vlist", whose rows run from bottom to top."""

from itertools import zip_longest

from selectolax.lexbor import LexborNode

from webtext.pipeline.stages.extract.html.formulas.tex import DEEPEST, Term
from webtext.pipeline.stages.extract.html.nodes import classes_of

_VARIANTS = {"mathbb": "double-struck", "mathcal": "script", "mathfrak": "fraktur", "mathbf": "bold"}
_NOTHING, _RULE, _ARROW = Term("mo"), Term("mo", text="¯"), Term("mo", text="→")
_STRUCK_THROUGH = "\ue020"  # KaTeX's own character for the stroke of a negated relation


def read_katex(node: LexborNode, depth: int = 0) -> Term:
    classes, children = _classes(node), list(node.iter())
    if "text" in classes and not node.css_first(".mathnormal"):
        return Term("mtext", text=node.text())
    if not children or depth > DEEPEST or ("mop" in classes and node.text().isalpha() and not _rows(node)):
        variant = next((_VARIANTS[name] for name in classes if name in _VARIANTS), "")
        return Term("mo", text=node.text().replace(_STRUCK_THROUGH, ""), variant=variant)
    if _STRUCK_THROUGH in node.text() and "mrel" in classes and "=" in node.text():
        return Term("mo", text="≠")
    if "mtable" in classes:
        columns = [_read_rows(column, depth) for column in children if _rows(column)]
        return Term("mtable", [Term("mtr", row) for row in zip_longest(*columns, fillvalue=_NOTHING)])
    if stack := _read_stack(node, classes, depth):
        return stack
    parts: list[Term] = []
    for child in node.iter(include_text=True):
        if "msupsub" in _classes(child):
            parts = [_add_scripts(Term("mrow", parts), child, depth)]
        else:
            parts.append(read_katex(child, depth + 1))
    return Term("mrow", parts)


def _read_stack(node: LexborNode, classes: set[str], depth: int) -> Term | None:
    kinds = classes & {"mfrac", "sqrt", "op-limits", "accent", "overline", "underline", "munder", "mover"}
    if not (kinds and node.last_child):
        return None
    match min(kinds), _read_rows(node.last_child, depth):
        case "mfrac", [below, _, above]:
            return Term("mfrac", [above, below])
        case "mfrac", [below, above]:
            return Term("atop", [above, below])
        case "sqrt", [radicand, *_]:
            degrees = [read_katex(child, depth + 1) for child in node.iter() if "root" in _classes(child)]
            return Term("mroot" if degrees else "msqrt", [radicand, *degrees])
        case "op-limits", [below, base, above]:
            return Term("munderover", [base, below, above])
        case "op-limits", [low, high]:
            return (
                Term("munder", [high, low])
                if _is_below_baseline(node.last_child)
                else Term("mover", [low, high])
            )
        case "munder", [low, high]:
            return Term("munder", [high, low])
        case "mover", [low, high]:
            return Term("mover", [low, high])
        case "accent", [base, mark]:
            return Term("mover", [base, _ARROW if _rows(node)[1].css_first("svg") else mark])
        case "overline", [base, _]:
            return Term("mover", [base, _RULE])
        case "underline", [_, base]:
            return Term("munder", [base, _RULE])
    return None


def _add_scripts(base: Term, node: LexborNode, depth: int) -> Term:
    scripts = _read_rows(node, depth)
    name = (
        "msubsup"
        if len(scripts) > 1
        else "msub"
        if node.first_child and _is_below_baseline(node.first_child)
        else "msup"
    )
    return Term(name, [base, *scripts])


def _is_below_baseline(stack: LexborNode) -> bool:
    """Whether it reaches below the line."""
    return "vlist-t2" in _classes(stack)


def _read_rows(node: LexborNode, depth: int) -> list[Term]:
    return [read_katex(row, depth + 1) for row in _rows(node)]


def _rows(node: LexborNode) -> list[LexborNode]:
    stack = node.css_first(".vlist")
    return list(stack.iter()) if stack else []


def _classes(node: LexborNode) -> set[str]:
    return set(classes_of(node).replace("katex-", "").split())

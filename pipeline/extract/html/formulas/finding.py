"""Puts each formula's TeX in its place: `$x$` within a line, or `$$x$$` as a block of its own."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from webtext.pipeline.extract.html.formulas.katex import read_katex
from webtext.pipeline.extract.html.formulas.mathml import read_mathjax, read_mathml
from webtext.pipeline.extract.html.formulas.tex import tidy, write_tex
from webtext.pipeline.extract.html.signs import TEX_ATTRIBUTES

_MATHML = r"math, m\:math, mml\:math"
_SCRIPTS = "script[type^='math/']"
_HOLDERS = ", ".join(
    [
        _MATHML,
        ".katex, mjx-container, d-math, tex-math, span.math, div.math, .math-tex, .math-inline, .math-display",
        *(f"[{name}]" for name in TEX_ATTRIBUTES),
    ]
)
_WRAPPERS = ("span", "div", "mjx-assistive-mml", "mjx-container")
_DISPLAY = re.compile(r"display|dsp|block|equation", re.IGNORECASE)
_PICTURE_OF_FORMULA = re.compile(
    r"(?<![a-z])(?:(?:la|mime|math)?tex|math|equation|eqn?|formula(?:inl|dsp)?)(?![a-z])|cht=tx",
    re.IGNORECASE,
)
_TEX = re.compile(r"^\s*(\$.+\$|\\[(\[].+\\[)\]])\s*$|(?<![\w:])\\[a-zA-Z]{2,}|[\^_]\{", re.DOTALL)
_NO_FORMULA = re.compile(r"[^\W\d_]{3,} [^\W\d_]{2,}|^[^\W\d_]{5,}\W*\d*$|\.(?:png|gif|jpe?g|svg)$")


def rewrite_formulas(document: LexborHTMLParser) -> None:
    for script in document.css(_SCRIPTS):
        _remove_drawings(script)
        mathml = "mml" in (script.attributes["type"] or "") and LexborHTMLParser(script.text()).css_first(
            "math"
        )
        tex = write_tex(read_mathml(mathml)) if mathml else script.text()
        _replace(script, tex, is_displayed="display" in (script.attributes["type"] or ""))
    for holder in document.css(_HOLDERS):  # outermost first: replacing one takes those within it apart
        if holder.parent and (tex := _tex_in(holder)):
            whole = _with_wrappers(holder)
            _replace(whole, tex, is_displayed=_is_displayed(whole))
    for picture in document.css("img[alt]"):
        if _shows_formula(picture):
            _replace(picture, picture.attributes["alt"] or "", is_displayed=_is_displayed(picture))


def _tex_in(holder: LexborNode) -> str:
    """The author's own TeX if the page has it, or else TeX made from what the page draws."""
    mathml = holder.css_first(_MATHML)
    for node in filter(None, (holder, mathml)):
        for name in TEX_ATTRIBUTES:
            if tex := node.attributes.get(name):
                is_description = name == "alttext" and not _TEX.search(tex) and _NO_FORMULA.search(tex)
                if not is_description:
                    return tex
    if annotation := holder.css_first("annotation[encoding*=tex i], annotation:not([encoding])"):
        return annotation.text()
    if mathml:
        return write_tex(read_mathml(mathml))
    if drawing := holder.css_first("mjx-math, [data-mml-node]"):
        return write_tex(read_mathjax(drawing))
    if "katex" in classes_of(holder).split() and holder.css_first(".katex-html"):
        return write_tex(read_katex(holder))
    is_source = not any(holder.iter()) and not _NO_FORMULA.search(
        re.sub(r"\\\w+(\{.*?\})?", "", holder.text())
    )
    return holder.text() if is_source else ""


def _with_wrappers(node: LexborNode) -> LexborNode:
    """The outermost element that holds only the formula and drawings of it. It may hide one for the other."""
    while (parent := node.parent) and parent.tag in _WRAPPERS:
        if not all(each == node or _is_drawing(each) for each in parent.iter(include_text=True)):
            break
        node = parent
    return node


def _is_drawing(node: LexborNode) -> bool:
    if not node.is_element_node:
        return not (node.text_content or "").strip()
    return node.tag in ("img", "svg", "meta") or node.attributes.get("aria-hidden") == "true"


def _remove_drawings(script: LexborNode) -> None:
    """MathJax 2 puts a preview and its drawing before the script that holds the TeX."""
    while (before := script.prev) and classes_of(before).startswith(("MathJax", "mjx-", "MJX")):
        before.decompose()


def _shows_formula(picture: LexborNode) -> bool:
    alt, parent = (picture.attributes["alt"] or "").strip(), picture.parent
    names = f"{classes_of(picture)} {classes_of(parent)} {picture.attributes.get('src')}"
    if _TEX.search(alt):
        return True
    is_named = "latex" in classes_of(picture) or "math" in classes_of(picture).split()
    return bool(alt and (is_named or (_PICTURE_OF_FORMULA.search(names) and not _NO_FORMULA.search(alt))))


def _is_displayed(node: LexborNode) -> bool:
    if node.tag == "div" or node.css_first("[display=block], [display=true], [mode=display], .katex-display"):
        return True
    if _DISPLAY.search(classes_of(node).replace("inline-block", "")):
        return True
    parent = node.parent
    is_alone = parent and all(each == node or _is_drawing(each) for each in parent.iter(include_text=True))
    around = f"{classes_of(parent)} {classes_of(parent and parent.parent)}"
    return bool(
        is_alone and parent and parent.tag in ("p", "div") and re.search("math|formula|equation", around)
    )


def _replace(node: LexborNode, tex: str, *, is_displayed: bool) -> None:
    insert_formula(node, tex, is_displayed=is_displayed)
    node.decompose()


def insert_formula(before: LexborNode, tex: str, *, is_displayed: bool) -> None:
    tex, is_delimited_as_displayed = tidy(tex)
    if not tex:
        return
    is_displayed |= is_delimited_as_displayed
    element = before.parser.create_node("div" if is_displayed else "span")
    element.attrs["class"] = "formula"
    element.insert_child(f"$${tex}$$" if is_displayed else f"${tex}$")
    before.insert_before(element, move=True)


def classes_of(node: LexborNode | None) -> str:
    return (node.attributes.get("class") or "") if node and node.is_element_node else ""

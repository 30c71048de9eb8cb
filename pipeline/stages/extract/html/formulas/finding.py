"""Puts each formula's TeX in its place: `$x$` within a line, or `$$x$$` as a block of its own."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from webtext.pipeline.stages.extract.html.formulas.katex import read_katex
from webtext.pipeline.stages.extract.html.formulas.mathml import read_mathjax, read_mathml
from webtext.pipeline.stages.extract.html.formulas.pictures import read_picture
from webtext.pipeline.stages.extract.html.formulas.tex import Term, has_words, is_tex, tidy, write_tex
from webtext.pipeline.stages.extract.html.nodes import classes_of, is_blank, siblings_of, tag_of
from webtext.pipeline.stages.extract.html.signs import TEX_ATTRIBUTES

_MATHML = r"math, m\:math, mml\:math"
_SOURCES = "d-math, tex-math, span.math, div.math, .math-tex, .math-inline, .math-display, .katex-eq"
_HOLDERS = f"{_MATHML}, .katex, mjx-container, {_SOURCES}, [{'], ['.join(TEX_ATTRIBUTES)}]"
_WRAPPERS = ("span", "div", "mjx-assistive-mml", "mjx-container")
_DISPLAY_ATTRIBUTES = "[display=block], [display=true], [mode=display], .katex-display"
_DISPLAY_CLASS = re.compile(r"display|dsp|(?<!inline-)block|equation", re.IGNORECASE)


def rewrite_formulas(document: LexborHTMLParser) -> None:
    for script in document.css("script[type^='math/']"):
        _replace_script(script)
    for holder in document.css(_HOLDERS):  # outermost first: replacing one takes those within it apart
        if holder.parent and (tex := _given_tex(holder) or _drawn_tex(holder) or _source_tex(holder)):
            whole = _with_wrappers(holder)
            _replace(whole, tex, is_displayed=_is_displayed(whole))
    for picture in document.css("img"):
        if tex := read_picture(picture):
            _replace_picture(picture, tex)


def insert_formula(before: LexborNode, tex: str, *, is_displayed: bool) -> None:
    tex, is_delimited_as_displayed = tidy(tex)
    is_displayed |= is_delimited_as_displayed
    if tex:
        element = before.parser.create_node("div" if is_displayed else "span")
        element.attrs["class"] = "formula"
        element.insert_child(f"$${tex}$$" if is_displayed else f"${tex}$")
        before.insert_before(element, move=True)


def _replace(node: LexborNode, tex: str, *, is_displayed: bool) -> None:
    insert_formula(node, tex, is_displayed=is_displayed)
    node.decompose()


def _replace_picture(picture: LexborNode, tex: str) -> None:
    """A picture may only repeat the formula before it, as a fallback or for lazy loading."""
    parent = picture.parent
    whole = parent if parent and parent.tag == "noscript" and not any(siblings_of(picture)) else picture
    before = whole.prev.prev if whole.prev and is_blank(whole.prev) else whole.prev
    if before and classes_of(before) == "formula" and before.text().strip("$") == tidy(tex)[0]:
        whole.decompose()
    else:
        _replace(whole, tex, is_displayed=_is_displayed(picture))


def _replace_script(script: LexborNode) -> None:
    """MathJax 2 puts a preview and its drawing before the script that holds the formula."""
    before = script.prev
    while before and (is_blank(before) or classes_of(before).startswith(("MathJax", "mjx-", "MJX"))):
        drawing, before = before, before.prev
        if drawing.is_element_node:
            drawing.decompose()
    kind, source = script.attributes["type"] or "", script.text()
    if "mml" in kind and (mathml := LexborHTMLParser(source).css_first("math")):
        source = write_tex(read_mathml(mathml))
    _replace(script, source, is_displayed="display" in kind)


def _given_tex(holder: LexborNode) -> str:
    """TeX in an attribute. Some of the names serve other ends too, and `alttext` may be in words."""
    for name in TEX_ATTRIBUTES:
        if (tex := holder.attributes.get(name)) and not holder.css_first("p"):
            is_formula = name.endswith(("math", "tex")) or holder.css_first(
                f"{_MATHML}, .katex, mjx-container"
            )
            if is_tex(tex) or (is_formula and not has_words(tex)):
                return tex
    return ""


def _drawn_tex(holder: LexborNode) -> str:
    """The TeX that MathML carries, or else TeX made from what the page draws."""
    is_katex = "katex" in classes_of(holder).split()
    if not (is_katex or tag_of(holder).rpartition(":")[2] in ("math", "mjx-container")):
        return ""
    if annotation := holder.css_first("annotation[encoding*=tex i], annotation:not([encoding])"):
        return annotation.text()
    if mathml := holder.css_first(_MATHML):
        return _given_tex(mathml) or write_tex(read_mathml(mathml))
    if drawings := holder.css("mjx-math, [data-mml-node=math]") or holder.css("[data-mml-node]")[:1]:
        # MathJax 4 notes the source, and cuts an SVG in pieces wherever a line may break
        return _given_tex(drawings[0]) or write_tex(Term("mrow", list(map(read_mathjax, drawings))))
    return write_tex(read_katex(holder)) if holder.css_first(".katex-html") else ""


def _source_tex(holder: LexborNode) -> str:
    """Bare TeX in an element that is named for it."""
    is_source = not any(holder.iter()) and holder.css_matches(f"{_SOURCES}, .katex")
    return holder.text() if is_source and not has_words(holder.text()) else ""


def _with_wrappers(node: LexborNode) -> LexborNode:
    """The outermost element that holds only the formula and drawings of it. It may hide one for the other."""
    while node.parent and node.parent.tag in _WRAPPERS and all(map(_is_drawing, siblings_of(node))):
        node = node.parent
    return node


def _is_drawing(node: LexborNode) -> bool:
    is_hidden = node.is_element_node and node.attributes.get("aria-hidden") == "true"
    return is_hidden or node.tag in ("img", "svg", "meta", "noscript") or "placeholder" in classes_of(node)


def _is_displayed(node: LexborNode) -> bool:
    if node.tag == "div" or node.css_first(_DISPLAY_ATTRIBUTES) or _DISPLAY_CLASS.search(classes_of(node)):
        return True
    around = f"{classes_of(node.parent)} {classes_of(node.parent and node.parent.parent)}"
    is_alone = tag_of(node.parent) in ("p", "div") and not any(siblings_of(node))
    return is_alone and bool(re.search("math|formula|equation", around))

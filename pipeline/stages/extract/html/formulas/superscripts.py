"""Tells what a <sup> or a <sub> means, from the text around it.

    2<sup>n+1</sup>  CO<sub>2</sub>  as he said.<sup>4</sup>  1<sup>st</sup>
    $2^{n+1}$        $CO_2$          as he said.[4]           1st

Until a block is written, they stand between characters that Unicode sets aside for a program's own use.
"""

import re

import regex
from selectolax.lexbor import LexborHTMLParser, LexborNode

from webtext.pipeline.stages.extract.html.formulas.powers import (
    NOTE_LABEL,
    as_plain_text,
    is_isotope,
    note_mark,
)
from webtext.pipeline.stages.extract.html.formulas.tex import has_words, script
from webtext.pipeline.stages.extract.html.nodes import classes_of, siblings_of, tag_of

RAISED, LOWERED, NOTED, END = "\ufdd0\ufdd1\ufdd2\ufdd3"  # NOTED opens what is surely a footnote's mark

_LONGEST = 40  # characters. More is small print
_STYLED = re.compile(r"vertical-align: ?(su[pb])|\b(su[pb])(?:er)?script\b")
_SCRIPT = f"[{RAISED}{LOWERED}](?:[^{RAISED}-{END}]|[{RAISED}{LOWERED}][^{RAISED}-{END}]*{END})*{END}"
_CHAIN = re.compile(rf"{_SCRIPT}(?:[A-Za-z]{{0,3}}{_SCRIPT})*(?:(?:[A-Z][a-z]?){{1,4}}(?!\w))?")
_INNERMOST = re.compile(f"([{RAISED}{LOWERED}])([^{RAISED}-{END}]*){END}")
_NOTE_MARK = re.compile(f"{NOTED}([^{RAISED}-{END}]*){END}")
_FRACTION = re.compile(f"{RAISED}(\\w+){END} ?[/⁄] ?{LOWERED}(\\w+){END}")
_ADJACENT = re.compile(f"(?:{RAISED}[^{RAISED}-{END}]*{END}){{2,}}")
_BASE = regex.compile(
    r"(?:\d[\d.,]*)?(?:[^\W\d_\u2e80-\uffff](?:[&'’]?[^\W\u2e80-\uffff])*|\d)[′']?$"
    r"|\w*(?:\((?:[^()]|\([^()]*\))+\)|\[[^\[\]]+\]|\|[^| ]+\|)$|\)$"
)
_LOOSE_BASE = re.compile(r"\b(?:10|[b-zB-HJ-Z]) $")  # that a wrapped source line has parted from its script
_MASS_AND_SYMBOL = re.compile(f"{RAISED}([0-9]{{1,3}}){END}([A-Z][a-z]?)")


def mark_scripts(document: LexborHTMLParser) -> None:
    for node in document.css(":is(sup, sub, span.superscript, span.subscript, span[style*=vertical-align])"):
        tag, text = _script_tag(node), node.text().strip()
        is_short = len(text) <= _LONGEST and not node.css_first("p, div, br, .formula")
        if tag and is_short and text.strip("®™©$€£°"):
            is_note = tag == "sup" and NOTE_LABEL.fullmatch(text.strip("[]()")) and _is_link(node)
            node.insert_before(NOTED if is_note else RAISED if tag == "sup" else LOWERED)
            node.insert_after(END)


def _script_tag(node: LexborNode) -> str | None:
    """Word processors raise and lower a <span> by its style, at times beside the tag that means the same."""
    if node.tag != "span":
        return node.tag
    found = _STYLED.search(f"{node.attributes.get('style')} {classes_of(node)}")
    is_doubled = tag_of(node.parent) in ("sup", "sub") or node.css_first("sup, sub")
    return found[1] or found[2] if found and not is_doubled else None


def _is_link(node: LexborNode) -> bool:
    """A mark is all of its link, where a power is only a part."""
    return bool(node.css_first("a")) or (tag_of(node.parent) == "a" and not any(siblings_of(node)))


def write_scripts(text: str, *, is_code: bool = False) -> str:
    """Code gets no dollar signs."""
    if END not in text:
        return text
    dollar = "" if is_code else "$"
    text = _NOTE_MARK.sub(lambda found: note_mark(found[1]), text)
    text = _ADJACENT.sub(lambda found: found[0].replace(END + RAISED, ""), text)
    text = _FRACTION.sub(rf"{dollar}\\frac{{\1}}{{\2}}{dollar}", text)
    parts, recent, position = [], "", 0
    for chain in _CHAIN.finditer(text):
        recent += text[position : chain.start()]
        parts.append(recent[:-_LONGEST])
        recent, position = _add_chain(recent[-_LONGEST:], chain[0], dollar), chain.end()
    return re.sub(f"[{RAISED}-{END}]", "", "".join([*parts, recent, text[position:]]))


def has_note_mark(text: str) -> bool:
    return NOTED in text or (END in text and write_scripts(text).count("[") > text.count("["))


def _add_chain(before: str, chain: str, dollar: str) -> str:
    """`chain` starts with a script. The end of `before`, its base, may move into the formula."""
    first, _, rest = chain[1:].partition(END)
    label, blank = first.strip(), " " * first.endswith(" ")
    names_isotope = (nuclide := _MASS_AND_SYMBOL.fullmatch(chain)) and is_isotope(*nuclide.groups())
    if _LOOSE_BASE.search(before) or (chain[0] == LOWERED and len(label) == 1 and not rest):
        before = before.rstrip(" ") if label[-1:].isalnum() and not names_isotope else before
    found = _BASE.search(before)
    base = "" if not found else found[0] if found[0].count("$") % 2 == 0 else before[-1]
    if has_words(label) and " " in label:
        return before + first + rest
    if chain[0] == RAISED and END not in rest and not names_isotope:
        if (plain := as_plain_text(before, base, label)) is not None:
            return plain + blank + rest
    elif not (base or names_isotope):
        return before + first + rest
    tex = chain.replace("−", "-").replace("–", "-")
    for _ in range(2):
        tex = _INNERMOST.sub(lambda inner: script("^" if inner[1] == RAISED else "_", inner[2]), tex)
    return (
        f"{before.removesuffix(base)}{dollar}{base.replace('$', '') or '{}'}{tex}{dollar}{blank * (not rest)}"
    )

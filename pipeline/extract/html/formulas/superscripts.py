"""Tells what a <sup> or a <sub> means, from the text around it.

    2<sup>n+1</sup>  CO<sub>2</sub>  as he said.<sup>4</sup>  1<sup>st</sup>
    $2^{n+1}$        $CO_2$          as he said.[4]           1st

Until a block is written, they stand between characters that Unicode sets aside for a program's own use.
"""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from webtext.pipeline.extract.html.formulas.tex import FUNCTIONS, script

RAISED, LOWERED, NOTED, END = "\ufdd0\ufdd1\ufdd2\ufdd3"  # NOTED opens what is surely a footnote's mark

_LONGEST = 40  # characters. More is small print
_SCRIPT = f"[{RAISED}{LOWERED}](?:[^{RAISED}-{END}]|[{RAISED}{LOWERED}][^{RAISED}-{END}]*{END})*{END}"
_CHAIN = re.compile(rf"{_SCRIPT}(?:[A-Za-z]{{0,3}}{_SCRIPT})*(?:(?:[A-Z][a-z]?){{1,4}}(?!\w))?")
_INNERMOST = re.compile(f"([{RAISED}{LOWERED}])([^{RAISED}-{END}]*){END}")
_NOTE_MARK = re.compile(f"{NOTED}([^{RAISED}-{END}]*){END}")
_FRACTION = re.compile(f"{RAISED}(\\w+){END} ?[/⁄] ?{LOWERED}(\\w+){END}")
_BASE = re.compile(
    r"(?:\d[\d.,]*)?(?:[^\W\d_\u2e80-\uffff][^\W\u2e80-\uffff]*|\d)[′']?$"
    r"|\w*(?:\((?:[^()]|\([^()]*\))+\)|\[[^\[\]]+\]|\|[^| ]+\|)$"
)
_ORDINAL = re.compile(r"st|nd|rd|th|e|er|re|[èe]re|i?[èe]me|de?|ste|[oaºª]s?", re.IGNORECASE)
_ABBREVIATION = re.compile(r"(?:TM|SM|MD|MC|\w+ R|M (?:me|lle|gr|c)s?|[DMS] (?:r|rs|te?)|[Nn] os?|[XVI]+ e)$")
_NOTE_LABEL = re.compile(r"\d{1,3}(?:\s?[,–-]\s?\d{1,3})*\)?|[a-z]|[ivx]+")
_SHORT_WORDS = frozenset("am an as at be by do go he is it me of on so to up us we AI EU UK UN US TV".split())
_UNITS = FUNCTIONS | {
    "mol",
    "rad",
    "inch",
    "mile",
    "meter",
    "metre",
    "second",
    "feet",
    "foot",
    "yard",
    "sqrt",
}


def mark_scripts(document: LexborHTMLParser) -> None:
    for node in document.css("sup, sub"):
        text = node.text().strip()
        if len(text) <= _LONGEST and text.strip("®™©$€£°") and not node.css_first("p, div, br, .formula"):
            is_note = node.tag == "sup" and (node.css_first("a") or (node.parent and node.parent.tag == "a"))
            is_note = is_note and _NOTE_LABEL.fullmatch(text.strip("[]()")) and not _is_title(node)
            node.insert_before(NOTED if is_note else RAISED if node.tag == "sup" else LOWERED)
            node.insert_after(END)


def _is_title(node: LexborNode) -> bool:
    """A link's own text may hold a power. A mark is all of its link."""
    link = node.parent
    return bool(link and link.tag == "a" and link.text().strip() != node.text().strip())


def write_scripts(text: str, *, is_code: bool = False) -> str:
    """Code gets no dollar signs."""
    if END not in text:
        return text
    dollar = "" if is_code else "$"
    text = _NOTE_MARK.sub(lambda found: _note_mark(found[1]), text)
    text = _FRACTION.sub(rf"{dollar}\\frac{{\1}}{{\2}}{dollar}", text)
    parts, position = [], 0
    for chain in _CHAIN.finditer(text):
        before = text[position : chain.start()]
        found = _BASE.search(before[-_LONGEST:])
        base = found[0] if found else ""
        parts += before[: len(before) - len(base)], _write_chain(before[-_LONGEST:], base, chain[0], dollar)
        position = chain.end()
    return re.sub(f"[{RAISED}-{END}]", "", "".join(parts) + text[position:])


def has_note_mark(text: str) -> bool:
    return NOTED in text or (END in text and write_scripts(text).count("[") > text.count("["))


def _write_chain(before: str, base: str, chain: str, dollar: str) -> str:
    """`before` ends in `base`, and `chain` starts with a script."""
    first, _, rest = chain[1:].partition(END)
    label, blank = first.strip(), " " * first.endswith(" ")
    if not base and not (
        rest[:1].isupper() and label.isdigit() and len(rest) <= 2 and rest not in ("A", "I")
    ):
        is_note = chain[0] == RAISED and _NOTE_LABEL.fullmatch(label)
        return (_note_mark(first) if is_note else first) + rest
    if re.search(r"[^\W\d_]{3,} [^\W\d_]{2,}", label) or not label.strip("*†‡§¶#") and len(base) > 1:
        return base + first + rest
    if chain[0] == RAISED and END not in rest:
        is_ordinal = base[-1:].isdigit() and _ORDINAL.fullmatch(label)
        if is_ordinal or label in ("TM", "SM") or _ABBREVIATION.match(f"{base} {label}") or label[:1] == "[":
            return base + first + rest
        if re.search(r"[$€£] ?[\d,.]+$", before):
            cents = re.fullmatch(r"[.,]?(\d\d)", label)
            return (f"{base.rstrip('.,')}.{cents[1]}{blank}" if cents else base + _note_mark(first)) + rest
        if base and _NOTE_LABEL.fullmatch(label) and _takes_note(before, base, label):
            return base + _note_mark(first) + rest
    tex = chain.replace("−", "-").replace("–", "-")
    for _ in range(2):
        tex = _INNERMOST.sub(lambda found: script("^" if found[1] == RAISED else "_", found[2]), tex)
    return f"{dollar}{base or '{}'}{tex}{dollar}{blank * (not rest)}"


def _takes_note(before: str, base: str, label: str) -> bool:
    """Whether a number after `base` is a footnote's mark, and not a power."""
    if base[-1] in ")]":
        return not re.search(r"[-+−*/=^·×]|^\w*.\w{1,2}.$", base) or bool(re.search(r"[a-z]{4,} [a-z]", base))
    if re.search(r"[=×*+·]", before[-len(base) - 12 :]) or base.lower().removesuffix("s") in _UNITS | {"co"}:
        return False
    word = base.lstrip("0123456789.,")
    is_year = re.fullmatch(r"1[5-9]\d\d|20\d\d", base)
    return bool(
        is_year or word in _SHORT_WORDS or len(word) > 2 or (len(word) == 2 and label not in ("2", "3", "n"))
    )


def _note_mark(label: str) -> str:
    return f"[{label.strip('[]() ')}]" + " " * label.endswith(" ")

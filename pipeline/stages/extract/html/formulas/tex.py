"""Writes a formula's structure as TeX, and tidies the TeX that pages give."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import cycle
from typing import NamedTuple

import regex

DEEPEST = 60  # a reader takes only the text of what is nested deeper

_COMMANDS = """
    ×times ÷div ±pm ∓mp ⋅cdot ·cdot ∘circ ⊗otimes ⊕oplus ≤le ≥ge ≠ne ≈approx ≡equiv ∼sim ≃simeq ≅cong ∝propto
    ≪ll ≫gg ∈in ∉notin ⊂subset ⊆subseteq ⊃supset ⊇supseteq ∪cup ∩cap ∅emptyset ∖setminus ∀forall ∃exists ¬neg
    ∧wedge ∨vee →to ←leftarrow ↔leftrightarrow ⇒Rightarrow ⇐Leftarrow ⇔Leftrightarrow ↦mapsto ∑sum ∏prod ∫int
    ∬iint ∮oint ⋃bigcup ⋂bigcap ∂partial ∇nabla ∞infty …ldots ⋯cdots ⋮vdots ⋱ddots ⟨langle ⟩rangle ⌊lfloor
    ⌋rfloor ⌈lceil ⌉rceil ⊥perp ∠angle ℏhbar ℓell λlambda ΛLambda ςvarsigma ϵepsilon εvarepsilon ϕphi φvarphi
"""
_SYMBOLS = (
    {each[0]: f"\\{each[1:]} " for each in _COMMANDS.split()}
    | {each: f"\\{each}" for each in "{}$%&#_"}
    | {"−": "-", "∗": "*", "∣": "|", "‖": r"\|", "∥": r"\|", "′": "'", "″": "''", "\\": r"\backslash "}
    | dict(zip("⎛⎞⎡⎤⎧⎫", ["(", ")", "[", "]", r"\{", r"\}"], strict=True))  # the tops of tall brackets
    | dict.fromkeys("⎜⎝⎟⎠⎢⎣⎥⎦⎨⎩⎪⎬⎭", "")
    | dict.fromkeys("\u200b\u2061\u2062\u2063\u2064", "")  # invisible, like the "times" in 2x
)
_GREEK = "αβγδζηθικμνξπρστυχψωΓΔΘΞΠΣΥΦΨΩ"
_ALPHABETS = {"double-struck": "mathbb", "script": "mathcal", "fraktur": "mathfrak", "bold": "mathbf"}
_FUNCTIONS = (
    "sin cos tan cot sec csc sinh cosh tanh arcsin arccos arctan log ln exp lim max min sup inf det gcd"
)
FUNCTIONS = frozenset(_FUNCTIONS.split())
_MARKS_OVER = {"^ˆ\u0302": "hat", "~˜\u0303": "tilde", "¯‾ˉ―–_\u0305": "overline", "→\u20d7": "vec"}
_MARKS_OVER |= {"˙.\u0307": "dot", "¨\u0308": "ddot", "⏞": "overbrace"}
_ACCENTS = {("mover", mark): name for marks, name in _MARKS_OVER.items() for mark in marks}
_ACCENTS |= {("munder", mark): "underline" for mark in "_¯‾―–\u0332"} | {("munder", "⏟"): "underbrace"}
_SCRIPTS = {"msub": "_", "msup": "^", "msubsup": "_^", "munder": "_", "mover": "^", "munderover": "_^"}
_UNSEEN = ("mphantom", "annotation", "annotation-xml", "none")

_COMMENT = re.compile(r"(?<!\\)%[^\n]*\n|%\s*\]\]>")
_STYLE = re.compile(r"\{\\(?:display|text|script)style\b(.*)\}")
_DELIMITERS = [("$$", "$$"), (r"\[", r"\]"), (r"\begin{displaymath}", r"\end{displaymath}")]
_INLINE_DELIMITERS = [("$", "$"), (r"\(", r"\)")]
_TEX_SYNTAX = re.compile(r"\\[a-zA-Z]{2}|[\^_]\{|[\w)]\^[\w-]")
_COMMAND = re.compile(r"\\[a-zA-Z]+ ?(?:\{[^{}]*\})?")
_WORDS = regex.compile(r"[\pL\pM]{4} [\pL\pM]{2}|[\pL\pM]{2} [\pL\pM]{4}|^[\pL\pM]{5,}\W?\d*$")
_FILE_NAME = re.compile(r"\.(?:png|gif|jpe?g|svg|webp)$", re.IGNORECASE)
_ONE_COMMAND = re.compile(r"\\[a-z]+ |\\(?:under|over)brace.*")
_NEEDLESS_BLANK = re.compile(r"(?<=[A-Za-z]) (?![A-Za-z])")


class Term(NamedTuple):
    """A part of a formula, under MathML's name for it. Only numbers, names and operators have `text`."""

    name: str
    parts: Sequence["Term"] = ()
    text: str = ""
    variant: str = ""  # such as "bold"


def tidy(tex: str) -> tuple[str, bool]:
    r"""The TeX on one line without its delimiters, and whether they were those of a displayed formula.

    >>> tidy("\\[ a +\n b \\]"), tidy(r"{\displaystyle x^2}")
    (('a + b', True), ('x^2', False))
    """
    tex = " ".join(_COMMENT.sub(" ", tex).split())
    for opening, closing in _DELIMITERS + _INLINE_DELIMITERS:
        if tex.startswith(opening) and tex[len(opening) :].endswith(closing):
            return tex[len(opening) : -len(closing)].strip(), (opening, closing) in _DELIMITERS
    styled = _STYLE.fullmatch(tex)
    return styled[1].strip() if styled else tex, False


def is_tex(text: str) -> bool:
    """Whether it can only be TeX."""
    is_delimited = len(text) > 2 and text[0] in "$\\" and tidy(text)[0] != " ".join(text.split())
    return is_delimited or (bool(_TEX_SYNTAX.search(text)) and not has_words(text))


def has_words(text: str) -> bool:
    """Whether, outside any TeX command, it is a description or the name of a file."""
    return bool(_FILE_NAME.search(text) or _WORDS.search(_COMMAND.sub("+", text)))


def write_tex(term: Term) -> str:
    r"""
    >>> write_tex(Term("mfrac", [Term("mi", text="π"), Term("mn", text="5")]))
    '\\frac{\\pi}{5}'
    """
    return _NEEDLESS_BLANK.sub("", _write(term)).replace("\xa0", " ").strip().removesuffix(r"\,")


def script(sign: str, tex: str) -> str:
    """`sign` is ^ or _."""
    tex = tex.strip()
    return "" if not tex else sign + tex if len(tex) == 1 else f"{sign}{{{tex}}}"


def _write(term: Term) -> str:
    if term.name in _UNSEEN:
        return ""
    if term.name == "mspace":
        return r"\,"
    if not term.parts:
        return _write_text(term)
    parts = list(map(_write, term.parts))
    match term.name, parts:
        case "mfrac", [above, below]:
            return f"\\frac{{{above}}}{{{below}}}"
        case "atop", [above, below]:
            return f"{{{above}\\atop {below}}}"
        case "msqrt", _:
            return f"\\sqrt{{{''.join(parts)}}}"
        case "mroot", [radicand, degree]:
            return f"\\sqrt[{degree}]{{{radicand}}}"
        case name, [base, _] if accent := _ACCENTS.get((name, _text(term.parts[1]))):
            return f"\\{accent}{{{base}}}"
        case "msup", [base, primes] if not primes.strip("'"):
            return base + primes
        case name, [base, *scripts] if len(scripts) == len(_SCRIPTS.get(name, "")) > 0:
            return _group(base, term.parts[0]) + "".join(map(script, _SCRIPTS[name], scripts))
        case "mmultiscripts", [base, *scripts]:
            place = [*(part.name for part in term.parts[1:]), "mprescripts"].index("mprescripts")
            after = "".join(map(script, cycle("_^"), scripts[:place]))
            before = "".join(map(script, cycle("_^"), scripts[place + 1 :]))
            return f"{'{}' if before else ''}{before}{base}{after}"
        case "mtable", _:
            return "\\begin{matrix}" + "\\\\\xa0".join(parts) + "\\end{matrix}"
        case "mtr", _:
            return "&".join(parts)
        case "mlabeledtr", [label, *cells]:
            return "&".join([*cells, label])
        case "semantics" | "maction", [shown, *_]:
            return shown
    return "".join(parts)


def _text(term: Term) -> str:
    return term.text.strip() + "".join(map(_text, term.parts))


def _group(tex: str, term: Term) -> str:
    """Braces, where a script would otherwise belong to a part of its base."""
    while len(term.parts) == 1 and term.name not in _SCRIPTS:
        term = term.parts[0]
    is_whole = not term.parts or tex.endswith((")", "]", "|")) or _ONE_COMMAND.fullmatch(tex)
    return tex if tex and is_whole else f"{{{tex}}}"


def _write_text(term: Term) -> str:
    text = term.text.strip()
    if text in FUNCTIONS:
        return f"\\{text} "
    if term.name in ("mtext", "ms") and text:  # no-break spaces outlast the removal of needless blanks
        return "\\text{" + re.sub(r"\s+", "\xa0", re.sub(r"[{}$%&#_]", r"\\\g<0>", term.text)) + "}"
    tex = "".join(map(_symbol, text))
    if term.variant in _ALPHABETS:
        return f"\\{_ALPHABETS[term.variant]}{{{tex}}}"
    return f"\\mathrm{{{tex}}}" if term.name == "mi" and len(text) > 1 and text.isalpha() else tex


@cache
def _symbol(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    name, plain = unicodedata.name(character, "").lower(), unicodedata.normalize("NFKC", character)
    if character in _GREEK:
        letter = name.split()[-1]
        return f"\\{letter.title() if character.isupper() else letter} "
    if not unicodedata.decomposition(character).startswith("<font>"):
        return character
    command = next((command for alphabet, command in _ALPHABETS.items() if alphabet in name), "")
    return f"\\{command}{{{_symbol(plain)}}}" if command else _symbol(plain)

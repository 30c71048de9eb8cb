"""Tells a power from the other things that are raised: footnote marks, labels, cents and the ends of words.

The patterns are those of `regex`, whose \\w takes in the vowel signs of Hindi and Arabic.
"""

import regex

from webtext.pipeline.common.lazy_regex import lazy_regex
from webtext.pipeline.stages.extract.html.formulas.tex import FUNCTIONS, has_words

NOTE_LABEL = lazy_regex(r"\d{1,3}(?:\s?[,،–-]\s?\d{1,3})*\)?|[a-z](?:,\s?[a-z])*|[ivx]+")

_ELEMENTS = """H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se
    Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm
    Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu Am Cm Bk Cf Es Fm"""
_ATOMIC_NUMBERS = {symbol: number for number, symbol in enumerate(_ELEMENTS.split(), 1)}
_UNIT = lazy_regex(
    r"(?:mol|rad|sec|inch|inche|mile|(?:kilo|centi|milli)?met(?:er|re)|second|feet|foot|yard|radiu)s?"
    r"|[ксдм]?м|с|[كسم]?م|متر|(?:कि|से)?मी|मीटर"
)
_VARIABLES = lazy_regex(r"[\p{Latin}\p{Greek}\p{Common}]{1,2}[′']?")
_SHORT_WORD = lazy_regex(
    r"1[5-9]\d\d|20\d\d|[3-6]G|[48]K|[23]D|am|an|as|be|do|go|he|if|is|it|me|my|no|of|on|or|so|to|up|us|we"
    r"|[A-Z][a-z]|I[IV]|VI|[GMT]B|AI|EU|PC|UK|UN|US|TV"  # as in "Jane Li" and "World War II"
)
_OPERATOR = lazy_regex(r"[=×*+·−]")
_ORDINAL = lazy_regex(r"st|nd|rd|th|e|er|re|i?[èe][rm]e|n?de|s?te[nr]?|[oaºª]s?|[ap]m|\p{Cyrillic}+", regex.I)
_ABBREVIATION = lazy_regex(r"\w+ (?:TM|SM|MD|th)\W?|M (?:me|lle|gr|c)s?|[DMS] (?:rs?|te?)|[Nn] os?|[XVI]+ e")
_PRICE = lazy_regex(r"[$€£] ?[\d,.]+$")
# What comes before a number that is part of a name: "John 3:", "an iPhone ", "COVID-"
_NAME = lazy_regex(r"(?:\d:|\p{Lu}\pL+-|(?:[\p{Ll},] |\b\p{Ll})\p{Lu}\pL+ )$")
# What comes before a Roman numeral. Not just any name: "Higgins I<sup>2</sup>" is a statistic.
_NUMBERED = lazy_regex(
    r"\b(?:Act|Book|Chapter|Part|Volume|War|Alexander|Alfonso|Catherine|Charles|Clement|Constantine|Edward"
    r"|Elizabeth|Ferdinand|Francis|Frederick|George|Henry|Innocent|Ivan|James|John|Leo|Louis|Malcolm|Mary"
    r"|Napoleon|Nicholas|Paul|Peter|Philip|Pius|Richard|William"
    r"|(?:King|Queen|Pope|Emperor|Tsar) \p{Lu}\pL+)\s$"
)
_SIGNED_NUMBER = lazy_regex(r"[−–-] ?[\d./]+")
_CHARGE = lazy_regex(r"\d?[+−–-]")


def is_isotope(mass: str, symbol: str) -> bool:
    """
    >>> is_isotope("14", "C"), is_isotope("1", "B"), is_isotope("14", "In")
    (True, False, False)
    """
    number = _ATOMIC_NUMBERS.get(symbol)
    return number is not None and 1.8 * number - 1 <= int(mass) <= 2.8 * number + 1


def note_mark(label: str) -> str:
    return f"[{label.strip('[]() ')}]" + " " * label.endswith(" ")


def as_plain_text(before: str, base: str, label: str) -> str | None:
    """`before` followed by the raised `label`, or None if that is a power. `before` ends with `base`."""
    is_in_sum = bool(_OPERATOR.search(before[-len(base) - 12 :]))
    is_price = _PRICE.search(before)
    if is_price and regex.fullmatch(r"[.,]?\d\d", label):
        return f"{before.rstrip('.,')}.{label[-2:]}"
    if base[-1:].isdigit() and _ORDINAL.fullmatch(label) and not (is_in_sum and len(label) == 1):
        return before + label
    if _ABBREVIATION.fullmatch(f"{base} {label}") or label.startswith(("[", ":", ",", ";")):
        return before + label
    if base and not is_price and _is_power(before.removesuffix(base), base, label, is_in_sum):
        return None
    if NOTE_LABEL.fullmatch(label) or "^" in label:  # a bare caret would read as a power
        return before + note_mark(label)
    is_own_word = base and regex.match(r"\pL\w\w", label)
    return f"{before} {label}" if is_own_word else before + label


def _is_power(context: str, base: str, label: str, is_in_sum: bool) -> bool:
    """`context` is the text before `base`."""
    letters = base.lstrip("0123456789.,")
    if not label.strip("*†‡§¶#^°"):
        return len(base) == len(letters) == 1
    if letters in FUNCTIONS or _SIGNED_NUMBER.fullmatch(label):
        return True
    if _CHARGE.fullmatch(label):
        return not regex.search(r"\p{Ll}{3}|^\[\d+\]$", base)
    if base[-1] in ")]|":
        is_aside = regex.fullmatch(r".(?:[A-Za-z]{3}[A-Za-z ]*|[\w ,]*\d{4}).|\w*\[\d+\]", base)
        is_noted_value = label.isalpha() and regex.fullmatch(r"\([\d.,]+\)", base) and label < "i"
        return is_in_sum or not (has_words(base) or is_aside or is_noted_value)
    if not letters:
        return is_in_sum or _is_power_of_number(context, base, label)
    if regex.fullmatch("[IVX]+", base) and _NUMBERED.search(context):
        return False
    if _UNIT.fullmatch(letters) and label in ("2", "3"):
        return True
    if is_in_sum and label != "1" and letters.isascii():
        return not has_words(label) and (len(letters) <= 2 or len(label) == 1)
    if not _VARIABLES.fullmatch(letters) or _SHORT_WORD.fullmatch(base):
        return False
    if len(letters.rstrip("′'")) == 1:
        return letters.islower() or not regex.fullmatch(r"1|\d+(?:, ?\d+)+", label)  # an author's initial
    return label in ("2", "3") or (letters.islower() and not regex.fullmatch(r"[\d, –-]+|\pL{3,}", label))


def _is_power_of_number(context: str, number: str, label: str) -> bool:
    is_usual_base = number in ("2", "10")
    if _SHORT_WORD.fullmatch(number) or "," in label:
        return False
    if _NAME.search(context):  # German nouns have capitals too: "ein Faktor 10<sup>6</sup>"
        return is_usual_base and label not in ("1", "2", "a", "b", "c") and context[-1] == " "
    return is_usual_base or not regex.fullmatch(r"1|[a-h]|\pL{3,}", label)
